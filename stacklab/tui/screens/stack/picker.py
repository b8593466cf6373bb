"""Every model that a layer can hold, and in layer 1 the outside and stored members too."""

from stacklab.errors import InputError
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.prompts import InputDialog
from stacklab.tui.screens.stack.params import ParamsDialog
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.styles import MUTED, Cell
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

COLUMNS = [TableColumn(min_width=1), TableColumn(max_width=22, gap=1), TableColumn(flex=True)]


class ModelPicker(TableView):
    """A row's key is its source and its name: "model lgbm", "outside cnn" or "stored ID"."""

    BINDINGS = [
        key("space", "pick", "pick", "Pick or unpick the model"),
        key("enter", "select", "edit", "Edit its parameters and its tuning"),
        key("v", "variant", "variant", "Copy it as a named variant"),
        key("slash", "filter", "filter", "Filter the list"),
        key("a", "fill", "", "Pick all the listed models"),
        key("delete", "forget", "", "Delete a variant, or reset a model"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.current_layer = 1  # the one being edited

    def draw(self, editor: RecipeEditor) -> None:
        picked = editor.layers[self.current_layer - 1]
        stored, plan = set(editor.stored), editor.plan
        groups = {
            "model": [(n, n, n in picked, editor.summary(n)) for n in editor.available_models()]
        }
        if plan and self.current_layer == 1:
            groups["outside"] = [(n, n, True, "predictions made elsewhere") for n in plan.outside]
            groups["stored"] = [(m.id, m.name, m.id in stored, m.origin) for m in plan.stored]
        rows = []
        for source, members in groups.items():
            if members and source != "model":
                rows.append(heading(f"{source} members"))
            for member_id, name, is_picked, summary in members:
                cells: list[Cell] = [fmt.checkmark(is_picked), name, (summary, MUTED)]
                rows.append(TableRow(f"{source} {member_id}", cells, summary))
        self.show(COLUMNS, rows)

    @property
    def model(self) -> str | None:
        source, _, name = (self.key or "").partition(" ")
        return name if source == "model" else None

    def action_pick(self) -> None:
        source, _, name = (self.key or "").partition(" ")
        if source == "outside":
            raise InputError("All files in the outside folder are used. O changes the folder.")
        if source == "stored":
            self.session.edit(self.session.editor.toggle_stored(name))
        elif source:
            self.session.edit(self.session.editor.toggle(name, self.current_layer))

    def action_fill(self) -> None:
        editor, keys = self.session.editor, (row.key or "" for row in self.rows)
        listed = [key.removeprefix("model ") for key in keys if key.startswith("model ")]
        names = dict.fromkeys([*editor.layers[self.current_layer - 1], *listed])
        self.session.edit(editor.set_layer(self.current_layer, tuple(names)))

    def action_select(self) -> None:
        self._edit(self.model)

    def _edit(self, name: str | None) -> None:
        if name:
            self.app.push_screen(ParamsDialog(name))

    def action_variant(self) -> None:
        if not (original := self.model):
            return

        def clone(name: str) -> None:
            self.session.edit(self.session.editor.clone(original, name, self.current_layer))
            self.go_to(f"model {name}")

        suggested = self.session.editor.unused_name(original)
        dialog = InputDialog("Variant", f"A name for the copy of {original}", suggested, clone)
        self.app.push_screen(dialog, self._edit)

    def action_forget(self) -> None:
        if self.model in self.session.recipe.model:
            self.session.edit(self.session.editor.remove_definition(self.model))

    def cell_clicked(self, column: int, repeated: bool) -> None:
        if column == 0 or not self.model:
            self.action_pick()
        else:
            super().cell_clicked(column, repeated)
