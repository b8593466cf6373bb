"""A list of plots, and the chosen one beside it."""

from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal

from stacklab.errors import StacklabError, printable
from stacklab.tui import format as fmt
from stacklab.tui.screens.plots.figures import PLOTS, Figure
from stacklab.tui.state.backend import Backend
from stacklab.tui.styles import KEY, MUTED
from stacklab.tui.widgets.chart import Chart
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter
from stacklab.tui.widgets.page import BACK, Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText


class PlotsScreen(Page):
    APP_KEYS = ("export",)
    BINDINGS = [
        enter("select", "compute", "Compute a plot that takes a while"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.menu, self.table = TableView(keeps_cursor=True), TableView()
        run_view = self.session.require_finished()
        self._run, self._result = run_view.run, run_view.progress.result
        self._figures: dict[str, Figure] = {}
        self._backends: list[Backend] = []  # for the slow plots; closed with the screen

    def body(self) -> ComposeResult:
        with Horizontal():
            yield Panel("Plots", self.menu, id="menu")
            caption = PlainText(id="caption", classes="inset")
            yield Panel("", caption, Chart(), self.table, id="figure")

    def on_mount(self) -> None:
        task = self._result and self._result.task
        rows = [TableRow(name, [name]) for name, plot in PLOTS.items() if task in plot.tasks]
        self.menu.show([TableColumn(flex=True)], rows)

    def on_unmount(self) -> None:
        for backend in self._backends:
            backend.close()

    def on_table_view_highlighted(self, event: TableView.Highlighted) -> None:
        if event.table is self.menu:
            if event.key not in self._figures and not PLOTS[event.key].cost:
                self._start(event.key, self.session.backend)
            self._show_selected()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "select" or self.menu.key not in self._figures

    def on_table_view_selected(self) -> None:
        self.action_select()

    def action_select(self) -> None:
        if (name := self.menu.key) and name not in self._figures:
            backend = Backend(lambda text: self._set_figure(name, Figure((printable(text), MUTED))))
            self._backends.append(backend)
            self._start(name, backend)

    def _start(self, name: str, backend: Backend) -> None:
        self._set_figure(name, Figure(("working…", MUTED)))
        self._compute(name, backend)

    @work
    async def _compute(self, name: str, backend: Backend) -> None:
        try:
            figure = await PLOTS[name].make(backend, self._run)
        except StacklabError as error:
            figure = Figure(fmt.error(error))
        self._set_figure(name, figure)

    def _set_figure(self, name: str, figure: Figure) -> None:
        self._figures[name] = figure
        if self.is_attached:
            self._show_selected()

    def _show_selected(self) -> None:
        plot = PLOTS[name := self.menu.key or "correlation"]
        prompt = Figure([("enter", KEY), (f" computes this. {plot.cost}", "")])
        figure = self._figures.get(name, prompt)
        self.set_status("#figure", "", plot.title)
        self.set_text("#caption", figure.caption)
        self.query_one(Chart).show(figure.chart)
        self.table.display = bool(figure.rows)
        self.table.show(figure.columns, figure.rows)
        self.refresh_bindings()
