"""Opening a text table: its encoding, separator, header and decimal mark."""

import codecs
import csv
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stacklab.data.names import unique_names
from stacklab.data.parse.numbers import are_floats, file_decimal
from stacklab.data.read import dialect
from stacklab.data.read.compression import scan_file
from stacklab.data.read.csv_reader import ArrowCsvReader, TextFile, if_regular, read_lines, rewrite
from stacklab.data.read.limits import LIMITS, check_table_size
from stacklab.data.read.table import FileInfo, TableFile
from stacklab.data.sources import Source
from stacklab.errors import InputError
from stacklab.recipe import Recipe


class NoRows(InputError):
    """It keeps the header, which is all that some samples have."""

    header: list[str]
    sep: str


def open_csv(
    path: Path, source: Source, recipe: Recipe, train_names: Collection[str], scratch: Path
) -> TableFile:
    csv.field_size_limit(max(csv.field_size_limit(), LIMITS["bytes in a row"]))
    name, is_train = str(source), not train_names
    n_lines, detected = scan_file(path, source)
    encoding = _choose_encoding(name, detected, recipe.encoding, is_train=is_train)
    lines = _first_lines(read_lines(path, name, encoding), 200 + (recipe.header_row or 0))
    sep = dialect.detect_separator(lines, recipe.sep, is_train=is_train)

    if not (rows := dialect.split_rows(lines, sep)):
        raise InputError(f"{name} is empty.")
    header_index = dialect.find_header(rows, train_names, recipe.header_row)
    if header_index is None:
        raise InputError(f"{name} ends before line {recipe.header_row}. Check --header-row.")
    header, *body = rows[header_index:]
    if not body:
        no_rows = NoRows(f"{name} has a header and no rows.")
        no_rows.header, no_rows.sep = header.cells, sep
        raise no_rows
    n_rows, width = n_lines - header.end, len(header.cells)
    check_table_size(n_rows, width, name)
    cells = (
        dialect.with_blanks(r.cells, "".join(lines[r.start : r.end]), sep, width) for r in body
    )
    padded = [row[:width] + [""] * (width - len(row)) for row in cells]
    head = [list(column) for column in zip(*padded, strict=True)]
    decimal = recipe.decimal or file_decimal(head) or ("." if sep == "," else None)

    labels = head[0][:-1]
    may_end_in_total = len(set(labels)) == len(labels) or are_floats(labels, ".")
    may_repeat_header = is_train or not dialect.may_be_data(header, body, train_names)
    text = TextFile(path, name, encoding, sep, header, may_end_in_total, may_repeat_header)
    start = len("".join(lines[: header.end]).encode(encoding))
    block_size = min(max(1 << 20, 500 * len(lines[-1])), 1 << 25)
    reader = ArrowCsvReader(path, name, start, sep, width, block_size, decimal or ".")
    notes: list[str] = []
    line_numbers: Sequence[int] = range(header.end + 1, n_lines + 1)
    if regular := if_regular(text, reader, lines, n_rows):
        reader = regular
    else:
        reader, line_numbers, notes = rewrite(text, replace(reader, path=scratch / "regular.csv"))
    if header_index:
        notes.append(f"{name}: the header is on line {header.start + 1} (--header-row).")
    if not encoding.startswith("utf") and not recipe.encoding:
        notes.append(f"{name} is read as {encoding} (--encoding).")

    names = unique_names(header.cells)
    positions = {names[i]: i for i in range(width) if header.cells[i] or any(head[i])}
    return TableFile(
        FileInfo(name, line_numbers.__getitem__, decimal, recipe.date_order),
        header.cells,
        positions,
        n_rows=len(line_numbers),
        head={column: head[i][: len(line_numbers)] for column, i in positions.items()},
        numeric=frozenset(n for n, i in positions.items() if are_floats(head[i], reader.decimal)),
        reader=reader,
        sep=sep,
        notes=notes,
    )


def _choose_encoding(name: str, detected: str | None, flag: str | None, *, is_train: bool) -> str:
    """Only the training file must follow --encoding. Another may be Unicode, as samples are."""
    if flag and (is_train or not (detected or "").startswith("utf")):
        try:
            "".encode(flag)
            encoding = codecs.lookup(flag).name
        except (LookupError, ValueError):
            raise InputError(f"Unknown --encoding {flag!r}. Try utf-8 or cp932.") from None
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
