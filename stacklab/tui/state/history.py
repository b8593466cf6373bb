"""The lab's runs, for the history and the start screen."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stacklab.errors import StacklabError
from stacklab.events import Loaded, Result
from stacklab.lab.runs import Annotations, Lab, RunFolder, State
from stacklab.recipe import Recipe
from stacklab.tui.state.recipe_history import data_key

ORDERS = ("started", "score", "LB", "time")


@dataclass(frozen=True)
class HistoryEntry:
    run: RunFolder
    recipe: Recipe
    state: State
    result: Result | None
    annotations: Annotations
    data: Path | None  # the key of its data
    loaded: Loaded | None
    stopped: bool

    @property
    def remark(self) -> str:
        """How it ended, unless it simply finished."""
        return "stopped" if self.stopped else "" if self.state == "finished" else self.state

    @property
    def score(self) -> float | None:
        return self.result.stack.score if self.result else None

    @property
    def sign(self) -> int:
        """1 if a greater score is better, and otherwise -1."""
        return -1 if self.loaded and not self.loaded.greater_is_better else 1

    @property
    def contest(self) -> tuple[object, ...]:
        """Scores are compared only among runs that share this: the data, targets and metric."""
        targets = tuple(self.result.targets) if self.result else ()
        target, metric = (self.loaded.target, self.loaded.metric) if self.loaded else ("", "")
        return self.data, targets or (target,), metric

    @property
    def model_names(self) -> list[str]:
        if not self.result:
            return list(self.recipe.models or ())
        results = self.result.targets.values() or [self.result]
        return list(dict.fromkeys(m.label for one in results for m in one.finished_models))


def entries(lab: Lab) -> Iterator[HistoryEntry]:
    """The newest first. A run whose recipe cannot be read is skipped."""
    for run in reversed(lab.runs()):
        with suppress(StacklabError):
            recipe, state, result = run.recipe(), run.state(), run.result()
            stopped = state != "running" and run.was_stopped(result)
            yield HistoryEntry(
                run,
                recipe,
                state,
                result,
                run.annotations(),
                data_key(recipe),
                run.loaded(),
                stopped,
            )


def best_runs(runs: Sequence[HistoryEntry]) -> set[str]:
    """The ids of the best of each contest, or the oldest of equals. No optimistic score wins."""
    honest = [entry for entry in runs if entry.result and not entry.result.stack.optimistic]
    best: dict[object, str] = {}
    for entry in in_order(honest[::-1], "score"):
        if entry.score is not None:
            best.setdefault(entry.contest, entry.run.id)
    return set(best.values())


def in_order(runs: Sequence[HistoryEntry], order: str) -> list[HistoryEntry]:
    """The newest, best or quickest first, and those without a value last."""

    def rank(entry: HistoryEntry) -> tuple[bool, str, float]:
        if order == "time":
            return entry.result is None, "", entry.result.seconds if entry.result else 0
        score = entry.score if order == "score" else entry.annotations.leaderboard
        return score is None, str(entry.contest), -entry.sign * (score or 0)

    return list(runs) if order == "started" else sorted(runs, key=rank)
