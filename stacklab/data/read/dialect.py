"""What the first lines of a text table say about its separator and its header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from stacklab.data.names import normalize_name, quote
from stacklab.data.parse.numbers import MISSING
from stacklab.errors import InputError

# In a tie the earlier wins: "1;0,5" splits at either, and a comma is the likelier inside a cell.
_SEPARATORS = "\t;|,"
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class CsvRow:
    cells: list[str]
    start: int  # the lines before it
    end: int  # the lines up to its end

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def rows_of(lines: Iterable[str], sep: str) -> list[CsvRow]:
    """The rows that are not blank. A fault ends them; reading the whole file will name it."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    rows, start = [], 0
    with suppress(csv.Error):
        for cells in reader:
            rows.append(CsvRow([cell.strip() for cell in cells], start, reader.line_num))
            start = reader.line_num
    return [row for row in rows if row.filled]


def usual_width(rows: Sequence[CsvRow]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows)
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def separator(lines: Sequence[str], asked: str | None, *, binding: bool) -> str:
    """The separator that splits the most lines evenly.

    `asked` is not `binding` for a file that it does not split: a TSV table may come with a
    comma-separated sample.
    """
    if asked is not None:
        asked = _SPELLED.get(asked.lower(), asked)
        if len(asked) != 1 or not asked.isascii() or asked in '"\r\n\0':
            raise InputError(f"--sep takes one character, or 'tab', not {quote(asked)}.")
        if binding or usual_width(rows_of(lines[:40], asked))[0] > 1:
            return asked
    for candidates in (_SEPARATORS, " "):
        present = [sep for sep in candidates if any(sep in line for line in lines[:40])]
        shapes = {sep: usual_width(rows_of(lines[:40], sep)) for sep in present}
        if even := {sep: count for sep, (width, count) in shapes.items() if width > 1}:
            return max(even, key=even.__getitem__)
        if present:
            break
    return ","


def header_index(rows: Sequence[CsvRow], known: Collection[str], line: int | None) -> int | None:
    """Which row names the columns, under any title, export details or group names.

    `known` are the training file's names, when this is another file; `line` is --header-row.
    """
    if keys := {normalize_name(name) for name in known}:
        hits = [
            sum(normalize_name(cell) in keys for cell in row.cells[:50] if not _is_value(cell))
            for row in rows[:30]
        ]
        if max(hits) > min(len(keys), len(rows[-1].cells), 50) / 2:
            return hits.index(max(hits))
    if line is not None:
        return next((index for index, row in enumerate(rows) if row.end >= line), None)
    fullest = max(row.filled for row in rows[:30])
    wide = [
        index
        for index, row in enumerate(rows[:30])
        # pandas leaves its index, the first column, without a name.
        if row.filled + (row.cells[0] == "") > fullest / 2 and not _is_remark(row, rows[-1])
    ] or [0]
    worded = list(takewhile(lambda index: not _has_values(rows[index]), wide))
    later = rows[wide[len(worded)] :][:30] if len(worded) < len(wide) else []
    if not worded or not later or not all(map(_has_values, later[:-1])):
        return wide[0]
    return max(worded, key=lambda i: (rows[i].filled, i > 0 and rows[i].start > rows[i - 1].end))


def _is_remark(row: CsvRow, last: CsvRow) -> bool:
    first = row.cells[0]
    return first.startswith("sep=") or (first.startswith("#") and len(row.cells) != len(last.cells))


def _has_values(row: CsvRow) -> bool:
    return any(map(_is_value, row.cells))


def _is_value(cell: str) -> bool:
    return bool(cell) and (cell.lower() in MISSING or bool(re.fullmatch(r"[-+]?\d[\d.,_]*", cell)))
