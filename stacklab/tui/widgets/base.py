"""How a screen or a widget reaches the app, without importing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, cast

from textual.dom import DOMNode
from textual.signal import Signal

from stacklab.errors import StacklabError
from stacklab.recipe import Recipe
from stacklab.tui.state.session import Session
from stacklab.tui.styles import Cell
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.text import PlainText


class MainApp(Protocol):
    session: Session
    last_key_at: float
    session_changed: Signal[None]

    def show_message(self, message: str, error: bool = False) -> None: ...
    def open_page(self, page: str) -> None: ...
    def rerun(self, recipe: Recipe) -> None: ...
    def action_home(self) -> None: ...


@contextmanager
def notify_errors(node: DOMNode) -> Iterator[None]:
    """Show an error as a toast. The app already does this around every key's action."""
    try:
        yield
    except StacklabError as error:
        cast(MainApp, node.app).show_message(str(error), error=True)


class AppNode(DOMNode):
    """A mixin for screens and tables."""

    @property
    def main_app(self) -> MainApp:
        return cast(MainApp, self.app)

    @property
    def session(self) -> Session:
        return self.main_app.session

    def set_text(self, selector: str, *cells: Cell) -> None:
        self.query_one(selector, PlainText).show(*cells)

    def set_status(self, selector: str, status: Cell, title: str | None = None) -> None:
        self.query_one(selector, Panel).set_status(status, title)
