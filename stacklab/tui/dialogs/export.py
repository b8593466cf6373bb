"""Choosing what to submit, seeing its first rows, and writing it."""

from collections.abc import Iterator
from typing import ClassVar

from textual import work
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widget import Widget

from stacklab.errors import StacklabError, printable
from stacklab.tui.dialogs.files import typed_path
from stacklab.tui.dialogs.prompts import Ask, Confirm
from stacklab.tui.format import ACCENT, GOOD, MUTED, STRONG, WARN, count, figure, optimism, short
from stacklab.tui.state import jobs
from stacklab.tui.state.run_view import RunView
from stacklab.tui.state.session import CHANGED_DATA
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText


class Export(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        enter("write", "write", "Write the submission"),
        key("f", "rename", "change file", "Write to another file"),
    ]

    def __init__(self, run_view: RunView) -> None:
        super().__init__("Export")
        self._watched = run_view
        self._list = TableView(id="what")
        self._data_changed: bool | None = None  # found out once, with the first preview

    def body(self) -> Iterator[Widget]:
        yield Horizontal(self._list, PlainText(id="preview"), id="choice")
        yield VerticalScroll(PlainText(id="checks"), classes="prose aside", can_focus=False)
        yield PlainText(id="destination", classes="aside")

    def on_mount(self) -> None:
        run_view, members = self._watched, self._watched.finished_members
        name = f"stack of {len(run_view.kept)}" if run_view.kept else "stack"
        score = figure(run_view.stack.score if run_view.stack else None)
        rows = [TableRow("stack", [(name, STRONG), score, optimism(run_view.stack)])]
        if len(layers := sorted({member.layer for member in members})) > 1:
            rows += [TableRow(f"layer:{layer}", [f"layer {layer}", "", ""]) for layer in layers]
        rows += [TableRow(m.label, [m.label, figure(m.score), optimism(m)]) for m in members]
        self._list.set_class(any(member.optimistic for member in members), "-optimistic")
        self._list.show([TableColumn(flex=True), TableColumn(right=True), TableColumn(gap=1)], rows)
        self._show_destination()

    def _show_destination(self) -> None:
        out = self.session.recipe.out
        warning = ("  is already there" if out.exists() else "", WARN)
        self.query_one("#destination", PlainText).show(
            ("to ", MUTED), (short(out), ACCENT), warning
        )

    def on_table_view_highlighted(self, event: TableView.Highlighted) -> None:
        self._preview(event.key)

    @work(exclusive=True)
    async def _preview(self, what: str) -> None:
        lines, checks = self.query_one("#preview", PlainText), self.query_one("#checks", PlainText)
        lines.show(("reading…", MUTED))
        members = self._watched.kept if what == "stack" else None
        try:
            preview = await self.session.backend.call(
                jobs.preview, self._watched.run, what, members
            )
            if self._data_changed is None:
                self._data_changed = await self.session.data_changed(self._watched)
        except StacklabError as error:
            lines.show()
            checks.show()
            self.complain(error)
            return
        self.complain("")
        lines.show("\n".join(map(printable, preview.lines)))
        passed = [
            span
            for place, check in enumerate(preview.checks)
            for span in (("\n✓ " if place else "✓ ", GOOD), (printable(check), ""))
        ]
        # The checks were made against the old files, so they would reassure wrongly.
        checks.show((f"! {CHANGED_DATA}", WARN) if self._data_changed else passed)
        scored = {member.label: member for member in self._watched.finished_members}
        chosen = self._watched.stack if what == "stack" else scored.get(what)
        facts = [count(preview.rows, "row"), chosen.decision_in_words() if chosen else ""]
        self.query_one(Panel).label(" · ".join(filter(None, facts)))

    def on_table_view_selected(self) -> None:
        self.action_write()

    def action_rename(self) -> None:
        def rename(text: str) -> None:
            self.session.check_out(out := typed_path(text))
            self.session.recipe = self.session.recipe.replace(out=out)
            self._show_destination()

        now = short(self.session.recipe.out)
        self.app.push_screen(Ask("Export to", "The submission's file", now, rename))

    def action_write(self) -> None:
        out = self.session.recipe.out

        def write(agreed: bool | None) -> None:
            if agreed:
                self.session.export(self._watched, out, self._list.key or "stack")
                self.answer(None)

        if not self.is_active:
            return
        try:
            self.session.check_out(out)
        except StacklabError as error:
            self.complain(error)
            return
        if out.is_file():
            self.app.push_screen(Confirm("Replace", f"Replace {short(out)}?"), write)
        else:
            write(True)
