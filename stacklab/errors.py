"""The errors that users are meant to read: one line each, with no traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class StacklabError(Exception):
    exit_code = 1


class RunError(StacklabError, RuntimeError):
    """The input was sound, but the run could not finish."""


class InputError(StacklabError, ValueError):
    """A file, flag or recipe has to change. The message says which, and how."""

    exit_code = 2


class SeveralTargets(InputError):
    """The data has several targets. Whoever can take them one by one catches this."""

    def __init__(self, names: Sequence[str], reason: str = "") -> None:
        super().__init__(f"There are {len(names)} targets, and this takes one. Pass --target.")
        self.names, self.reason = tuple(names), reason  # no reason if the user named them


class Stopped(StacklabError):
    """The user ended the run."""

    exit_code = 130


@contextmanager
def for_the_target(name: str) -> Iterator[None]:
    """Among several targets, an error says whose it is."""
    try:
        yield
    except StacklabError as error:
        raise type(error)(f"For the target {printable(name)!r}: {error}") from error.__cause__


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


def first_line(error: BaseException) -> str:
    """Of another library's error, or of one that the user's code raised."""
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]
