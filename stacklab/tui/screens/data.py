"""The columns and their roles, the target, the first rows and the warnings."""

from functools import partial

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll

from stacklab.data import summary
from stacklab.errors import InputError
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.input_files import InputFilesDialog
from stacklab.tui.dialogs.prompts import ChoiceDialog, OnSubmit, TableDialog
from stacklab.tui.state import settings
from stacklab.tui.styles import ACCENT, MUTED, WARN
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import BACK, Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.settings import SettingsList
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText

COLUMNS = [
    TableColumn(min_width=1),
    TableColumn("column", flex=True, max_width=36, gap=1),
    TableColumn("kind"),
    TableColumn("role"),
    TableColumn("missing", right=True),
    TableColumn("distinct", right=True),
    TableColumn("values", min_width=8),
    *(TableColumn(title, right=True, optional=True) for title in ("min", "median", "max")),
    TableColumn("example", flex=True, optional=True),
]
# The three numbers go together, and the line below the panels has them too.
NARROW_COLUMNS = [*COLUMNS[:7], *[TableColumn(max_width=0)] * 3, COLUMNS[-1]]
AUTO = "(auto)"


class ColumnList(TableView):
    BINDINGS = [
        key("space", "drop", "drop", "Drop the column, or restore it"),
        key("enter", "select", "role", "Make the column the target, id, group, time or weight"),
        key("K", "kind", "kind", "Read the column as numbers, categories, dates or text"),
    ]

    def action_drop(self) -> None:
        if (name := self.key) is not None:
            self._set_role(name, "feature" if name in self.session.recipe.drop else "dropped")

    def action_select(self) -> None:
        if (name := self.key) is not None:
            role = column.role if (column := self._column(name)) else ""
            set_role = partial(self._set_role, name)
            self._choose(name, "Its role", settings.ROLES, role, set_role)

    def action_kind(self) -> None:
        if (name := self.key) is not None:
            kind = self.session.recipe.kind.get(name, AUTO)
            set_kind = partial(self._set_kind, name)
            self._choose(name, "Read it as", settings.KINDS, kind, set_kind)

    def _choose(
        self, name: str, prompt: str, choices: dict[str, str], current: str, apply: OnSubmit
    ) -> None:
        dialog = ChoiceDialog(name, prompt, list(choices), current, apply, descriptions=choices)
        self.app.push_screen(dialog)

    def cell_clicked(self, column: int, repeated: bool) -> None:
        if column == 0:
            self.action_drop()
        elif repeated and COLUMNS[column].title == "kind":
            self.action_kind()
        elif repeated:
            self.action_select()

    def _column(self, name: str) -> summary.ColumnSummary | None:
        profile = self.session.profile
        return next((c for c in profile.columns if c.name == name), None) if profile else None

    async def _set_kind(self, name: str, kind: str) -> None:
        kinds = {**self.session.recipe.kind, name: kind}
        explicit = {column: kind for column, kind in kinds.items() if kind != AUTO}
        await self.session.edit_if_readable(self.session.recipe.replace(kind=explicit))

    def _set_role(self, name: str, role: str) -> None:
        session = self.session
        targets = session.profile.target_names if session.profile else []
        if targets == [name] and role not in settings.TARGET_ROLES:
            raise InputError(f"{name} is the target. Choose another target first.")
        session.edit(settings.with_role(session.recipe, name, role, targets))


