"""textual-plot in the app's colours. This module brings numpy, so it is imported late."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from stacklab.tui.format import ACCENT, BAD, GOOD, MUTED, WARN, Span

Points = Sequence[tuple[float, float]]
# Each series has a letter of its own too, so that none is told by colour alone.
PENS = (("a", ACCENT), ("b", WARN), ("c", GOOD), ("d", "$secondary"), ("e", BAD))


@dataclass(frozen=True)
class Drawing:
    series: Sequence[Points] = ()
    shape: Literal["line", "steps", "dots"] = "line"
    guide: Points = ()  # the two ends of a line to judge the series by


class Brief(NumericAxisFormatter):
    """The library cuts a long label short, which would turn 1200000 into another number."""

    def get_ticks(self, min_: float, max_: float, max_ticks: int = 8) -> list[float]:
        """More labels than this run into each other in a narrow chart."""
        return super().get_ticks(min_, max_, min(max_ticks, 5))

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        labels = super().get_labels_for_ticks(ticks)
        size = max(map(abs, ticks), default=0)
        if size >= 1e12 or 0 < size < 1e-3:
            return [f"{tick:.2g}".replace("e-0", "e-").replace("e+", "e") for tick in ticks]
        for unit, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if size >= max(unit, 1e4):
                return [f"{tick / unit:.4g}{letter}" if tick else "0" for tick in ticks]
        return labels


class Chart(PlotWidget, can_focus=False):
    def __init__(self) -> None:
        super().__init__(allow_pan_and_zoom=False)
        self._drawing = Drawing()

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 1, 8
        self.set_x_formatter(Brief())
        self.set_y_formatter(Brief())
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_after_refresh(self._draw))
        self.call_after_refresh(self._draw)

    def show(self, drawing: Drawing) -> None:
        self.display = any(drawing.series)
        if drawing != self._drawing:
            self._drawing = drawing
            self.call_after_refresh(self._draw)

    def _draw(self) -> None:
        drawing, fine = self._drawing, HiResMode.BRAILLE
        self.clear()
        if drawing.guide:
            x, y = zip(*drawing.guide, strict=True)
            self.plot(x, y, line_style=self._colour("$border-blurred"), hires_mode=fine)
        for points, (letter, style) in zip(filter(None, drawing.series), PENS, strict=False):
            (x, y), colour = zip(*points, strict=True), self._colour(style)
            if drawing.shape == "dots":
                self.scatter(x, y, marker_style=colour, hires_mode=fine)
            else:
                self.plot(x, y, line_style=colour, hires_mode=fine)
            if len(drawing.series) > 1:
                every = len(x) // 4 + 1
                self.scatter(x[1::every], y[1::every], marker=letter, marker_style=colour)
            elif drawing.shape == "steps":
                self.scatter(x, y, marker="●", marker_style=colour)

    def _colour(self, style: str) -> str:
        return str(self.app.stylesheet.parse_style(style).rich_style)


def legend(names: Sequence[str]) -> list[Span]:
    pairs = zip(PENS, names, strict=False)
    return [span for pen, name in pairs for span in (pen, (f" {name}  ", MUTED))]
