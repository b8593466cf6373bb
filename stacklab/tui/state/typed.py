"""The values of what the user types. Nothing typed is None."""

import math
from contextlib import suppress
from pathlib import Path

from stacklab.errors import InputError


def number(text: str) -> float | None:
    """A decimal comma is refused, since 1,250 could be either of two numbers."""
    if not text:
        return None
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise InputError(f"Give a number such as 0.8125, or nothing, not {text!r}.")


def count(text: str) -> int | None:
    if text and not (text.isdecimal() and int(text)):
        raise InputError(f"Give a whole number from 1, or nothing, not {text!r}.")
    return int(text) if text else None


def choice(text: str, *options: str) -> str | None:
    """One of the options, of which the first letters are enough."""
    found = next((option for option in options if option.startswith(text.casefold())), None)
    if text and not found:
        raise InputError(f"Give {' or '.join(options)}, not {text!r}.")
    return found if text else None


def path(text: str) -> Path:
    if not text:
        raise InputError("Give the name of a file.")
    try:
        return Path(text).expanduser()
    except RuntimeError as error:
        raise InputError(f"That is not a valid file name: {error}") from None


def output_path(text: str) -> Path:
    """The path of a file to write."""
    try:
        if (found := path(text)).is_dir():
            raise InputError("Give the name of a file.")
    except OSError as error:
        raise InputError(f"That is not a valid file name: {error}") from None
    return found
