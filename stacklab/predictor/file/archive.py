"""The zip of a predictor file. Nothing in it is ever unpacked to disk."""

import io
import zipfile
from collections.abc import Mapping

from stacklab.errors import InputError

_MAX_EXPANSION = 100  # models shrink to a half or a tenth
_ALWAYS_SMALL = 10_000_000  # bytes
_METHODS = (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED)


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


def unpack(archive: zipfile.ZipFile, size: int) -> dict[str, bytes]:
    """All the entries, each tested against its checksum. `size` is that of the file."""
    if _expands_hugely(archive, size):
        raise InputError(
            f"It would expand to over {_MAX_EXPANSION} times its size, as no predictor file does."
        )
    entries = {}
    for info in archive.infolist():
        if info.compress_type not in _METHODS:  # the others expand without a limit
            raise zipfile.BadZipFile(f"{info.filename} is compressed in an unknown way")
        with archive.open(info) as entry:
            entries[info.filename] = entry.read(info.file_size + 1)
    return entries


def _expands_hugely(archive: zipfile.ZipFile, size: int) -> bool:
    expanded = sum(info.file_size for info in archive.infolist())
    return expanded > max(_MAX_EXPANSION * size, _ALWAYS_SMALL)
