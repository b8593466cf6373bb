"""The keys of the focused list, of its screen and of the app. Choosing one presses it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, ClassVar

from textual.binding import ActiveBinding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from stacklab.tui.format import KEY, MARKS, MUTED, Span
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import described, enter, key, spelled
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView, heading
from stacklab.tui.widgets.text import PlainText


def legend() -> list[Span]:
    return [span for name, mark in MARKS.items() for span in (mark, (f" {name}  ", MUTED))]


class Help(Dialog[ActiveBinding]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("question_mark,q", "close", "close", "Close", show=False),
        enter("select", "do it", "Press the chosen key"),
    ]

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__("Keys")
        self._keys = described(screen)

    def body(self) -> Iterator[Widget]:
        yield TableView()
        yield PlainText(legend(), classes="aside")
        yield PlainText(("+7/10 nested fits, which keep the scores of later steps clean", MUTED))
        yield PlainText(("tab next panel · ↑↓ or j k move · ctrl+p all commands", MUTED))

    def on_mount(self) -> None:
        rows = []
        for general, group in groupby(enumerate(self._keys), lambda k: k[1].node is self.app):
            rows.append(heading("everywhere" if general else "here"))
            for place, active in group:
                rows.append(
                    TableRow(str(place), [(spelled(active.binding), KEY), active.binding.tooltip])
                )
        self.query_one(TableView).styles.height = len(rows)
        self.query_one(TableView).show(
            [TableColumn(right=True, least=7), TableColumn(flex=True)], rows
        )

    def action_select(self) -> None:
        self.query_one(TableView).action_select()

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        self.answer(self._keys[int(event.key)])
