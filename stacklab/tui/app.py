"""The app: its keys, and the way between its screens."""

import asyncio
import gc
import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import ActiveBinding, Binding, BindingType
from textual.constants import DEFAULT_THEME
from textual.filter import LineFilter
from textual.screen import Screen
from textual.signal import Signal
from textual.widgets import Input

from stacklab.errors import InputError, printable
from stacklab.recipe import Recipe
from stacklab.tui import terminal
from stacklab.tui.screens.main.screen import MainScreen
from stacklab.tui.state.session import Session
from stacklab.tui.widgets.keys import described, key, spelled
from stacklab.tui.widgets.page import notify_errors

# Imported when first visited, to keep the first frame quick.
PAGES = {
    "start": ("screens.start", "StartScreen"),
    "data": ("screens.data", "DataScreen"),
    "models": ("screens.stack.screen", "StackScreen"),
    "plots": ("screens.plots.screen", "PlotsScreen"),
    "history": ("screens.history", "HistoryScreen"),
}


class StacklabApp(App[None]):
    TITLE = "stacklab"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("r", "run", "run", "Run the recipe"),
        key("u", "resume", "resume", "Resume this run, reusing its finished fits"),
        key("x", "stop_run", "stop", "Stop the run, and stack the models that have finished"),
        key("e", "export", "export", "Export a submission"),
        key("p", "visit('plots')", "plots", "Plots of the finished run"),
        key("o", "visit('start')", "open", "Open other data"),
        key("d", "visit('data')", "data", "Data: columns, roles and the metric"),
        key("m", "visit('models')", "models", "Models: layers, parameters and the recipe"),
        key("h", "visit('history')", "history", "History: open, repeat and compare runs"),
        key("t", "switch_theme", "theme", "Switch between light and dark", show=False),
        key("question_mark", "help", "help", "Show the keys"),
        key("q", "quit", "quit", "Quit, and leave any run going"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.animation_level = "none"
        self.changed: Signal[None] = Signal(self, "changed")
        self.session = Session(recipe, partial(self.changed.publish, None), self.tell)
        self.last_message = ""
        self._legible = terminal.Legible()
        for theme in terminal.THEMES:
            self.register_theme(theme)
        # Set like this, the usual theme does not make Textual parse the style sheets twice.
        self.set_reactive(App.theme, terminal.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())
        chosen = DEFAULT_THEME != "textual-dark" and DEFAULT_THEME in self.available_themes
        self.theme = DEFAULT_THEME if chosen else terminal.first_theme(self.colours)

    @property
    def colours(self) -> str | None:
        return self.console.color_system

    def get_default_screen(self) -> MainScreen:
        return MainScreen()

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._legible]

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for active in described(screen):
            binding = active.binding
            yield SystemCommand(
                f"{binding.tooltip}  ({spelled(binding)})", "", partial(self.press, active)
            )
        yield SystemCommand("Choose a theme", "", self.search_themes)

    async def on_mount(self) -> None:
        with notify_errors(self):
            self.session.attach()
        if self.session.recipe.data is None:
            await self.action_visit("start")
        self.call_after_refresh(self.session.inspect)

    async def on_event(self, event: events.Event) -> None:
        if not (isinstance(event, events.Key) and await self._obey(event)):
            await super().on_event(event)

    async def _obey(self, event: events.Key) -> bool:
        """Finish one key before the next: over a slow link, `e` and Enter arrive together.

        Left to bubble up from the focused list, `e` would be overtaken by the Enter.
        """
        if event.is_forwarded or isinstance(self.focused, Input):
            return False
        screen = self.screen
        active = screen.active_bindings.get(event.key)
        if not (active and await self.run_action(active.binding.action, active.node)):
            return False
        ready = asyncio.Event()
        if self.screen is not screen and self.screen.call_later(ready.set):
            await ready.wait()
        return True

    def on_command_palette_opened(self) -> None:
        for field in self.screen.query(Input):
            field.cursor_blink = False

    def on_unmount(self) -> None:
        self.session.close()

    def tell(self, message: str, error: bool = False) -> None:
        self.last_message = printable(message)
        self.clear_notifications()
        text = f"{'✗' if error else '✓'} {self.last_message}"
        self.notify(text, severity="error" if error else "information", markup=False)

    def press(self, active: ActiveBinding | None) -> None:
        if active:
            self.call_next(self.run_action, active.binding.action, active.node)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run_view = self.session.run_view
        return action != "resume" or bool(run_view and run_view.state in ("died", "failed"))

    def action_home(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def visit(self, page: str) -> None:
        self.call_next(self.action_visit, page)

    async def action_visit(self, page: str) -> None:
        with notify_errors(self):
            if page in ("data", "models") and self.session.recipe.data is None:
                raise InputError("Open some data first.")
            module, name = PAGES[page]
            screen = getattr(import_module(f"stacklab.tui.{module}"), name)()
            self.clear_notifications()
            with self.batch_update():
                self.action_home()
                await self.push_screen(screen)

    def start(self, recipe: Recipe) -> None:
        with notify_errors(self):
            self.session.start(recipe)
            self.clear_notifications()
            self.action_home()

    def repeat(self, recipe: Recipe) -> None:
        """Run an earlier recipe, and go on from it."""
        if not self.session.running:
            self.session.adopt(recipe)
        self.start(self.session.recipe)

    def action_run(self) -> None:
        self.start(self.session.recipe)

    def action_resume(self) -> None:
        if self.session.run_view:
            self.repeat(self.session.run_view.recipe)

    def action_stop_run(self) -> None:
        with notify_errors(self):
            self.session.stop()

    async def action_export(self) -> None:
        from stacklab.tui.dialogs.export import Export

        with notify_errors(self):
            await self.push_screen(Export(self.session.require_finished()))

    def action_switch_theme(self) -> None:
        if self.current_theme.ansi:
            self.tell("The app is using your terminal's own colours.")
        else:
            self.theme = (terminal.LIGHT if self.current_theme.dark else terminal.DARK).name

    async def action_help(self) -> None:
        from stacklab.tui.dialogs.help import Help

        await self.push_screen(Help(self.screen), self.press)

    async def action_quit(self) -> None:
        self.last_message = ""
        await self.session.finish_exports()
        self.exit()


def _collect_only_what_is_new() -> None:
    """What the first frame needed stays for good. Searching it for garbage would stall a key."""
    gc.freeze()
    gc.enable()


def open_app(recipe: Recipe) -> int:
    gc.disable()
    app = StacklabApp(recipe)
    app.call_later(app.call_after_refresh, _collect_only_what_is_new)
    terminal.leave_on_hangup()
    app.run()
    if app.last_message:  # of an export that ended too late to be seen
        print(app.last_message, file=sys.stderr)
    if any(run.alive() and run.state() == "running" for run in app.session.lab.runs()):
        print("The run goes on. Open stacklab in this lab again to watch it.", file=sys.stderr)
    return app.return_code or 0
