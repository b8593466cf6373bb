"""The keys that work now. The bar, the help and the palette are all read from the bindings."""

from typing import Any

from textual import events
from textual.binding import ActiveBinding, Binding
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from stacklab.tui.format import KEY, MUTED

NAMES = {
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


def key(keys: str, action: str, word: str, sentence: str, show: bool = True) -> Binding:
    """A binding with a word for the bar, and a sentence for the help and the palette."""
    return Binding(keys, action, word, show=show, tooltip=sentence)


def enter(action: str, word: str, sentence: str) -> Binding:
    """Enter for a whole screen, ahead of the list or the field that has the focus."""
    return Binding("enter", action, word, priority=True, tooltip=sentence)


def spelled(binding: Binding) -> str:
    return NAMES.get(binding.key, binding.key)


def described(screen: Screen[Any]) -> list[ActiveBinding]:
    """Those of the focused widget first, and each action once."""
    found: dict[str, ActiveBinding] = {}
    for active in screen.active_bindings.values():
        if active.binding.tooltip and not active.binding.key.startswith("ctrl+"):
            found.setdefault(active.binding.action, active)
    return list(found.values())


class KeyBar(Widget):
    """As many keys as fit on the line. Each is a button too."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._keys: list[Binding] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.update())

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        offered = getattr(self.screen, "offers", lambda active: True)
        keys = [a.binding for a in described(self.screen) if a.binding.show and offered(a)]
        keys.sort(key=lambda binding: binding.key in ALWAYS_SHOWN)
        spare = [binding for binding in keys if binding.key not in ALWAYS_SHOWN]
        while spare and sum(map(_width, keys)) - 2 > self.size.width:
            keys.remove(spare.pop())
        if keys != self._keys:
            self._keys = keys
            self.refresh()

    def render(self) -> Content:
        return Content("  ").join(
            Content.assemble((spelled(binding), KEY), (f" {binding.description}", MUTED))
            for binding in self._keys
        )

    async def on_click(self, event: events.Click) -> None:
        x = event.x - self.gutter.left
        for binding in self._keys:
            if 0 <= x < _width(binding) and (
                active := self.screen.active_bindings.get(binding.key)
            ):
                self.app.call_next(self.app.run_action, binding.action, active.node)
            x -= _width(binding)


def _width(binding: Binding) -> int:
    return len(spelled(binding)) + len(binding.description) + 3
