"""A user's metric as a run keeps it: what it asks for, without its function."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self

from stacklab.core import Array
from stacklab.core.targets import Targets
from stacklab.errors import InputError
from stacklab.events import Loaded, Record
from stacklab.lab.runs import RunFolder
from stacklab.metrics.builtin import Metric, MetricFunction, Weights
from stacklab.metrics.lookup import metric_named
from stacklab.metrics.objective import Objective
from stacklab.recipe import Task
from stacklab.user_code.modules import own_fingerprint


@dataclass(frozen=True)
class LoadedOnUse:
    """A metric's function whose code is loaded only when it has to score something."""

    load: Callable[[], MetricFunction]

    def __call__(self, truth: Array, answer: Array, weights: Weights) -> float:
        return self.load()(truth, answer, weights)


class SavedMetric(Record):
    traits: dict[str, Any]  # the fields of its Metric, but for the function
    source: str | None  # a fingerprint of its code
    score: float | None  # what it gave the stack's answers

    @classmethod
    def of(cls, metric: Metric, score: float | None) -> Self:
        traits = {f.name: getattr(metric, f.name) for f in fields(metric) if f.name != "function"}
        return cls(traits=traits, source=own_fingerprint(metric.name), score=score)

    @classmethod
    def of_0_1(cls, run: RunFolder, answers: Array) -> Self:
        """Release 0.1 kept only the name, but the stack's answers show what the metric took."""
        result, events = run.result(), run.events()[0]
        assert result
        needs = "probabilities" if answers.dtype.kind == "f" else "labels"
        traits = {
            "name": result.metric,
            "needs": "values" if result.task == "regression" else needs,
            "greater_is_better": all(e.greater_is_better for e in events if isinstance(e, Loaded)),
            "built_in": False,
        }
        return cls(traits=traits, source=None, score=result.stack.score)

    def objective(
        self, task: Task, classes: int, run_id: str, scored: Callable[[], tuple[Targets, Array]]
    ) -> Objective:
        """The user's code is imported, and checked, only when the metric has to score something.

        `scored` gives the rows and answers on which it must still give its score.
        """
        name = self.traits["name"]
        advice = f"Restore it to score the run {run_id} again, or start a new run."

        @cache
        def imported() -> Metric:
            try:
                metric = metric_named(name, task)
            except InputError as error:
                raise InputError(f"{str(error).rstrip('.')}. {advice}") from None
            if not self._is_unchanged(Objective(task, classes, metric), *scored()):
                raise InputError(f"The metric {name} has changed. {advice}")
            return metric

        traits: dict[str, Any] = self.traits | {"tasks": (task,)}
        metric = Metric(function=LoadedOnUse(lambda: imported().function), **traits)
        return Objective(task, classes, metric)

    def _is_unchanged(self, objective: Objective, targets: Targets, answers: Array) -> bool:
        metric = objective.metric
        if self.source not in (None, own_fingerprint(metric.name)):
            return False
        if any(getattr(metric, key) != self.traits[key] for key in ("needs", "greater_is_better")):
            return False
        score = objective.score(targets, answers)
        return self.score is None or math.isclose(score, self.score, rel_tol=1e-6)
