"""The app: its global keys, and navigation between its screens."""

import asyncio
import gc
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from textual import events
from textual.app import App, SystemCommand
from textual.binding import ActiveBinding, Binding
from textual.constants import DEFAULT_THEME
from textual.filter import LineFilter
from textual.screen import Screen
from textual.signal import Signal
from textual.widgets import Input

from stacklab.errors import InputError, printable
from stacklab.recipe import Recipe
from stacklab.tui import format as fmt
from stacklab.tui import terminal
from stacklab.tui.messages import in_app_terms
from stacklab.tui.screens import page_class
from stacklab.tui.screens.main.screen import MainScreen
from stacklab.tui.state import settings
from stacklab.tui.state.session import Session
from stacklab.tui.widgets.base import notify_errors
from stacklab.tui.widgets.keys import key


class StacklabApp(App[None]):
    TITLE = "stacklab"
    CSS_PATH = "app.tcss"
    BINDINGS = [
        key("r", "run", "run", "Run the recipe"),
        key("u", "resume", "resume", "Resume this run, reusing its finished fits"),
        key("x", "stop_run", "stop", "Stop the run, and stack the models that have finished"),
        key("e", "export", "export", "Export a submission, a predictor file or a report"),
        key("p", "open_page('plots')", "plots", "Plots and explanations of the finished run"),
        key("o", "open_page('start')", "open", "Open other data"),
        key("d", "open_page('data')", "data", "Data: columns, roles and the metric"),
        key("m", "open_page('models')", "models", "Models: layers, parameters and the recipe"),
        key("h", "open_page('history')", "history", "History: open, repeat and compare runs"),
        key("z", "undo", "", "Undo the last change to the settings"),
        key("Z", "undo(True)", "", "Redo it"),
        key("R", "reset", "", "Reset the settings of this data"),
        key("t", "switch_theme", "", "Switch between light and dark"),
        key("question_mark", "help", "help", "Show the keys"),
        key("q", "quit", "quit", "Quit; a run continues in the background"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, recipe: Recipe, *, restore: bool = True) -> None:
        """With `restore`, the data's saved settings fill what the recipe leaves open."""
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        self.animation_level = "none"
        self.session_changed: Signal[None] = Signal(self, "session_changed")
        on_change = partial(self.session_changed.publish, None)
        self.session = Session(recipe, on_change, self.show_message)
        self.last_message = ""
        self.last_key_at = 0.0
        self._restore = restore
        self._offered: Path | None = None
        self._printable_filter = terminal.PrintableFilter()
        for theme in terminal.THEMES:
            self.register_theme(theme)
        # Setting the default theme this way keeps Textual from parsing the style sheets twice.
        self.set_reactive(App.theme, terminal.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())
        chosen = DEFAULT_THEME != "textual-dark" and DEFAULT_THEME in self.available_themes
        fallback = terminal.initial_theme(self.console.color_system)
        has_colours = not self.available_themes[fallback].ansi
        if has_colours and (saved := self.session.saved.theme()) in self.available_themes:
            fallback = saved
        self.theme = DEFAULT_THEME if chosen else fallback

    def get_default_screen(self) -> MainScreen:
        return MainScreen()

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._printable_filter]

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from stacklab.tui.palette import commands

        yield from commands(self, screen)
        yield SystemCommand("Choose a theme", "", self.search_themes)

    async def on_mount(self) -> None:
        self.session_changed.subscribe(self, lambda _: self._offer_targets())
        with notify_errors(self):
            self.session.open(restore=self._restore)
        if self.session.recipe.data is None:
            await self.action_open_page("start")
        self.call_after_refresh(self.session.inspect)
        self.watch(self, "theme", self._save_theme, init=False)

    def _save_theme(self, name: str) -> None:
        with notify_errors(self):
            self.session.saved.save_theme(name)

    def _offer_targets(self) -> None:
        """Once for each data set whose target cannot be inferred."""
        session = self.session
        if (
            session.needs_target
            and self._offered != session.recipe.data
            and not self.screen.is_modal
        ):
            from stacklab.tui.dialogs.setting import SettingDialog

            self._offered = session.recipe.data
            target = replace(settings.roles(session.columns, None)[0], unset="")
            self.push_screen(SettingDialog(target, session))

    async def on_event(self, event: events.Event) -> None:
        if not (isinstance(event, events.Key) and await self._handle_key(event)):
            await super().on_event(event)

    async def _handle_key(self, event: events.Key) -> bool:
        """Finish one key before the next: over a slow link, `e` and Enter arrive together.

        Left to bubble up from the focused list, `e` would be overtaken by the Enter.
        """
        self.last_key_at = monotonic()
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

    def show_message(self, message: str, error: bool = False) -> None:
        self.last_message = printable(in_app_terms(message))
        self.clear_notifications()
        text = f"{'✗' if error else '✓'} {self.last_message}"
        self.notify(text, severity="error" if error else "information", markup=False)

    def trigger_binding(self, active: ActiveBinding | None) -> None:
        if active:
            self.call_next(self.run_action, active.binding.action, active.node)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run_view = self.session.watched
        has_ended_early = run_view and (run_view.stopped or run_view.state in ("died", "failed"))
        return action != "resume" or bool(has_ended_early)

    def action_home(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        with notify_errors(self):
            return await super().run_action(*args, **kwargs)
        return True

    def open_page(self, page: str) -> None:
        self.call_next(self.run_action, f"open_page({page!r})")

    async def action_open_page(self, page: str) -> None:
        if page in ("data", "models") and self.session.recipe.data is None:
            raise InputError("Open some data first.")
        screen = page_class(page)()
        self.clear_notifications()
        with self.batch_update():
            self.action_home()
            await self.push_screen(screen)

    def rerun(self, recipe: Recipe) -> None:
        """Make an earlier recipe the current one, and run it."""
        if not self.session.running:
            self.session.load_recipe(recipe)
        self.action_run()

    def action_run(self) -> None:
        self.session.start()
        self.clear_notifications()
        self.action_home()

    def action_resume(self) -> None:
        if self.session.watched:
            self.rerun(self.session.watched.recipe)

    def action_undo(self, redo: bool = False) -> None:
        keys = fmt.setting_names(self.session.undo(redo=redo))
        self.show_message(f"Redid {keys}." if redo else f"Undid {keys}. Z redoes it.")

    def action_reset(self) -> None:
        self.session.reset()
        self.show_message("The settings are the defaults again. z undoes that.")

    def action_stop_run(self) -> None:
        self.session.stop()

    async def action_export(self) -> None:
        from stacklab.tui.dialogs.export import ExportDialog

        await self.push_screen(ExportDialog(self.session.require_finished(whole=True)))

    def action_switch_theme(self) -> None:
        if self.current_theme.ansi:
            self.show_message("The app is using your terminal's own colours.")
        else:
            self.theme = (terminal.LIGHT if self.current_theme.dark else terminal.DARK).name

    async def action_help(self) -> None:
        from stacklab.tui.dialogs.help import HelpDialog

        await self.push_screen(HelpDialog(self.screen), self.trigger_binding)

    async def action_quit(self) -> None:
        self.last_message = ""
        await self.session.finish_exports()
        self.exit()


def _freeze_startup_objects() -> None:
    """The objects of the first frame stay for good, and scanning them would delay keys."""
    gc.freeze()
    gc.enable()


def open_app(recipe: Recipe, *, restore: bool) -> int:
    gc.disable()
    app = StacklabApp(recipe, restore=restore)
    app.call_later(app.call_after_refresh, _freeze_startup_objects)
    terminal.exit_on_hangup()
    app.run()
    if app.last_message:  # from an export that ended too late for its toast
        print(app.last_message, file=sys.stderr)
    if any(run.alive() and run.state() == "running" for run in app.session.lab.runs()):
        print("The run goes on. Open stacklab in this lab again to watch it.", file=sys.stderr)
    return app.return_code or 0
