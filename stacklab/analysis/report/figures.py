"""The report's plots. Each is an SVG image inside the page, where no script can run."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

from stacklab.analysis.explanations import (
    ColumnDrift,
    Dependence,
    Importance,
    RowShares,
    Thresholds,
)
from stacklab.analysis.results import Curves, Matrix
from stacklab.core import Array
from stacklab.errors import printable
from stacklab.events import Result
from stacklab.score_text import metric_title

P = ParamSpec("P")

_BLUE, _ORANGE, _GREY = "#2563a8", "#d9772b", "#9aa3ad"
_MOST_BARS, _MOST_LINES, _LONGEST_LABEL = 15, 5, 28
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "stacklab",  # the same run gives the same page
    "text.parse_math": False,
    "text.usetex": False,
    "date.converter": "concise",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": cycler(color=[_BLUE, _ORANGE, "#2e8b6b", "#a8468f", "#6b6b6b"]),
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Picture:
    address: str
    caption: str


def _picture(draw: Callable[P, tuple[Axes, str]]) -> Callable[P, Picture]:
    """`draw` returns its axes and a caption."""

    @wraps(draw)
    def picture(*args: P.args, **kwargs: P.kwargs) -> Picture:
        # The warnings are about letters that Matplotlib's own font lacks.
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
            axes, caption = draw(*args, **kwargs)
            assert isinstance(axes.figure, Figure)
            axes.figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
        encoded = base64.b64encode(svg.getvalue()).decode()
        return Picture(f"data:image/svg+xml;base64,{encoded}", caption)

    return picture


def _axes(x: str = "", y: str = "", bars: Sequence[str] = ()) -> Axes:
    """`bars` names rows, from the top."""
    height = 0.8 + 0.2 * max(len(bars), 6) if bars else 3.2
    axes = Figure(figsize=(4.8, height), layout="constrained").subplots()
    axes.set(xlabel=_label(x, 60), ylabel=_label(y, 45))
    if bars:
        axes.set_yticks(range(len(bars)), [_label(name) for name in bars])
        axes.set_ylim(len(bars) - 0.4, -0.6)
        axes.locator_params("x", nbins=5)
    return axes


def _label(text: str, longest: int = _LONGEST_LABEL) -> str:
    text = printable(text)
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _legend(axes: Axes, drawn: Sequence[Any], names: Iterable[str]) -> None:
    axes.legend(drawn, [_label(name) for name in names])


@_picture
def member_scores(result: Result, sign: int) -> tuple[Axes, str]:
    scores = {m.label: m.score for m in result.finished_models if m.score is not None}
    best = sorted(scores, key=lambda name: -sign * scores[name])[:_MOST_BARS]
    axes = _axes(metric_title(result.metric), bars=["stack", *best])
    axes.plot([scores[name] for name in best], range(1, len(best) + 1), "o")
    if result.stack.score is not None:
        axes.axvline(result.stack.score, color=_ORANGE, linewidth=0.8)
        axes.plot(result.stack.score, 0, "D")
    axes.grid(axis="y", alpha=0.3)
    return axes, f"The stack and its best members. {'Right' if sign > 0 else 'Left'} is better."


@_picture
def correlation(matrix: Matrix) -> tuple[Axes, str]:
    names, values = matrix[0][:_MOST_BARS], np.array(matrix[1])[:_MOST_BARS, :_MOST_BARS]
    axes = _heat_map(names, values, "{:.2f}")
    return axes, "How the members' predictions correlate. Unlike members add most to a stack."


@_picture
def confusion(matrix: Matrix) -> tuple[Axes, str]:
    axes = _heat_map(matrix[0], np.array(matrix[1]), "{:,.0f}")
    axes.set(xlabel="predicted", ylabel="true")
    return axes, "How many rows of each class got each answer. The diagonal is right."


def _heat_map(names: Sequence[str], values: Array, cell: str) -> Axes:
    axes, labels = _axes(), [_label(name, 16) for name in names]
    mesh = axes.pcolormesh(values, cmap="Blues", edgecolors="white", linewidth=0.5)
    middles, is_crowded = np.arange(len(names)) + 0.5, len("".join(labels)) > 30
    axes.set_xticks(
        middles, labels, rotation=45 * is_crowded, ha="right" if is_crowded else "center"
    )
    axes.set_yticks(middles, labels)
    axes.invert_yaxis()
    if len(names) > 10:
        axes.figure.colorbar(mesh)
        return axes
    low, high = mesh.get_clim()
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > low + 0.6 * (high - low) else "black"
        text = cell.format(value) if np.isfinite(value) else ""
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=8)
    return axes


@_picture
def roc(curves: Curves) -> tuple[Axes, str]:
    axes = _over_diagonal(curves, "false alarms, of all other rows", "found, of the class", "-")
    return axes, "The ROC curve. The further above the diagonal, the better rows are ranked."


@_picture
def calibration(curves: Curves) -> tuple[Axes, str]:
    axes = _over_diagonal(curves, "predicted probability", "how often it came true", "o-")
    return axes, "Calibration. On the diagonal, a probability of 70% comes true in 70% of rows."


def _over_diagonal(curves: Curves, x: str, y: str, style: str) -> Axes:
    axes = _axes(x, y)
    axes.plot([0, 1], [0, 1], color=_GREY, linewidth=0.8)
    lines = [axes.plot(*np.transpose(points), style, ms=3)[0] for points in curves.values()]
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(axes, lines, curves)
    return axes


@_picture
def against_truth(truth: Array, predicted: Array) -> tuple[Axes, str]:
    axes = _axes("predicted", "true")
    axes.plot(predicted, truth, ".", ms=3, alpha=0.4)
    axes.axline((predicted.mean(),) * 2, slope=1, color=_GREY, linewidth=0.8)
    axes.locator_params("x", nbins=5)
    return axes, f"True against predicted values, for {len(truth):,} rows. The line is exact."


@_picture
def errors(differences: Array) -> tuple[Axes, str]:
    axes = _axes("prediction minus truth", "rows")
    axes.hist(differences, bins=40)
    axes.axvline(0, color=_GREY, linewidth=0.8)
    axes.locator_params("x", nbins=5)
    return axes, "The errors of the same rows. To the right, the prediction was too high."


@_picture
def thresholds(found: Thresholds) -> tuple[Axes, str]:
    axes = _axes("threshold")
    points = np.array([(at.threshold, at.precision, at.recall) for at in found.rows], float)
    _legend(axes, axes.plot(points[:, 0], points[:, 1:], "o-", ms=3), ["precision", "recall"])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes, (
        f"Precision is the share of flagged rows that are {found.positive}, "
        "and recall is the share of such rows that are flagged."
    )


@_picture
def importance(found: Importance) -> tuple[Axes, str]:
    shown = found.columns[:_MOST_BARS]
    axes = _axes(f"how much worse {found.metric} gets", bars=[each.column for each in shown])
    axes.barh(
        range(len(shown)),
        [each.importance for each in shown],
        xerr=[each.interval[1] - each.importance if each.interval else 0 for each in shown],
        color=[_BLUE if each.is_clear else _GREY for each in shown],
        error_kw={"linewidth": 0.8},
    )
    return axes, "The most important columns, with 95% intervals. A grey one may be chance."


@_picture
def dependence(found: Dependence) -> tuple[Axes, str]:
    moved = sorted(found.predictions, key=lambda n: -np.ptp(found.predictions[n]))[:_MOST_LINES]
    names = [name for name in found.predictions if name in moved]  # a class keeps its colour
    means = np.transpose([found.predictions[name] for name in names])
    predicted = names[0] if len(names) == 1 else "probability"
    if found.positions is None:
        axes = _axes(predicted, bars=found.labels)
        lines = axes.plot(means, range(len(means)), "o")
        axes.grid(axis="y", alpha=0.3)
    else:
        axes, positions = _axes(found.column, predicted), np.array(found.positions)
        along = positions.astype("datetime64[s]") if found.kind == "date" else positions
        lines = axes.plot(along, means, "o-", ms=3)
    if len(names) > 1:
        _legend(axes, lines, names)
    return axes, f"The prediction by {found.column}."


@_picture
def row_shares(found: RowShares) -> tuple[Axes, str]:
    shown = found.shares[:10]
    labels = [f"{_label(name, 16)} = {value}" for name, value, _ in shown]
    axes, shares = _axes(f"share in {found.predicted}", bars=labels), [one[2] for one in shown]
    axes.barh(range(len(shown)), shares, color=[_BLUE if one > 0 else _ORANGE for one in shares])
    axes.axvline(0, color=_GREY, linewidth=0.8)
    return axes, f"What moved the prediction for the worst row, {found.id}, up or down."


@_picture
def drift(found: ColumnDrift) -> tuple[Axes, str]:
    axes, rows = _axes("share of rows", bars=found.bins), np.arange(len(found.bins))
    bars = [axes.barh(rows - 0.2, found.train, 0.4), axes.barh(rows + 0.2, found.test, 0.4)]
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(bars, ["training", "test"], loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    verdict = "differs clearly" if found.is_clear else "differs no more than chance explains"
    return axes, f"{found.column} {verdict}."
