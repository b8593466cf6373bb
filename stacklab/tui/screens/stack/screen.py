"""The whole recipe: the models of each layer, the settings, and the ways to take it elsewhere."""

from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from stacklab import recipe
from stacklab.errors import InputError, printable
from stacklab.tui.dialogs.files import RECIPES, Browse, typed_path
from stacklab.tui.dialogs.prompts import Ask, Confirm, Read
from stacklab.tui.format import MUTED, WARN, Span, count, short
from stacklab.tui.screens.stack.diagram import Diagram, workload
from stacklab.tui.screens.stack.picker import Picker
from stacklab.tui.state import settings, sharing
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import Page, app_of, notify_errors
from stacklab.tui.widgets.panel import Panel
from stacklab.tui.widgets.settings import Settings
from stacklab.tui.widgets.table_view import TableView
from stacklab.tui.widgets.text import Field, PlainText


class StackScreen(Page):
    AUTO_FOCUS = "Picker"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "search", "search", "Search the models"),
        key("plus", "add_layer", "layer", "Add a layer"),
        key("minus", "remove_layer", "remove layer", "Remove this layer", show=False),
        key("right_square_bracket", "turn(1)", "next", "Go to the next layer", show=False),
        key("left_square_bracket", "turn(-1)", "previous", "Go to the layer before", show=False),
        key("s", "save", "save", "Save the recipe"),
        key("l", "load", "load", "Load a recipe", show=False),
        key("b", "batch", "batch", "Show and copy the same run as a --batch command"),
        key("O", "outside", "outside", "Name a folder of outside predictions", show=False),
        Binding("down", "browse", show=False),
        Binding(
            "escape", "back", "back", tooltip="Clear the search, or go back to the main screen"
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.search = Field(placeholder="/ search")
        self.picker, self.diagram, self.settings = Picker(), Diagram(), Settings()
        self._file = Path("recipe.toml")

    def body(self) -> ComposeResult:
        with Horizontal():
            yield Panel("", self.search, self.picker, id="layer")
            with Vertical(id="beside"):
                yield Panel("Stack", self.diagram, PlainText(id="work", classes="inset"))
                yield Panel("Recipe", self.settings, id="recipe")
        yield Panel("The same run, headless", PlainText(id="line", classes="inset"), id="command")

    def redraw(self) -> None:
        editor, picker = self.session.editor, self.picker
        picker.depth = min(picker.depth, len(editor.layers))
        picker.draw(editor, self.search.value.strip())
        self.diagram.draw(editor, picker.depth)
        self.diagram.go_to(str(picker.depth))
        self.settings.offer(settings.STACK, {})
        picked = count(len(editor.layers[picker.depth - 1]), "model")
        turning = " · [ ] other layers" if len(editor.layers) > 1 else ""
        self.query_one("#layer", Panel).label((picked + turning, MUTED), f"Layer {picker.depth}")
        work = workload(editor.plan) if editor.plan and not self.session.problem else " "
        self.query_one("#work", PlainText).show((work, MUTED))
        self.query_one("#line", PlainText).show(self._command())

    def _command(self) -> list[Span]:
        now = self.session.recipe
        unsaved = sharing.needs_file(now) and not sharing.is_saved(now, self._file)
        warning = "\nFlags cannot say all of this recipe. Save it with s first." * unsaved
        return [(printable(sharing.command(now, self._file)), ""), (warning, WARN)]

    def on_table_view_highlighted(self, event: TableView.Highlighted) -> None:
        if event.rows is self.diagram and self.diagram.key:
            self.action_turn(int(self.diagram.key) - self.picker.depth)

    def on_input_changed(self) -> None:
        self.update()

    def on_input_submitted(self) -> None:
        self.picker.focus()

    def action_search(self) -> None:
        self.search.focus()

    def action_browse(self) -> None:
        self.picker.focus()

    def action_back(self) -> None:
        if self.search.value or self.search.has_focus:
            self.search.clear()
            self.picker.focus()
        else:
            super().action_back()

    def action_turn(self, by: int) -> None:
        self.picker.depth = max(self.picker.depth + by, 1)
        self.update()

    def action_add_layer(self) -> None:
        with notify_errors(self):
            self.session.edit(self.session.editor.add_layer())
            self.action_turn(len(self.session.editor.layers))

    def action_remove_layer(self) -> None:
        with notify_errors(self):
            if self.picker.depth == 1:
                raise InputError("Layer 1 reads the features, so it stays. ] goes to the next.")
            self.session.edit(self.session.editor.fill(self.picker.depth, ()))

    def action_outside(self) -> None:
        def put(text: str) -> None:
            self.session.edit(self.session.recipe.replace(oof=text or None))

        now = self.session.recipe.oof
        about = "A folder with NAME_oof.csv and NAME_test.csv, or nothing"
        self.app.push_screen(Ask("Outside predictions", about, short(now) if now else "", put))

    def action_save(self) -> None:
        def write(path: Path) -> None:
            with notify_errors(self):
                sharing.save(self.session.recipe, path)
                self._file = path
                app_of(self).tell(f"Saved {short(path)}.")
                self.update()

        def named(text: str | None) -> None:
            if text and (path := typed_path(text)).is_file():
                question = Confirm("Replace", f"Replace {short(path)}?")
                self.app.push_screen(question, lambda agreed: write(path) if agreed else None)
            elif text:
                write(path)

        def check(text: str) -> None:
            sharing.check_file(self.session.recipe, typed_path(text))

        self.app.push_screen(Ask("Save", "The recipe's file", short(self._file), check), named)

    def action_load(self) -> None:
        def load(path: Path) -> None:
            self.session.adopt(recipe.load(path))
            self._file = path

        self.app.push_screen(Browse("Load a recipe", RECIPES, load))

    def action_batch(self) -> None:
        self.app.copy_to_clipboard(sharing.command(self.session.recipe, self._file))
        note = ("\n\nIt is on the clipboard too, if the terminal allows that.", MUTED)
        self.app.push_screen(Read("The same run, headless", self._command(), note))
