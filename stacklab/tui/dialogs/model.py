"""One model of the run, live: its folds, learning curve, parameters, and log or traceback."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widget import Widget

from stacklab.errors import printable
from stacklab.tui.format import BAD, MARKS, MUTED, Span, duration, figure, optimism, spread
from stacklab.tui.state.progress import FitProgress, ModelProgress, RunProgress
from stacklab.tui.state.run_view import RunView
from stacklab.tui.widgets.chart import Chart, Drawing
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import Dialog, app_of, notify_errors
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableRow, TableView, heading
from stacklab.tui.widgets.text import PlainText

COLUMNS = [
    TableColumn("fit", right=True),
    TableColumn(),
    TableColumn("score", right=True),
    TableColumn("time", right=True),
]
LOG_BYTES = 20_000
CURVE_POINTS = 200
NESTED = "A nested fit leaves out two folds, so that later steps are scored cleanly."


def log_tail(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LOG_BYTES, 0))
            return file.read().decode(errors="replace").strip()
    except OSError:
        return ""


class ModelDetail(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("l", "log", "log", "Switch between the parameters and the run's log"),
        key("x,X", "stop", "stop this model", "Give up this model and go on with the rest"),
        Binding("q", "close", show=False),
    ]

    def __init__(self, run_view: RunView, label: str) -> None:
        super().__init__(label, "-large")
        self._watched, self._label = run_view, label
        self._list = TableView(id="fits", keeps_cursor=True)
        self._logging = False

    def body(self) -> Iterator[Widget]:
        curve = Vertical(PlainText(id="caption"), Chart(), id="curve")
        yield Horizontal(self._list, curve, id="top")
        yield VerticalScroll(PlainText(id="facts"), id="bottom")

    @property
    def member(self) -> ModelProgress:
        return self._watched.progress.members[self._label]

    def on_mount(self) -> None:
        app_of(self).changed.subscribe(self, lambda _: self.redraw())
        self.redraw()
        telling_fits = (
            n for n, f in enumerate(self.member.fits) if f.status in ("failed", "running")
        )
        self._list.go_to(str(next(telling_fits, 0)))

    def on_table_view_highlighted(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        member, result = self.member, self.member.result
        self._list.show(COLUMNS, _rows(member))
        score = f"{figure(member.score, 6)} {spread(result.spread if result else None)}".strip()
        label = score or (result.status if result else "")
        self.query_one(Panel).label([(label, ""), *_beside_score(self._watched.progress, member)])
        fit = member.fits[int(self._list.key or 0)] if member.fits else FitProgress()
        points = fit.curve[:: len(fit.curve) // CURVE_POINTS + 1]
        caption = f"validation loss by {fit.unit}" if points else "no learning curve for this fit"
        self.query_one("#caption", PlainText).show((caption, MUTED))
        self.query_one(Chart).show(Drawing([points]))
        self.set_class(bool(fit.traceback) or self._logging, "-reading")
        self.query_one("#facts", PlainText).show(self._facts(fit))
        self.refresh_bindings()

    def _facts(self, fit: FitProgress) -> list[Span]:
        if self._logging:
            return [("the run's log\n", MUTED), (log_tail(self._watched.run.log) or "is empty", "")]
        facts: list[Span] = []
        if (result := self.member.result) and result.reason:
            facts.append((f"{result.status}: {printable(result.reason)}\n", BAD))
        if fit.traceback:
            return [*facts, (fit.traceback.rstrip(), "")]
        if fit.nested:
            facts.append((f"{NESTED}\n", MUTED))
        for title, params in (("chosen", fit.chosen), ("parameters", self.member.planned.params)):
            if params:
                pairs = "  ".join(f"{name}={_brief(value)}" for name, value in params.items())
                facts += [(f"{title}  ", MUTED), (f"{printable(pairs)}\n", "")]
        source = self.member.planned.source
        return facts or [
            ("default parameters" if source == "trained" else f"{source} member", MUTED)
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "stop" or (self._watched.state == "running" and not self.member.result)

    def action_log(self) -> None:
        self._logging = not self._logging
        self.redraw()

    def action_stop(self) -> None:
        with notify_errors(self):
            self.session.stop(self._label)


def _brief(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _beside_score(progress: RunProgress, member: ModelProgress) -> list[Span]:
    decision = member.result.decision_in_words() if member.result else ""
    if progress.at_default_threshold(member):
        decision = "at the default threshold"
    remarks = optimism(member.result), (decision, MUTED)
    return [(f" · {words}", style) for words, style in remarks if words]


def _rows(member: ModelProgress) -> list[TableRow]:
    """The folds and any refit, and under a heading the nested fits. A row's key is its place."""
    rows = []
    for nested in (False, True):
        own = [(place, fit) for place, fit in enumerate(member.fits) if fit.nested == nested]
        rows += [heading("nested, not scored")] if nested and own else []
        rows += [_row(number, *placed) for number, placed in enumerate(own, 1)]
    return rows


def _row(number: int, place: int, fit: FitProgress) -> TableRow:
    state = fit.step if fit.status == "running" and fit.step else fit.status
    seconds = duration(fit.seconds) if fit.seconds else ""
    mark = [MARKS[fit.status], (f" {state}", "")]
    return TableRow(str(place), [str(number), mark, figure(fit.score), (seconds, MUTED)])
