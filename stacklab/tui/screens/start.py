"""Where the app begins without data: recent runs, what is nearby, the samples, or any file."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import ActiveBinding, BindingType

from stacklab import recipe
from stacklab.data.sources import is_competition, samples
from stacklab.errors import StacklabError
from stacklab.tui.dialogs.files import RECIPES, TABLES, Browse
from stacklab.tui.format import MUTED, Cell, figure, optimism, short
from stacklab.tui.state.history import HistoryEntry, entries
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import BACK, Page, app_of, notify_errors
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

MOST = 5
Offer = tuple[str, Cell, Callable[[], object]]  # a name, a remark, and what choosing it does


class StartScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        enter("select", "open", "Open what is chosen"),
        key("f", "browse", "find a file", "Find a file or a competition's folder"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.choices = TableView()
        self._deeds: list[Callable[[], object]] = []
        self._opening = False

    def body(self) -> ComposeResult:
        yield Panel("Open", self.choices)

    def on_mount(self) -> None:
        recent = [
            _recent(entry, self._open_run) for entry in islice(entries(self.session.lab), MOST)
        ]
        bundled: list[Offer] = [
            (name, "", partial(self._open_data, path)) for name, path in samples().items()
        ]
        elsewhere: list[Offer] = [
            ("a file or a folder…", ("CSV, TSV, Parquet, Excel or zip", MUTED), self.action_browse),
            ("a recipe…", ("TOML", MUTED), self._browse_recipes),
        ]
        groups = {
            "recent runs": recent,
            "nearby": list(islice(self._nearby(), MOST)),
            "samples": bundled,
            "elsewhere": elsewhere,
        }
        rows = []
        for title, offers in groups.items():
            rows += [heading(""), heading(title)] if offers else []
            for name, remark, deed in offers:
                rows.append(TableRow(str(len(self._deeds)), [f"  {name}", remark]))
                self._deeds.append(deed)
        self.choices.show([TableColumn(most=34), TableColumn(flex=True)], rows[1:])

    def _nearby(self) -> Iterator[Offer]:
        with suppress(OSError):
            for path in (Path(), *sorted(islice(Path().glob("[!.]*"), 200))):
                if is_competition(path):
                    yield short(path), ("competition", MUTED), partial(self._open_data, path)

    def redraw(self) -> None:
        if self._opening and self.session.profile and self.is_active:
            self._opening = False
            app_of(self).action_home()

    def offers(self, active: ActiveBinding) -> bool:
        if active.binding.action == "visit('data')":
            return bool(self.session.problem and self.session.columns)
        return super().offers(active) or active.binding.action in ("visit('history')", "quit")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back" or self.session.recipe.data is not None

    def action_select(self) -> None:
        self.choices.action_select()

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        with notify_errors(self):
            self._deeds[int(event.key)]()

    def action_browse(self) -> None:
        self.app.push_screen(Browse("Open data", TABLES, self._open_data))

    def _browse_recipes(self) -> None:
        self.app.push_screen(Browse("Open a recipe", RECIPES, self._open_recipe))

    def _open_data(self, path: Path) -> None:
        self.session.open_data(path)
        self._opening = True

    def _open_recipe(self, path: Path) -> None:
        self.session.adopt(recipe.load(path))
        if self.session.recipe.data is None:
            raise StacklabError("This recipe names no data. Close this, and choose the data.")
        self._opening = True

    def _open_run(self, entry: HistoryEntry) -> None:
        self.session.open_run(entry.run)
        app_of(self).action_home()


def _recent(entry: HistoryEntry, opener: Callable[[HistoryEntry], None]) -> Offer:
    result = entry.result
    outcome = f"{result.metric} {figure(result.stack.score)}" if result else entry.state
    optimistic, _ = optimism(result.stack if result else None)
    when = f"{entry.run.started:%d %b %H:%M}"
    facts = [when, entry.recipe.mode, outcome, optimistic, entry.remarks.note]
    return entry.recipe.data_name, (" · ".join(filter(None, facts)), MUTED), partial(opener, entry)
