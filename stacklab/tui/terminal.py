"""Adapting to the terminal: its colours, its character set, and a dropped connection."""

import codecs
import locale
import os
import select
import signal
import sys
from dataclasses import replace
from threading import Thread

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import BUILTIN_THEMES, Theme

DARK = Theme(
    "stacklab-dark",
    primary="#7aa9f7",
    secondary="#c4a0f5",
    accent="#7aa9f7",
    success="#8ccf8a",
    warning="#e8bd6d",
    error="#f28086",
    foreground="#d6dae3",
    background="#16181f",
    surface="#1e212b",
    panel="#1e212b",
    variables={"border-blurred": "#3b4152", "block-cursor-background": "#2c3854"},
)
LIGHT = Theme(
    "stacklab-light",
    primary="#1f5fc4",
    secondary="#8443c9",
    accent="#1f5fc4",
    success="#23803a",
    warning="#9c6200",
    error="#c42b38",
    foreground="#1c2029",
    background="#fbfbf9",
    surface="#eff0f2",
    panel="#eff0f2",
    dark=False,
    variables={"border-blurred": "#bfc4ce", "block-cursor-background": "#d8e4f8"},
)
# The terminal's own sixteen colours, on its own background.
PLAIN = replace(
    BUILTIN_THEMES["ansi-dark"],
    name="stacklab-plain",
    primary="ansi_cyan",
    secondary="ansi_magenta",
    variables=BUILTIN_THEMES["ansi-dark"].variables
    | {"border": "ansi_cyan", "border-blurred": "ansi_default"},
)
THEMES = (DARK, LIGHT, PLAIN)

_ASCII_FALLBACKS = {
    "+": "╭╮╰╯┌┐└┘┏┓┗┛├┤┬┴┼┣┫┳┻┠┨┯┷╋",
    "-": "─╸–",
    "|": "│┃▏▕▌▐▊▎",
    "=": "━≡",
    "#": "■█▆▇",
    ":": "▃▄▅",
    "_": "▁▂",
    ">": "▸›→▶",
    "<": "‹←",
    ".": "·",
    "*": "✓★•●" + "".join(map(chr, range(0x2801, 0x2900))),
    "x": "✗×",
    "~": "±…",
    "v": "▼↓▾",
    "^": "▲↑▴",
    " ": "\u2800▔",
}
_ASCII = {glyph: plain for plain, glyphs in _ASCII_FALLBACKS.items() for glyph in glyphs}


def initial_theme(colours: str | None) -> str:
    if "NO_COLOR" in os.environ or colours in (None, "standard"):
        return PLAIN.name
    return LIGHT.name if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else DARK.name


class PrintableFilter(LineFilter):
    """Replaces the characters that the terminal cannot show, in other libraries' text too."""

    def __init__(self) -> None:
        super().__init__()
        names = (locale.getencoding(), getattr(sys.__stderr__, "encoding", "utf-8"))
        self._non_utf8 = [name for name in names if codecs.lookup(name).name != "utf-8"]

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [self._filter(segment) for segment in segments]

    def _filter(self, segment: Segment) -> Segment:
        if segment.text.isprintable() and (not self._non_utf8 or segment.text.isascii()):
            return segment
        return Segment("".join(map(self._replace, segment.text)), segment.style)

    def _replace(self, char: str) -> str:
        if self._non_utf8 and char in _ASCII:
            return _ASCII[char]
        encodable = all(char.encode(name, "ignore") for name in self._non_utf8)
        if encodable and (char.isprintable() or char == "\u3000"):
            return char
        return "?" * cell_len(char)


def exit_on_hangup() -> None:
    """Textual spins on a dead terminal if SIGHUP is ignored or never sent. Nothing needs saving."""

    def watch() -> None:
        terminal = select.poll()
        terminal.register(0, select.POLLHUP)
        if terminal.poll()[0][1] & select.POLLHUP:
            os._exit(128 + signal.SIGHUP)

    Thread(target=watch, daemon=True).start()
