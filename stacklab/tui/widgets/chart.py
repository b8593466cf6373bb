"""textual-plot in the app's colours. This module brings numpy, so it is imported late."""

from collections.abc import Sequence

from textual.widget import Widget
from textual_plot import HiResMode, PlotWidget

from stacklab.study.plots import Series
from stacklab.tui.text import ACCENT, BAD, GOOD, MUTED, WARN

COLOURS = (ACCENT, WARN, GOOD, "$secondary", BAD)


class Chart(PlotWidget, can_focus=False):
    def __init__(self) -> None:
        super().__init__(allow_pan_and_zoom=False)
        self._series: Sequence[Series] = ()

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 2, 8
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self._draw))
        self.call_after_refresh(self._draw)

    def show(self, series: Sequence[Series]) -> None:
        if series != self._series:
            self._series = series
            self._draw()

    def _draw(self) -> None:
        self.clear()
        for series, style in reversed(list(zip(self._series, styles(self._series), strict=True))):
            if not series.x:
                continue
            colour = _rich(self, style)
            if series.shape == "dots":
                self.scatter(series.x, series.y, marker_style=colour, hires_mode=HiResMode.BRAILLE)
            elif series.shape == "guide":
                self.scatter(series.x, series.y, marker="·", marker_style=colour)
            else:
                self.plot(series.x, series.y, line_style=colour, hires_mode=HiResMode.BRAILLE)
            if series.shape == "steps":
                self.scatter(series.x, series.y, marker="●", marker_style=colour)


def styles(series: Sequence[Series]) -> list[str]:
    return [MUTED if s.shape == "guide" else COLOURS[n % len(COLOURS)] for n, s in enumerate(series)]


def _rich(widget: Widget, style: str) -> str:
    return str(widget.app.stylesheet.parse_style(style).rich_style)
