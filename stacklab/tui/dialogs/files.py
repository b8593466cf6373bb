"""textual-fspicker's dialog, for a file or for a competition's folder."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Button, Input, Select
from textual_fspicker import FileOpen, Filters, Icons, SelectDirectory
from textual_fspicker.parts import CurrentDirectory
from textual_fspicker.safe_tests import is_dir

from stacklab.data.sources import FORMATS, PACKINGS

# Emoji are two cells wide in some terminals and one in others.
Icons.set_picker(lambda path: Text("▸" if is_dir(Path(path)) else ""))

TABLES = Filters(
    ("Tables", lambda path: path.suffix.lower() in (*FORMATS, *PACKINGS)),
    ("All", lambda path: True),
)
RECIPES = Filters(("Recipes", lambda path: path.suffix.lower() == ".toml"))


class PickFile(FileOpen):
    def __init__(self, title: str, filters: Filters) -> None:
        super().__init__(title=title, filters=filters)

    def on_mount(self) -> None:
        _quieten(self)


class PickFolder(SelectDirectory):
    def __init__(self, title: str) -> None:
        super().__init__(title=title, select_button="Use this folder")

    def on_mount(self) -> None:
        _quieten(self)


def _quieten(picker: FileOpen | SelectDirectory) -> None:
    for control in picker.query("Button, Input, Select"):
        if isinstance(control, Button | Input | Select):
            control.compact = True
        if isinstance(control, Input):
            control.cursor_blink = False
