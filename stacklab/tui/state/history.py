"""The lab's runs, for the history and the start screen."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from stacklab.errors import StacklabError
from stacklab.events import Result
from stacklab.lab.runs import Annotations, Lab, RunFolder, State
from stacklab.recipe import Recipe


@dataclass(frozen=True)
class HistoryEntry:
    run: RunFolder
    recipe: Recipe
    state: State
    result: Result | None
    annotations: Annotations


def entries(lab: Lab) -> Iterator[HistoryEntry]:
    """The newest first. A run whose recipe cannot be read is skipped."""
    for run in reversed(lab.runs()):
        with suppress(StacklabError):
            yield HistoryEntry(run, run.recipe(), run.state(), run.result(), run.annotations())
