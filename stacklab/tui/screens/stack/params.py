"""One model's parameters and tuning. A change is tried on the real estimator before it is kept."""

import json
import tomllib
from collections.abc import Iterator
from typing import Any, ClassVar

from textual.binding import BindingType
from textual.widget import Widget

from stacklab.errors import InputError
from stacklab.recipe import Model, Range
from stacklab.tui.dialogs.prompts import Ask
from stacklab.tui.format import ACCENT, MUTED
from stacklab.tui.state import jobs
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import Dialog, notify_errors
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText

COLUMNS = [
    TableColumn("parameter", most=28),
    TableColumn("value", most=20),
    TableColumn("tuned over", flex=True),
]
TUNE = "(tuning trials)"


class Params(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        enter("select", "change", "Change the value"),
        key("plus", "add", "add", "Set a parameter that is not listed"),
        key("delete,backspace", "reset", "reset", "Go back to the default value"),
    ]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._model = name
        self.table = TableView()

    def body(self) -> Iterator[Widget]:
        yield PlainText((self.session.editor.summary(self.definition.use), MUTED))
        yield self.table

    @property
    def definition(self) -> Model:
        return self.session.editor.definition(self._model)

    def on_mount(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        model, space = self.definition, self.session.editor.space(self._model)
        trials = (str(self.session.recipe.tune), MUTED) if model.tune is None else _own(model.tune)
        rows = [TableRow(TUNE, [TUNE, trials, ""])]
        for name in dict.fromkeys([*space, *model.params]):
            value = _own(model.params[name]) if name in model.params else ("default", MUTED)
            rows.append(TableRow(name, [name, value, (_reach(space.get(name)), MUTED)]))
        self.table.show(COLUMNS, rows)

    def action_select(self) -> None:
        self.table.action_select()

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        name, model = event.key, self.definition
        own = model.params | ({} if model.tune is None else {TUNE: model.tune})
        text = _spelled(own[name]) if name in own else ""
        about = "A value, or nothing for the default"
        self.app.push_screen(Ask(name, about, text, lambda typed: self._put(name, typed)))

    def action_add(self) -> None:
        async def add(text: str) -> None:
            name, _, value = (part.strip() for part in text.partition("="))
            if not (name and value):
                raise InputError("Write it as name = value.")
            await self._put(name, value)
            self.table.go_to(name)

        self.app.push_screen(Ask("Add a parameter", "Such as max_depth = 6", "", add))

    def action_reset(self) -> None:
        with notify_errors(self):
            self._keep(self._changed(self.table.key or TUNE, ""))

    async def _put(self, name: str, text: str) -> None:
        model = self._changed(name, text)
        if profile := self.session.profile:
            await self.session.backend.call(jobs.check_model, self._model, model, profile.task)
        self._keep(model)

    def _keep(self, model: Model) -> None:
        if model != self.definition:
            self.session.edit(self.session.editor.define(self._model, model))
            self.redraw()

    def _changed(self, name: str, text: str) -> Model:
        model = self.definition
        if name == TUNE:
            if text and not text.isdecimal():
                raise InputError("Give a whole number of trials. 0 turns tuning off.")
            return model.model_copy(update={"tune": int(text) if text else None})
        params = {key: value for key, value in model.params.items() if key != name}
        return model.model_copy(update={"params": params | ({name: _read(text)} if text else {})})


def _read(text: str) -> Any:
    """As TOML would, but a bare word is a string."""
    try:
        value = tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")
        return json.loads(json.dumps(value["value"]))
    except (ValueError, TypeError):
        return text


def _spelled(value: object) -> str:
    return str(value) if value is None or isinstance(value, str) else json.dumps(value)


def _own(value: object) -> tuple[str, str]:
    return _spelled(value), ACCENT


def _reach(values: Range | list[Any] | None) -> str:
    if isinstance(values, Range):
        return f"{values.low:g} to {values.high:g}"
    return ", ".join(map(_spelled, values or ()))
