"""One model's parameters and tuning. A change is tried on the real estimator before it is kept."""

import json
import tomllib
from contextlib import suppress
from functools import partial
from typing import Any

from textual import work

from stacklab.errors import InputError, StacklabError
from stacklab.models.catalogue import with_params
from stacklab.recipe import Model, Range
from stacklab.tui.dialogs.prompts import InputDialog
from stacklab.tui.state import jobs
from stacklab.tui.styles import ACCENT, MUTED, Cell
from stacklab.tui.widgets.columns import TableColumn
from stacklab.tui.widgets.keys import enter, key
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.table_view import TableRow, TableView
from stacklab.tui.widgets.text import PlainText

COLUMNS = [
    TableColumn("parameter", max_width=28),
    TableColumn("value", max_width=20),
    TableColumn("search space", flex=True),
]
COMMON = ("learning_rate", "max_depth", "n_estimators")  # listed for the models that have them
TUNE = "(tuning trials)"


class ParamsDialog(Dialog[None]):
    BINDINGS = [
        enter("select", "change", "Change the value"),
        key("plus", "add", "add", "Set a parameter that is not listed"),
        key("delete,backspace", "reset", "reset", "Reset to the default value"),
    ]

    def __init__(self, name: str) -> None:
        self.table, self._model = TableView(), name
        self._defaults: dict[str, object] = {}
        super().__init__(name, PlainText(id="summary"), self.table)

    @property
    def definition(self) -> Model:
        return self.session.editor.definition(self._model)

    def on_mount(self) -> None:
        self.set_text("#summary", (self.session.editor.summary(self.definition.use), MUTED))
        self.redraw()
        self._find_defaults()

    @work
    async def _find_defaults(self) -> None:
        """They depend on the data. If that cannot be read, the page says why."""
        names = [*self.session.editor.space(self._model), *COMMON]
        with suppress(StacklabError):
            self._defaults = await self.session.default_params(self._model, names)
            self.redraw()

    def redraw(self) -> None:
        model, editor = self.definition, self.session.editor
        space = editor.space(self._model)
        default_trials = (str(editor.recipe.tune), MUTED)
        trials = default_trials if model.tune is None else (str(model.tune), ACCENT)
        rows = [TableRow(TUNE, [TUNE, trials, ""])]
        merged = editor.resolved(self._model).params
        for name in dict.fromkeys([*space, *merged, *self._defaults]):
            style = ACCENT if name in model.params else MUTED
            value = merged.get(name, self._defaults.get(name, "default"))
            shown = f"{value:.3g}" if isinstance(value, float) and name not in merged else value
            cells: list[Cell] = [name, (_format_value(shown), style)]
            rows.append(TableRow(name, [*cells, (_format_space(space.get(name)), MUTED)]))
        self.table.show(COLUMNS, rows)

    def on_table_view_selected(self, event: TableView.Selected) -> None:
        name, model = event.key, self.definition
        own = model.params | ({} if model.tune is None else {TUNE: model.tune})
        text = _format_value(own[name]) if name in own else ""
        prompt = "A value, or nothing for the default"
        self.app.push_screen(InputDialog(name, prompt, text, partial(self._check_and_set, name)))

    def action_add(self) -> None:
        async def add(text: str) -> None:
            name, _, value = (part.strip() for part in text.partition("="))
            if not (name and value):
                raise InputError("Write it as name = value.")
            await self._check_and_set(name, value)
            self.table.go_to(name)

        self.app.push_screen(InputDialog("Add a parameter", "Such as max_depth = 6", "", add))

    def action_reset(self) -> None:
        if self.table.key:
            self._save(self._with_value(self.table.key, ""))

    async def _check_and_set(self, name: str, text: str) -> None:
        model = self._with_value(name, text)
        if profile := self.session.profile:
            await self.session.backend.call(jobs.check_model, self._model, model, profile.task)
        self._save(model)

    def _save(self, model: Model) -> None:
        if model != self.definition:
            self.session.edit(self.session.editor.define(self._model, model))
            self.redraw()

    def _with_value(self, name: str, text: str) -> Model:
        model = self.definition
        if name == TUNE:
            if text and not text.isdecimal():
                raise InputError("Give a whole number of trials. 0 turns tuning off.")
            return model.model_copy(update={"tune": int(text) if text else None})
        if text:
            return with_params(model, {name: _parse_value(text)})
        params = {other: value for other, value in model.params.items() if other != name}
        return model.model_copy(update={"params": params})


def _parse_value(text: str) -> Any:
    """Parse a TOML value. A bare word is a string."""
    try:
        value = tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")
        return json.loads(json.dumps(value["value"]))
    except (ValueError, TypeError):
        return text


def _format_value(value: object) -> str:
    return str(value) if value is None or isinstance(value, str) else json.dumps(value)


def _format_space(values: Range | list[Any] | None) -> str:
    if isinstance(values, Range):
        return f"{values.low:g} to {values.high:g}"
    return ", ".join(map(_format_value, values or ()))
