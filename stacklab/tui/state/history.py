"""The lab's runs, read for a list."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from stacklab.errors import StacklabError
from stacklab.events import Result
from stacklab.lab.runs import Lab, Remarks, Run, State
from stacklab.recipe import Recipe


@dataclass(frozen=True)
class Entry:
    run: Run
    recipe: Recipe
    state: State
    result: Result | None
    remarks: Remarks


def entries(lab: Lab) -> Iterator[Entry]:
    """The newest first. A run whose recipe cannot be read is passed over."""
    for run in reversed(lab.runs()):
        with suppress(StacklabError):
            yield Entry(run, run.recipe(), run.state(), run.result(), run.remarks())
