"""The layout of a table: the columns' widths, and cells padded or cut to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from rich.cells import cell_len, set_cell_size

from stacklab.errors import printable
from stacklab.tui.styles import MUTED, Cell, Span, spans

MIN_FLEX_WIDTH = 8


@dataclass(frozen=True)
class TableColumn:
    title: str = ""
    right: bool = False
    min_width: int = 0
    max_width: int = 200
    flex: bool = False  # takes the spare width, up to `max_width`, and is cut first
    optional: bool = False  # hidden if the table is too wide, the last one first
    gap: int = 2  # spaces before it


def column_widths(columns: Sequence[TableColumn], lengths: list[list[int]], room: int) -> list[int]:
    """The columns' widths, from the lengths of each row's cells; 0 for one that is left out."""
    titles = [max(column.min_width, cell_width(column.title)) for column in columns]
    longest = map(max, zip(titles, *lengths, strict=True))
    wanted = [min(width, column.max_width) for width, column in zip(longest, columns, strict=True)]
    widths = [
        min(width, max(column.min_width, MIN_FLEX_WIDTH)) if column.flex else width
        for column, width in zip(columns, wanted, strict=True)
    ]
    for index in reversed(range(len(columns))):
        if columns[index].optional and total_width(columns, widths) > room:
            widths[index] = 0
    flexible = [index for index, column in enumerate(columns) if column.flex and widths[index]]
    for index in flexible:
        limit = columns[index].max_width if index == flexible[-1] else wanted[index]
        widths[index] = min(widths[index] + max(room - total_width(columns, widths), 0), limit)
    return widths


def total_width(columns: Sequence[TableColumn], widths: list[int]) -> int:
    gaps = [column.gap for column, width in zip(columns, widths, strict=True) if width]
    return sum(widths) + sum(gaps[1:]) + 2


@lru_cache(8192)
def _text_width(text: str) -> int:
    return cell_len(printable(text))


def cell_width(cell: Cell) -> int:
    if isinstance(cell, list):
        return sum(_text_width(text) for text, _ in cell)
    return _text_width(cell if isinstance(cell, str) else cell[0])


def fit_cell(cell: Cell, width: int, right: bool) -> list[Span]:
    parts = [(printable(text), style) for text, style in spans(cell)]
    if (padding := width - cell_width(cell)) >= 0:
        return [(" " * padding, ""), *parts] if right else [*parts, (" " * padding, "")]
    kept, room = [], width - 1
    for text, style in parts:
        taken = min(cell_len(text), room)
        kept.append((set_cell_size(text, taken), style))
        room -= taken
    return [*kept, ("…", MUTED)]
