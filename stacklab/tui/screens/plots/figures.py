"""Each plot: which job finds its numbers, and how they are drawn."""

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from stacklab.lab.runs import RunFolder
from stacklab.tui.format import ACCENT, MUTED, WARN, Cell, Span, bar, figure
from stacklab.tui.state import jobs
from stacklab.tui.state.backend import Backend
from stacklab.tui.widgets.chart import Drawing, legend
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.table_view import TableRow

DIAGONAL = ((0.0, 0.0), (1.0, 1.0))
BAR = 24


@dataclass(frozen=True)
class Figure:
    """A chart, a table, or both."""

    caption: Cell
    drawing: Drawing = Drawing()  # noqa: RUF009
    columns: Sequence[TableColumn] = ()
    rows: Sequence[TableRow] = ()


@dataclass(frozen=True)
class Plot:
    about: str
    make: Callable[[Backend, RunFolder], Awaitable[Figure]]
    tasks: tuple[str, ...] = ("binary", "multiclass", "regression")
    cost: str = ""  # a plot that has one waits to be asked for


async def _correlation(backend: Backend, run: RunFolder) -> Figure:
    labels, matrix = await backend.call(jobs.matrix, run, "correlation")
    low = min((value for row in matrix for value in row if math.isfinite(value)), default=0)
    columns = [TableColumn(" ", right=True), TableColumn(most=14, gap=1)]
    columns += [TableColumn(f"{place} ", right=True, gap=0) for place in range(1, len(labels) + 1)]
    rows = []
    for place, (label, values) in enumerate(zip(labels, matrix, strict=True), 1):
        cells = [_heat(f"{v:5.2f}", (v - low) / (1 - low or 1)) for v in values]
        rows.append(TableRow(label, [(str(place), MUTED), f"{label} ", *cells]))
    return Figure("Members that agree less have more to add.", columns=columns, rows=rows)


async def _greedy_path(backend: Backend, run: RunFolder) -> Figure:
    path = await backend.call(jobs.greedy_path, run)
    points = [(step, score) for step, (_, score) in enumerate(path, 1)]
    order = " → ".join(label for label, _ in path[:8]) + " → …" * (len(path) > 8)
    return Figure(order, Drawing([points], "steps"))


async def _roc(backend: Backend, run: RunFolder) -> Figure:
    curves = await backend.call(jobs.curves, run, "roc")
    caption = _classes("↑ true positive rate  → false positive rate", list(curves))
    return Figure(caption, Drawing(list(curves.values()), "line", DIAGONAL))


async def _calibration(backend: Backend, run: RunFolder) -> Figure:
    curves = await backend.call(jobs.curves, run, "calibration")
    caption = _classes("↑ share that came true  → predicted probability", list(curves))
    return Figure(caption, Drawing(list(curves.values()), "steps", DIAGONAL))


async def _residuals(backend: Backend, run: RunFolder) -> Figure:
    (points,) = (await backend.call(jobs.curves, run, "residuals")).values()
    level = [(min(points)[0], 0.0), (max(points)[0], 0.0)]
    return Figure("↑ truth less prediction  → prediction", Drawing([points], "dots", level))


async def _confusion(backend: Backend, run: RunFolder) -> Figure:
    names, matrix = await backend.call(jobs.matrix, run, "confusion")
    width = max(7, *(len(f"{value:,.0f}") + 1 for row in matrix for value in row))
    columns = [
        TableColumn(most=16),
        *(TableColumn(f"{n} ", True, width + 1, width + 1, gap=0) for n in names),
    ]
    rows = [
        TableRow(name, [f"{name} ", *(_heat(f"{v:{width},.0f}", v / (sum(row) or 1)) for v in row)])
        for name, row in zip(names, matrix, strict=True)
    ]
    return Figure("↓ true class  → the stack's answer", columns=columns, rows=rows)


async def _importance(backend: Backend, run: RunFolder) -> Figure:
    losses = await backend.call(jobs.importance, run)
    top = max((loss for _, loss in losses if loss > 0), default=1)
    rows = [TableRow(name, [name, figure(v), (bar(v / top, BAR), ACCENT)]) for name, v in losses]
    columns = [TableColumn(most=20), TableColumn(right=True), TableColumn(flex=True)]
    return Figure("The score that is lost when a column is shuffled.", columns=columns, rows=rows)


async def _methods(backend: Backend, run: RunFolder) -> Figure:
    comparison = await backend.call(jobs.compare, run.recipe())
    scores = [row.score for row in comparison.rows]
    low, reach = min(scores), max(scores) - min(scores) or 1
    rows = []
    for row in comparison.rows:
        meter = (bar(0.1 + 0.9 * (row.score - low) / reach, BAR // 2), ACCENT)
        rows.append(
            TableRow(row.name, [row.name, (figure(row.estimate), MUTED), figure(row.score), meter])
        )
    columns = [
        TableColumn("method"),
        TableColumn("estimate", right=True),
        TableColumn("unseen", right=True),
        TableColumn(flex=True, optional=True),
    ]
    caption = f"{comparison.metric}: each method's own estimate, and its score on unseen rows."
    return Figure(caption, columns=columns, rows=rows)


def _classes(axes: str, names: list[str]) -> list[Span]:
    return [(f"{axes}\n", ""), *legend(names)] if len(names) > 1 else [(axes, "")]


def _heat(text: str, share: float) -> Span:
    if not math.isfinite(share):
        return ("-".rjust(len(text)) + " ", WARN)
    return (f"{text} ", f"on {ACCENT} {round(min(max(share, 0), 1) * 50) + 4}%")


CLASSES = ("binary", "multiclass")
PLOTS = {
    "correlation": Plot("Correlation between members", _correlation),
    "greedy path": Plot("The score as members are added", _greedy_path),
    "ROC": Plot("ROC curve of the stack", _roc, CLASSES),
    "calibration": Plot("Calibration of the stack", _calibration, CLASSES),
    "confusion": Plot("Confusion matrix of the stack", _confusion, CLASSES),
    "residuals": Plot("Residuals of the stack", _residuals, ("regression",)),
    "importance": Plot(
        "Permutation importance", _importance, cost="It predicts once more for each column."
    ),
    "methods": Plot(
        "The stacking methods compared", _methods, cost="It trains the recipe by each method."
    ),
}
