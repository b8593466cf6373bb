"""The columns and their roles, the target, the first rows and the warnings."""

from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll

from stacklab.data import summary
from stacklab.errors import InputError
from stacklab.recipe import KINDS
from stacklab.tui.dialogs.prompts import Choose, TableDialog
from stacklab.tui.format import ACCENT, MUTED, WARN, bar, bullets, count, sparkline, tick
from stacklab.tui.state import settings
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import BACK, Page, app_of, notify_errors
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.settings import Settings
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText

COLUMNS = [
    TableColumn(least=1),
    TableColumn("column", flex=True, most=36, gap=1),
    TableColumn("kind"),
    TableColumn("role"),
    TableColumn("gaps", right=True),
    TableColumn("distinct", right=True),
    TableColumn("shape", least=8),
    TableColumn("example", flex=True, optional=True),
]
AUTO = "(auto)"


class ColumnList(TableView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("space", "drop", "drop", "Drop the column, or take it back"),
        key("enter", "select", "role", "Make the column the target, id, group, time or weight"),
        key("K", "kind", "kind", "Read the column as numbers, categories, dates or text"),
    ]

    def action_drop(self) -> None:
        session = app_of(self).session
        if self.key is not None:
            role = "feature" if self.key in session.recipe.drop else "dropped"
            with notify_errors(self):
                self._give(self.key, role)

    def action_select(self) -> None:
        if (name := self.key) is not None:
            about, now = "What the column is for", self._column(name)
            options, role = settings.ROLES, now.role if now else ""
            self.app.push_screen(Choose(name, about, options, role, lambda r: self._give(name, r)))

    def action_kind(self) -> None:
        session = app_of(self).session
        if (name := self.key) is None:
            return

        def put(kind: str) -> None:
            kinds = {**session.recipe.kind, name: kind}
            session.edit(session.recipe.replace(kind={n: k for n, k in kinds.items() if k != AUTO}))

        now = session.recipe.kind.get(name, AUTO)
        self.app.push_screen(Choose(name, "How the column is read", (AUTO, *KINDS), now, put))

    def cell_clicked(self, column: int, again: bool) -> None:
        if column == 0:
            self.action_drop()
        elif again:
            self.action_kind() if column == 2 else self.action_select()

    def _column(self, name: str) -> summary.ColumnSummary | None:
        profile = app_of(self).session.profile
        return next((c for c in profile.columns if c.name == name), None) if profile else None

    def _give(self, name: str, role: str) -> None:
        session, column = app_of(self).session, self._column(name)
        if column and column.role == "target" != role:
            raise InputError(f"{name} is the target. Choose another target first.")
        session.edit(settings.with_role(session.recipe, name, role))


class DataScreen(Page):
    AUTO_FOCUS = "ColumnList"
    APP_KEYS = ("run",)
    BINDINGS: ClassVar[list[BindingType]] = [
        key("v", "rows", "view rows", "View the first rows"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table, self.roles = ColumnList(), Settings()
        self.target, self.sample = TableView(), TableView()

    def body(self) -> ComposeResult:
        yield Panel("Columns", self.table, id="table")
        yield Panel("First rows", self.sample, id="sample")
        with Horizontal(id="under"):
            yield Panel("Roles", self.roles, id="roles")
            yield Panel("Target", self.target, id="target")
            yield Panel(
                "Notes", VerticalScroll(PlainText(id="remarks", classes="inset")), id="notes"
            )

    def redraw(self) -> None:
        session, profile = self.session, self.session.profile
        if not profile:  # the names may still be known, and then the target can be chosen
            self.table.show(
                COLUMNS, [TableRow(name, ["", name, *[""] * 6]) for name in session.columns]
            )
            self.roles.offer(settings.roles(session.columns, ()), {})
            return
        dropped = session.recipe.drop
        self.table.show(
            COLUMNS, [_row(column, column.name in dropped) for column in profile.columns]
        )
        self.sample.show(*_preview(profile))
        classes = [name for name, _ in profile.target_bars] if profile.task == "binary" else []
        inferred = profile.model_dump(include={"target", "id", "metric", "task", "positive"})
        self.roles.offer(settings.roles(session.columns, classes), inferred)
        self._draw_target(profile)
        self.query_one("#remarks", PlainText).show(bullets(profile.notes, profile.inferred))
        size = f"{count(len(profile.columns), 'column')} · {profile.test_rows:,} test rows"
        self.query_one("#table", Panel).label(
            ("reading…" if session.busy("inspect") else size, MUTED)
        )
        self.query_one("#notes", Panel).label((str(len(profile.notes) or ""), WARN))

    def _draw_target(self, profile: summary.Profile) -> None:
        bars = profile.target_bars
        if profile.task == "regression" and self.has_class("-narrow"):
            bars = [(f"{name.partition(' to ')[0]}+", number) for name, number in bars]
        top, room = max(number for _, number in bars) or 1, self.target.size.width - 5
        names = min(max(cell_len(name) for name, _ in bars), max(room // 2, 1))
        width = max(room - names - len(f"{top:,}"), 1)
        rows = [
            TableRow(name, [name, (f"{number:,}", MUTED), (bar(number / top, width), ACCENT)])
            for name, number in bars
        ]
        self.target.show(
            [TableColumn(most=names), TableColumn(right=True, gap=1), TableColumn(gap=1)], rows
        )

    def action_rows(self) -> None:
        if self.session.profile:
            self.app.push_screen(TableDialog("First rows", *_preview(self.session.profile)))


def _row(column: summary.ColumnSummary, dropped: bool) -> TableRow:
    role = "dropped" if dropped else column.role
    used = role not in ("dropped", "train only")
    style = "" if used else MUTED
    return TableRow(
        column.name,
        [
            tick(used),
            (column.name, style),
            (column.kind, style),
            (role, ACCENT if used and role != "feature" else MUTED),
            (f"{column.missing:,}", WARN if column.missing and used else MUTED),
            (f"{column.distinct:,}", style),
            (sparkline(column.histogram), ACCENT if used else MUTED),
            (column.example, MUTED),
        ],
    )


def _preview(profile: summary.Profile) -> tuple[list[TableColumn], list[TableRow]]:
    columns = [TableColumn(name, most=24) for name in profile.preview_header]
    return columns, [TableRow(str(place), cells) for place, cells in enumerate(profile.preview)]
