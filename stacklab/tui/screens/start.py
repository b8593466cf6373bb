"""The first screen when no data is given: recent runs, what is nearby, the samples, or any file."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import ActiveBinding

from stacklab import recipe
from stacklab.data.sources import is_competition, samples
from stacklab.errors import StacklabError
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.files import RECIPES, TABLES, FileDialog
from stacklab.tui.state.history import HistoryEntry, entries
from stacklab.tui.styles import MUTED
from stacklab.tui.widgets.base import notify_errors
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import BACK, Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

MAX_ITEMS = 5
Item = tuple[str, str, Callable[[], object]]  # a name, a description, and how to open it


class StartScreen(Page):
    PALETTE_ACTIONS = ("browse",)
    BINDINGS = [
        enter("select", "open", "Open the selected item"),
        key("f", "browse", "find a file", "Find a file or a competition's folder"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.choices = TableView()
        self._openers: list[Callable[[], object]] = []
        self._opening = False

    def body(self) -> ComposeResult:
        yield Panel("Open", self.choices)

    def on_mount(self) -> None:
        groups: dict[str, list[Item]] = {
            "recent runs": [self._recent(e) for e in islice(entries(self.session.lab), MAX_ITEMS)],
            "nearby": list(islice(self._nearby(), MAX_ITEMS)),
            "samples": [(n, "", partial(self._open_data, path)) for n, path in samples().items()],
            "elsewhere": [
                ("a file or a folder…", "CSV, TSV, Parquet, Excel or zip", self.action_browse),
                ("a recipe…", "TOML", self._browse_recipes),
            ],
        }
        rows = []
        for title, items in groups.items():
            rows += [heading(""), heading(title)] if items else []
            for name, summary, opener in items:
                rows.append(TableRow(str(len(self._openers)), [f"  {name}", (summary, MUTED)]))
                self._openers.append(opener)
        self.choices.show([TableColumn(max_width=34), TableColumn(flex=True)], rows[1:])

    def _recent(self, entry: HistoryEntry) -> Item:
        result, started = entry.result, fmt.timestamp(entry.run.started)
        outcome = f"{result.metric} {fmt.score(result.stack.score)}" if result else ""
        outcome = fmt.joined(outcome, entry.remark)
        optimistic, _ = fmt.optimistic_mark(result.stack if result else None)
        note = entry.annotations.note
        summary = fmt.joined(started, entry.recipe.mode, outcome, optimistic, note)
        return entry.recipe.data_name, summary, partial(self._open_run, entry)

    def _nearby(self) -> Iterator[Item]:
        with suppress(OSError):
            for path in (Path(), *sorted(islice(Path().glob("[!.]*"), 200))):
                if is_competition(path):
                    yield fmt.path(path), "competition", partial(self._open_data, path)

    def redraw(self) -> None:
        if self._opening and self.session.profile and self.is_active:
            self._opening = False
            self.main_app.action_home()

    def shows_key(self, active: ActiveBinding) -> bool:
        action = active.binding.action
        if action == "open_page('data')":
            return bool(self.session.error and self.session.columns)
        return super().shows_key(active) or action in ("open_page('history')", "quit")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or self.session.recipe.data is not None

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        with notify_errors(self):
            self._openers[int(event.key)]()

    def action_browse(self) -> None:
        self.app.push_screen(FileDialog("Open data", TABLES, self._open_data))

    def _browse_recipes(self) -> None:
        self.app.push_screen(FileDialog("Open a recipe", RECIPES, self._open_recipe))

    def _open_data(self, path: Path) -> None:
        self.session.open_data(path)
        self._opening = True

    def _open_recipe(self, path: Path) -> None:
        self.session.load_recipe(recipe.load(path))
        if self.session.recipe.data is None:
            raise StacklabError("This recipe names no data. Close this dialog and open some data.")
        self._opening = True

    def _open_run(self, entry: HistoryEntry) -> None:
        self.session.open_run(entry.run)
        self.main_app.action_home()
