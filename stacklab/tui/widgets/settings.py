"""A list of the recipe's keys, each changed with the arrows or chosen from a list."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from stacklab.tui.format import ACCENT, MUTED
from stacklab.tui.state.settings import Setting
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import app_of, notify_errors
from stacklab.tui.widgets.table_view import TableRow, TableView


class Settings(TableView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "select", "choose", "Choose or type a value"),
        key("right,space", "step(1)", "next", "Take the next value"),
        Binding("left", "step(-1)", "previous", show=False, tooltip="Take the previous value"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._settings: dict[str, Setting] = {}

    def offer(self, settings: Sequence[Setting], inferred: Mapping[str, str | None]) -> None:
        """Where the recipe leaves a key open, what was `inferred` for it is shown, dimmed."""
        self._settings = {setting.key: setting for setting in settings}
        rows, room = [], self.size.width - max(map(len, self._settings)) - 7
        for setting in settings:
            text = setting.shown(app_of(self).session.recipe)
            value = (text, ACCENT)
            if text == setting.unset:
                value = (inferred.get(setting.key) or text.strip("()"), "")
            cell = [("‹ ", MUTED), value, (" ›", MUTED)] if len(value[0]) <= room else [value]
            rows.append(TableRow(setting.key, [(setting.key, MUTED), cell]))
        self.show([TableColumn(), TableColumn(flex=True, gap=1)], rows)

    def action_step(self, by: int) -> None:
        session = app_of(self).session
        if self.key:
            with notify_errors(self):
                session.edit(self._settings[self.key].step(session.recipe, by))

    def action_select(self) -> None:
        from stacklab.tui.dialogs.prompts import Choose

        if not self.key:
            return
        setting, session = self._settings[self.key], app_of(self).session
        options = setting.options
        if setting.key == "combiner":
            options = list(dict.fromkeys([*options, *session.editor.offered()]))

        def put(text: str) -> None:
            session.edit(setting.put(session.recipe, text))

        now = setting.shown(session.recipe)
        self.app.push_screen(Choose(setting.key, setting.about, options, now, put, setting.free))

    def cell_clicked(self, column: int, again: bool) -> None:
        if again or column:
            self.action_select()
