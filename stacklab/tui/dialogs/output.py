"""The form of an `Output`. It shows the work's progress, and closing it stops the work."""

from textual import work
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll

from stacklab.errors import StacklabError
from stacklab.tui import format as fmt
from stacklab.tui.dialogs.files import ask_before_replacing
from stacklab.tui.state import typed
from stacklab.tui.state.backend import Backend
from stacklab.tui.state.outputs import OUT, Output, Values
from stacklab.tui.state.session import Session
from stacklab.tui.styles import GOOD, MUTED, WARN
from stacklab.tui.widgets.page import Dialog
from stacklab.tui.widgets.text import PlainText, TextField


class OutputDialog(Dialog[str]):
    """It closes with a message, unless there are notes to read."""

    AUTO_FOCUS = "TextField"
    BINDINGS = [
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, output: Output, session: Session) -> None:
        self._output, self._run_view = output, session.require_finished(whole=True)
        result = self._run_view.progress.result
        tasks = {one.task for one in (result, *result.targets.values())} if result else set()
        fields = [field for field in output.fields if not field.tasks or tasks & {*field.tasks}]
        self._inputs = {TextField(field.default): field for field in fields}
        rows = [
            Horizontal(PlainText((field.name, MUTED)), widget, classes="form-row")
            for widget, field in self._inputs.items()
        ]
        outcome = VerticalScroll(PlainText(id="outcome"), classes="prose", can_focus=False)
        super().__init__(output.title, *rows, PlainText(id="description", classes="aside"), outcome)
        self._backend = Backend(self._show_progress)
        self._is_working = False

    def on_mount(self) -> None:
        if any(view.left_out for view in (self._run_view, *self._run_view.targets.values())):
            self.set_text(
                "#outcome", ("! This is of the whole stack, with no member left out.", WARN)
            )

    def on_unmount(self) -> None:
        self._backend.close()

    def _show_progress(self, text: str) -> None:
        if self.is_running:
            self.set_text("#outcome", (text, MUTED))

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, TextField):
            self.set_text("#description", (self._inputs[self.focused].description, MUTED))

    def on_input_submitted(self) -> None:
        values = {field.name: field.default for field in self._output.fields}
        values |= {field.name: widget.value.strip() for widget, field in self._inputs.items()}
        try:
            if self._is_working:
                return
            if OUT in values:
                if (out := typed.path(values[OUT])).is_file():
                    self.session.check_out(out)
                ask_before_replacing(self, out, lambda: self._start(values))
            else:
                self._start(values)
        except (StacklabError, OSError) as error:
            self.show_error(error)

    def _start(self, values: Values) -> None:
        self._is_working = True
        self.show_error("")
        self.set_text("#outcome", ("working… esc stops it", MUTED))
        self._make(values)

    @work
    async def _make(self, values: Values) -> None:
        try:
            notes = await self._output.make(self._backend, self._run_view.run, values)
        except StacklabError as error:
            self.set_text("#outcome", "")
            self.show_error(error)
        else:
            lines = [f"Wrote {values[OUT]}.", *notes] if OUT in values else notes
            first, *others = lines
            self.set_text(
                "#outcome", ("✓ ", GOOD), first, "\n" * bool(others), fmt.notes([], others)
            )
            self.set_text("#description", "")
            self.query(TextField).set(disabled=True)  # later keys must not become another name
            if not notes:
                self.main_app.show_message(first)
                self.close_with(first)
        self._is_working = False
