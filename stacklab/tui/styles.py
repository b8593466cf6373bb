"""Styled text. It is never parsed as markup: each piece carries its style beside it."""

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
