"""The files that a run reads beside the training file, and how they are all read."""

from stacklab.tui.state import settings
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.settings import SettingsList
from stacklab.tui.widgets.text import PlainText


class InputFilesDialog(Dialog[None]):
    def __init__(self) -> None:
        self._list = SettingsList()
        super().__init__("Files", self._list, PlainText(id="description", classes="aside"))

    def on_mount(self) -> None:
        self.main_app.session_changed.subscribe(self, lambda _: self._draw())
        self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        recipe = self.session.recipe
        self._list.draw(settings.files(recipe), settings.found_files(recipe))
        self.show_error(self.session.error)
        self.describe_row(self._list)

    def on_table_view_highlighted(self) -> None:
        self.describe_row(self._list)
