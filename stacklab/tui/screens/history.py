"""Past runs, with the user's notes and leaderboard scores, and the difference between two."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll

from stacklab.errors import InputError, StacklabError, printable
from stacklab.events import bracketed, signed
from stacklab.tui.dialogs.prompts import Ask
from stacklab.tui.format import (
    BAD,
    KEY,
    MUTED,
    WARN,
    Span,
    count,
    duration,
    figure,
    optimism,
    short,
    verdict,
)
from stacklab.tui.state import jobs
from stacklab.tui.state.history import HistoryEntry, entries
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import BACK, Page, app_of, notify_errors
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText

COLUMNS = [
    TableColumn(least=1),
    TableColumn("started", gap=1),
    TableColumn("data", most=14),
    TableColumn("mode", optional=True),
    TableColumn("metric", most=12, optional=True),
    TableColumn("score", right=True),
    TableColumn(gap=1),
    TableColumn("board", right=True),
    TableColumn("note", flex=True),
]


class HistoryScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        enter("select", "open", "Open the run, and go on from its recipe"),
        key("space", "mark", "compare", "Mark the run, to compare the others with it"),
        key("r", "again", "run again", "Run its recipe again"),
        key("n", "note", "note", "Write a note on the run"),
        key("l", "leaderboard", "board", "Record its leaderboard score"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.runs = TableView(keeps_cursor=True)
        self._entries: dict[str, HistoryEntry] = {}
        self._marked: str | None = None
        self._was_running: bool | None = None

    def body(self) -> ComposeResult:
        yield Panel("History", self.runs, id="runs")
        yield Panel("Run", VerticalScroll(PlainText(id="facts", classes="inset")), id="about")

    @property
    def chosen(self) -> HistoryEntry | None:
        return self._entries.get(self.runs.key or "")

    def redraw(self) -> None:
        if self.session.running != self._was_running:
            self._was_running = self.session.running
            self._read()

    @work(exclusive=True, group="read")
    async def _read(self) -> None:
        found = await asyncio.to_thread(list, entries(self.session.lab))
        self._entries = {entry.run.id: entry for entry in found}
        where = f"{count(len(found), 'run')} in {short(self.session.lab.folder)}"
        self.query_one("#runs", Panel).label((where, MUTED))
        self._list()

    def _list(self) -> None:
        self.runs.show(
            COLUMNS, [_row(e, name == self._marked) for name, e in self._entries.items()]
        )
        self._describe()

    def on_table_view_highlighted(self) -> None:
        self._describe()

    @work(exclusive=True, group="describe")
    async def _describe(self) -> None:
        facts, panel = self.query_one("#facts", PlainText), self.query_one("#about", Panel)
        chosen, marked = self.chosen, self._entries.get(self._marked or "")
        if not chosen:
            facts.show(("No run has been made in this lab yet.", MUTED))
        elif not marked or marked is chosen:
            panel.label(
                ("move to another run to compare" if marked else chosen.run.id, MUTED), "Run"
            )
            facts.show(_facts(chosen))
        else:
            panel.label((f"from {_when(marked)} to {_when(chosen)}", MUTED), "Difference")
            facts.show(("comparing…", MUTED))
            try:
                found = await self.session.backend.call(jobs.difference, marked.run, chosen.run)
            except StacklabError as error:
                facts.show((printable(str(error)), BAD))
                return
            gain = ""
            if found.gain is not None and found.gain_interval:
                gain = f"{signed(found.gain)} {bracketed(found.gain_interval)} "
            facts.show(gain, verdict(found.verdict), _changes(found.changes))

    def action_select(self) -> None:
        self.runs.action_select()

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        with notify_errors(self):
            self.session.open_run(self._entries[event.key].run)
            app_of(self).action_home()

    def action_mark(self) -> None:
        self._marked = None if self._marked == self.runs.key else self.runs.key
        self._list()

    def action_again(self) -> None:
        if self.chosen:
            app_of(self).repeat(self.chosen.recipe)

    def action_note(self) -> None:
        self._ask("note", "What you want to remember about this run", str)

    def action_leaderboard(self) -> None:
        self._ask("leaderboard", "The score that its submission got", _score)

    def _ask(self, field: str, about: str, parse: Callable[[str], object]) -> None:
        if not (entry := self.chosen):
            return

        def save(text: str) -> None:
            remarks = entry.remarks.model_copy(update={field: parse(text)})
            entry.run.save_remarks(remarks)
            self._entries[entry.run.id] = replace(entry, remarks=remarks)
            self._list()

        now = getattr(entry.remarks, field)
        self.app.push_screen(Ask(field.title(), about, "" if now is None else str(now), save))


def _score(text: str) -> float | None:
    try:
        if not text or math.isfinite(float(text)):
            return float(text) if text else None
    except ValueError:
        pass
    raise InputError("Give a number such as 0.8125, or nothing.")


def _when(entry: HistoryEntry) -> str:
    return f"{entry.run.started:%d %b %H:%M}"


def _row(entry: HistoryEntry, marked: bool) -> TableRow:
    result = entry.result
    state = (entry.state, WARN if entry.state == "running" else BAD)
    return TableRow(
        entry.run.id,
        [
            ("●" * marked, KEY),
            (_when(entry), MUTED),
            entry.recipe.data_name,
            entry.recipe.mode,
            (result.metric if result else "", MUTED),
            figure(result.stack.score, 5) if result else state,
            optimism(result.stack if result else None),
            figure(entry.remarks.leaderboard, 5),
            entry.remarks.note,
        ],
    )


def _changes(changes: list[tuple[str, str, str]]) -> list[Span]:
    width = max((len(name) for name, _, _ in changes), default=0) + 2
    return [
        span
        for name, old, new in changes
        for span in ((f"\n{name:{width}}", MUTED), (printable(f"{old} → {new}"), ""))
    ] or [("\nThe recipes are the same.", MUTED)]


def _facts(entry: HistoryEntry) -> list[Span]:
    if not (result := entry.result):
        return [(f"This run {'is going' if entry.state == 'running' else entry.state}.", "")]
    stack, fits = result.stack, result.fits
    done = [model.label for model in result.models if model.status == "done"]
    lines = {
        "stack": f"{result.metric} {figure(stack.score, 6)} by {stack.combiner}",
        "labels": stack.decision_in_words(),
        "gain": stack.sentence(),
        "models": ", ".join(done),
        "fits": f"{fits.trained} trained, {fits.reused} reused, {fits.failed} failed, "
        f"in {duration(result.seconds)}",
        "note": entry.remarks.note,
    }
    return [
        span
        for title, text in lines.items()
        if text
        for span in (("\n" * (title != "stack") + f"{title:8}", MUTED), (printable(text), ""))
    ]
