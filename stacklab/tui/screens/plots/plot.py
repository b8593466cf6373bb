"""What a plot is: the work that computes it, and the figure that it gives."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from stacklab.lab.runs import RunFolder
from stacklab.tui import format as fmt
from stacklab.tui.state.backend import Backend
from stacklab.tui.styles import Cell, Span
from stacklab.tui.widgets.chart import SERIES_MARKS, ChartData
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.table_view import TableRow

BAR_WIDTH = 24


@dataclass(frozen=True)
class Figure:
    """A chart, a table, or both."""

    caption: Cell
    columns: Sequence[TableColumn] = ()
    rows: Sequence[TableRow] = ()
    chart: ChartData = ChartData()  # noqa: RUF009
    detail: "Callable[[str], Plot] | None" = None  # by a row's key, the plot that Enter opens


@dataclass(frozen=True)
class Plot:
    title: str  # no two share one
    make: Callable[[Backend, RunFolder], Awaitable[Figure]]
    tasks: tuple[str, ...] = ("binary", "multiclass", "regression")
    cost: str = ""  # why it is slow, if it is; such a plot waits for Enter, and can be stopped


def axes_and_legend(axes: str, names: list[str]) -> list[Span]:
    legend = fmt.legend(zip(names, SERIES_MARKS, strict=False))
    return [(f"{axes}\n", ""), *legend] if len(names) > 1 else [(axes, "")]
