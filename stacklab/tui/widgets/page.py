"""What all screens share: the title line, the place for an error, the keys and the session."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import ActiveBinding, BindingType
from textual.dom import DOMNode
from textual.reactive import Reactive
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

from stacklab.errors import StacklabError, printable
from stacklab.tui.format import BAD, KEY, MUTED, STRONG, Span, count, short
from stacklab.tui.state.session import Session
from stacklab.tui.widgets.keys import KeyBar, key
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.text import PlainText

if TYPE_CHECKING:
    from stacklab.tui.app import StacklabApp

T = TypeVar("T")
BACK = key("escape", "back", "back", "Go back to the main screen")


def app_of(node: DOMNode) -> "StacklabApp":
    return cast("StacklabApp", node.app)


@contextmanager
def notify_errors(node: DOMNode) -> Iterator[None]:
    """Show a refusal as a passing message."""
    try:
        yield
    except StacklabError as error:
        app_of(node).tell(str(error), True)


class Page(Screen[None]):
    """A full screen. `redraw` reads the session, and is called whenever that has changed."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    APP_KEYS: ClassVar[tuple[str, ...]] = ()  # the app's actions that this page's bar shows
    # Textual's own would send the whole screen again at each change of focus.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    @property
    def session(self) -> Session:
        return app_of(self).session

    def compose(self) -> ComposeResult:
        yield PlainText(id="title")
        yield PlainText(id="problem")
        yield from self.body()
        yield KeyBar()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def redraw(self) -> None:
        """Bring the body up to date."""

    def problem(self) -> str:
        return self.session.problem

    def offers(self, active: ActiveBinding) -> bool:
        """Whether the bar shows this key."""
        return active.node is not self.app or active.binding.action in (*self.APP_KEYS, "help")

    def action_back(self) -> None:
        if self.session.recipe.data is None:
            app_of(self).visit("start")
        else:
            app_of(self).action_home()

    def on_mount(self) -> None:
        app_of(self).changed.subscribe(self, lambda _: self.update(), immediate=True)
        self.update()

    def on_screen_resume(self) -> None:
        self.update()

    def on_resize(self) -> None:
        self.call_after_refresh(self.update)

    def update(self) -> None:
        if self.is_current:
            problem = printable(self.problem())
            self.query_one("#title", PlainText).show(_title(self.session, self.size.width - 2))
            self.query_one("#problem", PlainText).show((problem and f"✗ {problem}", BAD))
            self.redraw()
            self.query_one(KeyBar).update()


def _title(session: Session, width: int) -> list[Span]:
    recipe, profile = session.recipe, session.profile
    if recipe.data is None:
        return [("stacklab", KEY), ("  stack models on a table, and trust the score", MUTED)]
    name = printable(f"  {profile.name if profile else short(recipe.data)}   ")
    line = "" if session.problem else "reading the data…"
    if profile:
        folded = recipe.mode in ("cv", "multilayer") and not recipe.fold_column
        rows, folds = count(profile.rows, "row"), f", {recipe.folds} folds" * folded
        wordings = (
            (rows, profile.target, profile.task, profile.metric, recipe.mode + folds),
            (rows, profile.target, profile.metric, recipe.mode + folds),
            (profile.target, profile.metric, recipe.mode),
        )
        lines = [printable(" · ".join(facts)) for facts in wordings]
        line = next((x for x in lines if cell_len(f"stacklab{name}{x}") <= width), lines[-1])
    return [("stacklab", KEY), (name, STRONG), (line, MUTED)]


class Dialog(ModalScreen[T | None]):
    """A box over the screen. Escape closes it with no answer."""

    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "close", "close", "Close")]

    def __init__(self, title: str, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._heading = title

    @property
    def session(self) -> Session:
        return app_of(self).session

    def compose(self) -> ComposeResult:
        yield Panel(self._heading, *self.body(), PlainText(classes="error"), KeyBar())

    def body(self) -> Iterator[Any]:
        raise NotImplementedError

    def complain(self, error: object) -> None:
        self.query_one(".error", PlainText).show(
            (f"✗ {printable(str(error))}" if error else "", BAD)
        )

    def answer(self, value: T | None) -> None:
        if self.is_active:  # a doubled key must not close the screen underneath too
            self.dismiss(value)

    def action_close(self) -> None:
        self.answer(None)
