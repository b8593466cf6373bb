"""The short picker: every model with a tick, and the members of later layers."""

from functools import cache
from typing import ClassVar

from textual.binding import BindingType

from stacklab.tui.format import MUTED, count, tick
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import app_of, notify_errors
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

COLUMNS = [TableColumn(least=1), TableColumn(flex=True, gap=1)]


class ModelList(TableView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("space", "pick", "pick", "Pick or unpick the model"),
        key("O", "only", "only", "Pick this model alone", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._drawn: RecipeEditor | None = None
        self._first: tuple[str, ...] = ()  # the pick at the start leads, so that rows never jump

    def draw(self, editor: RecipeEditor) -> None:
        if self._drawn and editor.recipe is self._drawn.recipe and editor.plan is self._drawn.plan:
            return
        self._drawn = editor
        first, *later = editor.layers
        fresh = not self._first and bool(first)
        if fresh or not editor.known:
            self._first = first
        offered, picked = dict.fromkeys(editor.offered()), set(first)
        names = dict.fromkeys([*(name for name in self._first if name in offered), *offered])
        rows = []
        for layer, members in reversed(list(enumerate(later, 2))):
            rows += [heading(f"layer {layer}"), *(_row(layer, name, True) for name in members)]
        rows += [heading("layer 1"), *(_row(1, name, name in picked) for name in names)]
        if editor.joining:
            rows.insert(-len(names), heading(f"+ {count(editor.joining, 'other')}"))
        untouched = self.cursor <= 1
        self.show(COLUMNS, rows)
        if fresh and untouched:
            self.action_page(-len(rows))

    def action_pick(self, alone: bool = False) -> None:
        if self.key:
            session = app_of(self).session
            layer, name = self.key.split(" ", 1)
            with notify_errors(self):
                if alone:
                    session.edit(session.editor.fill(int(layer), (name,)))
                else:
                    session.edit(session.editor.toggle(name, int(layer)))

    def action_select(self) -> None:
        self.action_pick()

    def action_only(self) -> None:
        self.action_pick(alone=True)

    def cell_clicked(self, column: int, again: bool) -> None:
        self.action_pick()


@cache
def _row(layer: int, name: str, picked: bool) -> TableRow:
    return TableRow(f"{layer} {name}", [tick(picked), (name, "" if picked else MUTED)])
