"""A rounded box with a title and a status set into its top edge."""

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from stacklab.tui.styles import KEY, Cell
from stacklab.tui.widgets.text import content


class PanelHeader(Widget):
    """The top border. It is a widget because changing `border_title` redraws the whole box."""

    ALLOW_SELECT = False

    def __init__(self, title: str, hotkey: str) -> None:
        super().__init__()
        self.title, self.hotkey = title, hotkey
        self.status: Cell = ""
        self.active = False

    def render(self) -> Content:
        width = self.size.width
        title = content(" ", (self.hotkey and f"{self.hotkey} ", KEY), self.title, " ")
        title = title.truncate(max(width - 4, 1), ellipsis=True).stylize_before("bold $foreground")
        if self.active and not self.screen.is_modal:
            title = Content(title.plain).stylize(f"reverse {KEY}")
        status, room = content(self.status), width - title.cell_length - 7
        if status and room > 3:
            status = Content.assemble(" ", status.truncate(room, ellipsis=True), " ")
        else:
            status = Content()
        rule = "─" * (width - 4 - title.cell_length - status.cell_length)
        return Content.assemble("╭─", title, rule, status.stylize_before("$foreground"), "─╮")


class Panel(Widget):
    def __init__(
        self, title: str, *children: Widget, hotkey: str = "", id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.header = PanelHeader(title, hotkey)
        self._body = Vertical(*children, classes="body")

    def compose(self) -> ComposeResult:
        yield self.header
        yield self._body

    def on_descendant_focus(self) -> None:
        self._highlight(True)

    def on_descendant_blur(self) -> None:
        self._highlight(self.has_focus_within)

    def _highlight(self, active: bool) -> None:
        """Only the title changes: a border in another colour would lay out the whole screen."""
        self.header.active = active
        self.header.refresh()

    def set_status(self, status: Cell, title: str | None = None) -> None:
        wanted = (self.header.title if title is None else title, status)
        if wanted != (self.header.title, self.header.status):
            self.header.title, self.header.status = wanted
            self.header.refresh()
