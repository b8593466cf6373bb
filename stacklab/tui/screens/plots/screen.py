"""A list of plots, and the chosen one beside it."""

from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal

from stacklab.errors import StacklabError, printable
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.prompts import InputDialog
from stacklab.tui.screens.plots.explanations import thresholds
from stacklab.tui.screens.plots.figures import PLOTS
from stacklab.tui.screens.plots.plot import Figure, Plot
from stacklab.tui.state import typed
from stacklab.tui.state.backend import Backend
from stacklab.tui.styles import KEY, MUTED
from stacklab.tui.widgets.chart import Chart
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText


class PlotsScreen(Page):
    APP_KEYS = ("export",)
    BINDINGS = [
        enter("select", "open", "Compute a slow plot, or look closer at a row"),
        key("x", "stop", "stop", "Stop computing this plot"),
        key("c", "cost", "cost of a miss", "Set the cost of a miss, for the thresholds"),
        key("escape", "back", "back", "Go back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.menu, self.table = TableView(keeps_cursor=True), TableView()
        run_view = self.session.require_finished()
        self._run, result = run_view.run, run_view.progress.result
        self._plots = {
            name: one for name, one in PLOTS.items() if result and result.task in one.tasks
        }
        self._detail: tuple[Plot, str] | None = None  # with the key of the row that opened it
        self._figures: dict[str, Figure] = {}  # by the plot's title, as are the next
        self._working: dict[str, Backend] = {}  # a slow plot has a process to itself
        self._idle: list[Backend] = []
        self._failed: set[str] = set()  # Enter tries these again
        self._name: str = next(iter(self._plots))
        self._shown_title = ""

    def body(self) -> ComposeResult:
        with Horizontal():
            yield Panel("Plots", self.menu, id="menu")
            caption = PlainText(id="caption", classes="inset")
            yield Panel("", caption, Chart(), self.table, id="figure")

    @property
    def plot(self) -> Plot:
        return self._detail[0] if self._detail else self._plots[self._name]

    @property
    def _figure(self) -> Figure | None:
        """That of the plot, unless it is still to be started."""
        return None if self.plot.title in self._failed else self._figures.get(self.plot.title)

    def on_mount(self) -> None:
        rows = [TableRow(name, [name]) for name in self._plots]
        self.menu.show([TableColumn(flex=True)], rows)

    def on_unmount(self) -> None:
        for backend in (*self._working.values(), *self._idle):
            backend.close()

    def on_table_view_highlighted(self, event: TableView.Highlighted) -> None:
        if event.table is self.menu:
            self._leave_detail()
            self._name = event.key
            self._open(slow_too=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        figure = self._figure
        available = {
            "select": not figure or bool(figure.detail if self.table.has_focus else figure.rows),
            "stop": self.plot.title in self._working,
            "cost": self._name == "thresholds",
        }
        return available.get(action, True)

    def on_table_view_selected(self) -> None:
        self.action_select()

    def action_select(self) -> None:
        if not (figure := self._figure):
            self._failed.discard(self.plot.title)
            self._figures.pop(self.plot.title, None)
            self._open()
        elif not self.table.has_focus and figure.rows:
            self.table.focus()
        elif figure.detail and (row := self.table.key) is not None:
            self._detail = figure.detail(row), row
            self._open()

    def action_back(self) -> None:
        if self._detail:
            _, row = self._detail
            self._leave_detail()
            self._show()
            self.table.go_to(row)
            self.table.focus()
        elif self.table.has_focus:
            self.menu.focus()
        else:
            super().action_back()

    def _leave_detail(self) -> None:
        if self._detail:
            self._stop(self.plot)
        self._detail = None

    def _stop(self, plot: Plot) -> None:
        if backend := self._working.pop(plot.title, None):
            backend.close()
            del self._figures[plot.title]

    def action_stop(self) -> None:
        self._stop(self.plot)
        self._show()

    def action_cost(self) -> None:
        def set_cost(text: str) -> None:
            cost = typed.number(text)
            self._plots["thresholds"] = thresholds(1 if cost is None else cost)
            self._open()

        prompt = "What a miss costs, if a false alarm costs 1"
        self.app.push_screen(InputDialog("Cost", prompt, "", set_cost))

    def _open(self, *, slow_too: bool = True) -> None:
        plot, backend = self.plot, self.session.backend
        if plot.title not in self._figures and (slow_too or not plot.cost):
            if plot.cost:
                backend = self._working[plot.title] = self._idle.pop() if self._idle else Backend()
                backend.on_progress = partial(self._show_progress, plot)
            self._figures[plot.title] = Figure(("working…", MUTED))
            self._compute(plot, backend)
        self._show()

    def _show_progress(self, plot: Plot, text: str) -> None:
        if plot.title in self._working:
            self._figures[plot.title] = Figure((printable(text), MUTED))
            self._show()

    @work
    async def _compute(self, plot: Plot, backend: Backend) -> None:
        try:
            figure, failed = await plot.make(backend, self._run), set[str]()
        except StacklabError as error:
            figure, failed = Figure(fmt.error(error)), {plot.title}
        if plot.cost:
            if self._working.get(plot.title) is not backend:  # it was stopped
                return
            self._idle.append(self._working.pop(plot.title))
        self._figures[plot.title] = figure
        self._failed |= failed
        self._show()

    def _show(self) -> None:
        if not self.is_running:
            return
        plot = self.plot
        prompt = Figure([("enter", KEY), (f" computes this. {plot.cost}", "")])
        figure = self._figures.get(plot.title, prompt)
        self.set_status("#figure", "", plot.title)
        self.set_text("#caption", figure.caption)
        self.query_one(Chart).show(figure.chart)
        self.table.display = bool(figure.rows or (self._detail and not figure.chart.series))
        if plot.title != self._shown_title:
            self._shown_title = plot.title
            self.table.clear()
        self.table.show(figure.columns, figure.rows)
        if self.table.has_focus and not self.table.display:
            self.menu.focus()
        self.describe_row(self.focused)
        self.refresh_bindings()
