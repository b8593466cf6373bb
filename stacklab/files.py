"""Writing a file so that it is either whole or absent, and sending stray output to one."""

import hashlib
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from stacklab.errors import RunError

PARTIAL = ".partial"


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turn an OSError into one line that names the file."""
    try:
        yield
    except OSError as error:
        raise RunError(f"Could not write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without an error."""
    with write_errors(path):
        if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
            with path.open("wb") as file:
                yield file
            return
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        draft = real.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def output_to(path: Path) -> Iterator[None]:
    """Append to `path` whatever this process writes to descriptors 1 and 2 during the block."""

    def point(targets: list[int]) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):  # a full disk, or a terminal that went away
                stream.flush()
        for descriptor, target in enumerate(targets, 1):
            os.dup2(target, descriptor)

    before = [os.dup(1), os.dup(2)]
    try:
        with path.open("ab") as file:
            point([file.fileno()] * 2)
        yield
    finally:
        point(before)
        for descriptor in before:
            os.close(descriptor)


def content_hash(path: Path) -> str:
    """Of a file, or of a folder's files and their names, without hidden ones such as git's."""
    names = sorted(each.relative_to(path) for each in path.rglob("*") if each.is_file())
    hashed = hashlib.sha256()
    for name in names if path.is_dir() else [Path()]:
        if not any(part.startswith(".") for part in name.parts):
            with (path / name).open("rb") as file:
                hashed.update(bytes(name) + hashlib.file_digest(file, "sha256").digest())
    return hashed.hexdigest()[:40]
