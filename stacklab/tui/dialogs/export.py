"""Choosing what to submit, seeing its first rows, and writing it."""

from functools import partial
from pathlib import Path

from textual import work
from textual.containers import Horizontal, VerticalScroll

from stacklab.errors import StacklabError, printable
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.files import ask_before_replacing, output_path
from stacklab.tui.dialogs.prompts import InputDialog
from stacklab.tui.state import jobs
from stacklab.tui.state.run_view import RunView
from stacklab.tui.state.session import CHANGED_DATA
from stacklab.tui.styles import ACCENT, GOOD, MUTED, STRONG, WARN
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText


class ExportDialog(Dialog[None]):
    BINDINGS = [
        enter("write", "write", "Write the submission"),
        key("f", "rename", "change file", "Write to another file"),
        key("p", "predictor", "predictor file", "Write the stack as a file that predicts new rows"),
    ]

    def __init__(self, run_view: RunView) -> None:
        self._table = TableView(id="what")
        choice = Horizontal(self._table, PlainText(id="preview"), id="choice")
        checks = VerticalScroll(PlainText(id="checks"), classes="prose aside", can_focus=False)
        super().__init__("Export", choice, checks, PlainText(id="destination", classes="aside"))
        self._run_view = run_view
        self._data_changed: bool | None = None  # found out once, with the first preview

    def on_mount(self) -> None:
        run_view, members = self._run_view, self._run_view.finished_members
        name = f"stack of {len(run_view.kept)}" if run_view.kept else "stack"
        score = fmt.number(run_view.stack.score if run_view.stack else None)
        rows = [TableRow("stack", [(name, STRONG), score, fmt.optimistic_mark(run_view.stack)])]
        if len(layers := sorted({member.layer for member in members})) > 1:
            rows += [TableRow(f"layer:{layer}", [f"layer {layer}", "", ""]) for layer in layers]
        rows += [
            TableRow(m.label, [m.label, fmt.number(m.score), fmt.optimistic_mark(m)])
            for m in members
        ]
        self._table.set_class(any(member.optimistic for member in members), "-optimistic")
        self._table.show(
            [TableColumn(flex=True), TableColumn(right=True), TableColumn(gap=1)], rows
        )
        self._show_destination()

    def _show_destination(self) -> None:
        out = self.session.recipe.out
        warning = ("  already exists" if out.exists() else "", WARN)
        self.set_text("#destination", ("to ", MUTED), (fmt.path(out), ACCENT), warning)

    def on_table_view_highlighted(self, event: TableView.Highlighted) -> None:
        self._preview(event.key)

    @work(exclusive=True)
    async def _preview(self, what: str) -> None:
        run_view = self._run_view
        members = run_view.kept_by_target if what == "stack" else None
        self.set_text("#preview", ("reading…", MUTED))
        try:
            preview = await self.session.backend.call(jobs.preview, run_view.run, what, members)
            if self._data_changed is None:
                self._data_changed = await self.session.data_changed(run_view)
        except StacklabError as error:
            self.set_text("#preview", "")
            self.set_text("#checks", "")
            self.show_error(error)
            return
        self.show_error("")
        self.set_text("#preview", "\n".join(map(printable, preview.lines)))
        passed = fmt.marked_lines((("✓ ", GOOD), check) for check in preview.checks)
        # The checks were made against the old files, so they would be misleading.
        self.set_text("#checks", (f"! {CHANGED_DATA}", WARN) if self._data_changed else passed)
        results = {member.label: member for member in run_view.finished_members}
        chosen = run_view.stack if what == "stack" else results.get(what)
        decision = chosen.describe_decision() if chosen else ""
        self.set_status("Panel", fmt.joined(fmt.count(preview.rows, "row"), decision))

    def on_table_view_selected(self) -> None:
        self.action_write()

    def action_rename(self) -> None:
        def rename(text: str) -> None:
            self.session.check_out(out := output_path(text))
            self.session.recipe = self.session.recipe.replace(out=out)
            self._show_destination()

        current = fmt.path(self.session.recipe.out)
        self.app.push_screen(InputDialog("Export to", "The submission's file", current, rename))

    def action_predictor(self) -> None:
        def write(out: Path) -> None:
            self.session.export_predictor(self._run_view, out)
            self.close_with(None)

        def confirm(text: str | None) -> None:
            if text:
                ask_before_replacing(self, out := output_path(text), partial(write, out))

        prompt = "The file for the run's whole stack"
        self.app.push_screen(
            InputDialog("Predictor", prompt, "model.stacklab", output_path), confirm
        )

    def action_write(self) -> None:
        out = self.session.recipe.out

        def write() -> None:
            self.session.export(self._run_view, out, self._table.key or "stack")
            self.close_with(None)

        if not self.is_active:
            return
        try:
            self.session.check_out(out)
        except StacklabError as error:
            self.show_error(error)
        else:
            ask_before_replacing(self, out, write)
