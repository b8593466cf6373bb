"""A list of the recipe's keys, each changed with the arrows or chosen from a list."""

from collections.abc import Mapping, Sequence

from stacklab.tui.state.settings import Setting
from stacklab.tui.styles import ACCENT, MUTED
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.table_view import TableRow, TableView


class SettingsList(TableView):
    BINDINGS = [
        key("enter", "select", "choose", "Choose or type a value"),
        key("right,space", "step(1)", "next", "Next value"),
        key("left", "step(-1)", "", "Previous value"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._settings: dict[str, Setting] = {}

    def draw(self, settings: Sequence[Setting], inferred: Mapping[str, str | None]) -> None:
        """A key that the recipe does not set shows its `inferred` value, without the accent."""
        self._settings = {setting.key: setting for setting in settings}
        rows, room = [], self.size.width - max(map(len, self._settings)) - 7
        for setting in settings:
            text = setting.value_text(self.session.recipe)
            value = (text, ACCENT)
            if text == setting.unset:
                value = (inferred.get(setting.key) or text.strip("()"), "")
            cell = [("‹ ", MUTED), value, (" ›", MUTED)] if len(value[0]) <= room else [value]
            rows.append(
                TableRow(setting.key, [(setting.key, MUTED), cell], setting.describe(value[0]))
            )
        self.show([TableColumn(), TableColumn(flex=True, gap=1)], rows)

    def action_step(self, by: int) -> None:
        if self.key:
            self.session.edit(self._settings[self.key].step(self.session.recipe, by))

    def action_select(self) -> None:
        from stacklab.tui.dialogs.setting import SettingDialog

        if self.key:
            self.app.push_screen(SettingDialog(self._settings[self.key], self.session))

    def cell_clicked(self, column: int, repeated: bool) -> None:
        if repeated or column:
            self.action_select()
