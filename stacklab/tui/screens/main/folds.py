"""The grid: a row for each model, and a cell for each fit."""

from itertools import groupby
from math import ceil
from typing import ClassVar

from textual.binding import BindingType

from stacklab.tui.format import (
    BAD,
    MARKS,
    MUTED,
    WARN,
    Cell,
    Span,
    clock,
    duration,
    figure,
    optimism,
    spread,
)
from stacklab.tui.state.progress import FitProgress, ModelProgress
from stacklab.tui.state.run_view import RunView
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import app_of, notify_errors
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

COLUMNS = [
    TableColumn(flex=True, most=30),
    TableColumn(),
    TableColumn(right=True, least=6),
    TableColumn(least=7, optional=True, gap=1),
    TableColumn(right=True, least=9, most=11, gap=1),
]
BESIDE_CELLS = 40  # the width that the other columns need
URGENCY = ("failed", "running", "waiting", "skipped", "done", "reused")


class FoldGrid(TableView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "select", "open", "Open the model: folds, learning curve, parameters, log"),
        key("X", "stop", "stop model", "Give up this model and go on with the rest"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._made: dict[str, tuple[object, TableRow]] = {}

    def draw(self, run_view: RunView | None) -> None:
        members = list(run_view.progress.members.values()) if run_view else []
        members.sort(key=lambda member: member.planned.layer)
        most = max(
            (member.planned.fits - len(member.planned.nested) for member in members), default=0
        )
        nested = max((len(member.planned.nested) for member in members), default=0)
        tally_width = len(f" +{nested}/{nested}") if nested else 0
        room = max(self.size.width - BESIDE_CELLS - tally_width, 5)
        layered = bool(members) and members[-1].planned.layer > 1
        rows = []
        for layer, group in groupby(members, lambda member: member.planned.layer):
            rows += [heading(f"layer {layer}")] if layered else []
            rows += [self._row(member, most, room) for member in group]
        self.show(COLUMNS, rows)
        if not self.has_focus and (busy := next((m for m in members if not m.result), None)):
            self.turn_to(busy.planned.label)

    def _row(self, member: ModelProgress, most: int, room: int) -> TableRow:
        """Rows are kept until their models change: there can be hundreds."""
        label, made_from = member.planned.label, (member.planned.at, member.changes, most, room)
        if label in self._made and self._made[label][0] == made_from:
            return self._made[label][1]
        score = (figure(member.score), "" if member.result else MUTED)
        doubt = (spread(member.result.spread if member.result else None), MUTED)
        cells = [*_cells(member.folds, most, room), _nested_tally(member.nested)]
        row = TableRow(label, [member.planned.name, cells, score, doubt, _activity(member)])
        self._made[label] = made_from, row
        return row

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "stop" or app_of(self).session.running

    def action_stop(self) -> None:
        if self.key:
            with notify_errors(self):
                app_of(self).session.stop(self.key)


def _cells(fits: list[FitProgress], most: int, room: int) -> list[Span]:
    """With scores where there is room; where there is none, a cell stands for several fits."""
    if most * 10 <= room - 8:
        scored = [(MARKS[f.status], (f" {figure(f.score)[:7]:7} ", MUTED)) for f in fits]
        return [span for pair in scored for span in pair]
    each, gap = max(ceil(most / room), 1), " " * (most * 2 - 1 <= room)
    groups = [fits[start : start + each] for start in range(0, len(fits), each)]
    marks = map(_most_urgent_mark, groups)
    return [(gap * bool(place) + mark, style) for place, (mark, style) in enumerate(marks)]


def _most_urgent_mark(fits: list[FitProgress]) -> Span:
    return MARKS[min((fit.status for fit in fits), key=URGENCY.index)]


def _nested_tally(fits: list[FitProgress]) -> Span:
    """Nested fits outnumber the folds and have no scores, so they are counted."""
    if not fits:
        return "", ""
    _, style = _most_urgent_mark(fits)
    return f" +{sum(fit.status in ('done', 'reused') for fit in fits)}/{len(fits)}", style


def _activity(member: ModelProgress) -> Cell:
    if not (result := member.result):
        steps = [fit.step for fit in member.fits if fit.status == "running"]
        return (steps[0] if steps else "", WARN)
    if result.status != "done":
        return (result.status, BAD if result.status == "failed" else MUTED)
    if result.optimistic:
        return optimism(result)
    if result.source != "trained":
        return (result.source, MUTED)
    reused = all(fit.status == "reused" for fit in member.fits)
    return ("reused" if reused else duration(result.seconds), MUTED)


def status(run_view: RunView) -> Cell:
    ended, total = run_view.progress.counts()
    tally = f"{ended}/{total} · " if total else ""
    if run_view.state == "running":
        left = run_view.seconds_left()
        if run_view.stopping:
            return f"{tally}stopping"
        if not total or ended == total:
            return f"{tally}{'combining' if total else 'starting'}"
        return f"{tally}{'running' if left is None else f'{clock(left)} left'}"
    if result := run_view.progress.result:
        when = f" · {run_view.run.started:%d %b %H:%M}"
        return [(f"{tally}done in {duration(result.seconds)}", ""), (when, MUTED)]
    return (f"{tally}{run_view.state}", BAD) if run_view.state != "finished" else ""
