"""One model of the run, live: its folds, learning curve, parameters, and log or traceback."""

import os
from itertools import starmap
from pathlib import Path

from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll

from stacklab.errors import printable
from stacklab.tui import format as fmt
from stacklab.tui.state.progress import FitProgress, ModelProgress, RunProgress
from stacklab.tui.state.run_view import RunView
from stacklab.tui.styles import BAD, MARKS, MUTED, Span
from stacklab.tui.widgets.chart import Chart, ChartData
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView, heading
from stacklab.tui.widgets.text import PlainText

COLUMNS = [
    TableColumn("fit", right=True),
    TableColumn(),
    TableColumn("score", right=True),
    TableColumn("time", right=True),
]
LOG_BYTES = 20_000
NESTED = "A nested fit leaves out two folds, so that later layers do not leak."


def log_tail(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LOG_BYTES, 0))
            return file.read().decode(errors="replace").strip()
    except OSError:
        return ""


class ModelDialog(Dialog[None]):
    BINDINGS = [
        key("l", "log", "log", "Switch between the parameters and the run's log"),
        key("x,X", "stop", "stop this model", "Stop this model, and continue with the others"),
        Binding("q", "close", show=False),
    ]

    def __init__(self, run_view: RunView, label: str) -> None:
        self._table = TableView(id="fits", keeps_cursor=True)
        curve = Vertical(PlainText(id="caption"), Chart(), id="curve")
        details = VerticalScroll(PlainText(id="details"), id="bottom")
        super().__init__(label, Horizontal(self._table, curve, id="top"), details, classes="-large")
        self._run_view, self._label = run_view, label
        self._showing_log = False

    @property
    def member(self) -> ModelProgress:
        return self._run_view.progress.members[self._label]

    def on_mount(self) -> None:
        self.main_app.session_changed.subscribe(self, lambda _: self.redraw())
        self.redraw()
        urgent = (i for i, f in enumerate(self.member.fits) if f.status in ("failed", "running"))
        self._table.go_to(str(next(urgent, 0)))

    def on_table_view_highlighted(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        member, result = self.member, self.member.result
        self._table.show(COLUMNS, _rows(member))
        spread = fmt.spread(result.spread if result else None)
        score = f"{fmt.score(member.score)} {spread}".strip()
        label = score or (result.status if result else "")
        self.set_status("Panel", [(label, ""), *_score_notes(self._run_view.progress, member)])
        fit = member.fits[int(self._table.key or 0)] if member.fits else FitProgress()
        points = fit.thinned_curve()
        caption = f"validation loss by {fit.unit}" if points else "no learning curve for this fit"
        self.set_text("#caption", (caption, MUTED))
        self.query_one(Chart).show(ChartData([points]))
        self.set_class(bool(fit.traceback) or self._showing_log, "-long-text")
        self.set_text("#details", self._details(fit))
        self.refresh_bindings()

    def _details(self, fit: FitProgress) -> list[Span]:
        if self._showing_log:
            log = log_tail(self._run_view.run.log)
            return [("the run's log\n", MUTED), (log or "is empty", "")]
        details: list[Span] = []
        if (result := self.member.result) and result.reason:
            details.append((f"{result.status}: {printable(result.reason)}\n", BAD))
        if fit.traceback:
            return [*details, (fit.traceback.rstrip(), "")]
        if fit.nested:
            details.append((f"{NESTED}\n", MUTED))
        for title, params in (("chosen", fit.chosen), ("parameters", self.member.planned.params)):
            if params:
                pairs = "  ".join(starmap(_format_param, params.items()))
                details += [(f"{title}  ", MUTED), (f"{printable(pairs)}\n", "")]
        source = self.member.planned.source
        fallback = "default parameters" if source == "trained" else f"{source} member"
        return details or [(fallback, MUTED)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "stop" or (self._run_view.state == "running" and not self.member.result)

    def action_log(self) -> None:
        self._showing_log = not self._showing_log
        self.redraw()

    def action_stop(self) -> None:
        self.session.stop(self._label)


def _format_param(name: str, value: object) -> str:
    return f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"


def _score_notes(progress: RunProgress, member: ModelProgress) -> list[Span]:
    decision = member.result.describe_decision() if member.result else ""
    if progress.at_default_threshold(member):
        decision = "at the default threshold"
    notes = fmt.optimistic_mark(member.result), (decision, MUTED)
    return [(f" · {text}", style) for text, style in notes if text]


def _rows(member: ModelProgress) -> list[TableRow]:
    """The folds and any refit, then the nested fits. A row's key is the fit's index."""
    rows = []
    for nested in (False, True):
        fits = [(index, fit) for index, fit in enumerate(member.fits) if fit.nested == nested]
        rows += [heading("nested, not scored")] if nested and fits else []
        per_seed = max(len(fits) // member.planned.seeds, 1)
        for place, indexed in enumerate(fits):
            seed, number = divmod(place, per_seed)
            if member.planned.seeds > 1 and not number:
                rows.append(heading(f"seed {seed + 1}" + ", nested" * nested))
            rows.append(_row(number + 1, *indexed))
    return rows


def _row(number: int, index: int, fit: FitProgress) -> TableRow:
    state = fit.step if fit.status == "running" and fit.step else fit.status
    seconds = fmt.duration(fit.seconds) if fit.seconds else ""
    mark = [MARKS[fit.status], (f" {state}", "")]
    return TableRow(str(index), [str(number), mark, fmt.score(fit.score), (seconds, MUTED)])
