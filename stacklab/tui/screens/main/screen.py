"""Pick models on the left, and watch the folds and the scores come in on the right."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll

from stacklab.tui.format import KEY, MUTED, WARN, Cell, Span, bullets, count
from stacklab.tui.screens.main import folds, results
from stacklab.tui.screens.main.folds import FoldGrid
from stacklab.tui.screens.main.models import ModelList
from stacklab.tui.screens.main.results import ResultsTable
from stacklab.tui.screens.stack.diagram import Diagram, workload
from stacklab.tui.state import settings
from stacklab.tui.state.session import Session
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import Page, app_of
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.settings import Settings
from stacklab.tui.widgets.table_view import TableView
from stacklab.tui.widgets.text import PlainText


class MainScreen(Page):
    AUTO_FOCUS = "ModelList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "app.focus('picks')", show=False),
        Binding("2", "app.focus('grid')", show=False),
        Binding("3", "app.focus('scores')", show=False),
        key("n", "notes", "notes", "Read the notes: what was inferred, and any warnings", False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.models, self.settings = ModelList(), Settings()
        self.folds, self.results = FoldGrid(), ResultsTable()
        self.diagram = Diagram()
        self.diagram.can_focus = False
        self.models.id, self.folds.id, self.results.id = "picks", "grid", "scores"

    def body(self) -> ComposeResult:
        with Horizontal(id="columns"):
            yield Panel("Models", self.models, self.settings, hotkey="1", id="models")
            with Vertical():
                yield Panel(
                    "Folds",
                    PlainText(id="hint", classes="inset"),
                    self.folds,
                    hotkey="2",
                    id="folds",
                )
                verdict = PlainText(id="verdict", classes="inset")
                yield Panel("Results", self.results, verdict, hotkey="3", id="results")
                with Horizontal(id="extras"):
                    yield Panel("Stack", self.diagram, id="stack")
                    text = VerticalScroll(PlainText(id="remarks", classes="inset"), can_focus=False)
                    yield Panel("Notes", text, hotkey="n", id="notes")

    def redraw(self) -> None:
        session, run_view = self.session, self.session.run_view
        editor, roomy = session.editor, self.size.height >= 36
        self.models.draw(editor)
        self.settings.offer(settings.STACK if roomy else settings.MAIN, {})
        self.folds.draw(run_view)
        self.results.draw(run_view)
        self.query_one("#hint", PlainText).show(_hint(session))
        self.query_one("#verdict", PlainText).show(
            results.conclusion(run_view, self.results.size.width - 2)
        )
        picked = sum(map(len, editor.layers))
        self.query_one("#models", Panel).label((str(picked or ""), MUTED))
        self.query_one("#folds", Panel).label(folds.status(run_view) if run_view else "")
        self.query_one("#results", Panel).label(_scored_by(session))
        if roomy:
            self.diagram.draw(editor)
            self.query_one("#remarks", PlainText).show(_notes(session))

    def problem(self) -> str:
        run_view = self.session.run_view
        if self.session.problem:
            return self.session.problem
        if run_view and run_view.progress.failure:
            return run_view.progress.failure.message
        if run_view and run_view.state == "died":
            return "This run's process died. Press u to resume: its finished fits are kept."
        return ""

    def offers(self, active: ActiveBinding) -> bool:
        session, action = self.session, active.binding.action
        now = {
            "run": not session.running,
            "stop_run": session.running,
            "export": session.finished is not None,
            "visit('plots')": session.finished is not None,
            "visit('start')": bool(session.problem),
        }
        return now.get(action, True)

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        from stacklab.tui.dialogs.model import ModelDetail

        if event.rows is self.diagram:
            app_of(self).visit("models")
        elif event.key == results.STACK:
            app_of(self).visit("plots")
        elif (run_view := self.session.run_view) and event.key in run_view.progress.members:
            self.app.push_screen(ModelDetail(run_view, event.key))

    def action_notes(self) -> None:
        from stacklab.tui.dialogs.prompts import Read

        self.app.push_screen(Read("Notes", _notes(self.session) or ("There are none.", MUTED)))


def _hint(session: Session) -> Cell:
    if run_view := session.run_view:
        members = run_view.progress.members.values()
        if run_view.state == "running" and not members:
            return ("Reading the data and starting the workers…", MUTED)
        provisional = any(map(run_view.progress.at_default_threshold, members))
        return ("Unfinished models are at the default threshold." * provisional, MUTED)
    if session.problem:
        return [
            ("o", KEY),
            (" opens other data, and ", MUTED),
            ("d", KEY),
            (" sets its columns.", MUTED),
        ]
    work = f"\n{workload(session.plan)}" if session.plan else ""
    return [("Pick models, then press ", MUTED), ("r", KEY), (f" to run.{work}", MUTED)]


def _warnings(session: Session) -> list[str]:
    if session.run_view and session.run_view.progress.loaded:
        return session.run_view.progress.notes
    return session.profile.notes if session.profile else []


def _scored_by(session: Session) -> Cell:
    loaded = session.run_view.progress.loaded if session.run_view else None
    spans = (
        [(f"{loaded.metric} {'↑' if loaded.greater_is_better else '↓'}", MUTED)] if loaded else []
    )
    if notes := _warnings(session):
        spans += [(" · " * len(spans), MUTED), (count(len(notes), "note"), WARN), (" (n)", KEY)]
    return spans


def _notes(session: Session) -> list[Span]:
    source = (session.run_view and session.run_view.progress.loaded) or session.profile
    return bullets(_warnings(session), source.inferred if source else [])
