"""Past runs, with the user's notes and leaderboard scores, and the difference between two."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from stacklab.analysis.results import Difference
from stacklab.errors import InputError, StacklabError
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.prompts import InputDialog
from stacklab.tui.state import jobs
from stacklab.tui.state.history import HistoryEntry, entries
from stacklab.tui.styles import BAD, KEY, MUTED, WARN, Cell, Span
from stacklab.tui.widgets.base import notify_errors
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import BACK, Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText

COLUMNS = [
    TableColumn(min_width=1),
    TableColumn("started", gap=1),
    TableColumn("data", max_width=14),
    TableColumn("mode", optional=True),
    TableColumn("metric", max_width=12, optional=True),
    TableColumn("score", right=True),
    TableColumn(gap=1),
    TableColumn("LB", right=True),
    TableColumn("note", flex=True),
]


class HistoryScreen(Page):
    BINDINGS = [
        enter("select", "open", "Open the run and load its recipe"),
        key("space", "mark", "compare", "Mark the run, to compare the others with it"),
        key("r", "again", "run again", "Run its recipe again"),
        key("n", "note", "note", "Write a note on the run"),
        key("l", "leaderboard", "LB score", "Record its leaderboard score"),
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
        yield Panel("Run", VerticalScroll(PlainText(id="details", classes="inset")), id="about")

    @property
    def chosen(self) -> HistoryEntry | None:
        return self._entries.get(self.runs.key or "")

    def redraw(self) -> None:
        if self.session.running != self._was_running:
            self._was_running = self.session.running
            self._load_runs()

    @work(exclusive=True, group="read")
    async def _load_runs(self) -> None:
        runs = await asyncio.to_thread(list, entries(self.session.lab))
        self._entries = {entry.run.id: entry for entry in runs}
        status = f"{fmt.count(len(runs), 'run')} in {fmt.path(self.session.lab.folder)}"
        self.set_status("#runs", (status, MUTED))
        self._show_runs()

    def _show_runs(self) -> None:
        rows = [_row(entry, run_id == self._marked) for run_id, entry in self._entries.items()]
        self.runs.show(COLUMNS, rows)
        self._show_details()

    def on_table_view_highlighted(self) -> None:
        self._show_details()

    @work(exclusive=True, group="describe")
    async def _show_details(self) -> None:
        chosen, marked = self.chosen, self._entries.get(self._marked or "")
        if not chosen:
            self.set_text("#details", ("There are no runs in this lab yet.", MUTED))
        elif not marked or marked is chosen:
            status = "move to another run to compare" if marked else chosen.run.id
            self.set_status("#about", (status, MUTED), "Run")
            self.set_text("#details", _details(chosen))
        else:
            first, second = (fmt.timestamp(entry.run.started) for entry in (marked, chosen))
            self.set_status("#about", (f"from {first} to {second}", MUTED), "Difference")
            self.set_text("#details", ("comparing…", MUTED))
            try:
                diff = await self.session.backend.call(jobs.difference, marked.run, chosen.run)
                self.set_text("#details", _difference(diff))
            except StacklabError as error:
                self.set_text("#details", fmt.error(error))

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        with notify_errors(self):
            self.session.open_run(self._entries[event.key].run)
            self.main_app.action_home()

    def action_mark(self) -> None:
        self._marked = None if self._marked == self.runs.key else self.runs.key
        self._show_runs()

    def action_again(self) -> None:
        if self.chosen:
            self.main_app.rerun(self.chosen.recipe)

    def action_note(self) -> None:
        self._ask("note", "A note on this run", str)

    def action_leaderboard(self) -> None:
        self._ask("leaderboard", "The score of its submission", _parse_score)

    def _ask(self, field: str, prompt: str, parse: Callable[[str], object]) -> None:
        if not (entry := self.chosen):
            return

        def save(text: str) -> None:
            annotations = entry.annotations.model_copy(update={field: parse(text)})
            entry.run.save_annotations(annotations)
            self._entries[entry.run.id] = replace(entry, annotations=annotations)
            self._show_runs()

        current = getattr(entry.annotations, field)
        self.app.push_screen(
            InputDialog(field.title(), prompt, "" if current is None else str(current), save)
        )


def _parse_score(text: str) -> float | None:
    if not text:
        return None
    with suppress(ValueError):
        if math.isfinite(score := float(text)):
            return score
    raise InputError("Give a number such as 0.8125, or nothing.")


def _row(entry: HistoryEntry, marked: bool) -> TableRow:
    result = entry.result
    state = (entry.state, WARN if entry.state == "running" else BAD)
    cells: list[Cell] = [
        ("●" if marked else "", KEY),
        (fmt.timestamp(entry.run.started), MUTED),
        entry.recipe.data_name,
        entry.recipe.mode,
        (result.metric if result else "", MUTED),
        fmt.number(result.stack.score, 5) if result else state,
        fmt.optimistic_mark(result.stack if result else None),
        fmt.number(entry.annotations.leaderboard, 5),
        entry.annotations.note,
    ]
    return TableRow(entry.run.id, cells)


def _difference(diff: Difference) -> list[Span]:
    gain = ""
    if diff.gain is not None and diff.gain_interval:
        gain = diff.describe_gain().removesuffix(f"{diff.verdict}.")
    changes = _labelled({name: f"{old} → {new}" for name, old, new in diff.changes})
    same = [("The recipes are the same.", MUTED)]
    details = ("\n" + "".join(f"{sentence}\n" for sentence in diff.details), "")
    return [(gain, ""), fmt.verdict(diff.verdict), details, *(changes or same)]


def _details(entry: HistoryEntry) -> list[Span]:
    if not (result := entry.result):
        return [(f"This run {'is in progress' if entry.state == 'running' else entry.state}.", "")]
    stack, models = result.stack, result.finished_models
    scores = [f"{n} {r.metric} {fmt.number(r.stack.score, 6)}" for n, r in result.targets.items()]
    own = f"{result.metric} {fmt.number(stack.score, 6)}, combined by {stack.combiner}"
    lines = {
        "stack": ", ".join(scores) or own,
        "labels": stack.describe_decision(),
        "mean" if scores else "gain": result.sentence(),
        "test": " ".join(result.remarks()),
        "models": ", ".join(model.label for model in models),
        "work": f"{result.fits.summary()}, in {fmt.duration(result.seconds)}",
        "note": entry.annotations.note,
    }
    return _labelled({title: text for title, text in lines.items() if text})


def _labelled(lines: dict[str, str]) -> list[Span]:
    width = max(map(len, lines), default=0) + 2
    return fmt.marked_lines(((title.ljust(width), MUTED), text) for title, text in lines.items())
