"""Small dialogs. An input goes to `on_submit`, and its dialog stays open if that raises."""

from collections.abc import Callable, Mapping, Sequence
from inspect import isawaitable

from textual import work
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widget import Widget

from stacklab.errors import StacklabError
from stacklab.tui.styles import KEY, MUTED, Cell
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText, TextField

OnSubmit = Callable[[str], object]


class InputDialog(Dialog[str]):
    def __init__(
        self, title: str, prompt: str, value: str, on_submit: OnSubmit, *below: Widget
    ) -> None:
        self.field, self._on_submit = TextField(value), on_submit
        super().__init__(title, PlainText((prompt, MUTED)), self.field, *below, classes="-small")

    def on_input_submitted(self) -> None:
        if (text := self.selected_value()) is not None:
            self.submit(text)

    def selected_value(self) -> str | None:
        return self.field.value.strip()

    def submit(self, text: str) -> None:
        self._validate(text)

    @work(exclusive=True)
    async def _validate(self, text: str) -> None:
        try:
            if isawaitable(outcome := self._on_submit(text)):
                await outcome
        except StacklabError as error:
            self.show_error(error)
        else:
            self.close_with(text)


class ChoiceDialog(InputDialog):
    """Typing narrows the list. With `free_text`, what is typed can be the answer itself."""

    BINDINGS = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-8)", show=False),
        Binding("pagedown", "move(8)", show=False),
    ]

    def __init__(
        self,
        title: str,
        prompt: str,
        options: Sequence[str],
        current: str,
        on_submit: OnSubmit,
        free_text: bool = False,
        descriptions: Mapping[str, str] | None = None,
    ) -> None:
        self.choices = TableView(keeps_cursor=True)
        super().__init__(title, prompt, "", on_submit, self.choices)
        self._options, self._current, self._free_text = options, current, free_text
        self.field.placeholder = "type a value, or search" if free_text else "type to search"
        self._descriptions = descriptions or {}
        self.set_class(bool(descriptions), "-described")
        self.choices.can_focus = False
        self.choices.styles.height = min(len(options) + free_text, 10)

    def on_mount(self) -> None:
        self.filter_rows()
        self.choices.go_to(self._current)

    def on_input_changed(self) -> None:
        self.filter_rows()

    def filter_rows(self) -> None:
        typed = self.field.value.strip()
        matches = [option for option in self._options if typed.casefold() in option.casefold()]
        if typed in matches or (self._free_text and typed):
            # A number is meant as it is typed; a word is more likely the start of a name.
            goes_first = typed in matches or typed[0].isdigit()
            matches = list(dict.fromkeys([typed, *matches] if goes_first else [*matches, typed]))
        rows = [TableRow(name, self._cells(name)) for name in matches]
        changed = rows != self.choices.rows
        names = TableColumn(flex=not self._descriptions, gap=1)
        self.choices.show([TableColumn(min_width=1), names, TableColumn(flex=True)], rows)
        if typed and matches and changed:
            self.choices.go_to(matches[0])

    def _cells(self, name: str) -> list[Cell]:
        mark = "✓" if name == self._current else ""
        return [(mark, KEY), name, (self._descriptions.get(name, ""), MUTED)]

    def action_move(self, step: int) -> None:
        self.choices.action_move(step)

    def selected_value(self) -> str | None:
        self.filter_rows()
        return self.choices.key

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        self.submit(event.key)


class ConfirmDialog(Dialog[bool]):
    BINDINGS = [
        key("y", "yes", "yes", "Confirm"),
        Binding("enter", "yes", show=False),
        key("n", "close", "no", "Cancel"),
    ]

    def __init__(self, title: str, question: str) -> None:
        super().__init__(title, PlainText(question), classes="-small")

    def action_yes(self) -> None:
        self.close_with(True)


class TableDialog(Dialog[None]):
    def __init__(self, title: str, columns: list[TableColumn], rows: list[TableRow]) -> None:
        super().__init__(title, TableView(), classes="-large")
        self._contents = columns, rows

    def on_mount(self) -> None:
        self.query_one(TableView).show(*self._contents)


class TextDialog(Dialog[None]):
    def __init__(self, title: str, *text: Cell) -> None:
        super().__init__(title, VerticalScroll(PlainText(*text), classes="prose"))
