"""The list of plots, and how those of a run's predictions are drawn."""

import math
from dataclasses import replace

from stacklab.lab.runs import RunFolder
from stacklab.tui import format as fmt
from stacklab.tui.screens.plots import explanations
from stacklab.tui.screens.plots.plot import BAR_WIDTH, Figure, Plot, axes_and_legend
from stacklab.tui.state import jobs
from stacklab.tui.state.backend import Backend, report
from stacklab.tui.styles import ACCENT, MUTED, WARN, Span
from stacklab.tui.widgets.chart import ChartData
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.table_view import TableRow

DIAGONAL = ((0.0, 0.0), (1.0, 1.0))


async def _correlation(backend: Backend, run: RunFolder) -> Figure:
    labels, matrix = await backend.call(jobs.correlation, run)
    low = min((value for row in matrix for value in row if math.isfinite(value)), default=0)
    columns = [TableColumn(" ", right=True), TableColumn(max_width=14, gap=1)]
    columns += [TableColumn(f"{i + 1} ", right=True, gap=0) for i in range(len(labels))]
    rows = []
    for number, (label, values) in enumerate(zip(labels, matrix, strict=True), 1):
        cells = [_heatmap_cell(f"{v:5.2f}", (v - low) / (1 - low or 1)) for v in values]
        rows.append(TableRow(label, [(str(number), MUTED), f"{label} ", *cells]))
    return Figure("Less correlated members add more to the stack.", columns, rows)


async def _greedy_path(backend: Backend, run: RunFolder) -> Figure:
    path = await backend.call(jobs.greedy_path, run)
    points = [(step, score) for step, (_, score) in enumerate(path, 1)]
    order = " → ".join(label for label, _ in path[:8]) + " → …" * (len(path) > 8)
    return Figure(order, chart=ChartData([points], "steps"))


async def _roc(backend: Backend, run: RunFolder) -> Figure:
    curves = await backend.call(jobs.roc, run)
    caption = axes_and_legend("↑ true positive rate  → false positive rate", list(curves))
    return Figure(caption, chart=ChartData(list(curves.values()), "line", DIAGONAL))


async def _calibration(backend: Backend, run: RunFolder) -> Figure:
    curves = await backend.call(jobs.calibration, run)
    caption = axes_and_legend("↑ observed frequency  → predicted probability", list(curves))
    return Figure(caption, chart=ChartData(list(curves.values()), "steps", DIAGONAL))


async def _residuals(backend: Backend, run: RunFolder) -> Figure:
    (points,) = (await backend.call(jobs.residuals, run)).values()
    zero_line = [(min(points)[0], 0.0), (max(points)[0], 0.0)]
    return Figure("↑ residual  → prediction", chart=ChartData([points], "dots", zero_line))


async def _confusion(backend: Backend, run: RunFolder) -> Figure:
    names, matrix = await backend.call(jobs.confusion, run)
    width = max(7, *(len(f"{value:,.0f}") + 1 for row in matrix for value in row))
    column = TableColumn(right=True, min_width=width + 1, max_width=width + 1, gap=0)
    columns = [TableColumn(max_width=16), *(replace(column, title=f"{name} ") for name in names)]
    rows = []
    for name, counts in zip(names, matrix, strict=True):
        cells = [_heatmap_cell(f"{n:{width},.0f}", n / (sum(counts) or 1)) for n in counts]
        rows.append(TableRow(name, [f"{name} ", *cells]))
    return Figure("↓ true class  → predicted class", columns, rows)


async def _methods(backend: Backend, run: RunFolder) -> Figure:
    comparison = await backend.call(jobs.compare, run.recipe(), report)
    scores = [row.score for row in comparison.rows]
    low, spread = min(scores), max(scores) - min(scores) or 1
    rows = []
    for row in comparison.rows:
        meter = (fmt.bar(0.1 + 0.9 * (row.score - low) / spread, BAR_WIDTH // 2), ACCENT)
        estimate = (fmt.score(row.estimate), MUTED)
        rows.append(TableRow(row.name, [row.name, estimate, fmt.score(row.score), meter]))
    columns = [
        TableColumn("method"),
        TableColumn("estimate", right=True),
        TableColumn("unseen", right=True),
        TableColumn(optional=True),
    ]
    caption = f"{comparison.metric}: each method's own estimate, and its score on unseen rows."
    return Figure(caption, columns, rows)


def _heatmap_cell(text: str, share: float) -> Span:
    if not math.isfinite(share):
        return ("-".rjust(len(text)) + " ", WARN)
    return (f"{text} ", f"on {ACCENT} {round(min(max(share, 0), 1) * 50) + 4}%")


CLASSIFICATION = ("binary", "multiclass")
PLOTS = {
    "correlation": Plot("Correlation between members", _correlation),
    "greedy path": Plot("The score as members are added", _greedy_path),
    "ROC": Plot("ROC curve of the stack", _roc, CLASSIFICATION),
    "calibration": Plot("Calibration of the stack", _calibration, CLASSIFICATION),
    "confusion": Plot("Confusion matrix of the stack", _confusion, CLASSIFICATION),
    "residuals": Plot("Residuals of the stack", _residuals, ("regression",)),
    "importance": explanations.IMPORTANCE,
    "by column": explanations.BY_COLUMN,
    "worst rows": explanations.WORST_ROWS,
    "weak slices": explanations.SLICES,
    "drift": explanations.DRIFT,
    "thresholds": explanations.thresholds(1),
    "methods": Plot("Stacking methods compared", _methods, cost="It trains once per method."),
}
