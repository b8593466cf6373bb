"""Saying how far a slow job has come."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stacklab.errors import printable

Progress = Callable[[str], None]


def no_progress(_text: str) -> None:
    """For a caller that shows none."""


@contextmanager
def progress_line() -> Iterator[Progress]:
    """One line on stderr that is redrawn, or in a log a line now and then. A quick job has none."""
    at_terminal = sys.stderr.isatty()
    due, is_drawn = time.monotonic() + (1 if at_terminal else 5), False

    def show(text: str) -> None:
        nonlocal due, is_drawn
        if time.monotonic() >= due:
            due, is_drawn = time.monotonic() + (0.2 if at_terminal else 10), at_terminal
            text = printable(text)[: shutil.get_terminal_size().columns - 1]
            sys.stderr.write(f"\r{text}\x1b[K" if at_terminal else f"{text}\n")
            sys.stderr.flush()

    try:
        yield show
    finally:
        if is_drawn:
            sys.stderr.write("\r\x1b[K")
