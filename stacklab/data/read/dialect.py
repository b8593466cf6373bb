"""Detecting the separator and the header row of a text table from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from stacklab.data.names import match_names, normalize_name, quote
from stacklab.data.parse.numbers import MISSING
from stacklab.errors import InputError

# In a tie the earlier wins: "1;0,5" splits at either, and a comma is the likelier inside a cell.
_SEPARATORS = "\t;|,"
_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
}


@dataclass(frozen=True)
class CsvRow:
    cells: list[str]
    start: int  # the lines before it
    end: int  # the lines up to its end

    @property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def split_rows(lines: Iterable[str], sep: str) -> list[CsvRow]:
    """The rows that are not blank. A CSV error ends them: reading the whole file reports it."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    rows, start = [], 0
    with suppress(csv.Error):
        for cells in reader:
            rows.append(CsvRow([cell.strip() for cell in cells], start, reader.line_num))
            start = reader.line_num
    return [row for row in rows if row.n_filled]


def with_blanks(cells: list[str], line: str, sep: str, width: int) -> list[str]:
    """Several spaces count as one separator, unless a row then lacks cells: those are blank."""
    if sep != " " or len(cells) >= width or "\n" in line.rstrip("\r\n"):
        return cells
    every = next(csv.reader([line], delimiter=sep))
    return every if len(every) == width else cells


def _commonest_width(rows: Sequence[CsvRow]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows)
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def detect_separator(lines: Sequence[str], requested: str | None, *, is_train: bool) -> str:
    """The separator that splits the most lines evenly.

    Only the training file must follow --sep: a TSV table may come with a comma-separated sample.
    """
    if requested is not None:
        requested = _SEPARATOR_NAMES.get(requested.lower(), requested)
        if len(requested) != 1 or not requested.isascii() or requested in '"\r\n\0':
            raise InputError(f"--sep takes one character, or 'tab', not {quote(requested)}.")
        if is_train or _commonest_width(split_rows(lines[:40], requested))[0] > 1:
            return requested
    for candidates in (_SEPARATORS, " "):
        present = [sep for sep in candidates if any(sep in line for line in lines[:40])]
        shapes = {sep: _commonest_width(split_rows(lines[:40], sep)) for sep in present}
        if even := {sep: count for sep, (width, count) in shapes.items() if width > 1}:
            return max(even, key=even.__getitem__)
        if present or not (is_train or " " in "".join(lines[:1]).strip()):
            break  # one column, such as that of labels, may have spaces in its cells
    return ","


def find_header(
    rows: Sequence[CsvRow], train_names: Collection[str], header_line: int | None
) -> int | None:
    """The index of the row that names the columns, below any title or names of column groups."""
    first_rows = rows[:30]
    if keys := {normalize_name(name) for name in train_names}:
        n_known = [
            sum(normalize_name(cell) in keys for cell in row.cells[:50] if not _is_value(cell))
            for row in first_rows
        ]
        if max(n_known) > min(len(keys), len(rows[-1].cells), 50) / 2:
            return n_known.index(max(n_known))
    if header_line is not None:
        return next((index for index, row in enumerate(rows) if row.end >= header_line), None)
    max_filled = max(row.n_filled for row in first_rows)

    def is_wide(row: CsvRow) -> bool:
        n_named = row.n_filled + (row.cells[0] == "")  # pandas leaves its index without a name
        return n_named > max_filled / 2 and not _is_comment(row, rows[-1])

    def preference(index: int) -> tuple[int, bool]:
        follows_blank_line = index > 0 and rows[index].start > rows[index - 1].end
        return rows[index].n_filled, follows_blank_line

    wide = [index for index, row in enumerate(first_rows) if is_wide(row)] or [0]
    only_words = list(takewhile(lambda index: not _has_values(rows[index]), wide))
    if not 0 < len(only_words) < len(wide):
        return wide[0]
    body = rows[wide[len(only_words)] :][:30]
    return max(only_words, key=preference) if all(map(_has_values, body[:-1])) else wide[0]


def may_be_data(header: CsvRow, body: Sequence[CsvRow], train_names: Collection[str]) -> bool:
    """Whether rows may equal this first one, as in labels or a sample that have no header."""
    cells, known = header.cells, match_names(header.cells, train_names)
    if len(cells) == 1:
        return _is_value(cells[0]) or not known
    is_like_data = all(map(_is_value, cells)) or all(row.cells == cells for row in body)
    return is_like_data and len(known) < len(cells)


def _is_comment(row: CsvRow, last: CsvRow) -> bool:
    first = row.cells[0]
    return first.startswith("sep=") or (first.startswith("#") and len(row.cells) != len(last.cells))


def _has_values(row: CsvRow) -> bool:
    return any(map(_is_value, row.cells))


def _is_value(cell: str) -> bool:
    return bool(cell) and (cell.lower() in MISSING or bool(re.fullmatch(r"[-+]?\d[\d.,_]*", cell)))
