"""The lab's file for arrays: a plain .npz, whose checksums show damage, with a JSON record."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np

from stacklab import files
from stacklab.events import Record
from stacklab.models.rows import Array

R = TypeVar("R", bound=Record)


class Damaged(Exception):
    """An entry is there, but is not as it was written."""


def save(path: Path, record: Record, **arrays: Array | None) -> None:
    present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    text = np.frombuffer(record.model_dump_json().encode(), np.uint8)
    with files.replacing(path) as file:
        np.savez(file, record=text, allow_pickle=False, **present)


def load(
    path: Path, kind: type[R], names: Iterable[str] | None = None
) -> tuple[R, dict[str, Array]]:
    """The record and the arrays: all, or those named. Raises FileNotFoundError or Damaged."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as entry:
                if names is None and entry.zip and entry.zip.testzip():
                    raise Damaged
                record = kind.model_validate_json(entry["record"].tobytes())
                return record, {name: entry[name] for name in (entry if names is None else names)}
        except (
            zipfile.BadZipFile,
            zlib.error,
            ArithmeticError,
            AttributeError,
            EOFError,
            LookupError,
            OSError,
            RuntimeError,
            SyntaxError,
            TokenError,
            ValueError,
        ) as error:
            raise Damaged from error
