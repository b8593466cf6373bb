"""Sharing a width among columns, and fitting a cell into its share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from rich.cells import cell_len, set_cell_size

from stacklab.errors import printable
from stacklab.tui.format import MUTED, Cell, Span, spans

NARROWEST = 8


@dataclass(frozen=True)
class TableColumn:
    title: str = ""
    right: bool = False
    least: int = 0
    most: int = 200
    flex: bool = False  # takes up the slack, as far as `most`, and is cut first
    optional: bool = False  # left out where it does not fit, the last one first
    gap: int = 2  # before it


def share(columns: Sequence[TableColumn], lengths: list[list[int]], room: int) -> list[int]:
    """The columns' widths, from the lengths of each row's cells; 0 for one that is left out."""
    titles = [max(column.least, length(column.title)) for column in columns]
    longest = map(max, zip(titles, *lengths, strict=True))
    wanted = [min(width, column.most) for width, column in zip(longest, columns, strict=True)]
    widths = [
        min(width, max(column.least, NARROWEST)) if column.flex else width
        for column, width in zip(columns, wanted, strict=True)
    ]
    for place in reversed(range(len(columns))):
        if columns[place].optional and total(columns, widths) > room:
            widths[place] = 0
    flexible = [place for place, column in enumerate(columns) if column.flex and widths[place]]
    for place in flexible:
        limit = columns[place].most if place == flexible[-1] else wanted[place]
        widths[place] = min(widths[place] + max(room - total(columns, widths), 0), limit)
    return widths


def total(columns: Sequence[TableColumn], widths: list[int]) -> int:
    gaps = [column.gap for column, width in zip(columns, widths, strict=True) if width]
    return sum(widths) + sum(gaps[1:]) + 2


@lru_cache(8192)
def _cells(text: str) -> int:
    return cell_len(printable(text))


def length(cell: Cell) -> int:
    if isinstance(cell, list):
        return sum(_cells(text) for text, _ in cell)
    return _cells(cell if isinstance(cell, str) else cell[0])


def fit(cell: Cell, width: int, right: bool) -> list[Span]:
    parts = [(printable(text), style) for text, style in spans(cell)]
    if (slack := width - length(cell)) >= 0:
        return [(" " * slack, ""), *parts] if right else [*parts, (" " * slack, "")]
    kept, room = [], width - 1
    for text, style in parts:
        taken = min(cell_len(text), room)
        kept.append((set_cell_size(text, taken), style))
        room -= taken
    return [*kept, ("…", MUTED)]
