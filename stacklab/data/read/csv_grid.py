"""Arrow reads a text table that is a plain grid. Any other is first rewritten as one."""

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

_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|合計|総計|итого):?")


@dataclass(frozen=True)
class CsvGrid:
    """UTF-8 text that holds rows of `width` cells from byte `start` on."""

    path: Path
    name: str
    start: int
    sep: str
    width: int
    block: int  # bytes parsed at a time; no row may be longer
    decimal: str = "."
    multiline: bool = False

    def whole(self, columns: list[int], numbers: Collection[int]) -> list[Arrow]:
        try:
            with self._opened() as file:
                return list(arrow_csv.read_csv(file, **self._options(columns, numbers)).columns)
        except pa.ArrowInvalid as error:
            if not numbers:
                raise self._refusal(error) from None
        return self.whole(columns, ())  # there is a word far down a column of numbers

    def batches(self, columns: list[int], numbers: Collection[int]) -> Iterator[list[Arrow]]:
        """All as text, since a word may turn up in a number column when it is too late."""
        try:
            yield from self.texts(columns)
        except pa.ArrowInvalid as error:
            raise self._refusal(error) from None

    def texts(self, columns: list[int]) -> Iterator[list[Arrow]]:
        with self._opened() as file:
            for batch in arrow_csv.open_csv(file, **self._options(columns, ())):
                yield batch.columns

    def _refusal(self, error: Exception) -> InputError:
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
            "read_options": arrow_csv.ReadOptions(column_names=names, block_size=self.block),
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
    width: int
    totals: bool  # whether "Total" in the first column would be out of place

    def lines(self) -> Iterator[str]:
        return lines_of(self.path, self.name, self.encoding)


def _undecodable(name: str, encoding: str) -> InputError:
    return InputError(f"{name} is not {encoding} text. Name its encoding with --encoding.")


def lines_of(path: Path, name: str, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield from file
    except UnicodeError:
        raise _undecodable(name, encoding) from None


def is_plain(text: TextFile, grid: CsvGrid, lines: list[str], rows: int) -> bool:
    """Whether each line under the header is one row of data, which Arrow can read as it is."""
    if text.encoding not in ("utf-8", "utf-8-sig") or grid.sep == " ":
        return False
    if any(f'{grid.sep} "' in line for line in lines):
        return False
    last, names = "", text.header.cells
    try:
        for ends in grid.texts(sorted({0, grid.width - 1})):
            first, end = ends[0], ends[-1]
            odd = _among(first, "", names[0])
            if pc.any(_among(end.filter(odd), "", names[-1])).as_py():
                return False  # a row of bare separators, or the header again
            rows, last = rows - len(first), first[-1].as_py() if len(first) else last
    except pa.ArrowInvalid:
        return False
    return rows == 0 and not _TOTAL.fullmatch(last.strip())


def _among(cells: Arrow, *texts: str) -> Arrow:
    return pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(texts))


def rewritten(text: TextFile, grid: CsvGrid) -> tuple[CsvGrid, Sequence[int], list[str]]:
    """A copy without blank rows, repeated headers and a closing total, and each row's line."""
    numbered, longest, notes = array("q"), 0, []
    with grid.path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for line, cells, is_last in _data_rows(text):
            if is_last and text.totals and _TOTAL.fullmatch(cells[0].strip()):
                notes.append(f"{text.name}: line {line:,} holds totals, and is left out.")
            else:
                longest = max(longest, writer.writerow(cells))
                numbered.append(line)
    if not numbered:
        raise InputError(f"{text.name} has a header and no rows.")
    check_limit("bytes in a row", longest, text.name)
    block = max(grid.block, 4 * longest)
    return replace(grid, start=0, sep=",", block=block, multiline=True), numbered, notes


def _data_rows(text: TextFile) -> Iterator[tuple[int, list[str], bool]]:
    named = max(position for position, cell in enumerate(text.header.cells) if cell) + 1
    held = None
    for line, cells in _records(text):
        if not any(map(str.strip, cells)):
            continue
        if cells[0].strip() == text.header.cells[0] and (
            [cell.strip() for cell in cells] == text.header.cells
        ):
            continue
        if len(cells) < named or any(map(str.strip, cells[text.width :])):
            raise InputError(
                f"{text.name}, line {line:,} ({quote(text.sep.join(cells))}) has "
                f"{count_of(len(cells), 'cell')}, and the header on line {text.header.start + 1} "
                f"has {named:,}. Mend it, or pass --sep or --header-row."
            )
        if held:
            yield *held, False
        held = line, cells[: text.width] + [""] * (text.width - len(cells))
    if held:
        yield *held, True


def _records(text: TextFile) -> Iterator[tuple[int, list[str]]]:
    raw: list[str] = []

    def remembered() -> Iterator[str]:
        for line in islice(text.lines(), text.header.end, None):
            raw.append(line)
            yield line

    line = text.header.end + 1
    options: dict[str, Any] = {"delimiter": text.sep, "skipinitialspace": True}
    try:
        for cells in csv.reader(remembered(), **options):
            if len(raw) > 1:  # a stray quote would swallow the rows below it without a word
                list(csv.reader((part.rstrip() for part in raw), strict=True, **options))
            yield line, cells
            line += len(raw)
            raw.clear()
    except csv.Error:
        raise InputError(
            f'{text.name}, line {line:,} opens a quote (") and never closes it.'
        ) from None
