"""Finding a file or a competition's folder, by browsing or by typing its path."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from stacklab.data.sources import COMPRESSIONS, FORMATS, is_competition
from stacklab.errors import InputError
from stacklab.tui.dialogs.prompts import Choose
from stacklab.tui.format import MUTED, short
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.table_view import TableRow

TABLES = (*FORMATS, *COMPRESSIONS)
RECIPES = (".toml",)
COLUMNS = [TableColumn(flex=True), TableColumn(right=True)]


def typed_path(text: str) -> Path:
    """The path of a file to write."""
    try:
        path = Path(text).expanduser()
        if not text or path.is_dir():
            raise InputError("Give the name of a file.")
    except (OSError, RuntimeError) as error:
        raise InputError(f"That cannot name a file: {error}") from None
    return path


class Browse(Choose):
    """The field holds a path: its folder is listed, and its last part narrows the list."""

    def __init__(self, title: str, suffixes: Sequence[str], then: Callable[[Path], object]) -> None:
        about = "Enter goes into a folder, or opens what is chosen"
        super().__init__(title, about, (), "", lambda text: then(Path(text).expanduser()))
        self._suffixes = suffixes
        self.field.placeholder = "type a path, or search"
        self.field.select_on_focus = False
        self.choices.styles.height = 10

    def narrow(self) -> None:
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
        entries = [
            (entry.name != typed, entry.is_dir() == files_first, entry.name, entry.is_dir())
            for entry in os.scandir(folder)
            if typed.casefold() in entry.name.casefold()
            and (typed.startswith(".") or not entry.name.startswith("."))
        ]
        for *_, name, is_folder in sorted(entries):
            if is_folder:
                rows.append(TableRow(f"{folder / name}/", [f"{name}/", ""]))
            elif name == typed or name.lower().endswith(tuple(self._suffixes)):
                rows.append(TableRow(str(folder / name), [name, ""]))
        if "..".startswith(typed):
            above = short(folder.resolve().parent).rstrip("/")
            rows.append(TableRow(f"{above}/", [("../", MUTED), ""]))
        return rows

    def offer(self, text: str) -> None:
        if text.endswith("/"):
            self.field.value = text
            self.field.action_end()
        else:
            super().offer(text)
