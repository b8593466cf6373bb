"""The scores, by layer, under the stack's own."""

from collections.abc import Callable
from itertools import groupby
from typing import ClassVar

from rich.cells import cell_len
from textual.binding import BindingType

from stacklab.events import ModelResult, StackResult
from stacklab.tui.format import (
    ACCENT,
    KEY,
    MUTED,
    STRONG,
    Cell,
    bar,
    duration,
    figure,
    optimism,
    spread,
    tick,
    verdict,
)
from stacklab.tui.state.run_view import RunView
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import app_of, notify_errors
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

STACK = "★"  # the key of the stack's row, which no model can be named
ORDERS = ("model", "score", "spread", "time", "weight")
ORDER_OF_COLUMN = ("model", "model", "score", "score", "score", "spread", "time", "weight")


class ResultsTable(TableView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("space", "toggle_member", "leave out", "Leave a member out, and score the stack again"),
        key("s", "sort", "sort", "Sort by the next column"),
        key("enter", "select", "open", "Open the model", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.order = "score"
        self._drawn: object = None
        self._made: dict[str, tuple[object, TableRow]] = {}

    def draw(self, run_view: RunView | None) -> None:
        members = run_view.finished_members if run_view else []
        made_from = run_view and (members, run_view.stack, run_view.left_out, self.order, self.size)
        if made_from == self._drawn:
            return
        self._drawn = made_from
        if not (run_view and members):
            self.show([], [])
            return
        members = sorted(members, key=self._sort_key(run_view))
        members.sort(key=lambda member: -member.layer)
        rows = [_stack_row(run_view)] if run_view.progress.result else []
        width = max(self.size.width - 76, 12) if self.size.width >= 64 else 5
        combined = set(run_view.candidates)
        for layer, group in groupby(members, lambda member: member.layer):
            rows += [heading(f"layer {layer}")] if members[0].layer > 1 else []
            rows += [self._row(run_view, m, m.label in combined, width) for m in group]
        name, score, doubt, time, weight = (o + "▾" * (o == self.order) for o in ORDERS)
        thresholds = any(member.threshold is not None for member in members)
        columns = [
            TableColumn(least=1),
            TableColumn(name, flex=True, most=28, gap=1),
            TableColumn(score, right=True, gap=1),
            TableColumn(gap=1),
            TableColumn("threshold" * thresholds, right=True, gap=1),
            TableColumn(doubt, right=True, optional=True, gap=1 if width == 5 else 2),
            TableColumn(time, right=True, optional=True, gap=1 if width == 5 else 2),
            TableColumn(weight, least=width + 5 if width > 5 else 0),
        ]
        self.show(columns, rows)
        if not self.has_focus:
            self.action_move(-len(rows))

    def _row(self, run_view: RunView, member: ModelResult, combined: bool, width: int) -> TableRow:
        """Rows are kept until what they show changes: there can be hundreds."""
        label = member.label
        facts = member, label not in run_view.left_out, run_view.weight(member), combined, width
        if label not in self._made or self._made[label][0] != facts:
            self._made[label] = facts, _member_row(*facts)
        return self._made[label][1]

    def _sort_key(self, run_view: RunView) -> Callable[[ModelResult], tuple[bool, float | str]]:
        sign = (
            1 if run_view.progress.loaded and not run_view.progress.loaded.greater_is_better else -1
        )

        def value(member: ModelResult) -> tuple[bool, float | str]:
            values: dict[str, float | str | None] = {
                "model": member.name.casefold(),
                "score": None if member.score is None else sign * member.score,
                "spread": member.spread,
                "time": member.seconds,
                "weight": -(run_view.weight(member) or 0),
            }
            found = values[self.order]
            return found is None, 0 if found is None else found

        return value

    def sort_by(self, order: str) -> None:
        self.order = order
        self.draw(app_of(self).session.run_view)

    def action_sort(self) -> None:
        self.sort_by(ORDERS[(ORDERS.index(self.order) + 1) % len(ORDERS)])

    def title_clicked(self, column: int) -> None:
        self.sort_by(ORDER_OF_COLUMN[column])

    def action_toggle_member(self) -> None:
        if self.key and self.key != STACK:
            with notify_errors(self):
                app_of(self).session.toggle_member(self.key)

    def cell_clicked(self, column: int, again: bool) -> None:
        if column == 0:
            self.action_toggle_member()
        else:
            super().cell_clicked(column, again)


def _stack_row(run_view: RunView) -> TableRow:
    stack = run_view.stack
    score = figure(stack.score, 6) if stack else "…"
    doubt = (spread(stack.spread if stack else None), MUTED)
    combiner = (stack.combiner if stack else "", MUTED)
    cells: list[Cell] = [(STACK, KEY), ("stack", STRONG), (score, STRONG), *_beside_score(stack)]
    return TableRow(STACK, [*cells, doubt, "", combiner])


def _beside_score(scored: ModelResult | StackResult | None) -> list[Cell]:
    """Two cells that take no room in a run without them."""
    return [optimism(scored), figure(scored.threshold if scored else None, 3)]


def _member_row(
    member: ModelResult, kept: bool, weight: float | None, combined: bool, width: int
) -> TableRow:
    share: Cell = "" if kept else ("left out", MUTED)
    if kept and weight is not None:
        share = [(f"{weight:.2f} ", "" if weight else MUTED), (bar(weight, width), ACCENT)]
    style = "" if kept else MUTED
    return TableRow(
        member.label,
        [
            tick(kept) if combined else "",
            (member.name, style),
            (figure(member.score, 6), style),
            *_beside_score(member),
            (spread(member.spread), MUTED),
            (duration(member.seconds) if member.seconds else "", MUTED),
            share,
        ],
    )


def conclusion(run_view: RunView | None, width: int) -> Cell:
    if not (run_view and run_view.progress.result):
        return ""
    if not (stack := run_view.stack):
        return ("scoring the stack again…", MUTED)
    gain = stack.sentence().removesuffix(stack.verdict)
    if gain and cell_len(stack.sentence()) > width:  # the verdict is not to be split
        gain = f"{gain.rstrip()}\n"
    # A single threshold has its column. Several cut points or factors do not fit in one.
    decision = stack.decision_in_words() if stack.threshold is None else ""
    return [(gain, ""), verdict(stack.verdict), (decision and f"\n{decision}", MUTED)]
