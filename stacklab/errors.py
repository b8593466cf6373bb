"""The errors that users are meant to read: one line each, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class StacklabError(Exception):
    exit_code = 1


class RunError(StacklabError, RuntimeError):
    """The input was sound, but the run could not finish."""


class InputError(StacklabError, ValueError):
    """A file, flag or recipe has to change. The message says which, and how."""

    exit_code = 2


class Stopped(StacklabError):
    """The user ended the run."""

    exit_code = 130


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the nearest known one, or lists a few."""
    spelled = {option.casefold(): option for option in known}
    if close := get_close_matches(name.casefold(), spelled, n=1):
        return f"Did you mean {spelled[close[0]]!r}?"
    if not spelled:
        return ""
    listed = ", ".join(list(spelled.values())[:16])
    return f"Choose from {listed}{', ...' if len(spelled) > 16 else '.'}"


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    return InputError(f"Unknown {what} {name!r}. {suggestion(name, known)}".strip())


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that no terminal obeys them."""
    return "".join(
        char if char.isprintable() or char == "\u3000" else repr(char)[1:-1] for char in text
    )


def first_line(error: Exception) -> str:
    """Of another library's error, or of one that the user's code raised."""
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]
