"""Text that is shown as it is written, whatever brackets or escape sequences it holds."""

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input

from stacklab.errors import printable
from stacklab.tui.styles import Cell, Span, spans
from stacklab.tui.widgets.keys import key


def content(*cells: Cell) -> Content:
    return Content.assemble(*((_escape(text), style) for text, style in _flatten(cells)))


def _escape(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class PlainText(Widget):
    """Hidden while it is empty, and redrawn only when its text changes."""

    def __init__(self, *cells: Cell, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._spans = _flatten(cells)
        self.set_class(not self._spans, "-empty")

    def show(self, *cells: Cell) -> None:
        if (new := _flatten(cells)) != self._spans:
            self._spans = new
            self.set_class(not new, "-empty")
            self.refresh(layout=bool(self.styles.height and self.styles.height.is_auto))

    def render(self) -> Content:
        return content(self._spans)


def _flatten(cells: tuple[Cell, ...]) -> list[Span]:
    return [span for cell in cells for span in spans(cell) if span[0]]


class TextField(Input):
    """One line to type in. Its cursor does not blink, so that nothing is sent at rest."""

    BINDINGS = [key("enter", "submit", "accept", "Accept")]

    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True)
        self.cursor_blink = False
