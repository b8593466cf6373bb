"""Finding a file or a competition's folder, by browsing or by typing its path."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from textual.dom import DOMNode

from stacklab.data.sources import is_competition
from stacklab.recipe.names import COMPRESSIONS, FORMATS
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.prompts import ChoiceDialog, ConfirmDialog
from stacklab.tui.styles import MUTED
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.table_view import TableRow

TABLES = (*FORMATS, *COMPRESSIONS)
RECIPES = (".toml",)
COLUMNS = [TableColumn(flex=True), TableColumn(right=True)]


def ask_before_replacing(node: DOMNode, path: Path, write: Callable[[], None]) -> None:
    if path.is_file():
        question = ConfirmDialog("Replace", f"Replace {fmt.path(path)}?")
        node.app.push_screen(question, lambda confirmed: write() if confirmed else None)
    else:
        write()


class FileDialog(ChoiceDialog):
    """The field holds a path: its folder is listed, and its last part narrows the list."""

    def __init__(self, title: str, suffixes: Sequence[str], on_open: Callable[[Path], Any]) -> None:
        prompt = "Enter opens the selected file or folder"
        super().__init__(title, prompt, (), "", lambda text: on_open(Path(text).expanduser()))
        self._suffixes = suffixes
        self.field.placeholder = "type a path, or search"
        self.field.select_on_focus = False
        self.choices.styles.height = 10

    def filter_rows(self) -> None:
        start, typed = os.path.split(self.field.value)
        try:
            rows = self._listing(Path(start).expanduser(), typed)
        except (OSError, RuntimeError):
            rows = []
        if rows != self.choices.rows:
            self.choices.show(COLUMNS, rows)
            self.choices.action_move(-len(rows))

    def _listing(self, folder: Path, typed: str) -> list[TableRow]:
        rows = []
        if not typed and self._suffixes == TABLES and is_competition(folder):
            rows.append(TableRow(str(folder), ["this folder", ("competition", MUTED)]))
        files_first = self._suffixes == RECIPES  # data is as likely to be a folder
        matches = [e for e in os.scandir(folder) if typed.casefold() in e.name.casefold()]
        matches.sort(key=lambda e: (e.name != typed, e.is_dir() == files_first, e.name))
        for entry in matches:
            if (name := entry.name).startswith(".") and not typed.startswith("."):
                continue
            if entry.is_dir():
                rows.append(TableRow(f"{folder / name}/", [f"{name}/", ""]))
            elif name == typed or name.lower().endswith(tuple(self._suffixes)):
                rows.append(TableRow(str(folder / name), [name, ""]))
        if "..".startswith(typed):
            above = fmt.path(folder.resolve().parent).rstrip("/")
            rows.append(TableRow(f"{above}/", [("../", MUTED), ""]))
        return rows

    def submit(self, text: str) -> None:
        if text.endswith("/"):
            self.field.value = text
            self.field.action_end()
        else:
            super().submit(text)
