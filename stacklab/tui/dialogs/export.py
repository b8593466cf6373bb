"""Choosing what to submit, seeing its first rows, and writing it."""

from textual import work
from textual.containers import Horizontal, VerticalScroll

from stacklab.errors import StacklabError, printable
from stacklab.recipe import Answers
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.files import ask_before_replacing
from stacklab.tui.dialogs.output import OutputDialog
from stacklab.tui.dialogs.prompts import ChoiceDialog, InputDialog
from stacklab.tui.state import jobs
from stacklab.tui.state.outputs import OUTPUTS
from stacklab.tui.state.run_view import RunView
from stacklab.tui.state.session import CHANGED_DATA
from stacklab.tui.state.typed import output_path
from stacklab.tui.styles import ACCENT, GOOD, MUTED, STRONG, WARN
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText


class ExportDialog(Dialog[None]):
    BINDINGS = [
        enter("write", "write", "Write the submission"),
        key("a", "switch_answers", "answers", "Switch between labels and probabilities"),
        key("f", "rename", "file", "Write to another file"),
        key("r", "output('report')", "report", "Write a report"),
        key("p", "output('predictor file')", "predictor", "Write a file that predicts new rows"),
        key("m", "more", "more", "Predict or score other rows, or write something else"),
    ]

    def __init__(self, run_view: RunView) -> None:
        self._table = TableView(id="what")
        choice = Horizontal(self._table, PlainText(id="preview"), id="choice")
        checks = VerticalScroll(PlainText(id="checks"), classes="prose aside", can_focus=False)
        super().__init__("Export", choice, checks, PlainText(id="destination", classes="aside"))
        self._run_view = run_view
        self._answers: Answers | None = None  # unless they are the run's own
        self._other_answers: Answers | None = None
        self._data_changed: bool | None = None  # found out once, with the first preview

    def on_mount(self) -> None:
        run_view, members = self._run_view, self._run_view.finished_members
        name = f"stack of {len(run_view.kept)}" if run_view.kept else "stack"
        score = fmt.score(run_view.stack.score if run_view.stack else None)
        rows = [TableRow("stack", [(name, STRONG), score, fmt.optimistic_mark(run_view.stack)])]
        if len(layers := sorted({member.layer for member in members})) > 1:
            rows += [TableRow(f"layer:{layer}", [f"layer {layer}", "", ""]) for layer in layers]
        rows += [
            TableRow(m.label, [m.label, fmt.score(m.score), fmt.optimistic_mark(m)])
            for m in members
        ]
        self._table.set_class(any(member.optimistic for member in members), "-optimistic")
        self._table.show(
            [TableColumn(flex=True), TableColumn(right=True), TableColumn(gap=1)], rows
        )
        self._table.go_to(run_view.better_choice)
        self._show_destination()

    def _show_destination(self) -> None:
        out = self.session.recipe.out
        warning = ("  already exists" if out.exists() else "", WARN)
        changed = fmt.setting_names(self.session.outdated)
        outdated = (changed and f"\n! Out of date: you changed {changed} after this run.", WARN)
        self.set_text("#destination", ("to ", MUTED), (fmt.path(out), ACCENT), warning, outdated)

    def on_table_view_highlighted(self, event: TableView.Highlighted) -> None:
        self._preview(event.key)

    @work(exclusive=True)
    async def _preview(self, what: str) -> None:
        run_view = self._run_view
        members = run_view.kept_by_target if what == "stack" else None
        self.set_text("#preview", ("reading…", MUTED))
        try:
            call = self.session.backend.call
            preview = await call(jobs.preview, run_view.run, what, members, self._answers)
            if self._data_changed is None:
                self._data_changed = await self.session.data_changed(run_view)
        except StacklabError as error:
            self.set_text("#preview", "")
            self.set_text("#checks", "")
            self.show_error(error)
            return
        self.show_error("")
        self.set_text("#preview", "\n".join(map(printable, preview.lines)))
        self._other_answers = preview.other_answers
        self.refresh_bindings()
        warnings = [(("! ", WARN), f"{text} a switches to labels.") for text in preview.warnings]
        passed = fmt.marked_lines([*warnings, *((("✓ ", GOOD), text) for text in preview.checks)])
        # The checks were made against the old files, so they would be misleading.
        self.set_text("#checks", (f"! {CHANGED_DATA}", WARN) if self._data_changed else passed)
        results = {member.label: member for member in run_view.finished_members}
        chosen = run_view.stack if what == "stack" else results.get(what)
        decision = chosen.describe_decision() if chosen else ""
        decision = "" if self._answers == "probabilities" else decision
        rows = fmt.count(preview.rows, "row")
        self.set_status("Panel", fmt.joined(rows, self._answers or "", decision))

    def on_table_view_selected(self) -> None:
        self.action_write()

    def action_rename(self) -> None:
        def rename(text: str) -> None:
            self.session.check_out(out := output_path(text))
            self.session.edit(self.session.recipe.replace(out=out))
            self._show_destination()

        current = fmt.path(self.session.recipe.out)
        self.app.push_screen(InputDialog("Export to", "The submission's file", current, rename))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "switch_answers" or self._other_answers is not None

    def action_switch_answers(self) -> None:
        self._answers = None if self._answers else self._other_answers
        self._preview(self._table.key or "stack")

    def action_output(self, name: str | None) -> None:
        def close(message: str | None) -> None:
            if message:
                self.close_with(None)

        if name:
            self.app.push_screen(OutputDialog(OUTPUTS[name], self.session), close)

    def action_more(self) -> None:
        choices = {name: output.description for name, output in OUTPUTS.items()}
        dialog = ChoiceDialog("More", "What to make", list(choices), "", str, descriptions=choices)
        self.app.push_screen(dialog, self.action_output)

    def action_write(self) -> None:
        out = self.session.recipe.out

        def write() -> None:
            self.session.export(self._run_view, out, self._table.key or "stack", self._answers)
            self.close_with(None)

        if not self.is_active or (self._table.filter_text and self._table.key is None):
            return
        try:
            self.session.check_out(out)
        except StacklabError as error:
            self.show_error(error)
        else:
            ask_before_replacing(self, out, write)
