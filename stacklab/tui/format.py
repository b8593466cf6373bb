"""Numbers, paths and states as the app shows them."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from stacklab.data.names import count_of
from stacklab.errors import printable
from stacklab.events import ModelResult, StackResult
from stacklab.tui.styles import BAD, GOOD, KEY, MUTED, WARN, Span

count = count_of


def number(value: float | None, places: int = 4) -> str:
    """With `places` decimals near 1, and about as many digits at any other size."""
    if value is None or not math.isfinite(value):
        return ""
    size = abs(value)
    if size >= 1e9 or 0 < size < 10 ** -(places + 1):
        return f"{value:.{max(places - 3, 1)}e}"
    return f"{value:.{max(places + 1 - len(str(int(size))), 0)}f}"


def spread(value: float | None) -> str:
    return "" if value is None else f"± {number(value, 3)}"


def clock(seconds: float) -> str:
    minutes, seconds = divmod(math.ceil(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else clock(seconds)


def timestamp(when: datetime) -> str:
    return f"{when:%d %b %H:%M}"


def joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def bar(share: float, width: int) -> str:
    halves = round(min(max(share, 0), 1) * width * 2)
    return ("━" * (halves // 2) + "╸" * (halves % 2)).ljust(width)


def sparkline(counts: Sequence[float]) -> str:
    top = max(counts, default=0) or 1
    return "".join(" ▁▂▃▄▅▆▇"[math.ceil(value / top * 7)] for value in counts)


def checkmark(picked: bool) -> Span:
    return ("✓", KEY) if picked else ("·", MUTED)


def verdict(text: str) -> Span:
    return text, "bold " + {"clear gain": GOOD, "clear loss": BAD}.get(text, WARN)


def optimistic_mark(scored: ModelResult | StackResult | None) -> Span:
    return ("optimistic" if scored and scored.optimistic else "", WARN)


def path(file: Path) -> str:
    """A path as one would type it from here."""
    for prefix, base in (("", Path.cwd()), ("~", Path.home())):
        if file.is_relative_to(base):
            return str(prefix / file.relative_to(base))
    return str(file)


def error(message: object) -> Span:
    return (f"✗ {printable(str(message))}" if message else "", BAD)


def legend(marks: Iterable[tuple[str, Span]]) -> list[Span]:
    return [span for name, mark in marks for span in (mark, (f" {name}  ", MUTED))]


def marked_lines(lines: Iterable[tuple[Span, str]], style: str = "") -> list[Span]:
    """Each text on a line of its own, after its mark."""
    spans = [span for mark, text in lines for span in (("\n", ""), mark, (printable(text), style))]
    return spans[1:]


def notes(warnings: Sequence[str], inferred: Sequence[str]) -> list[Span]:
    first = marked_lines((("! ", WARN), text) for text in warnings)
    second = marked_lines(((("· ", MUTED), text) for text in inferred), MUTED)
    return [*first, ("\n", ""), *second] if first and second else first or second
