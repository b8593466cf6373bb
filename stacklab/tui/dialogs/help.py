"""The keys of the focused list, of its screen and of the app. Choosing one presses it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, ClassVar

from textual.binding import ActiveBinding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from stacklab.tui.text import KEY, MARKS, MUTED, Span
from stacklab.tui.widgets.columns import Column
from stacklab.tui.widgets.keys import described, enter, key, spelled
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.rows import Row, Rows, heading
from stacklab.tui.widgets.words import Words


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
        yield Rows()
        yield Words(legend(), classes="aside")
        yield Words(("+7/10 nested fits, which keep the scores of later steps clean", MUTED))
        yield Words(("tab next panel · ↑↓ or j k move · ctrl+p all commands", MUTED))

    def on_mount(self) -> None:
        rows = []
        for general, group in groupby(enumerate(self._keys), lambda k: k[1].node is self.app):
            rows.append(heading("everywhere" if general else "here"))
            for place, active in group:
                rows.append(
                    Row(str(place), [(spelled(active.binding), KEY), active.binding.tooltip])
                )
        self.query_one(Rows).styles.height = len(rows)
        self.query_one(Rows).show([Column(right=True, least=7), Column(flex=True)], rows)

    def action_select(self) -> None:
        self.query_one(Rows).action_select()

    def on_rows_selected(self, event: Rows.Selected) -> None:
        self.answer(self._keys[int(event.key)])
