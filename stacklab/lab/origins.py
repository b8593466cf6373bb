"""The runs that stored members came from, as the user knows them. Both go by a member's key."""

from collections.abc import Callable
from contextlib import suppress

from stacklab.lab.runs import Lab, RunFolder


def run_notes(lab: Lab) -> dict[str, str]:
    return _of_first_run(lab, lambda run: run.annotations().note)


def member_origins(lab: Lab) -> dict[str, str]:
    """The note of its run, or else when that started."""
    return _of_first_run(lab, lambda run: f"run of {run.started:%d %b %H:%M}") | run_notes(lab)


def _of_first_run(lab: Lab, describe: Callable[[RunFolder], str]) -> dict[str, str]:
    """The oldest run that used the member and has a description gives it."""
    found: dict[str, str] = {}
    for run in reversed(lab.runs()):
        if text := describe(run):
            with suppress(OSError):
                found |= dict.fromkeys(run.uses.read_text(errors="replace").split(), text)
    return found
