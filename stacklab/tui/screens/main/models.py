"""The main screen's model list: every model with a checkmark, and any later layers."""

from functools import cache

from stacklab.tui import format as fmt
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.styles import MUTED
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

COLUMNS = [TableColumn(min_width=1), TableColumn(flex=True, gap=1)]


class ModelList(TableView):
    BINDINGS = [
        key("space", "pick", "pick", "Pick or unpick the model"),
        key("O", "pick(True)", "", "Pick this model alone"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._drawn: RecipeEditor | None = None
        self._initial_picks: tuple[str, ...] = ()  # listed first, so that picking never moves a row

    def draw(self, editor: RecipeEditor) -> None:
        if self._drawn and editor.recipe is self._drawn.recipe and editor.plan is self._drawn.plan:
            return
        self._drawn = editor
        first, *later = editor.layers
        first_draw = not self._initial_picks and bool(first)
        if first_draw or not editor.has_models:
            self._initial_picks = first
        available, picked = dict.fromkeys(editor.available_models()), set(first)
        on_top = [name for name in self._initial_picks if name in available]
        names = dict.fromkeys([*on_top, *available])
        rows = []
        for layer, members in reversed(list(enumerate(later, 2))):
            rows.append(heading(f"layer {layer}"))
            rows += [_row(layer, name, True, editor.summary(name)) for name in members]
        rows.append(heading("layer 1"))
        if editor.external_count:
            rows.append(heading(f"+ {fmt.count(editor.external_count, 'other')}"))
        rows += [_row(1, name, name in picked, editor.summary(name)) for name in names]
        cursor_at_top = self.cursor <= 1
        self.show(COLUMNS, rows)
        if first_draw and cursor_at_top:
            self.action_page(-len(rows))

    def action_pick(self, alone: bool = False) -> None:
        if self.key:
            layer, name = self.key.split(" ", 1)
            editor = self.session.editor
            number = int(layer)
            recipe = editor.set_layer(number, (name,)) if alone else editor.toggle(name, number)
            self.session.edit(recipe)

    def action_select(self) -> None:
        self.action_pick()

    def cell_clicked(self, column: int, repeated: bool) -> None:
        self.action_pick()


@cache
def _row(layer: int, name: str, picked: bool, summary: str) -> TableRow:
    return TableRow(
        f"{layer} {name}", [fmt.checkmark(picked), (name, "" if picked else MUTED)], summary
    )
