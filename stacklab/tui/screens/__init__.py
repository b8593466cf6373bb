"""The app's full screens."""

from pkgutil import resolve_name

from stacklab.tui.widgets.page import Page

PAGES = {
    "start": "start:StartScreen",
    "data": "data:DataScreen",
    "models": "stack.screen:StackScreen",
    "plots": "plots.screen:PlotsScreen",
    "history": "history.screen:HistoryScreen",
}


def page_class(name: str) -> type[Page]:
    """Each is imported when it is first opened, to keep the first frame quick."""
    found: type[Page] = resolve_name(f"{__name__}.{PAGES[name]}")
    return found
