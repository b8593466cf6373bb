"""The base classes of full screens and of dialogs."""

from typing import ClassVar, TypeVar

from rich.cells import cell_len
from textual import events, on
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.reactive import Reactive
from textual.screen import ModalScreen, Screen
from textual.widget import Widget

from stacklab.errors import printable
from stacklab.tui import format as fmt
from stacklab.tui.state.session import Session
from stacklab.tui.styles import KEY, MUTED, STRONG, Span
from stacklab.tui.widgets.base import AppNode
from stacklab.tui.widgets.keys import KeyBar, key
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableView
from stacklab.tui.widgets.text import PlainText

T = TypeVar("T")
BACK = key("escape", "back", "back", "Go back to the main screen")


class _ScreenNode(AppNode):
    def describe_row(self, table: Widget | None) -> None:
        description = table.description if isinstance(table, TableView) else ""
        self.set_text("#description", (description or " ", MUTED))

    def action_select(self) -> None:
        """Enter, where a screen binds it, chooses the row of its first table."""
        self.query_one(TableView).action_select()


class Page(Screen[None], _ScreenNode):
    """A full screen. `redraw` reads the session, and is called whenever that has changed."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]
    APP_KEYS: ClassVar[tuple[str, ...]] = ()  # the app's actions that this page's bar shows
    PALETTE_ACTIONS: ClassVar[tuple[str, ...]] = ()  # its own that need no row to be chosen
    MAIN_LIST: ClassVar[type[TableView] | None] = None  # if that has keys of its own
    # Textual's own would redraw the whole screen at each change of focus.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    @classmethod
    def own_bindings(cls) -> list[Binding]:
        """The documented keys of the page and of its main list."""
        every = [*cls.BINDINGS, *(cls.MAIN_LIST.BINDINGS if cls.MAIN_LIST else ())]
        return [one for one in every if isinstance(one, Binding) and one.tooltip and one != BACK]

    def compose(self) -> ComposeResult:
        yield PlainText(id="title")
        yield PlainText(id="error")
        yield from self.body()
        yield PlainText(id="description")
        yield KeyBar(self.shows_key)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def redraw(self) -> None:
        """Bring the body up to date."""

    def error(self) -> str:
        return self.session.error

    def shows_key(self, active: ActiveBinding) -> bool:
        """Whether the bar shows this key."""
        return active.node is not self.app or active.binding.action in (*self.APP_KEYS, "help")

    def action_back(self) -> None:
        if self.session.recipe.data is None:
            self.main_app.open_page("start")
        else:
            self.main_app.action_home()

    def on_mount(self) -> None:
        self.main_app.session_changed.subscribe(self, lambda _: self.update(), immediate=True)
        self.update()

    def on_screen_resume(self) -> None:
        self.update()

    def on_resize(self) -> None:
        self.call_after_refresh(self.update)

    @on(TableView.Highlighted)
    @on(events.DescendantFocus)
    def _describe(self) -> None:
        self.describe_row(self.focused)

    def update(self) -> None:
        if self.is_current:
            self.set_text("#title", _title(self.session, self.size.width - 2))
            self.set_text("#error", fmt.error(self.error()))
            self.redraw()
            self._describe()
            self.query_one(KeyBar).update()


def _title(session: Session, width: int) -> list[Span]:
    recipe, profile = session.recipe, session.profile
    if recipe.data is None:
        return [("stacklab", KEY), ("  stack models on a table, and trust the score", MUTED)]
    name = printable(f"  {profile.name if profile else fmt.path(recipe.data)}   ")
    summary = "" if session.error else "reading the data…"
    if profile:
        has_folds = recipe.mode in ("cv", "multilayer") and not recipe.fold_column
        mode = f"{recipe.mode}, {recipe.folds} folds" if has_folds else recipe.mode
        rows = fmt.count(profile.rows, "row")
        target, task, metric = profile.overview()
        for parts in (  # the longest that fits
            (rows, target, task, metric, mode),
            (rows, target, metric, mode),
            (target, metric, recipe.mode),
        ):
            summary = printable(fmt.joined(*parts))
            if cell_len(f"stacklab{name}{summary}") <= width:
                break
    return [("stacklab", KEY), (name, STRONG), (summary, MUTED)]


class Dialog(ModalScreen[T | None], _ScreenNode):
    """A box over the screen. Escape closes it with no answer."""

    BINDINGS = [key("escape", "close", "close", "Close")]

    def __init__(self, title: str, *body: Widget, classes: str = "") -> None:
        super().__init__(classes=classes)
        self._panel = Panel(title, *body, PlainText(classes="error"), KeyBar())

    def compose(self) -> ComposeResult:
        yield self._panel

    def show_error(self, error: object) -> None:
        self.set_text(".error", fmt.error(error))

    def close_with(self, value: T | None) -> None:
        if self.is_active:  # a repeated key must not close the screen underneath too
            self.dismiss(value)

    def action_close(self) -> None:
        self.close_with(None)
