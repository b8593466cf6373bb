"""The results table: the stack's score, then its members' by layer."""

from functools import partial
from itertools import groupby

from stacklab.events import ModelResult, StackResult
from stacklab.score_text import format_number
from stacklab.tui import format as fmt
from stacklab.tui.state.run_view import RunView
from stacklab.tui.styles import ACCENT, KEY, MUTED, STRONG, WARN, Cell
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

STACK = "★"  # the key of the stack's row, which no model can be named
NARROW_BAR = 5
ORDERS = ("model", "score", "spread", "time", "weight")
ORDER_OF_COLUMN = ("model", "model", "score", "score", "score", "spread", "time", "weight")


class ResultsTable(TableView):
    BINDINGS = [
        key("space", "toggle_member", "leave out", "Leave a member out, and score the stack again"),
        key("s", "sort", "sort", "Sort by the next column"),
        key("enter", "select", "", "Open the model"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.order = "score"
        self._drawn: object = None

    def draw(self, run_view: RunView | None) -> None:
        members = run_view.finished_members if run_view else []
        state = run_view and (
            run_view.run,
            members,
            run_view.stack,
            run_view.left_out,
            self.order,
            self.size,
        )
        if state == self._drawn:
            return
        self._drawn = state
        if not (run_view and members):
            self.show([], [])
            return
        members = sorted(members, key=lambda m: (-m.layer, self._sort_key(run_view, m)))
        bar_width = max(self.size.width - 76, 12) if self.size.width >= 64 else NARROW_BAR
        candidates = set(run_view.candidates)
        rows = [_stack_row(run_view)] if run_view.progress.result else []
        for layer, group in groupby(members, lambda member: member.layer):
            if members[0].layer > 1:
                rows.append(heading(f"layer {layer}"))
            for member in group:
                kept, combined = member.label not in run_view.left_out, member.label in candidates
                starred = member.label == run_view.better_choice
                inputs = member, kept, run_view.weight(member), combined, starred, bar_width
                rows.append(self.cached_row(member.label, inputs, partial(_member_row, *inputs)))
        has_thresholds = any(member.threshold is not None for member in members)
        self.show(self._columns(bar_width, has_thresholds), rows)
        if not self.has_focus:
            self.action_move(-len(rows))

    def _columns(self, bar_width: int, has_thresholds: bool) -> list[TableColumn]:
        titles = {name: f"{name}▾" if name == self.order else name for name in ORDERS}
        narrow = bar_width == NARROW_BAR
        return [
            TableColumn(min_width=1),
            TableColumn(titles["model"], flex=True, max_width=28, gap=1),
            TableColumn(titles["score"], right=True, gap=1),
            TableColumn(gap=1),
            TableColumn("threshold" if has_thresholds else "", right=True, gap=1),
            TableColumn(titles["spread"], right=True, optional=True, gap=1 if narrow else 2),
            TableColumn(titles["time"], right=True, optional=True, gap=1 if narrow else 2),
            TableColumn(titles["weight"], min_width=0 if narrow else bar_width + 5),
        ]

    def _sort_key(self, run_view: RunView, member: ModelResult) -> tuple[bool, float | str]:
        """The best score first, and missing values last."""
        loaded = run_view.progress.loaded
        sign = 1 if loaded and not loaded.greater_is_better else -1
        values: dict[str, float | str | None] = {
            "model": member.name.casefold(),
            "score": None if member.score is None else sign * member.score,
            "spread": member.spread,
            "time": member.seconds,
            "weight": -(run_view.weight(member) or 0),
        }
        value = values[self.order]
        return value is None, 0 if value is None else value

    def sort_by(self, order: str) -> None:
        self.order = order
        self.draw(self.session.run_view)

    def action_sort(self) -> None:
        self.sort_by(ORDERS[(ORDERS.index(self.order) + 1) % len(ORDERS)])

    def title_clicked(self, column: int) -> None:
        self.sort_by(ORDER_OF_COLUMN[column])

    def action_toggle_member(self) -> None:
        if self.key and self.key != STACK:
            self.session.toggle_member(self.key)

    def cell_clicked(self, column: int, repeated: bool) -> None:
        if column == 0:
            self.action_toggle_member()
        else:
            super().cell_clicked(column, repeated)


def _stack_row(run_view: RunView) -> TableRow:
    is_best = run_view.better_choice == "stack"
    name: list[Cell] = [(STACK * is_best, KEY), ("stack", STRONG if is_best else "")]
    if not (stack := run_view.stack):
        return TableRow(STACK, [*name, ("…", STRONG), *[""] * 5])
    scores = _score_cells(stack, STRONG if is_best else "")
    return TableRow(STACK, [*name, *scores, "", (stack.combiner, MUTED)])


def _score_cells(result: ModelResult | StackResult, style: str) -> list[Cell]:
    score, threshold = fmt.score(result.score), format_number(result.threshold, "#.3g")
    return [
        (score, style),
        fmt.optimistic_mark(result),
        threshold,
        (fmt.spread(result.spread), MUTED),
    ]


def _member_row(
    member: ModelResult,
    kept: bool,
    weight: float | None,
    combined: bool,
    starred: bool,
    bar_width: int,
) -> TableRow:
    share: Cell = "" if kept else ("left out", MUTED)
    if kept and weight is not None:
        share = [(f"{weight:.2f} ", "" if weight else MUTED), (fmt.bar(weight, bar_width), ACCENT)]
    style = "" if kept else MUTED
    seconds = fmt.duration(member.seconds) if member.seconds else ""
    mark: Cell = (STACK, KEY) if starred else fmt.checkmark(kept) if combined else ""
    name: list[Cell] = [mark, (member.name, STRONG if starred else style)]
    return TableRow(member.label, [*name, *_score_cells(member, style), (seconds, MUTED), share])


def conclusion(run_view: RunView | None) -> Cell:
    if not (run_view and run_view.progress.result):
        return ""
    if not (stack := run_view.stack):
        return ("scoring the stack again…", MUTED)
    sentence = stack.sentence(run_view.progress.result.metric, run_view.finished_members)
    line = fmt.verdict(sentence, stack.verdict)
    if stack.optimistic:
        line = [(sentence, f"bold {WARN}")]
    # A single threshold has its column. Several cut points or factors do not fit in one.
    decision = stack.describe_decision() if stack.threshold is None else ""
    remarks = [] if run_view.left_out else run_view.progress.result.remarks()  # of the whole stack
    line += [(f"\n{remark}", "") for remark in remarks]
    return [*line, (decision and f"\n{decision}", MUTED)]
