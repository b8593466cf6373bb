"""The whole recipe: the models of each layer, the settings, saving and loading."""

from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from stacklab import recipe
from stacklab.errors import InputError, printable
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.files import RECIPES, FileDialog, ask_before_replacing
from stacklab.tui.dialogs.prompts import InputDialog, TextDialog
from stacklab.tui.screens.stack.diagram import StackDiagram, workload
from stacklab.tui.screens.stack.picker import ModelPicker
from stacklab.tui.state import settings, sharing
from stacklab.tui.state.typed import output_path
from stacklab.tui.styles import MUTED, WARN, Span
from stacklab.tui.widgets.base import notify_errors
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import BACK, Page
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.settings import SettingsList
from stacklab.tui.widgets.table_view import TableView
from stacklab.tui.widgets.text import PlainText


class StackScreen(Page):
    AUTO_FOCUS = "ModelPicker"
    MAIN_LIST = ModelPicker
    PALETTE_ACTIONS = ("add_layer", "save", "load", "batch", "outside")
    BINDINGS = [
        key("plus", "add_layer", "layer", "Add a layer"),
        key("minus", "remove_layer", "", "Remove this layer"),
        key("right_square_bracket", "move_layer(1)", "", "Go to the next layer"),
        key("left_square_bracket", "move_layer(-1)", "", "Go to the previous layer"),
        key("s", "save", "save", "Save the recipe"),
        key("l", "load", "", "Load a recipe"),
        key("b", "batch", "batch", "Show and copy the same run as a --batch command"),
        key("O", "outside", "", "Add a folder of outside predictions"),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.picker, self.diagram, self.settings = ModelPicker(), StackDiagram(), SettingsList()
        self._file = Path("recipe.toml")

    def body(self) -> ComposeResult:
        with Horizontal():
            yield Panel("", self.picker, id="layer")
            with Vertical(id="beside"):
                yield Panel("Stack", self.diagram, PlainText(id="work", classes="inset"))
                yield Panel("Recipe", self.settings, id="recipe")
        yield Panel("Batch command", PlainText(id="line", classes="inset"), id="command")

    def redraw(self) -> None:
        editor, picker = self.session.editor, self.picker
        picker.current_layer = min(picker.current_layer, len(editor.layers))
        picker.draw(editor)
        self.diagram.draw_recipe(editor, picker.current_layer)
        self.diagram.go_to(str(picker.current_layer))
        self.settings.draw(settings.STACK, {})
        picked = fmt.count(len(editor.layers[picker.current_layer - 1]), "model")
        hint = " · [ ] other layers" if len(editor.layers) > 1 else ""
        self.set_status("#layer", (picked + hint, MUTED), f"Layer {picker.current_layer}")
        work = workload(editor.plan) if editor.plan and not self.session.error else " "
        self.set_text("#work", (work, MUTED))
        self.set_text("#line", self._command())

    def _command(self) -> list[Span]:
        current = self.session.recipe
        unsaved = sharing.needs_file(current) and not sharing.is_saved(current, self._file)
        warning = "\nSome settings need a recipe file. Save it with s first." if unsaved else ""
        return [(printable(sharing.command(current, self._file)), ""), (warning, WARN)]

    def on_table_view_highlighted(self, event: TableView.Highlighted) -> None:
        if event.table is self.diagram and self.diagram.key:
            self.action_move_layer(int(self.diagram.key) - self.picker.current_layer)

    def action_move_layer(self, by: int) -> None:
        self.picker.current_layer = max(self.picker.current_layer + by, 1)
        self.update()

    def action_add_layer(self) -> None:
        self.session.edit(self.session.editor.add_layer())
        self.action_move_layer(len(self.session.editor.layers))

    def action_remove_layer(self) -> None:
        if self.picker.current_layer == 1:
            raise InputError("Layer 1 cannot be removed. ] goes to the next layer.")
        self.session.edit(self.session.editor.set_layer(self.picker.current_layer, ()))

    def action_outside(self) -> None:
        def set_folder(text: str) -> None:
            self.session.edit(
                settings.FileSetting("oof", "", ("",)).apply(self.session.recipe, text)
            )

        current = fmt.path(oof) if (oof := self.session.recipe.oof) else ""
        prompt = "A folder with NAME_oof.csv and NAME_test.csv, or nothing"
        self.app.push_screen(InputDialog("Outside predictions", prompt, current, set_folder))

    def action_save(self) -> None:
        def write(path: Path) -> None:
            with notify_errors(self):
                sharing.save(self.session.recipe, path)
                self._file = path
                self.main_app.show_message(f"Saved {fmt.path(path)}.")
                self.update()

        def confirm(text: str | None) -> None:
            if text:
                path = output_path(text)
                ask_before_replacing(self, path, partial(write, path))

        def check(text: str) -> None:
            sharing.check_path(self.session.recipe, output_path(text))

        dialog = InputDialog("Save", "The recipe's file", fmt.path(self._file), check)
        self.app.push_screen(dialog, confirm)

    def action_load(self) -> None:
        def load(path: Path) -> None:
            self.session.load_recipe(recipe.load(path))
            self._file = path

        self.app.push_screen(FileDialog("Load a recipe", RECIPES, load))

    def action_batch(self) -> None:
        self.app.copy_to_clipboard(sharing.command(self.session.recipe, self._file))
        note = ("\n\nIt is on the clipboard too, if the terminal allows that.", MUTED)
        self.app.push_screen(TextDialog("Batch command", self._command(), note))
