"""What --gap may say: a number of rows, a span of time, or a span of a numeric time column."""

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
class Gap:
    size: float
    unit: Literal["rows", "seconds", "units"]  # "units" are those of a numeric time column

    @classmethod
    def of(cls, text: str) -> "Gap":
        if found := re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?([a-z]*)", text.strip().lower()):
            size, word = float(found[1]), found[2]
            if word in _SECONDS:
                return cls(size * _SECONDS[word], "seconds")
            if word in ("unit", "units"):
                return cls(size, "units")
            if word in ("", "row", "rows") and size.is_integer():
                return cls(size, "rows")
        raise ValueError(
            f"--gap {text!r} is not a whole number of rows, a span such as 30s, 15min, 12h, 7d "
            "or 2w, or a span of a numeric --time column such as 3units"
        )
