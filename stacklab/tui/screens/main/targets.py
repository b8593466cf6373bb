"""A run of several targets. The main screen shows one at a time, and this lists them all."""

from stacklab.tui import format as fmt
from stacklab.tui.state.run_view import RunView
from stacklab.tui.styles import KEY, MUTED, STRONG, Cell
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView

COLUMNS = [
    TableColumn("target", flex=True),
    TableColumn("metric", max_width=14),
    TableColumn("stack", right=True),
    TableColumn(gap=1),
    TableColumn("against its best model", optional=True),
]


def title(watched: RunView | None) -> str:
    if not (watched and (name := watched.shown_target)):
        return "Results"
    place = list(watched.targets).index(name) + 1
    return f"Results for {name[:20]} ({place}/{watched.target_count})"


def conclusion(watched: RunView | None) -> Cell:
    if not (watched and watched.targets and (result := watched.progress.result)):
        return ""
    stack = watched.stack
    mean = f"mean {result.metric} {fmt.score(stack.score)}" if stack and stack.score else ""
    text = fmt.joined(fmt.count(watched.target_count, "target"), mean)
    return [(f"\n{text} ", STRONG), fmt.optimistic_mark(stack), (" (T)", KEY)]


class TargetsDialog(Dialog[None]):
    BINDINGS = [enter("select", "show", "Show the target's folds and results")]

    def __init__(self, watched: RunView) -> None:
        self._watched, self._table = watched, TableView(keeps_cursor=True)
        self._table.styles.height = min(watched.target_count + 1, 16)
        super().__init__("Targets", self._table)

    def on_mount(self) -> None:
        self.main_app.session_changed.subscribe(self, lambda _: self._draw())
        self._draw()
        self._table.go_to(self._watched.shown_target)

    def _draw(self) -> None:
        watched = self._watched
        self._table.show(COLUMNS, [_row(name, view) for name, view in watched.targets.items()])
        waiting = watched.target_count - len(watched.targets)
        self.set_status("Panel", (f"{waiting} to come" if waiting else "", MUTED))

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        self.session.show_target(event.key)
        self.close_with(None)


def _row(name: str, view: RunView) -> TableRow:
    metric = (view.progress.loaded.metric if view.progress.loaded else "", MUTED)
    if not (stack := view.stack):
        return TableRow(name, [name, metric, (view.state, MUTED), "", ""])
    verdict = fmt.verdict(stack.verdict, stack.verdict) if len(view.finished_members) > 1 else ""
    score = fmt.score(stack.score)
    return TableRow(name, [name, metric, score, fmt.optimistic_mark(stack), verdict])
