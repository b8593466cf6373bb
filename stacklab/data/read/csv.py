"""Opening a text table: its encoding, separator, header and decimal mark."""

import codecs
import csv
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stacklab.data.names import unique_names
from stacklab.data.parse.numbers import are_plain, decimal_mark
from stacklab.data.read import dialect
from stacklab.data.read.compression import scan_file
from stacklab.data.read.csv_grid import CsvGrid, TextFile, is_plain, lines_of, rewritten
from stacklab.data.read.limits import LIMITS, check_table_size
from stacklab.data.read.table import FileInfo, TableFile
from stacklab.data.sources import Source
from stacklab.errors import InputError
from stacklab.recipe import Recipe


def open_text(
    path: Path, source: Source, recipe: Recipe, known: Collection[str], scratch: Path
) -> TableFile:
    csv.field_size_limit(max(csv.field_size_limit(), LIMITS["bytes in a row"]))
    name, seen = str(source), scan_file(path, source)
    encoding = _encoding(name, seen.encoding, recipe.encoding, binding=not known)
    lines = _first_lines(lines_of(path, name, encoding), 200 + (recipe.header_row or 0))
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
    check_table_size(seen.lines - header.end, width, name)
    head = [row.cells[:width] + [""] * (width - len(row.cells)) for row in body]
    columns = [list(column) for column in zip(*head, strict=True)]
    firsts = columns[0][:-1]
    totals = len(set(firsts)) == len(firsts) or are_plain(firsts, ".")
    text = TextFile(path, name, encoding, sep, header, width, totals)
    decimal = recipe.decimal or decimal_mark(columns) or ("." if sep == "," else None)

    start = len("".join(lines[: header.end]).encode(encoding))
    block = min(max(1 << 20, 500 * len(lines[-1])), 1 << 25)
    grid = CsvGrid(path, name, start, sep, width, block, decimal or ".")
    count = seen.lines - header.end
    notes: list[str] = []
    numbered: Sequence[int] = range(header.end + 1, seen.lines + 1)
    if not is_plain(text, grid, lines, count):
        grid, numbered, notes = rewritten(text, replace(grid, path=scratch / "grid.csv"))
    if at:
        notes.append(f"{name}: the header is on line {header.start + 1} (--header-row).")
    if not encoding.startswith("utf") and not recipe.encoding:
        notes.append(f"{name} is read as {encoding} (--encoding).")
    names = unique_names(header.cells)
    positions = {names[c]: c for c in range(width) if header.cells[c] or any(columns[c])}
    return TableFile(
        FileInfo(name, numbered.__getitem__, decimal, recipe.date_order),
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


def _first_lines(lines: Iterator[str], most: int) -> list[str]:
    found, size = [], 0
    for line in lines:
        found.append(line)
        size += len(line) if line.strip() else 0
        most += not line.strip()
        if len(found) >= min(most, 100_000) or (size > 1 << 20 and len(found) >= 20):
            break
    return found
