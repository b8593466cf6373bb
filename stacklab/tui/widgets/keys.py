"""Key bindings. The key bar, the help and the command palette are all built from them."""

from collections.abc import Callable
from typing import Any

from textual import events
from textual.binding import ActiveBinding, Binding
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from stacklab.tui.styles import KEY, MUTED

KEY_NAMES = {
    "escape": "esc",
    "delete": "del",
    "left": "←",
    "right": "→",
    "question_mark": "?",
    "slash": "/",
    "plus": "+",
    "minus": "-",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
}
ALWAYS_SHOWN = ("escape", "question_mark", "q")


def key(keys: str, action: str, label: str, tooltip: str) -> Binding:
    """The tooltip is for the help and the palette. With a label, the key bar shows it too."""
    return Binding(keys, action, label, show=bool(label), tooltip=tooltip)


def enter(action: str, label: str, tooltip: str) -> Binding:
    """Enter for a whole screen, ahead of the list or the field that has the focus."""
    return Binding("enter", action, label, priority=True, tooltip=tooltip)


def key_name(binding: Binding) -> str:
    return KEY_NAMES.get(binding.key, binding.key)


def documented_bindings(screen: Screen[Any]) -> list[ActiveBinding]:
    """The active bindings that have a tooltip: the focused widget's first, each action once."""
    by_action: dict[str, ActiveBinding] = {}
    for active in screen.active_bindings.values():
        if active.binding.tooltip and not active.binding.key.startswith("ctrl+"):
            by_action.setdefault(active.binding.action, active)

    def place(active: ActiveBinding) -> tuple[bool, bool]:
        return (
            active.node is screen.app,
            active.binding.action == "filter" and not active.binding.show,
        )

    return sorted(by_action.values(), key=place)


class KeyBar(Widget):
    """As many keys as fit on the line. Each is a button too."""

    ALLOW_SELECT = False

    def __init__(self, shows_key: Callable[[ActiveBinding], bool] = lambda active: True) -> None:
        super().__init__()
        self._shows_key = shows_key
        self._keys: list[Binding] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.update())

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        shown = filter(self._shows_key, documented_bindings(self.screen))
        keys = [active.binding for active in shown if active.binding.show]
        keys.sort(key=lambda binding: binding.key in ALWAYS_SHOWN)
        droppable = [binding for binding in keys if binding.key not in ALWAYS_SHOWN]
        while droppable and sum(map(_width, keys)) - 2 > self.size.width:
            keys.remove(droppable.pop())
        if keys != self._keys:
            self._keys = keys
            self.refresh()

    def render(self) -> Content:
        return Content("  ").join(
            Content.assemble((key_name(binding), KEY), (f" {binding.description}", MUTED))
            for binding in self._keys
        )

    async def on_click(self, event: events.Click) -> None:
        x = event.x - self.gutter.left
        for binding in self._keys:
            active = self.screen.active_bindings.get(binding.key)
            if active and 0 <= x < _width(binding):
                self.app.call_next(self.app.run_action, binding.action, active.node)
            x -= _width(binding)


def _width(binding: Binding) -> int:
    return len(key_name(binding)) + len(binding.description) + 3
