"""The third column of a large window: the best score so far, a learning curve, CPU and memory."""

from collections import deque
from itertools import pairwise
from time import monotonic

import psutil
from textual.app import ComposeResult
from textual.containers import Vertical

from stacklab.tui import format as fmt
from stacklab.tui.state.progress import FitProgress, ModelProgress
from stacklab.tui.state.run_view import RunView
from stacklab.tui.styles import ACCENT, MUTED, Span
from stacklab.tui.widgets.base import AppNode
from stacklab.tui.widgets.chart import Chart, ChartData
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.text import PlainText

INTERVAL_SECONDS = 2  # between drawings of a live run
SAMPLES = 36


class Monitor(Vertical, AppNode):
    def __init__(self) -> None:
        super().__init__(id="monitor")
        self._best, self._curve = Chart(), Chart()
        self._cpu: deque[float] = deque(maxlen=SAMPLES)
        self._memory: deque[float] = deque(maxlen=SAMPLES)
        self._measured: str | None = None  # the run that those are of
        self._drawn: tuple[float, object] = (0, None)  # when, and of what
        self._chosen: str | None = None

    def compose(self) -> ComposeResult:
        yield Panel("Best score", self._best, id="best")
        yield Panel("Learning curve", self._curve, id="curve")
        yield Panel("Machine", PlainText(id="usage", classes="inset"), id="machine")

    def draw(self, run_view: RunView | None, chosen: str | None) -> None:
        """Without a `chosen` model, the curve is that of one in training, or of the last one."""
        subject = run_view and (run_view.run, run_view.state)
        has_chosen, self._chosen = chosen != self._chosen, chosen
        when, drawn = self._drawn
        is_live = run_view is not None and run_view.state == "running"
        if subject == drawn and is_live and monotonic() - when < INTERVAL_SECONDS:
            if has_chosen:
                self._draw_curve(run_view, chosen)
            return
        self._drawn = monotonic(), subject
        if (run := run_view.run.id if run_view else None) != self._measured:
            self._measured = run
            self._cpu.clear()
            self._memory.clear()
        self._draw_best(run_view)
        self._draw_curve(run_view, chosen)
        self._draw_usage(is_live)

    def _draw_best(self, run_view: RunView | None) -> None:
        points = run_view.progress.best_scores() if run_view else []
        stairs = [one for (_, old), (at, new) in pairwise(points) for one in ((at, old), (at, new))]
        self._best.show(ChartData([points[:1] + stairs], "line" if stairs else "marks"))
        self.set_status(
            "#best", (f"{fmt.score(points[-1][1])}, by seconds" if points else "", MUTED)
        )

    def _draw_curve(self, run_view: RunView | None, chosen: str | None) -> None:
        members = run_view.progress.members if run_view else {}
        candidates = [members[chosen]] if chosen in members else list(members.values())
        member, fit = _latest_curve(candidates)
        self._curve.show(ChartData([fit.thinned_curve() if fit else []]))
        status = f"{member.planned.label}, by {fit.unit}" if member and fit else ""
        self.set_status(
            "#curve", (status or (f"{chosen} has none" if chosen in members else ""), MUTED)
        )

    def _draw_usage(self, is_live: bool) -> None:
        """It is measured only during a run, so that nothing is drawn at rest."""
        if is_live:
            memory, cpu = psutil.virtual_memory(), psutil.cpu_percent()
            self._cpu.append(cpu)
            self._memory.append(memory.percent)
            used = (
                f"{(memory.total - memory.available) / 2**30:.1f} of {memory.total / 2**30:.1f} GB"
            )
            cores = f"{cpu:.0f}% of {fmt.count(psutil.cpu_count() or 1, 'core')}"
            self.set_text(
                "#usage",
                _gauge("CPU", cores, self._cpu),
                "\n",
                _gauge("memory", used, self._memory),
            )
        elif not self._cpu:
            self.set_text("#usage", ("CPU and memory show during a run.", MUTED))
        self.set_status(
            "#machine", ("as the run ended" if self._cpu and not is_live else "", MUTED)
        )


def _latest_curve(members: list[ModelProgress]) -> tuple[ModelProgress | None, FitProgress | None]:
    fits = [
        (member, fit) for member in members if member.changes for fit in member.fits if fit.curve
    ]
    return max(fits, key=lambda pair: pair[1].started, default=(None, None))


def _gauge(title: str, now: str, percents: deque[float]) -> list[Span]:
    return [(f"{title:8}", MUTED), (f"{now}\n{'':8}", ""), (fmt.sparkline(percents, 100), ACCENT)]