class DataScreen(Page):
    AUTO_FOCUS = "ColumnList"
    APP_KEYS = ("run",)
    MAIN_LIST = ColumnList
    PALETTE_ACTIONS = ("rows", "files")
    BINDINGS = [
        key("v", "rows", "view rows", "View the first rows"),
        key(
            "f",
            "files",
            "files",
            "Choose the test file, labels, side tables, extra rows and the separator",
        ),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table, self.roles = ColumnList(), SettingsList()
        self.target, self.sample = TableView(), TableView()

    def body(self) -> ComposeResult:
        yield Panel("Columns", self.table, id="table")
        yield Panel("First rows", self.sample, id="sample")
        with Horizontal(id="under"):
            yield Panel("Roles", self.roles, id="roles")
            yield Panel("Target", self.target, id="target")
            yield Panel("Notes", VerticalScroll(PlainText(id="note-text")), id="notes")

    def redraw(self) -> None:
        session, profile = self.session, self.session.profile
        if not profile:  # the names may still be known, and then the target can be chosen
            self.table.show(COLUMNS, [TableRow(n, ["", n, *[""] * 9]) for n in session.columns])
            self.roles.draw(settings.roles(session.columns, None), {})
            return
        rows = [_row(column, column.name in session.recipe.drop) for column in profile.columns]
        self.table.show(COLUMNS if self.has_class("-wide") else NARROW_COLUMNS, rows)
        self.sample.show(*_preview(profile))
        inferred = profile.model_dump(include={"target", "id", "metric", "task", "positive"})
        if profile.targets:
            inferred |= dict(zip(("target", "task", "metric"), profile.overview(), strict=True))
        self.roles.draw(settings.roles(session.columns, profile), inferred)
        self._draw_target(profile)
        self.set_text("#note-text", fmt.notes(profile.notes, profile.inferred))
        size = f"{fmt.count(len(profile.columns), 'column')} · {profile.test_rows:,} test rows"
        self.set_status("#table", ("reading…" if session.busy("inspect") else size, MUTED))
        self.set_status("#notes", (str(len(profile.notes) or ""), WARN))

    def _draw_target(self, profile: summary.Profile) -> None:
        if profile.targets:
            rows = [TableRow(t.name, [t.name, (t.metric, MUTED)]) for t in profile.targets]
            self.target.show([TableColumn(flex=True), TableColumn(gap=1)], rows)
            return
        bars = profile.target_bars
        if profile.task == "regression" and self.has_class("-narrow"):
            bars = [(f"{name.partition(' to ')[0]}+", number) for name, number in bars]
        top, room = max(number for _, number in bars) or 1, self.target.size.width - 5
        name_width = min(max(cell_len(name) for name, _ in bars), max(room // 2, 1))
        width = max(room - name_width - len(f"{top:,}"), 1)
        rows = [
            TableRow(name, [name, (f"{number:,}", MUTED), (fmt.bar(number / top, width), ACCENT)])
            for name, number in bars
        ]
        names, counts = TableColumn(max_width=name_width), TableColumn(right=True, gap=1)
        self.target.show([names, counts, TableColumn(gap=1)], rows)

    def action_files(self) -> None:
        self.app.push_screen(InputFilesDialog())

    def action_rows(self) -> None:
        if self.session.profile:
            self.app.push_screen(TableDialog("First rows", *_preview(self.session.profile)))


def _row(column: summary.ColumnSummary, dropped: bool) -> TableRow:
    role = "dropped" if dropped else column.role
    used = role not in ("dropped", "train only")
    style = "" if used else MUTED
    cells = [
        fmt.checkmark(used),
        (column.name, style),
        (column.kind, style),
        (role, ACCENT if used and role != "feature" else MUTED),
        (f"{column.missing:,}", WARN if column.missing and used else MUTED),
        (f"{column.distinct:,}", style),
        (fmt.sparkline(column.histogram), ACCENT if used else MUTED),
        *((text, style) for text in column.quantiles or ("", "", "")),
        (column.example, MUTED),
    ]
    description = f"for example {column.example}"
    if column.quantiles:
        description = "minimum {} · median {} · maximum {}".format(*column.quantiles)
    return TableRow(column.name, cells, description)


def _preview(profile: summary.Profile) -> tuple[list[TableColumn], list[TableRow]]:
    columns = [TableColumn(name, max_width=24) for name in profile.preview_header]
    return columns, [TableRow(str(index), cells) for index, cells in enumerate(profile.preview)]
