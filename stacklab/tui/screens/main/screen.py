"""Pick models on the left, and watch the folds and the scores come in on the right."""

import asyncio
from importlib import import_module
from time import monotonic
from typing import TYPE_CHECKING

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.timer import Timer

from stacklab.tui import format as fmt
from stacklab.tui.screens.main import folds, results, targets
from stacklab.tui.screens.main.folds import FoldGrid
from stacklab.tui.screens.main.models import ModelList
from stacklab.tui.screens.main.results import ResultsTable
from stacklab.tui.screens.stack.diagram import StackDiagram, workload
from stacklab.tui.state import settings
from stacklab.tui.state.session import Session
from stacklab.tui.styles import KEY, MUTED, WARN, Cell, Span
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.settings import SettingsList
from stacklab.tui.widgets.table_view import TableView
from stacklab.tui.widgets.text import PlainText

if TYPE_CHECKING:
    from stacklab.tui.screens.main.monitor import Monitor

MONITOR_WIDTH = 150  # of the narrowest window that has one
CHART_DELAY_SECONDS = 0.3  # after the last key, since a chart costs more than a key may wait


class MainScreen(Page):
    AUTO_FOCUS = "ModelList"
    BINDINGS = [
        Binding("1", "app.focus('picks')", show=False),
        Binding("2", "app.focus('grid')", show=False),
        Binding("3", "app.focus('scores')", show=False),
        key("n", "notes", "", "Read the notes: what was inferred, and any warnings"),
        key("T", "targets", "targets", "List the targets with their scores, and show one"),
        key("right_square_bracket", "step_target(1)", "", "Show the next target"),
        key("left_square_bracket", "step_target(-1)", "", "Show the previous target"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.models, self.settings = ModelList(), SettingsList()
        self.folds, self.results = FoldGrid(), ResultsTable()
        self.diagram = StackDiagram()
        self.monitor: Monitor | None = None
        self._chosen: str | None = None  # the model whose learning curve it shows
        self._pending: Timer | None = None
        self.models.id, self.folds.id, self.results.id = "picks", "grid", "scores"

    def body(self) -> ComposeResult:
        with Horizontal(id="columns"):
            yield Panel("Models", self.models, self.settings, hotkey="1", id="models")
            with Vertical():
                hint = PlainText(id="hint", classes="inset")
                yield Panel("Folds", hint, self.folds, hotkey="2", id="folds")
                verdict = PlainText(id="verdict", classes="inset")
                yield Panel("Results", self.results, verdict, hotkey="3", id="results")
                with Horizontal(id="extras"):
                    yield Panel("Stack", self.diagram, id="stack")
                    notes = VerticalScroll(PlainText(id="note-text"), can_focus=False)
                    yield Panel("Notes", notes, hotkey="n", id="notes")

    def redraw(self) -> None:
        session, run_view = self.session, self.session.run_view
        editor, is_tall = session.editor, self.size.height >= 36
        self.models.draw(editor)
        self.settings.draw(settings.STACK if is_tall else settings.MAIN, {})
        self.folds.draw(run_view)
        self.results.draw(run_view)
        self.set_text("#hint", _hint(session))
        conclusion = results.conclusion(run_view)
        self.set_text("#verdict", conclusion, targets.conclusion(session.watched))
        picked = sum(map(len, editor.layers))
        self.set_status("#models", (str(picked or ""), MUTED))
        self.set_status("#folds", folds.status(run_view) if run_view else "")
        outdated = session.outdated
        status = (
            (f"out of date: {fmt.setting_names(outdated)}", WARN)
            if outdated
            else _results_status(session)
        )
        self.set_status("#results", status, targets.title(session.watched))
        if is_tall:
            if session.finished and not outdated:
                self.diagram.draw_result(session.finished)
            else:
                self.diagram.draw_recipe(editor)
            self.set_text("#note-text", _notes(session))
        self._draw_monitor()

    @on(TableView.Highlighted)
    @on(events.DescendantFocus)
    def _choose_curve(self) -> None:
        table = self.focused
        self._chosen = table.key if isinstance(table, FoldGrid | ResultsTable) else None
        self._draw_monitor()

    def _draw_monitor(self) -> None:
        fits = self.size.width >= MONITOR_WIDTH and self.has_class("-tall")
        if self.monitor and self.monitor.is_mounted:
            self.monitor.display = fits
            if self._pending:
                self._pending.stop()
            if (wait := self.main_app.last_key_at + CHART_DELAY_SECONDS - monotonic()) > 0:
                self._pending = self.set_timer(wait, self._draw_monitor)
            elif fits:
                self.monitor.draw(self.session.run_view, self._chosen)
        elif fits and not self.monitor and self.session.run_view:
            self._add_monitor()

    @work(group="monitor")
    async def _add_monitor(self) -> None:
        """Its charts import numpy, which neither the first frame nor a key may wait for."""
        await asyncio.to_thread(import_module, "stacklab.tui.screens.main.monitor")
        from stacklab.tui.screens.main.monitor import Monitor

        if not self.monitor:
            self.monitor = Monitor()
            await self.query_one("#columns").mount(self.monitor)
            self.call_after_refresh(self.update)

    def error(self) -> str:
        run_view = self.session.watched
        if self.session.error or not run_view:
            return self.session.error
        if run_view.progress.failure:
            return run_view.progress.failure.message
        if run_view.state == "died":
            return "This run's process died. Press u to resume: its finished fits are kept."
        return ""

    def shows_key(self, active: ActiveBinding) -> bool:
        session, action = self.session, active.binding.action
        relevant = {
            "run": not session.running,
            "stop_run": session.running,
            "export": bool(session.watched and session.watched.progress.result),
            "open_page('plots')": session.finished is not None,
            "open_page('start')": bool(session.error),
        }
        return relevant.get(action, True)

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        from stacklab.tui.dialogs.model import ModelDialog

        if event.table is self.diagram:
            self.main_app.open_page("models")
        elif event.key == results.STACK:
            self.main_app.open_page("plots")
        elif (run_view := self.session.run_view) and event.key in run_view.progress.members:
            self.app.push_screen(ModelDialog(run_view, event.key))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        watched = self.session.watched
        return action not in ("targets", "step_target") or bool(watched and watched.targets)

    def action_targets(self) -> None:
        if self.session.watched:
            self.app.push_screen(targets.TargetsDialog(self.session.watched))

    def action_step_target(self, by: int) -> None:
        if watched := self.session.watched:
            names = list(watched.targets)
            index = names.index(watched.shown_target)
            self.session.show_target(names[(index + by) % len(names)])

    def action_notes(self) -> None:
        from stacklab.tui.dialogs.prompts import TextDialog

        notes = _notes(self.session) or [("There are none.", MUTED)]
        self.app.push_screen(TextDialog("Notes", notes))


def _hint(session: Session) -> Cell:
    if run_view := session.run_view:
        members = run_view.progress.members.values()
        if run_view.state == "running" and not members:
            return ("Reading the data and starting the workers…", MUTED)
        estimate = run_view.progress.estimate if run_view.state == "running" else None
        if estimate and estimate.is_notable and not any(member.result for member in members):
            return (f"Expect {estimate.brief()}.", MUTED)
        unfinished = (member for member in members if not member.result)
        provisional = any(map(run_view.progress.at_default_threshold, unfinished))
        return ("Unfinished models use the default threshold." if provisional else "", MUTED)
    if session.error:
        return [("o", KEY), (" opens other data. ", MUTED), ("d", KEY), (" sets columns.", MUTED)]
    work = f"\n{workload(session.plan)}" if session.plan else ""
    if session.plan and session.plan.estimate:
        work += f"\nExpect {session.plan.estimate}."
    return [("Pick models, then press ", MUTED), ("r", KEY), (f" to run.{work}", MUTED)]


def _warnings(session: Session) -> list[str]:
    if session.run_view and session.run_view.progress.loaded:
        return session.run_view.progress.notes
    return session.profile.notes if session.profile else []


def _results_status(session: Session) -> Cell:
    loaded = session.run_view.progress.loaded if session.run_view else None
    spans = []
    if loaded:
        spans.append((f"{loaded.metric} {'↑' if loaded.greater_is_better else '↓'}", MUTED))
    if notes := _warnings(session):
        separator = (" · " if spans else "", MUTED)
        spans += [separator, (fmt.count(len(notes), "note"), WARN), (" (n)", KEY)]
    return spans


def _notes(session: Session) -> list[Span]:
    source = (session.run_view and session.run_view.progress.loaded) or session.profile
    return fmt.notes(_warnings(session), source.inferred if source else [])
