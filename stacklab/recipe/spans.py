"""Spans along the --time column, as --gap and a join's lag write them."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "min mins minute minutes",
    3_600: "h hr hrs hour hours",
    86_400: "d day days",
    604_800: "w wk week weeks",
}
_SECONDS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}


def gap_as_text(value: object) -> str:
    """A recipe may give a number, and Python code a timedelta."""
    return f"{value.total_seconds():f}s" if isinstance(value, timedelta) else str(value)


@dataclass(frozen=True)
class Span:
    size: float
    unit: Literal["rows", "seconds", "units"]  # "units" are those of a numeric time column


def parse_span(text: str, default_unit: Literal["rows", "units"]) -> Span | None:
    """None if it is no span. There is no unit "m", which could be minutes or months."""
    if found := re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?([a-z]*)", text.strip().lower()):
        size, word = float(found[1]), found[2] or default_unit
        if word in _SECONDS:
            return Span(size * _SECONDS[word], "seconds")
        if word in ("unit", "units"):
            return Span(size, "units")
        if word in ("row", "rows") and size.is_integer():
            return Span(size, "rows")
    return None


def parse_gap(text: str) -> Span:
    if span := parse_span(text, "rows"):
        return span
    raise ValueError(
        f"--gap {text!r} is not a whole number of rows, a span such as 30s, 15min, 12h, 7d "
        "or 2w, or a span of a numeric --time column such as 3units"
    )
