"""Small questions. Each hands its answer to `then`, and stays open if that refuses it."""

from collections.abc import Callable, Iterator, Sequence
from inspect import isawaitable
from typing import ClassVar

from textual import work
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Input

from stacklab.errors import StacklabError
from stacklab.tui.format import KEY, MUTED, Cell
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import key
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import Field, PlainText


class Ask(Dialog[str]):
    def __init__(
        self, title: str, about: str, value: str, then: Callable[[str], object] = lambda text: None
    ) -> None:
        super().__init__(title, "-small")
        self._about, self._then = about, then
        self.field = Field(value)

    def body(self) -> Iterator[Widget]:
        yield PlainText((self._about, MUTED))
        yield self.field

    def on_input_submitted(self) -> None:
        if (text := self.meant()) is not None:
            self.offer(text)

    def meant(self) -> str | None:
        return self.field.value.strip()

    def offer(self, text: str) -> None:
        self._try(text)

    @work(exclusive=True)
    async def _try(self, text: str) -> None:
        try:
            if isawaitable(outcome := self._then(text)):
                await outcome
        except StacklabError as error:
            self.complain(error)
        else:
            self.answer(text)


class Choose(Ask):
    """Typing narrows the list. With `free`, what is typed can be the answer itself."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-8)", show=False),
        Binding("pagedown", "move(8)", show=False),
    ]

    def __init__(
        self,
        title: str,
        about: str,
        options: Sequence[str],
        now: str,
        then: Callable[[str], object],
        free: bool = False,
    ) -> None:
        super().__init__(title, about, "", then)
        self._options, self._now, self._free = options, now, free
        self.field.placeholder = "type a value, or search" if free else "type to search"
        self.choices = TableView(keeps_cursor=True)
        self.choices.can_focus = False
        self.choices.styles.height = min(len(options) + free, 10)

    def body(self) -> Iterator[Widget]:
        yield from super().body()
        yield self.choices

    def on_mount(self) -> None:
        self.narrow()
        self.choices.go_to(self._now)

    def on_input_changed(self, event: Input.Changed) -> None:
        self.narrow()

    def narrow(self) -> None:
        typed = self.field.value.strip()
        found = [option for option in self._options if typed.casefold() in option.casefold()]
        if typed in found or (self._free and typed):
            # A number is meant as it is typed; a word is more likely the start of a name.
            first = typed in found or typed[0].isdigit()
            found = list(dict.fromkeys([typed, *found] if first else [*found, typed]))
        rows = [TableRow(name, [("✓" * (name == self._now), KEY), name]) for name in found]
        changed = rows != self.choices.rows
        self.choices.show([TableColumn(least=1), TableColumn(flex=True, gap=1)], rows)
        if typed and found and changed:
            self.choices.go_to(found[0])

    def action_move(self, step: int) -> None:
        self.choices.action_move(step)

    def meant(self) -> str | None:
        self.narrow()
        return self.choices.key

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        self.offer(event.key)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("y", "yes", "yes", "Go ahead"),
        Binding("enter", "yes", show=False),
        key("n", "close", "no", "Leave it"),
    ]

    def __init__(self, title: str, question: str) -> None:
        super().__init__(title, "-small")
        self._question = question

    def body(self) -> Iterator[Widget]:
        yield PlainText(self._question)

    def action_yes(self) -> None:
        self.answer(True)


class TableDialog(Dialog[None]):
    def __init__(
        self, title: str, columns: Sequence[TableColumn], rows: Sequence[TableRow]
    ) -> None:
        super().__init__(title, "-large")
        self._contents = columns, rows

    def body(self) -> Iterator[Widget]:
        yield TableView()

    def on_mount(self) -> None:
        self.query_one(TableView).show(*self._contents)


class Read(Dialog[None]):
    """Text of any length."""

    def __init__(self, title: str, *text: Cell) -> None:
        super().__init__(title)
        self._text = text

    def body(self) -> Iterator[Widget]:
        yield VerticalScroll(PlainText(*self._text), classes="prose")
