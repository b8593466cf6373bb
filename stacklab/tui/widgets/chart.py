"""textual-plot in the app's colours. It imports numpy, so the first frame must not import it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from stacklab.tui.styles import ACCENT, BAD, GOOD, WARN

Points = Sequence[tuple[float, float]]
# Each series has a letter of its own too, for terminals without colour.
SERIES_MARKS = (("a", ACCENT), ("b", WARN), ("c", GOOD), ("d", "$secondary"), ("e", BAD))


@dataclass(frozen=True)
class ChartData:
    series: Sequence[Points] = ()
    shape: Literal["line", "steps", "dots", "marks"] = "line"
    reference: Points = ()  # the two ends of a reference line


class CompactFormatter(NumericAxisFormatter):
    """The library cuts a long label short, which would turn 1200000 into another number."""

    def get_ticks(self, min_: float, max_: float, max_ticks: int = 8) -> list[float]:
        """More labels than this run into each other in a narrow chart."""
        return super().get_ticks(min_, max_, min(max_ticks, 5))

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        labels = super().get_labels_for_ticks(ticks)
        size = max(map(abs, ticks), default=0)
        if size >= 1e12 or 0 < size < 1e-3:
            return [label.replace("e-0", "e-").replace("e+", "e") for label in _distinct(ticks, 2)]
        for unit, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if size >= max(unit, 1e4):
                scaled = _distinct([tick / unit for tick in ticks], 4)
                return [label if label == "0" else label + letter for label in scaled]
        return labels


def _distinct(ticks: Sequence[float], fewest_digits: int) -> list[str]:
    for digits in range(fewest_digits, 17):
        if len(set(labels := [f"{tick:.{digits}g}" for tick in ticks])) == len(ticks):
            break
    return labels


def _limits(values: Sequence[float]) -> tuple[float, float]:
    """A little wider than the values, since a point on the edge is not drawn."""
    low, high = min(values), max(values)
    margin = (high - low) / 50 if high - low > 1e-12 * abs(high) else abs(high) / 100 or 1
    return low - margin, high + margin


class Chart(PlotWidget, can_focus=False):
    def __init__(self) -> None:
        super().__init__(allow_pan_and_zoom=False)
        self._data = ChartData()

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom = 0, 1
        self.set_x_formatter(CompactFormatter())
        self.set_y_formatter(CompactFormatter())
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self._draw))
        self.call_after_refresh(self._draw)

    def show(self, data: ChartData) -> None:
        self.display = any(data.series)
        if data != self._data:
            self._data = data
            self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        data, mode = self._data, HiResMode.BRAILLE
        self.clear()
        if every := [point for points in (data.reference, *data.series) for point in points]:
            self._fit_axes(*zip(*every, strict=True))
        if data.reference:
            x, y = zip(*data.reference, strict=True)
            self.plot(x, y, line_style=self._rich_style("$border-blurred"), hires_mode=mode)
        for points, (letter, style) in zip(filter(None, data.series), SERIES_MARKS, strict=False):
            (x, y), colour = zip(*points, strict=True), self._rich_style(style)
            if data.shape == "dots":
                self.scatter(x, y, marker_style=colour, hires_mode=mode)
            elif data.shape != "marks":
                self.plot(x, y, line_style=colour, hires_mode=mode)
            if len(data.series) > 1:
                stride = len(x) // 4 + 1
                self.scatter(x[1::stride], y[1::stride], marker=letter, marker_style=colour)
            elif data.shape in ("steps", "marks"):
                self.scatter(x, y, marker="●", marker_style=colour)

    def _fit_axes(self, x: Sequence[float], y: Sequence[float]) -> None:
        """Values that are close together need long labels, which must not be cut."""
        self.set_xlimits(*_limits(x))
        self.set_ylimits(*(limits := _limits(y)))
        formatter = CompactFormatter()
        labels = formatter.get_labels_for_ticks(formatter.get_ticks(*limits))
        self.margin_left = max([8, *(len(label) + 2 for label in labels)])

    def _rich_style(self, style: str) -> str:
        return str(self.app.stylesheet.parse_style(style).rich_style)
