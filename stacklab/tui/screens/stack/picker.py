"""Every model that a layer can hold, and in layer 1 the outside and stored members too."""

from typing import ClassVar

from textual.binding import BindingType

from stacklab.errors import InputError
from stacklab.tui.dialogs.prompts import Ask
from stacklab.tui.format import MUTED, tick
from stacklab.tui.screens.stack.params import Params
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import app_of, notify_errors
from stacklab.tui.widgets.table_view import TableRow, TableView, heading

COLUMNS = [TableColumn(least=1), TableColumn(most=22, gap=1), TableColumn(flex=True)]


class Picker(TableView):
    """A row's key is its source and its name: "model lgbm", "outside cnn" or "stored ID"."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("space", "pick", "pick", "Pick or unpick the model"),
        key("enter", "select", "edit", "Edit its parameters and its tuning"),
        key("v", "variant", "variant", "Clone it as a variant with a name of its own"),
        key("a", "fill", "all", "Fill the layer with every model that is listed", show=False),
        key("delete", "forget", "forget", "Forget a variant, or reset a model", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.depth = 1  # the layer that is being filled

    def draw(self, editor: RecipeEditor, search: str) -> None:
        picked, plan = editor.layers[self.depth - 1], editor.plan if self.depth == 1 else None
        stored = set(editor.stored)
        groups = {
            "model": [(n, n, n in picked, editor.summary(n)) for n in editor.offered()],
            "outside": [(n, n, True, "predictions made elsewhere") for n in plan.outside]
            if plan
            else [],
            "stored": [(m.id, m.name, m.id in stored, m.id[:8]) for m in plan.stored]
            if plan
            else [],
        }
        rows = []
        for source, members in groups.items():
            found = [
                TableRow(f"{source} {handle}", [tick(chosen), name, (about, MUTED)])
                for handle, name, chosen, about in members
                if search.casefold() in f"{name} {about}".casefold()
            ]
            rows += [heading(f"{source} members"), *found] if found and source != "model" else found
        self.show(COLUMNS, rows)

    @property
    def model(self) -> str | None:
        source, _, name = (self.key or "").partition(" ")
        return name if source == "model" else None

    def action_pick(self) -> None:
        session = app_of(self).session
        source, _, name = (self.key or "").partition(" ")
        with notify_errors(self):
            if source == "outside":
                raise InputError("Every file of the outside folder joins. O changes the folder.")
            if source == "stored":
                session.edit(session.editor.toggle_stored(name))
            elif source:
                session.edit(session.editor.toggle(name, self.depth))

    def action_fill(self) -> None:
        session, keys = app_of(self).session, (row.key or "" for row in self.rows)
        listed = [key.removeprefix("model ") for key in keys if key.startswith("model ")]
        names = dict.fromkeys([*session.editor.layers[self.depth - 1], *listed])
        with notify_errors(self):
            session.edit(session.editor.fill(self.depth, tuple(names)))

    def action_select(self) -> None:
        self._edit(self.model)

    def _edit(self, name: str | None) -> None:
        if name:
            self.app.push_screen(Params(name))

    def action_variant(self) -> None:
        session, original = app_of(self).session, self.model
        if not original:
            return

        def clone(name: str) -> None:
            session.edit(session.editor.clone(original, name, self.depth))
            self.go_to(f"model {name}")

        ask = Ask(
            "Variant",
            f"A name for the copy of {original}",
            session.editor.free_name(original),
            clone,
        )
        self.app.push_screen(ask, self._edit)

    def action_forget(self) -> None:
        session = app_of(self).session
        if self.model in session.recipe.model:
            with notify_errors(self):
                session.edit(session.editor.forget(self.model))

    def cell_clicked(self, column: int, again: bool) -> None:
        if column == 0 or not self.model:
            self.action_pick()
        else:
            super().cell_clicked(column, again)
