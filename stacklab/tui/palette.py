"""The command palette's entries: this screen's keys, the other pages', the settings and outputs."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from stacklab.tui.dialogs.output import OutputDialog
from stacklab.tui.dialogs.setting import SettingDialog
from stacklab.tui.screens import PAGES, page_class
from stacklab.tui.state import settings
from stacklab.tui.state.outputs import OUTPUTS, Output
from stacklab.tui.widgets.base import MainApp, notify_errors
from stacklab.tui.widgets.keys import documented_bindings, key_name


def commands(app: App[Any], screen: Screen[Any]) -> Iterator[SystemCommand]:
    session = cast(MainApp, app).session
    listed = set()
    for active in documented_bindings(screen):
        listed.add(active.binding.tooltip)
        press = partial(app.call_next, app.run_action, active.binding.action, active.node)
        yield SystemCommand(f"{active.binding.tooltip}  ({key_name(active.binding)})", "", press)
    if session.recipe.data is None:
        return
    for name, output in OUTPUTS.items():
        yield SystemCommand(f"Export: {name}", output.description, partial(_export, app, output))
    roles = settings.roles(session.columns, session.profile)
    for setting in (*settings.STACK, *roles, *settings.files(session.recipe)):
        yield SystemCommand(f"Set {setting.key}", setting.prompt, partial(_set, app, setting))
    for page in PAGES:
        for binding in page_class(page).own_bindings():
            if binding.tooltip not in listed:
                title = f"{page.title()}: {binding.tooltip}"
                yield SystemCommand(title, "", partial(_go_and_press, app, page, binding))


def _export(app: App[Any], output: Output) -> None:
    with notify_errors(app):
        app.push_screen(OutputDialog(output, cast(MainApp, app).session))


def _set(app: App[Any], setting: settings.Setting) -> None:
    app.push_screen(SettingDialog(setting, cast(MainApp, app).session))


async def _go_and_press(app: App[Any], page: str, binding: Binding) -> None:
    """An action on a row waits for the user to choose one."""
    await app.run_action(f"open_page({page!r})")
    if isinstance(app.screen, wanted := page_class(page)):
        if binding.action in wanted.PALETTE_ACTIONS:
            await app.run_action(binding.action, app.screen)
        else:
            cast(MainApp, app).show_message(f"Choose a row, and press {key_name(binding)}.")
