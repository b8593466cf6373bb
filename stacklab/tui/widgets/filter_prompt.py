"""The line at the bottom of the screen where a list's filter is typed."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen
from textual.widgets import Input

from stacklab.tui.widgets.text import TextField


class FilterPrompt(ModalScreen[None]):
    BINDINGS = [
        Binding("escape", "clear", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
    ]

    def __init__(
        self, text: str, set_filter: Callable[[str], None], move: Callable[[int], None]
    ) -> None:
        super().__init__()
        self._field = TextField(text, "type to filter · enter keeps it · esc clears it")
        self._set_filter, self.action_move = set_filter, move

    def compose(self) -> ComposeResult:
        yield self._field

    def on_input_changed(self, event: Input.Changed) -> None:
        self._set_filter(event.value)

    def on_input_submitted(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_clear(self) -> None:
        self._set_filter("")
        self.on_input_submitted()
