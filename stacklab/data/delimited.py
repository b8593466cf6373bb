"""Text tables. Arrow reads them; one that is not a plain grid is first rewritten as one."""

import codecs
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

from stacklab.data import dialect
from stacklab.data.cells import Arrow, Origin, Table
from stacklab.data.limits import LIMITS, table_within, within
from stacklab.data.names import counted, distinct, shown
from stacklab.data.numbers import GAP_SPELLINGS, are_plain, decimal_mark
from stacklab.data.sources import Source
from stacklab.data.unpack import survey
from stacklab.errors import InputError
from stacklab.recipe import Recipe

_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|合計|総計|итого):?")


@dataclass(frozen=True)
class _Grid:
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
                null_values=GAP_SPELLINGS,
                decimal_point=self.decimal,
            ),
        }


@dataclass(frozen=True)
class _Text:
    """A file as it came, and what its first lines showed."""

    path: Path
    name: str
    encoding: str
    sep: str
    header: dialect.Row
    width: int
    totals: bool  # whether "Total" in the first column would be out of place

    def lines(self) -> Iterator[str]:
        return _lines(self.path, self.name, self.encoding)


def open_text(
    path: Path, source: Source, recipe: Recipe, known: Collection[str], scratch: Path
) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), LIMITS["bytes in a row"]))
    name, seen = str(source), survey(path, source)
    encoding = _encoding(name, seen.encoding, recipe.encoding, binding=not known)
    lines = _first_lines(_lines(path, name, encoding), 200 + (recipe.header_row or 0))
    sep = dialect.separator(lines, recipe.sep, binding=not known)
    if not (rows := dialect.rows_of(lines, sep)):
        raise InputError(f"{name} is empty.")
    at = dialect.header_index(rows, known, recipe.header_row)
    if at is None:
        raise InputError(f"{name} ends before line {recipe.header_row}. Check --header-row.")
    header, body = rows[at], rows[at + 1 :]
    if not body:
        raise InputError(f"{name} has a header and no rows.")
    width = len(header.cells)
    table_within(seen.lines - header.end, width, name)
    head = [row.cells[:width] + [""] * (width - len(row.cells)) for row in body]
    columns = [list(column) for column in zip(*head, strict=True)]
    firsts = columns[0][:-1]
    totals = len(set(firsts)) == len(firsts) or are_plain(firsts, ".")
    text = _Text(path, name, encoding, sep, header, width, totals)
    decimal = recipe.decimal or decimal_mark(columns) or ("." if sep == "," else None)

    start = len("".join(lines[: header.end]).encode(encoding))
    block = min(max(1 << 20, 500 * len(lines[-1])), 1 << 25)
    grid = _Grid(path, name, start, sep, width, block, decimal or ".")
    count = seen.lines - header.end
    notes: list[str] = []
    numbered: Sequence[int] = range(header.end + 1, seen.lines + 1)
    if not _is_plain(text, grid, lines, count):
        grid, numbered, notes = _rewritten(text, replace(grid, path=scratch / "grid.csv"))
    if at:
        notes.append(f"{name}: the header is on line {header.start + 1} (--header-row).")
    if not encoding.startswith("utf") and not recipe.encoding:
        notes.append(f"{name} is read as {encoding} (--encoding).")
    names = distinct(header.cells)
    positions = {names[c]: c for c in range(width) if header.cells[c] or any(columns[c])}
    return Table(
        Origin(name, numbered.__getitem__, decimal, recipe.date_order),
        header.cells,
        positions,
        len(numbered),
        {column: columns[c][: len(numbered)] for column, c in positions.items()},
        frozenset(n for n, c in positions.items() if are_plain(columns[c], decimal or ".")),
        grid,
        sep,
        notes,
    )


def _encoding(name: str, detected: str | None, asked: str | None, *, binding: bool) -> str:
    """--encoding is not `binding` for another file that is plainly Unicode, such as the sample."""
    if asked and (binding or not (detected or "").startswith("utf")):
        try:
            "".encode(asked)
            encoding = codecs.lookup(asked).name
        except (LookupError, ValueError):
            raise InputError(f"Unknown --encoding {asked!r}. Try utf-8 or cp932.") from None
        return "utf-8-sig" if (encoding, detected) == ("utf-8", "utf-8-sig") else encoding
    if detected is None:
        raise InputError(f"{name} is not CSV, Parquet or Excel. If it is text, pass --encoding.")
    return detected


def _undecodable(name: str, encoding: str) -> InputError:
    return InputError(f"{name} is not {encoding} text. Name its encoding with --encoding.")


def _lines(path: Path, name: str, encoding: str) -> Iterator[str]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield from file
    except UnicodeError:
        raise _undecodable(name, encoding) from None


def _first_lines(lines: Iterator[str], most: int) -> list[str]:
    found, size = [], 0
    for line in lines:
        found.append(line)
        size += len(line) if line.strip() else 0
        most += not line.strip()
        if len(found) >= min(most, 100_000) or (size > 1 << 20 and len(found) >= 20):
            break
    return found


def _is_plain(text: _Text, grid: _Grid, lines: list[str], rows: int) -> bool:
    """Whether each line under the header is one row of data, which Arrow can read as it is."""
    if text.encoding not in ("utf-8", "utf-8-sig") or grid.sep == " ":
        return False
    if any(f'{grid.sep} "' in line for line in lines):
        return False
    last = ""
    try:
        for first, *others in grid.texts(sorted({0, grid.width - 1})):
            ends = pc.utf8_trim_whitespace(pc.binary_join_element_wise(first, *others, ""))
            names = text.header.cells[0] + text.header.cells[-1] * len(others)
            if pc.any(pc.is_in(ends, pa.array(["", names]))).as_py():
                return False
            rows, last = rows - len(first), first[-1].as_py() if len(first) else last
    except pa.ArrowInvalid:
        return False
    return rows == 0 and not _TOTAL.fullmatch(last.strip())


def _rewritten(text: _Text, grid: _Grid) -> tuple[_Grid, Sequence[int], list[str]]:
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
    within("bytes in a row", longest, text.name)
    block = max(grid.block, 4 * longest)
    return replace(grid, start=0, sep=",", block=block, multiline=True), numbered, notes


def _data_rows(text: _Text) -> Iterator[tuple[int, list[str], bool]]:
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
                f"{text.name}, line {line:,} ({shown(text.sep.join(cells))}) has "
                f"{counted(len(cells), 'cell')}, and the header on line {text.header.start + 1} "
                f"has {named:,}. Mend it, or pass --sep or --header-row."
            )
        if held:
            yield *held, False
        held = line, cells[: text.width] + [""] * (text.width - len(cells))
    if held:
        yield *held, True


def _records(text: _Text) -> Iterator[tuple[int, list[str]]]:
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
