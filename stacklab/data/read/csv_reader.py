"""Reading a text table with Arrow. An irregular one is first rewritten as a regular CSV file."""

import csv
import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from stacklab.data.names import count_of, quote
from stacklab.data.parse.numbers import MISSING_SPELLINGS
from stacklab.data.read import dialect
from stacklab.data.read.limits import check_limit
from stacklab.data.read.table import Arrow
from stacklab.errors import InputError

_ID_BYTES = 48  # a column of longer cells is no id
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|合計|総計|итого):?")


@dataclass(frozen=True)
class ArrowCsvReader:
    """Reads UTF-8 text that has rows of `width` cells from byte `start` on."""

    path: Path
    name: str
    start: int
    sep: str
    width: int
    block_size: int  # bytes parsed at a time; no row may be longer
    decimal: str = "."
    multiline: bool = False
    first_column: Arrow = None  # as text, if it is known. It is often the id, which is asked for

    def read(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]:
        if columns == [0] and not numbers and self.first_column is not None:
            return [self.first_column]
        try:
            with self._opened() as file:
                return list(arrow_csv.read_csv(file, **self._options(columns, numbers)).columns)
        except pa.ArrowInvalid as error:
            if not numbers:
                raise self._input_error(error) from None
        return self.read(columns, ())  # there is a word far down a column of numbers

    def batches(self, columns: list[int], numbers: Collection[int]) -> Iterator[list[Arrow]]:
        """All as text, since a word may turn up in a number column after batches were yielded."""
        try:
            yield from self.text_batches(columns)
        except pa.ArrowInvalid as error:
            raise self._input_error(error) from None

    def text_batches(self, columns: list[int]) -> Iterator[list[Arrow]]:
        with self._opened() as file:
            for batch in arrow_csv.open_csv(file, **self._options(columns, ())):
                yield batch.columns

    def _input_error(self, error: Exception) -> InputError:
        if "UTF8" in str(error):
            return _undecodable(self.name, "utf-8")
        return InputError(f"{self.name} cannot be read as a table: {str(error)[:200]!r}.")

    def _opened(self) -> Any:
        file = pa.OSFile(str(self.path))
        file.seek(self.start)
        return file

    def _options(self, columns: list[int], numbers: Collection[int]) -> dict[str, Any]:
        names = list(map(str, range(self.width)))
        types = {names[c]: pa.float64() if c in numbers else pa.string() for c in columns}
        return {
            "read_options": arrow_csv.ReadOptions(column_names=names, block_size=self.block_size),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self.sep, newlines_in_values=self.multiline
            ),
            "convert_options": arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=MISSING_SPELLINGS,
                decimal_point=self.decimal,
            ),
        }


@dataclass(frozen=True)
class TextFile:
    """A file as it came, and what its first lines showed."""

    path: Path
    name: str
    encoding: str
    sep: str
    header: dialect.CsvRow
    may_end_in_total: bool  # whether "Total" in the first column is unlikely to be data
    may_repeat_header: bool  # likewise for a row that equals the header


def _undecodable(name: str, encoding: str) -> InputError:
    return InputError(f"{name} is not {encoding} text. Pass its encoding with --encoding.")


def read_lines(path: Path, name: str, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield from file
    except UnicodeError:
        raise _undecodable(name, encoding) from None


def if_regular(
    text: TextFile, reader: ArrowCsvReader, lines: list[str], rows: int
) -> ArrowCsvReader | None:
    """The reader, if each line under the header is one row that Arrow can read as it is."""
    if text.encoding not in ("utf-8", "utf-8-sig") or reader.sep == " ":
        return None
    if any(f'{reader.sep} "' in line for line in lines):
        return None
    last, names, kept = "", text.header.cells, []
    try:
        for ends in reader.text_batches(sorted({0, reader.width - 1})):
            first, end = ends[0], ends[-1]
            is_suspect = _is_one_of(first, "", names[0])
            if pc.any(_is_one_of(end.filter(is_suspect), "", names[-1])).as_py():
                return None  # a row of bare separators, or the header again
            rows, last = rows - len(first), first[-1].as_py() if len(first) else last
            kept.append(first if first.nbytes <= _ID_BYTES * len(first) else None)
    except pa.ArrowInvalid:
        return None
    if rows or _TOTAL.fullmatch(last.strip()):
        return None
    is_whole = all(chunk is not None for chunk in kept)
    return replace(reader, first_column=pa.chunked_array(kept, pa.string()) if is_whole else None)


def _is_one_of(cells: Arrow, *texts: str) -> Arrow:
    return pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(texts))


def rewrite(
    text: TextFile, reader: ArrowCsvReader
) -> tuple[ArrowCsvReader, Sequence[int], list[str]]:
    """A copy without blank rows, repeated headers and a closing total, and each row's line."""
    line_numbers, longest, notes = array("q"), 0, []
    with reader.path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for line, cells, is_last in _data_rows(text):
            if is_last and text.may_end_in_total and _TOTAL.fullmatch(cells[0].strip()):
                notes.append(f"{text.name}: line {line:,} holds totals, and is left out.")
            else:
                longest = max(longest, writer.writerow(cells))
                line_numbers.append(line)
    if not line_numbers:
        raise InputError(f"{text.name} has a header and no rows.")
    check_limit("bytes in a row", longest, text.name)
    block_size = max(reader.block_size, 4 * longest)
    reader = replace(reader, start=0, sep=",", block_size=block_size, multiline=True)
    return reader, line_numbers, notes


def _data_rows(text: TextFile) -> Iterator[tuple[int, list[str], bool]]:
    """Each row's line, its cells padded to the header's width, and whether it is the last."""
    header, width = text.header.cells, len(text.header.cells)
    n_named = max(position for position, cell in enumerate(header) if cell) + 1
    previous = None
    for line, cells in _records(text):
        if not any(map(str.strip, cells)):
            continue
        may_be_header = text.may_repeat_header and cells[0].strip() == header[0]
        if may_be_header and [cell.strip() for cell in cells] == header:
            continue
        if len(cells) < n_named or any(map(str.strip, cells[width:])):
            raise InputError(
                f"{text.name}, line {line:,} ({quote(text.sep.join(cells))}) has "
                f"{count_of(len(cells), 'cell')}, and the header on line {text.header.start + 1} "
                f"has {n_named:,}. Fix the line, or pass --sep or --header-row."
            )
        if previous:
            yield *previous, False
        previous = line, cells[:width] + [""] * (width - len(cells))
    if previous:
        yield *previous, True


def _records(text: TextFile) -> Iterator[tuple[int, list[str]]]:
    raw: list[str] = []

    def recorded_lines() -> Iterator[str]:
        for line in islice(read_lines(text.path, text.name, text.encoding), text.header.end, None):
            raw.append(line)
            yield line

    line = text.header.end + 1
    options: dict[str, Any] = {"delimiter": text.sep, "skipinitialspace": True}
    try:
        for cells in csv.reader(recorded_lines(), **options):
            if len(raw) > 1:  # an unclosed quote would silently swallow the rows below it
                list(csv.reader((part.rstrip() for part in raw), strict=True, **options))
            yield line, dialect.with_blanks(cells, "".join(raw), text.sep, len(text.header.cells))
            line += len(raw)
            raw.clear()
    except csv.Error:
        message = f'{text.name}, line {line:,} opens a quote (") and never closes it.'
        raise InputError(message) from None
