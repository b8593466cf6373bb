"""The app's table widget. It renders only the visible lines, and redraws only changed ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from rich.segment import Segment
from rich.style import Style
from textual import events, on
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from stacklab.tui.styles import KEY, MUTED, Cell, Span, spans
from stacklab.tui.widgets.base import AppNode, notify_errors
from stacklab.tui.widgets.columns import (
    TableColumn,
    cell_width,
    column_widths,
    fit_cell,
    total_width,
)
from stacklab.tui.widgets.filter_prompt import FilterPrompt
from stacklab.tui.widgets.keys import key


@dataclass(frozen=True)
class TableRow:
    """A row without a key is a heading: one cell, as wide as the list, that the cursor skips."""

    key: str | None
    cells: Sequence[Cell]
    description: str = ""  # one line, which the screen shows while the cursor is on the row

    @cached_property
    def searched_text(self) -> str:
        texts = ("".join(text for text, _ in spans(cell)) for cell in self.cells)
        return " ".join([*texts, self.description]).casefold()

    @cached_property
    def lengths(self) -> list[int]:
        return [cell_width(cell) for cell in self.cells]


def heading(text: str) -> TableRow:
    return TableRow(None, [(text, MUTED)])


def _filtered(rows: Sequence[TableRow], text: str) -> Sequence[TableRow]:
    """The rows that have all of the words, each under its heading, after a line that says so."""
    if not (words := text.casefold().split()):
        return rows
    kept: list[TableRow] = []
    pending: list[TableRow] = []
    for row in rows:
        if row.key is None:
            pending = [row]
        elif all(word in row.searched_text for word in words):
            kept += [*pending, row]
            pending = []
    found, total = (sum(row.key is not None for row in some) for some in (kept, rows))
    return [TableRow(None, [[(f"/{text}", KEY), (f"  {found} of {total}", MUTED)]]), *kept]


class TableView(ScrollView, AppNode, can_focus=True):
    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"table-view--cursor"}
    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1000000)", show=False),
        Binding("end", "page(1000000)", show=False),
        Binding("enter", "select", show=False),
        key("slash", "filter", "", "Filter the list"),
        key("escape", "clear_filter", "all rows", "Show all rows again"),
    ]

    @dataclass
    class Highlighted(Message):
        table: "TableView"
        key: str

    @dataclass
    class Selected(Message):
        table: "TableView"
        key: str

    def __init__(self, *, id: str | None = None, keeps_cursor: bool = False) -> None:
        """The cursor is drawn while the list has the focus, or with `keeps_cursor` always."""
        super().__init__(id=id)
        self.keeps_cursor = keeps_cursor
        self.columns: Sequence[TableColumn] = ()
        self.rows: Sequence[TableRow] = ()
        self.cursor = 0
        self.filter_text = ""
        self._all_rows: Sequence[TableRow] = ()
        self._widths: list[int] = []
        self._row_cache: dict[str, tuple[object, TableRow]] = {}

    @property
    def key(self) -> str | None:
        """The key of the row under the cursor."""
        return self.rows[self.cursor].key if self.cursor < len(self.rows) else None

    @property
    def description(self) -> str:
        return self.rows[self.cursor].description if self.cursor < len(self.rows) else ""

    @property
    def header_height(self) -> int:
        return int(any(column.title for column in self.columns))

    def show(self, columns: Sequence[TableColumn], rows: Sequence[TableRow]) -> None:
        """Replace the contents. The cursor stays with its row."""
        self._all_rows, rows = rows, _filtered(rows, self.filter_text)
        if columns == self.columns and rows == self.rows:
            return
        key, old, old_layout = self.key, self.rows, (self.columns, self._widths, self.cursor)
        self.columns, self.rows = columns, rows
        same = (index for index, row in enumerate(rows) if key is not None and row.key == key)
        self.cursor = self._nearest(next(same, self.cursor), 1)
        self._measure()
        if old_layout != (columns, self._widths, self.cursor):
            self.refresh()
        for index in range(self.scroll_offset.y, self.scroll_offset.y + self.size.height):
            if old[index : index + 1] != rows[index : index + 1]:
                self.refresh_line(index + self.header_height)
        if self.key != key and self.key is not None:
            self.call_after_refresh(self._reveal_cursor)
            self.post_message(self.Highlighted(self, self.key))

    def clear(self) -> None:
        """Before contents of another kind, which start at the top and without a filter."""
        self.filter_text = ""
        self.show([], [])
        self.scroll_to(0, 0, animate=False)

    def set_filter(self, text: str) -> None:
        self.filter_text = text
        self.show(self.columns, self._all_rows)
        if text:
            self.scroll_home(animate=False)
            self.action_move(-len(self.rows))
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "clear_filter" or bool(self.filter_text)

    def action_filter(self) -> None:
        self.app.push_screen(FilterPrompt(self.filter_text, self.set_filter, self.action_move))

    def action_clear_filter(self) -> None:
        self.set_filter("")

    def cached_row(self, key: str, inputs: object, build: Callable[[], TableRow]) -> TableRow:
        """Build a row again only if its inputs have changed: a run can have hundreds."""
        if key not in self._row_cache or self._row_cache[key][0] != inputs:
            self._row_cache[key] = inputs, build()
        return self._row_cache[key][1]

    def go_to(self, key: str) -> None:
        keys = [row.key for row in self.rows]
        if key in keys:
            self.action_move(keys.index(key) - self.cursor)

    def page_to(self, key: str) -> None:
        """Bring a row into view by a whole page, which sends less than scrolling line by line."""
        if self.filter_text:
            return
        index = [row.key for row in self.rows].index(key)
        if self.size.height and not 0 <= index - self.scroll_offset.y < self.size.height:
            self.cursor = index
            self.scroll_to(y=index, animate=False)

    def _reveal_cursor(self) -> None:
        """Scroll just enough to see the cursor's row, and the heading above it."""
        if self.key is not None and self.size.height:
            top = self.cursor - (self.cursor > 0 and self.rows[self.cursor - 1].key is None)
            lines = Region(self.scroll_offset.x, top, 1, self.cursor - top + 1 + self.header_height)
            self.scroll_to_region(lines, animate=False, immediate=True)

    def action_move(self, step: int) -> None:
        before, self.cursor = self.cursor, self._nearest(self.cursor + step, step)
        if self.cursor != before and self.key is not None:
            self.refresh_line(before + self.header_height)
            self.refresh_line(self.cursor + self.header_height)
            self._reveal_cursor()
            self.post_message(self.Highlighted(self, self.key))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 2, 1))

    def action_select(self) -> None:
        if self.key is not None:
            self.post_message(self.Selected(self, self.key))

    def cell_clicked(self, column: int, repeated: bool) -> None:
        """The first click on a row moves the cursor there, and the next one is Enter."""
        if repeated:
            self.action_select()

    def title_clicked(self, column: int) -> None:
        """For lists that can be sorted."""

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        column, edge = 0, -self.scroll_offset.x
        for position, (spec, width) in enumerate(zip(self.columns, self._widths, strict=True)):
            if width and offset.x >= edge + (spec.gap if edge else 0):
                column = position
            edge += width + (spec.gap if position else 1) if width else 0
        index = offset.y + self.scroll_offset.y - self.header_height
        if offset.y < self.header_height:
            self.title_clicked(column)
        elif index < len(self.rows) and self.rows[index].key is not None:
            repeated = index == self.cursor
            self.action_move(index - self.cursor)
            with notify_errors(self):
                self.cell_clicked(column, repeated)

    @on(events.Focus)
    @on(events.Blur)
    def _focus_moved(self, event: events.Focus | events.Blur) -> None:
        """Only the cursor's line changes, where Textual would restyle and redraw them all."""
        event.prevent_default()
        self.set_reactive(TableView.has_focus, isinstance(event, events.Focus))
        self.refresh_line(self.cursor + self.header_height)
        moved = events.DescendantFocus if self.has_focus else events.DescendantBlur
        self.post_message(moved(self))

    def on_resize(self) -> None:
        self._measure()
        self.refresh()
        self._reveal_cursor()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        index = y + top - self.header_height
        base, width = self.visual_style.rich_style, self.size.width
        if y < self.header_height:
            line = self._line([(column.title, MUTED) for column in self.columns])
        elif index >= len(self.rows):
            line = []
        elif (row := self.rows[index]).key is None:
            line, left = [(" ", ""), *fit_cell(row.cells[0], max(width - 2, 1), False)], 0
        else:
            line = self._line(row.cells)
            if index == self.cursor and (self.has_focus or self.keeps_cursor):
                base += self.get_component_rich_style("table-view--cursor")
        segments = [Segment(text, base + self._style(style, base)) for text, style in line if text]
        return Strip(segments).crop_extend(left, left + width, base).simplify()

    def _style(self, style: str, base: Style) -> Style:
        if not style or base.reverse:  # a reversed cursor line keeps one colour
            return Style.null()
        parsed = self.app.stylesheet.parse_style(style)
        if parsed.background is None:
            return parsed.rich_style
        if self.app.native_ansi_color:  # sixteen colours have no tints
            return Style.null()
        return Style(bgcolor=(self.background_colors[1] + parsed.background).rich_color)

    def _line(self, cells: Sequence[Cell]) -> list[Span]:
        line: list[Span] = []
        for cell, column, width in zip(cells, self.columns, self._widths, strict=False):
            if width:
                padding = " " * (column.gap if line else 1)
                line += [(padding, ""), *fit_cell(cell, width, column.right)]
        return line

    def _nearest(self, index: int, direction: int) -> int:
        """The closest row that can take the cursor, looking in `direction` first."""
        index = max(min(index, len(self.rows) - 1), 0)
        down, up = range(index, len(self.rows)), range(min(index, len(self.rows) - 1), -1, -1)
        order = chain(up, down) if direction < 0 else chain(down, up)
        return next((other for other in order if self.rows[other].key is not None), 0)

    def _measure(self) -> None:
        height = len(self.rows) + self.header_height
        room = self.size.width - (height > self.size.height > 0)  # the scrollbar takes a cell
        table = [row.lengths for row in self.rows if row.key is not None]
        self._widths = column_widths(self.columns, table, room)
        old, new = self.virtual_size, Size(total_width(self.columns, self._widths), height)
        if new.width == old.width and new.height > old.height > self.size.height > 0:
            # Only the scrollbar changes, where Textual would lay out the whole screen again.
            self.set_reactive(TableView.virtual_size, new)
            self.vertical_scrollbar.window_virtual_size = height
        else:
            self.virtual_size = new
