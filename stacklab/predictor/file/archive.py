"""The zip of a predictor file. Nothing in it is ever unpacked to disk."""

import io
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from stacklab.errors import InputError

MANIFEST, OBJECTS = "stacklab.json", "objects.json"
MODELS_PICKLE, METRIC_PICKLE = "models.pkl", "metric.pkl"

_HEADER = 30  # bytes, before an entry's name
_MAX_EXPANSION = 100  # models shrink to a half or a tenth
_ALWAYS_SMALL = 10_000_000  # bytes
_METHODS = (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED)


def target_folder(index: int) -> str:
    """What one target's entries start with, in a file of several."""
    return f"targets/{index + 1}/"


def pack(entries: Mapping[str, bytes]) -> bytes:
    """Without dates or owners. Entries that would shrink too much to be read are not compressed."""
    for method in _METHODS:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, content in entries.items():
                info = zipfile.ZipInfo(name)
                info.external_attr = 0o644 << 16
                archive.writestr(info, content, method)
        if not _expands_hugely(archive, packed.tell()):
            break
    return packed.getvalue()


def unpack(file: BinaryIO) -> dict[str, bytes]:
    """All the entries, each tested against its checksum."""
    archive = zipfile.ZipFile(file) if zipfile.is_zipfile(file) else None
    if archive is None or MANIFEST not in archive.namelist():
        if _starts_with_manifest(file):
            raise ValueError("its end is missing or changed")
        raise InputError("It is not a predictor file. `stacklab export --predictor` writes those.")
    if _expands_hugely(archive, file.seek(0, io.SEEK_END)):
        raise InputError(
            f"It would expand to over {_MAX_EXPANSION} times its size, as no predictor file does."
        )
    entries = {}
    for info in archive.infolist():
        if info.compress_type not in _METHODS:  # the others expand without a limit
            raise ValueError(f"{info.filename} is compressed in an unknown way")
        with archive.open(info) as entry:
            entries[info.filename] = entry.read(info.file_size + 1)
    return entries


def is_predictor_file(path: Path) -> bool:
    """A file whose end is lost counts too."""
    with suppress(OSError), path.open("rb") as file:
        return _starts_with_manifest(file)
    return False


def _starts_with_manifest(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(_HEADER + len(MANIFEST))
    return start.startswith(b"PK") and start.endswith(MANIFEST.encode())


def _expands_hugely(archive: zipfile.ZipFile, size: int) -> bool:
    expanded = sum(info.file_size for info in archive.infolist())
    return expanded > max(_MAX_EXPANSION * size, _ALWAYS_SMALL)
