"""A list of plots, and the chosen one beside it."""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from stacklab.errors import StacklabError, printable
from stacklab.tui.plots.figures import PLOTS, Figure
from stacklab.tui.state.child import Child
from stacklab.tui.text import BAD, KEY, MUTED
from stacklab.tui.widgets.chart import Chart
from stacklab.tui.widgets.columns import Column
from stacklab.tui.widgets.keys import enter
from stacklab.tui.widgets.page import BACK, Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.rows import Row, Rows
from stacklab.tui.widgets.words import Words


class PlotsScreen(Page):
    APP_KEYS = ("export",)
    BINDINGS: ClassVar[list[BindingType]] = [
        enter("select", "compute", "Compute a plot that takes a while"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.menu, self.table = Rows(keeps_cursor=True), Rows()
        watched = self.session.require_finished()
        self._run, self._result = watched.run, watched.progress.result
        self._figures: dict[str, Figure] = {}
        self._children: list[Child] = []  # of the slow plots, which end when the screen is left

    def body(self) -> ComposeResult:
        with Horizontal():
            yield Panel("Plots", self.menu, id="menu")
            yield Panel("", Words(id="caption", classes="inset"), Chart(), self.table, id="figure")

    def on_mount(self) -> None:
        task = self._result and self._result.task
        rows = [Row(name, [name]) for name, plot in PLOTS.items() if task in plot.tasks]
        self.menu.show([Column(flex=True)], rows)

    def on_unmount(self) -> None:
        for child in self._children:
            child.close()

    def on_rows_highlighted(self, event: Rows.Highlighted) -> None:
        if event.rows is self.menu:
            if event.key not in self._figures and not PLOTS[event.key].cost:
                self._make(event.key, self.session.child)
            self._present()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "select" or self.menu.key not in self._figures

    def on_rows_selected(self) -> None:
        self.action_select()

    def action_select(self) -> None:
        if (name := self.menu.key) and name not in self._figures:
            child = Child(lambda text: self._put(name, Figure((printable(text), MUTED))))
            self._children.append(child)
            self._make(name, child)

    def _make(self, name: str, child: Child) -> None:
        self._put(name, Figure(("working…", MUTED)))
        self._finish(name, child)

    @work
    async def _finish(self, name: str, child: Child) -> None:
        try:
            figure = await PLOTS[name].make(child, self._run)
        except StacklabError as error:
            figure = Figure((f"✗ {printable(str(error))}", BAD))
        self._put(name, figure)

    def _put(self, name: str, figure: Figure) -> None:
        self._figures[name] = figure
        if self.is_attached:
            self._present()

    def _present(self) -> None:
        plot = PLOTS[name := self.menu.key or "correlation"]
        offer = Figure([("enter", KEY), (f" computes this. {plot.cost}", "")])
        figure = self._figures.get(name, offer)
        self.query_one("#figure", Panel).label("", plot.about)
        self.query_one("#caption", Words).show(figure.caption)
        self.query_one(Chart).show(figure.drawing)
        self.table.display = bool(figure.rows)
        self.table.show(figure.columns, figure.rows)
        self.refresh_bindings()
