"""The keys of the focused list, of its screen and of the app. Choosing one presses it."""

from itertools import groupby
from typing import Any

from textual.binding import ActiveBinding
from textual.screen import Screen

from stacklab.tui import format as fmt
from stacklab.tui.styles import KEY, MARKS, MUTED
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import documented_bindings, enter, key, key_name
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView, heading
from stacklab.tui.widgets.text import PlainText


class HelpDialog(Dialog[ActiveBinding]):
    BINDINGS = [
        key("question_mark,q", "close", "", "Close"),
        enter("select", "press", "Press the chosen key"),
    ]

    def __init__(self, screen: Screen[Any]) -> None:
        marks = PlainText(fmt.legend(MARKS.items()), classes="aside")
        nested = PlainText(("+7/10 nested fits, which keep later layers from leaking", MUTED))
        moving = PlainText(("tab next panel · ↑↓ or j k move · ctrl+p all commands", MUTED))
        super().__init__("Keys", TableView(), marks, nested, moving)
        self._keys = documented_bindings(screen)

    def on_mount(self) -> None:
        rows = []
        for is_global, group in groupby(enumerate(self._keys), lambda k: k[1].node is self.app):
            rows.append(heading("everywhere" if is_global else "here"))
            for index, active in group:
                binding = active.binding
                rows.append(TableRow(str(index), [(key_name(binding), KEY), binding.tooltip]))
        table = self.query_one(TableView)
        table.styles.height = len(rows)
        table.show([TableColumn(right=True, min_width=7), TableColumn(flex=True)], rows)

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        self.close_with(self._keys[int(event.key)])
