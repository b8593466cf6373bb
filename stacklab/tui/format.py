"""How numbers, paths and states are spelled. Text is never markup: a style rides beside it."""

import math
from collections.abc import Sequence
from pathlib import Path

from stacklab.errors import printable
from stacklab.events import ModelResult, StackResult

Span = tuple[str, str]  # text and its style
Cell = str | Span | list[Span]

MUTED = "dim"
STRONG = "bold"
ACCENT = "$primary"
KEY = "bold $primary"
GOOD = "$success"
WARN = "$warning"
BAD = "$error"

MARKS: dict[str, Span] = {
    "waiting": ("·", MUTED),
    "running": ("▸", f"bold {WARN}"),
    "done": ("■", GOOD),
    "reused": ("≡", ACCENT),
    "failed": ("✗", BAD),
    "skipped": ("-", MUTED),
}


def spans(cell: Cell) -> list[Span]:
    return cell if isinstance(cell, list) else [(cell, "") if isinstance(cell, str) else cell]


def figure(value: float | None, places: int = 4) -> str:
    """With `places` decimals near 1, and about as many digits at any other size."""
    if value is None or not math.isfinite(value):
        return ""
    size = abs(value)
    if size >= 1e9 or 0 < size < 10 ** -(places + 1):
        return f"{value:.{max(places - 3, 1)}e}"
    return f"{value:.{max(places + 1 - len(str(int(size))), 0)}f}"


def spread(value: float | None) -> str:
    return "" if value is None else f"± {figure(value, 3)}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes > 59 else f"{minutes}:{rest:02}"
    )


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else clock(seconds)


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def bar(share: float, width: int) -> str:
    halves = round(min(max(share, 0), 1) * width * 2)
    return ("━" * (halves // 2) + "╸" * (halves % 2)).ljust(width)


def sparkline(counts: Sequence[float]) -> str:
    top = max(counts, default=0) or 1
    return "".join(" ▁▂▃▄▅▆▇"[math.ceil(value / top * 7)] for value in counts)


def tick(picked: bool) -> Span:
    return ("✓", KEY) if picked else ("·", MUTED)


def verdict(words: str) -> Span:
    return words, "bold " + {"clear gain": GOOD, "clear loss": BAD}.get(words, WARN)


def optimism(scored: ModelResult | StackResult | None) -> Span:
    """What stands beside a score that is not clean."""
    return ("optimistic" if scored and scored.optimistic else "", WARN)


def short(path: Path) -> str:
    """A path as one would type it from here."""
    for start, base in (("", Path.cwd()), ("~", Path.home())):
        if path.is_relative_to(base):
            return str(start / path.relative_to(base))
    return str(path)


def bullets(warnings: Sequence[str], facts: Sequence[str]) -> list[Span]:
    lines = [(("! ", WARN), (printable(text), "")) for text in warnings]
    lines += [(("· ", MUTED), (printable(text), MUTED)) for text in facts]
    return [span for line in lines for span in (("\n", ""), *line)][1:]
