"""Past runs, with the user's notes and leaderboard scores, and the difference between two."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from stacklab.errors import InputError, StacklabError
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.prompts import InputDialog
from stacklab.tui.screens.history import details
from stacklab.tui.screens.history.runs import RunTable
from stacklab.tui.state import jobs, typed
from stacklab.tui.state.history import HistoryEntry, entries
from stacklab.tui.styles import MUTED
from stacklab.tui.widgets.base import notify_errors
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import BACK, Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableView
from stacklab.tui.widgets.text import PlainText


class HistoryScreen(Page):
    MAIN_LIST = RunTable
    PALETTE_ACTIONS = ("plot",)
    BINDINGS = [
        enter("select", "open", "Open the run and load its recipe"),
        key("space", "mark", "compare", "Mark the run, to compare the others with it"),
        key("r", "again", "", "Run its recipe again"),
        key("n", "note", "note", "Write a note on the run"),
        key("l", "leaderboard", "LB", "Record its leaderboard score"),
        key("c", "plot", "CV/LB", "Plot the runs' own scores against the leaderboard's"),
        key("delete,D", "delete", "delete", "Delete the run"),
        key("z", "undo", "", "Undo the last deletion, note or leaderboard score"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.runs = RunTable()
        self._entries: dict[str, HistoryEntry] = {}
        self._marked: str | None = None
        self._undo = self.session.undo_in_history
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
        self.runs.draw(list(self._entries.values()), self._marked)
        self.describe_row(self.runs)
        self.set_class(self._marked in self._entries, "-comparing")
        self._show_details()

    def on_table_view_highlighted(self) -> None:
        self._show_details()

    @work(exclusive=True, group="describe")
    async def _show_details(self) -> None:
        chosen, marked = self.chosen, self._entries.get(self._marked or "")
        if not chosen:
            self.set_text(
                "#details", ("" if self._entries else "There are no runs in this lab yet.", MUTED)
            )
        elif not marked or marked is chosen:
            status = "move to another run to compare" if marked else chosen.run.id
            self.set_status("#about", (status, MUTED), "Run")
            self.set_text("#details", details.of_run(chosen))
        else:
            first, second = (fmt.timestamp(entry.run.started) for entry in (marked, chosen))
            self.set_status("#about", (f"from {first} to {second}", MUTED), "Difference")
            self.set_text("#details", ("comparing…", MUTED))
            try:
                diff = await self.session.backend.call(jobs.difference, marked.run, chosen.run)
                self.set_text("#details", details.of_pair(diff, marked.result, chosen.result))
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
        self._ask("leaderboard", "The score of its submission", typed.number)

    def action_plot(self) -> None:
        from stacklab.tui.screens.history.leaderboard import LeaderboardDialog

        if self.chosen:
            self.app.push_screen(LeaderboardDialog(self.chosen, list(self._entries.values())))

    def action_delete(self) -> None:
        if entry := self.chosen:
            self.session.lab.delete(entry.run)
            self._undo.append(partial(self.session.lab.restore, entry.run))
            self.session.stop_showing(entry.run)
            del self._entries[entry.run.id]
            self._show_runs()
            self._load_runs()
            self.main_app.show_message("Deleted the run. z brings it back.")

    def action_undo(self) -> None:
        if not self._undo:
            raise InputError("There is no deletion, note or leaderboard score to undo.")
        self._undo.pop()()
        self.main_app.show_message("It is back as it was.")
        self._load_runs()

    def _ask(self, field: str, prompt: str, parse: Callable[[str], object]) -> None:
        if not (entry := self.chosen):
            return

        def save(text: str) -> None:
            annotations = entry.annotations.model_copy(update={field: parse(text)})
            entry.run.save_annotations(annotations)
            self._undo.append(partial(entry.run.save_annotations, entry.annotations))
            self._entries[entry.run.id] = replace(entry, annotations=annotations)
            self._show_runs()

        current = getattr(entry.annotations, field)
        self.app.push_screen(
            InputDialog(field.title(), prompt, "" if current is None else str(current), save)
        )
