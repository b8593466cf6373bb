"""The first entry of a predictor file, which says what wrote it and what in it needs trust."""

import json
from collections.abc import Mapping

from stacklab.data.submission.joint_format import JointFormat
from stacklab.engine.cache_keys import installed
from stacklab.errors import InputError
from stacklab.events import Record

FORMAT, FORMAT_VERSION = "stacklab predictor", 2


class PickleInfo(Record):
    holds: list[str]  # for the user who has to decide whether to trust it
    python: str | None  # the version that compiled its code, if it has any
    libraries: dict[str, str]  # the versions of those that it imports


class FileManifest(Record):
    format: str
    version: int
    libraries: dict[str, str]  # the versions that wrote it
    pickles: dict[str, PickleInfo]  # by entry
    joint: JointFormat | None = None  # of several targets, each of which has its own manifest


def read_manifest(content: bytes) -> FileManifest:
    keys = json.loads(content)
    if keys["format"] != FORMAT:
        raise ValueError("it names another format")
    if keys["version"] > FORMAT_VERSION:  # then the other keys may be anything
        raise InputError(
            f"It has version {keys['version']} of the format, and this stacklab reads up to "
            f"version {FORMAT_VERSION}. Upgrade stacklab."
        )
    return FileManifest.model_validate(keys)


def versions_of(libraries: set[str]) -> dict[str, str]:
    return {name: version for name in sorted(libraries) if (version := installed(name))}


def describe_changes(libraries: Mapping[str, str]) -> str:
    """A sentence about the libraries whose versions differ here, if any do."""
    changed = [
        f"{name} {then} (here {now or 'missing'})"
        for name, then in libraries.items()
        if (now := installed(name)) != then
    ]
    return f"It was written with {', '.join(changed)}." if changed else ""
