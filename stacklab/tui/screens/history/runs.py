"""The table of runs, by data set."""

from collections.abc import Sequence
from pathlib import Path

from stacklab.score_text import format_number
from stacklab.tui import format as fmt
from stacklab.tui.state.history import ORDERS, HistoryEntry, best_runs, in_order
from stacklab.tui.state.recipe_history import data_key
from stacklab.tui.styles import BAD, KEY, MUTED, WARN, Cell
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.table_view import TableRow, TableView, heading


class RunTable(TableView):
    BINDINGS = [
        key("s", "sort", "sort", "Sort the runs by the next column"),
        key("slash", "filter", "filter", "Filter the list"),
    ]

    def __init__(self) -> None:
        super().__init__(keeps_cursor=True)
        self.order = "started"
        self._drawn: tuple[Sequence[HistoryEntry], str | None] = (), None

    def draw(self, runs: Sequence[HistoryEntry], marked: str | None) -> None:
        """The open data comes first, and then that of the latest run."""
        self._drawn, best = (runs, marked), best_runs(runs)
        by_data: dict[Path | None, list[HistoryEntry]] = {}
        for entry in runs:
            by_data.setdefault(entry.data, []).append(entry)
        open_data = data_key(self.session.recipe)
        rows = []
        for data in sorted(by_data, key=lambda data: data != open_data):
            group = in_order(by_data[data], self.order)
            rows.append(
                heading(fmt.joined(group[0].recipe.data_name, fmt.count(len(group), "run")))
            )
            rows += [_row(one, one.run.id == marked, one.run.id in best) for one in group]
        self.show(self._columns(), rows)

    def _columns(self) -> list[TableColumn]:
        title = {name: f"{name}▾" if name == self.order else name for name in ORDERS}
        return [
            TableColumn(min_width=1),
            TableColumn(title["started"], gap=1),
            TableColumn("metric", max_width=12, optional=True),
            TableColumn(title["score"], right=True),
            TableColumn(gap=1),
            TableColumn(title["LB"], right=True),
            TableColumn(title["time"], right=True),
            TableColumn("mode", optional=True),
            TableColumn("note", flex=True, max_width=40),
            TableColumn("models", flex=True),
        ]

    def _sort_by(self, order: str) -> None:
        self.order = order
        self.draw(*self._drawn)

    def action_sort(self) -> None:
        self._sort_by(ORDERS[(ORDERS.index(self.order) + 1) % len(ORDERS)])

    def title_clicked(self, column: int) -> None:
        if (title := self.columns[column].title) in ORDERS:
            self._sort_by(title)


def _row(entry: HistoryEntry, marked: bool, is_best: bool) -> TableRow:
    result, models = entry.result, ", ".join(entry.model_names)
    remark = (entry.remark, BAD if entry.remark in ("failed", "died") else WARN)
    optimistic = fmt.optimistic_mark(result.stack if result else None)
    cells: list[Cell] = [
        ("●" if marked else "★" if is_best else "", KEY),
        (fmt.timestamp(entry.run.started), MUTED),
        (result.metric if result else "", MUTED),
        fmt.score(entry.score) if result else remark,
        optimistic if optimistic[0] or not result else remark,
        format_number(entry.annotations.leaderboard),
        (fmt.duration(result.seconds) if result else "", MUTED),
        entry.recipe.mode,
        entry.annotations.note,
        (models, MUTED),
    ]
    best = "the best score" if is_best else ""
    return TableRow(entry.run.id, cells, fmt.joined(entry.recipe.data_name, best, models))
