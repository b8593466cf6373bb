"""The grid: a row for each model, and a cell for each fit."""

from functools import partial
from itertools import groupby
from math import ceil

from stacklab.tui import format as fmt
from stacklab.tui.state.progress import FitProgress, ModelProgress
from stacklab.tui.state.run_view import RunView
from stacklab.tui.styles import BAD, KEY, MARKS, MUTED, WARN, Cell, Span
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

COLUMNS = [
    TableColumn(flex=True, min_width=12, max_width=30),
    TableColumn(),
    TableColumn(right=True, min_width=8),
    TableColumn(min_width=7, optional=True, gap=1),
    TableColumn(right=True, min_width=9, max_width=11, gap=1),
]
OTHER_COLUMNS_WIDTH = 42
URGENCY = ("failed", "running", "waiting", "skipped", "done", "reused")


class FoldGrid(TableView):
    BINDINGS = [
        key("enter", "select", "open", "Open the model: folds, learning curve, parameters, log"),
        key("X", "stop", "stop model", "Stop this model, and continue with the others"),
    ]

    def draw(self, run_view: RunView | None) -> None:
        members = list(run_view.progress.members.values()) if run_view else []
        members.sort(key=lambda member: member.planned.layer)
        folds = max((m.planned.fits - len(m.planned.nested) for m in members), default=0)
        nested = max((len(m.planned.nested) for m in members), default=0)
        nested_width = len(f" +{nested}/{nested}") if nested else 0
        room = max(self.size.width - OTHER_COLUMNS_WIDTH - nested_width, 5)
        rows = []
        for layer, group in groupby(members, lambda member: member.planned.layer):
            if members[-1].planned.layer > 1:
                rows.append(heading(f"layer {layer}"))
            for member in group:
                inputs = member.planned.at, member.changes, folds, room
                build = partial(_row, member, folds, room)
                rows.append(self.cached_row(member.planned.label, inputs, build))
        self.show(COLUMNS, rows)
        if not self.has_focus and (busy := next((m for m in members if not m.result), None)):
            self.page_to(busy.planned.label)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return (
            self.session.running if action == "stop" else super().check_action(action, parameters)
        )

    def action_stop(self) -> None:
        if self.key:
            self.session.stop(self.key)


def _row(member: ModelProgress, folds: int, room: int) -> TableRow:
    planned, result = member.planned, member.result
    cells = [*_cells(member.folds, folds, room), _nested_count(member.nested)]
    score = (fmt.score(member.score), "" if result else MUTED)
    deviation = (fmt.spread(result.spread if result else None), MUTED)
    return TableRow(planned.label, [planned.name, cells, score, deviation, _activity(member)])


def _cells(fits: list[FitProgress], folds: int, room: int) -> list[Span]:
    """A wide grid adds each fit's score. In a narrow one, a cell stands for several fits."""
    if folds * 12 <= room - 8:
        scored = [(MARKS[f.status], (f" {fmt.score(f.score):9} ", MUTED)) for f in fits]
        return [span for pair in scored for span in pair]
    per_cell = max(ceil(folds / room), 1)
    gap = " " if folds * 2 - 1 <= room else ""
    marks = [_most_urgent_mark(fits[i : i + per_cell]) for i in range(0, len(fits), per_cell)]
    return marks[:1] + [(gap + mark, style) for mark, style in marks[1:]]


def _most_urgent_mark(fits: list[FitProgress]) -> Span:
    return MARKS[min((fit.status for fit in fits), key=URGENCY.index)]


def _nested_count(fits: list[FitProgress]) -> Span:
    """Nested fits outnumber the folds and have no scores, so they are counted."""
    if not fits:
        return "", ""
    _, style = _most_urgent_mark(fits)
    return f" +{sum(fit.status in ('done', 'reused') for fit in fits)}/{len(fits)}", style


def _activity(member: ModelProgress) -> Cell:
    if not (result := member.result):
        if member.is_on_hold:
            return ("fold 1 only", MUTED)
        steps = [fit.step for fit in member.fits if fit.status == "running"]
        return (steps[0] if steps else "", WARN)
    if result.status != "done":
        return (result.status, BAD if result.status == "failed" else MUTED)
    if result.optimistic:
        return fmt.optimistic_mark(result)
    if result.source != "trained":
        return (result.source, MUTED)
    reused = all(fit.status == "reused" for fit in member.fits)
    return ("reused" if reused else fmt.duration(result.seconds), MUTED)


def status(run_view: RunView) -> Cell:
    ended, total = run_view.progress.counts()
    fits = f"{ended}/{total}" if total else ""
    if run_view.state == "running":
        if run_view.stopping:
            return fmt.joined(fits, "stopping")
        if ended == total:
            return fmt.joined(fits, "combining" if total else "starting")
        seconds = run_view.seconds_left()
        return fmt.joined(fits, "running" if seconds is None else f"{fmt.clock(seconds)} left")
    fits = f"{ended - run_view.progress.skipped_fits()}/{total}" if total else ""
    if run_view.stopped:
        return [
            (fmt.joined(fits, "stopped"), WARN),
            (" · ", MUTED),
            ("u", KEY),
            (" resumes", MUTED),
        ]
    if result := run_view.progress.result:
        done = fmt.joined(fits, f"done in {fmt.duration(result.seconds)}")
        return [(done, ""), (f" · {fmt.timestamp(run_view.run.started)}", MUTED)]
    return "" if run_view.state == "finished" else (fmt.joined(fits, run_view.state), BAD)
