"""Numbers, paths and states as the app shows them."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from stacklab.data.names import count_of
from stacklab.errors import printable
from stacklab.events import ModelResult, StackResult
from stacklab.score_text import format_score, format_spread
from stacklab.tui.messages import in_app_terms
from stacklab.tui.styles import BAD, GOOD, KEY, MUTED, WARN, Span

count = count_of


def score(value: float | None) -> str:
    return format_score(value) if value is None or math.isfinite(value) else ""


def spread(value: float | None) -> str:
    return "" if value is None else f"± {format_spread(value)}"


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


def sparkline(counts: Sequence[float], top: float = 0) -> str:
    top = top or max(counts, default=0) or 1
    return "".join(" ▁▂▃▄▅▆▇"[math.ceil(value / top * 7)] for value in counts)


def checkmark(picked: bool) -> Span:
    return ("✓", KEY) if picked else ("·", MUTED)


def verdict(sentence: str, verdict: str) -> list[Span]:
    """The sentence, with the verdict that ends it in colour."""
    before, found, after = sentence.rpartition(verdict)
    colour = {"clear gain": GOOD, "clear loss": BAD}.get(verdict, WARN)
    return [(before, ""), (found + after, f"bold {colour}" if found else "")]


def setting_names(keys: Sequence[str]) -> str:
    return ", ".join(keys[:3]) + (f" and {len(keys) - 3} more" if len(keys) > 3 else "")


def optimistic_mark(scored: ModelResult | StackResult | None) -> Span:
    return ("optimistic" if scored and scored.optimistic else "", WARN)


def path(file: Path) -> str:
    """A path as one would type it from here."""
    for prefix, base in (("", Path.cwd()), ("~", Path.home())):
        if file.is_relative_to(base):
            return str(prefix / file.relative_to(base))
    return str(file)


def error(message: object) -> Span:
    return (f"✗ {printable(in_app_terms(str(message)))}" if message else "", BAD)


def legend(marks: Iterable[tuple[str, Span]]) -> list[Span]:
    return [span for name, mark in marks for span in (mark, (f" {name}  ", MUTED))]


def marked_lines(lines: Iterable[tuple[Span, str]], style: str = "") -> list[Span]:
    """Each text on a line of its own, after its mark."""
    spans = [span for mark, text in lines for span in (("\n", ""), mark, (printable(text), style))]
    return spans[1:]


def notes(warnings: Sequence[str], inferred: Sequence[str]) -> list[Span]:
    first = marked_lines((("! ", WARN), in_app_terms(text)) for text in warnings)
    second = marked_lines(((("· ", MUTED), in_app_terms(text)) for text in inferred), MUTED)
    return [*first, ("\n", ""), *second] if first and second else first or second
