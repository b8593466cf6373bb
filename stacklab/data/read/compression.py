"""From a source to a plain file on disk, and what one look at its bytes tells."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import chardet

from stacklab.data.read.limits import check_limit
from stacklab.data.sources import Source, tables_in
from stacklab.errors import InputError

Format = Literal["text", "parquet", "workbook"]

DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
# Told by their first bytes, since a browser may unpack a download and keep its name.
_STREAMS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ": lzma}
_BLOCK = 1 << 20
# What spreadsheets and databases write. Among all that chardet knows, a few accented names are
# too little evidence.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949"),
)


@dataclass(frozen=True)
class FileScan:
    lines: int  # not counting empty ones at the end
    encoding: str | None  # None if the bytes are not text


def format_of(start: bytes) -> Format:
    if start.startswith(b"PAR1"):
        return "parquet"
    return "workbook" if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else "text"


def unpacked(source: Source, scratch: Path) -> Path:
    """The file itself if it is plain, or else a plain copy in `scratch`."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(source.path.open("rb"))
        name, plain = source.path.name, source.path.is_file()
        for member in (source.member, None):  # Kaggle puts train.csv.zip inside a zip
            start = stream.peek(10)
            if name.lower().endswith(".zip"):
                stream, name = _member(stream, member, source)
            elif packers := [p for magic, p in _STREAMS.items() if re.match(magic, start)]:
                stream = packers[0].open(stream)
            else:
                break
            stack.enter_context(stream)
            plain = False
        if plain:
            return source.path
        with (scratch / "unpacked").open("wb") as copy:
            copy.writelines(block for block, _ in _blocks(stream, source))
        return Path(copy.name)


def scan_file(path: Path, source: Source) -> FileScan:
    lines, end, words = 0, b"", b""
    with path.open("rb") as stream:
        start = stream.read(4096)
        stream.seek(0)
        for block, breaks in _blocks(stream, source):
            lines, end = lines + breaks, end[-4096:] + block[-4096:]
            if not words and not block.isascii():
                words = _foreign_words(block)
    sample = start if start.count(0) > len(start) / 5 else words  # UTF-16 shows in digits too
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return FileScan(lines + 1 - _breaks(end[len(end.rstrip(b"\r\n")) :]), found["encoding"])


def _foreign_words(block: bytes) -> bytes:
    """A table is mostly digits and repeats, which say nothing of its encoding."""
    words = dict.fromkeys(re.split(rb'[\0-\x20,;"]', block))
    return b" ".join(word for word in words if not word.isascii())


def _member(stream: IO[bytes], member: str | None, source: Source) -> tuple[IO[bytes], str]:
    try:
        archive = zipfile.ZipFile(stream)
        if member is None:
            if len(tables := tables_in(archive) or archive.namelist()) != 1:
                raise InputError(f"{source} holds {len(tables)} tables. Unpack it and name one.")
            member = tables[0]
        check_limit("bytes unpacked", archive.getinfo(member).file_size, source)
        return archive.open(member), member
    except (RuntimeError, UnicodeError) as error:  # a password, or an unknown method
        raise InputError(f"{source} cannot be unpacked: {error}. Unpack it yourself.") from None


def _breaks(block: bytes) -> int:
    return block.count(b"\n") or block.count(b"\r")


def _blocks(stream: IO[bytes], source: Source) -> Iterator[tuple[bytes, int]]:
    """Each block with its number of line ends. Limits apply as they come, to stop a bomb early."""
    size = lines = unbroken = width = 0
    while block := stream.read(_BLOCK) + stream.readline(_BLOCK):
        breaks = _breaks(block)
        if not size and format_of(block) == "text":
            width = max(map(block.count, b",;\t|")) // (breaks + 1) or 1
        size, lines = size + len(block), lines + breaks
        unbroken = 0 if breaks else unbroken + len(block)
        check_limit("bytes unpacked", size, source)
        if width:
            check_limit("bytes in a row", unbroken, source, "Is it a table?")
            rows = max(lines - 100, 0)  # leaves room for the header and a title
            check_limit("rows", rows, source, "Use a part of its rows.")
            check_limit("cells", rows * width, source, "Use a part of its rows or columns.")
        yield block, breaks
