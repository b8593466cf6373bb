"""Decompressing a file, and scanning its bytes for its format, encoding and number of lines."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Literal

import chardet

from stacklab.data.read.limits import LIMITS, check_limit
from stacklab.data.sources import Source, tables_in
from stacklab.errors import InputError

Format = Literal["text", "parquet", "workbook"]

READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
# Recognised by their first bytes, since a browser may unpack a download and keep its name.
_CODECS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ": lzma}
_BLOCK = 1 << 20
_JUDGED_BYTES = 128_000_000  # so many are read in about a second
_SAMPLES = 256
# What spreadsheets and databases write. Among all that chardet knows, a few accented names are
# too little evidence.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949"),
)


def format_of(start: bytes) -> Format:
    if start.startswith(b"PAR1"):
        return "parquet"
    return "workbook" if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else "text"


def decompress(source: Source, scratch: Path) -> Path:
    """The file itself if it is not compressed, or else a decompressed copy in `scratch`."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(source.path.open("rb"))
        packed, whole = stream, source.path.stat().st_size
        name, use_in_place = source.path.name, source.path.is_file()
        for member in (source.member, None):  # Kaggle puts train.csv.zip inside a zip
            start = stream.peek(10)
            if name.lower().endswith(".zip"):
                stream, name, whole = _open_member(stream, member, source)
                packed = stream
            elif codecs := [p for magic, p in _CODECS.items() if re.match(magic, start)]:
                stream = codecs[0].open(stream)
            else:
                break
            stack.enter_context(stream)
            use_in_place = False
        if use_in_place:
            return source.path
        with (scratch / "unpacked").open("wb") as copy:
            share_read = (lambda: packed.tell() / whole) if source.path.is_file() else lambda: 1.0
            copy.writelines(block for block, _ in _blocks(stream, source, share_read))
        return Path(copy.name)


def scan_file(path: Path, source: Source) -> tuple[int, str | None]:
    """The number of lines, without blank ones at the end; and the encoding, if it is text."""
    lines, end, words = 0, b"", b""
    check_limit("bytes unpacked", path.stat().st_size, source)
    with path.open("rb") as stream:
        _check_spread_samples(stream, path.stat().st_size, source)
        stream.seek(0)
        start = stream.read(4096)
        stream.seek(0)
        for block, newlines in _blocks(stream, source):
            lines, end = lines + newlines, end[-4096:] + block[-4096:]
            if not words and not block.isascii():
                words = _non_ascii_words(block)
    sample = start if start.count(0) > len(start) / 5 else words  # UTF-16 shows in digits too
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    trailing_newlines = _count_newlines(end[len(end.rstrip(b"\r\n")) :])
    return lines + 1 - trailing_newlines, found["encoding"]


def _check_spread_samples(stream: IO[bytes], size: int, source: Source) -> None:
    """Refuse a long file that is well past a limit, without reading all of it."""
    if size < _JUDGED_BYTES:
        return
    samples = []
    for index in range(_SAMPLES):
        stream.seek(index * size // _SAMPLES)
        samples.append(stream.read(_BLOCK // 16))
    sample = b"".join(samples)
    rows = int(0.9 * _count_newlines(sample) * size / len(sample))
    check_limit("rows", rows, source)
    check_limit("cells", rows * _width(sample), source)


def _width(block: bytes) -> int:
    return max(map(block.count, b",;\t|")) // (_count_newlines(block) + 1) or 1


def _non_ascii_words(block: bytes) -> bytes:
    """A table is mostly digits and repeats, which say nothing of its encoding."""
    words = dict.fromkeys(re.split(rb'[\0-\x20,;"]', block))
    return b" ".join(word for word in words if not word.isascii())


def _open_member(
    stream: IO[bytes], member: str | None, source: Source
) -> tuple[IO[bytes], str, int]:
    try:
        archive = zipfile.ZipFile(stream)
        if member is None:
            if len(tables := tables_in(archive) or archive.namelist()) != 1:
                raise InputError(f"{source} holds {len(tables)} tables. Unpack it and pass one.")
            member = tables[0]
        check_limit("bytes unpacked", size := archive.getinfo(member).file_size, source)
        return archive.open(member), member, size
    except (RuntimeError, UnicodeError) as error:  # a password, or an unknown method
        raise InputError(f"{source} cannot be unpacked: {error}. Unpack it yourself.") from None


def _count_newlines(block: bytes) -> int:
    return block.count(b"\n") or block.count(b"\r")


def _blocks(
    stream: IO[bytes], source: Source, share_read: Callable[[], float] = lambda: 1.0
) -> Iterator[tuple[bytes, int]]:
    """Each block with its number of line ends. A compressed file is judged by its start."""
    size = lines = line_length = width = 0
    while block := stream.read(_BLOCK) + stream.readline(_BLOCK):
        newlines = _count_newlines(block)
        if not size and format_of(block) == "text":
            width = _width(block)
        size, lines = size + len(block), lines + newlines
        line_length = 0 if newlines else line_length + len(block)
        check_limit("bytes in a row", line_length if width else 0, source)
        rows = max(lines - 100, 0) if width else 0  # leaves room for the header and a title
        for what, count in {"bytes unpacked": size, "rows": rows, "cells": rows * width}.items():
            check_limit(what, count, source)
            if size >= _JUDGED_BYTES and count > LIMITS[what] * share_read():
                raise InputError(
                    f"{source} is past the limit of {LIMITS[what]:,} {what}, to judge by its first "
                    f"{size / 1e6:,.0f} MB. If the rest unpacks to less, unpack it yourself."
                )
        yield block, newlines
