"""The plots that explain a run: importance, dependence, errors, drift and thresholds."""

from collections.abc import Sequence
from dataclasses import replace

from stacklab.analysis.explanations import ColumnDrift, TextTable
from stacklab.errors import printable
from stacklab.lab.runs import RunFolder
from stacklab.tui import format as fmt
from stacklab.tui.screens.plots.plot import BAR_WIDTH, Figure, Plot, axes_and_legend
from stacklab.tui.state import jobs
from stacklab.tui.state.backend import Backend, report
from stacklab.tui.styles import ACCENT, MUTED, WARN, Cell, spans
from stacklab.tui.widgets.chart import SERIES_MARKS, ChartData
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.table_view import TableRow

_PREDICTS = "It predicts again."


def _figure(table: TextTable, keys: Sequence[str] = (), hint: str = "") -> Figure:
    """Without `keys`, a row's key is its index. `hint` says what Enter does on a row."""
    columns = [
        TableColumn(title, right=index in table.numeric, max_width=22 if title else 60)
        for index, title in enumerate(table.header)
    ]
    keys = keys or [str(index) for index in range(len(table.rows))]
    rows = [TableRow(key, cells, hint) for key, cells in zip(keys, table.rows, strict=True)]
    return Figure((printable(" ".join(table.notes)), MUTED), columns, rows)


def _narrowed(figure: Figure) -> Figure:
    return replace(figure, columns=[replace(column, gap=1) for column in figure.columns])


def _with_bars(
    figure: Figure, at: int, values: Sequence[float], width: int = BAR_WIDTH // 2
) -> Figure:
    """A column of bars before the column `at`. Those of negative values have another colour."""
    top = max(map(abs, values), default=0) or 1
    rows = []
    for row, value in zip(figure.rows, values, strict=True):
        bar: Cell = (fmt.bar(abs(value) / top, width), ACCENT if value >= 0 else WARN)
        rows.append(replace(row, cells=[*row.cells[:at], bar, *row.cells[at:]]))
    columns = [*figure.columns[:at], TableColumn(gap=1, optional=True), *figure.columns[at:]]
    return replace(figure, columns=columns, rows=rows)


async def _importance(backend: Backend, run: RunFolder) -> Figure:
    found = await backend.call(jobs.importance, run, report)
    table = replace(found.table(), header=["column", "importance", "error", ""])
    names = [each.column for each in found.columns]
    figure = _figure(table, names, "Enter shows how the prediction moves with this column.")
    top, rows = max(each.importance for each in found.columns) or 1, []
    for row, each, (*cells, remark) in zip(figure.rows, found.columns, table.rows, strict=True):
        bar = (remark, MUTED) if remark else (fmt.bar(each.importance / top, 14), ACCENT)
        rows.append(replace(row, cells=[*cells, bar]))
    return replace(figure, rows=rows, detail=_dependence)


async def _columns(backend: Backend, run: RunFolder) -> Figure:
    kinds = await backend.call(jobs.feature_kinds, run)
    rows = [TableRow(name, [name, (kind, MUTED)]) for name, kind in kinds.items() if kind != "text"]
    caption = "Choose a column, to see how the prediction moves with it."
    return Figure(caption, [TableColumn(max_width=40), TableColumn()], rows, detail=_dependence)


def _dependence(column: str) -> Plot:
    async def make(backend: Backend, run: RunFolder) -> Figure:
        found = await backend.call(jobs.dependence, run, column, report)
        figure, predictions = _figure(found.table()), found.predictions
        if found.kind == "number" and found.positions and len(predictions) <= len(SERIES_MARKS):
            series = [
                list(zip(found.positions, each, strict=False)) for each in predictions.values()
            ]
            name = "probability" if len(predictions) > 1 else next(iter(predictions))
            axes = axes_and_legend(printable(f"↑ {name}  → {column}"), list(predictions))
            caption = [*spans(figure.caption), ("\n", ""), *axes]
            return Figure(caption, chart=ChartData(series, "steps"))
        first, *others = predictions.values()
        return figure if others else _with_bars(figure, 2, first)

    return Plot(f"Prediction by {column}", make, cost=_PREDICTS)


async def _worst_rows(backend: Backend, run: RunFolder) -> Figure:
    table = (await backend.call(jobs.worst_rows, run)).table()

    def shares(rank: str) -> Plot:
        async def make(backend: Backend, run: RunFolder) -> Figure:
            found = await backend.call(jobs.explain_worst_row, run, int(rank))
            return _with_bars(_figure(found.table()), 3, [share for *_, share in found.shares])

        return Plot(
            f"Why row {table.rows[int(rank)][0]}, worst no. {int(rank) + 1}", make, cost=_PREDICTS
        )

    hint = "Enter shows each column's share in this prediction. ← → show more columns."
    return replace(_figure(table, hint=hint), detail=shares)


async def _slices(backend: Backend, run: RunFolder) -> Figure:
    return _narrowed(_figure((await backend.call(jobs.slices, run)).table()))


async def _drift(backend: Backend, run: RunFolder) -> Figure:
    found = await backend.call(jobs.drift, run)
    columns = {each.column: each for each in found.columns}
    hint = "Enter shows the two distributions side by side."
    figure = _figure(found.table(), list(columns), hint)
    return replace(figure, detail=lambda column: _column_drift(columns[column]))


def _column_drift(found: ColumnDrift) -> Plot:
    async def make(backend: Backend, run: RunFolder) -> Figure:
        figure, top = _figure(found.table()), max(*found.train, *found.test)
        for at, shares in ((3, found.test), (2, found.train)):  # on one scale
            figure = _with_bars(figure, at, shares, round(10 * max(shares) / top))
        return figure

    return Plot(f"Training and test rows by {found.column}", make)


def thresholds(cost: float) -> Plot:
    async def make(backend: Backend, run: RunFolder) -> Figure:
        table = (await backend.call(jobs.thresholds, run, cost)).table()
        figure = _figure(table)
        rows = [
            replace(row, description=cells[-1])
            for row, cells in zip(figure.rows, table.rows, strict=True)
        ]
        return _narrowed(replace(figure, rows=rows))

    return Plot(f"Thresholds, where a miss costs {cost:g}", make, ("binary",))


IMPORTANCE = Plot("Permutation importance", _importance, cost="It predicts once per column.")
BY_COLUMN = Plot("How the prediction moves with one column", _columns)
WORST_ROWS = Plot("The rows that the stack misses most", _worst_rows)
SLICES = Plot("Slices where the stack does worse", _slices)
DRIFT = Plot("Training rows against test rows", _drift)
