"""A user's metric as a run keeps it: what it asked for, without its function."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stacklab.core import Array
from stacklab.errors import InputError
from stacklab.events import Loaded, Record
from stacklab.metrics.builtin import Metric, Weights
from stacklab.metrics.lookup import metric_named
from stacklab.metrics.objective import Objective
from stacklab.user_code.modules import own_fingerprint

if TYPE_CHECKING:
    from stacklab.lab.artifacts import RunArtifacts


class SavedMetric(Record):
    traits: dict[str, Any]  # the fields of its Metric, but for the function
    source: str | None  # a stamp of its code
    score: float | None  # what it gave the stack's answers


def saved(metric: Metric, score: float) -> SavedMetric:
    names = [field.name for field in fields(metric) if field.name != "function"]
    return SavedMetric(
        traits={name: getattr(metric, name) for name in names},
        source=own_fingerprint(metric.name),
        score=score if math.isfinite(score) else None,
    )


def restored(artifacts: "RunArtifacts") -> Metric:
    """The user's code is not imported before the metric has to score something."""
    kept = artifacts.manifest.own_metric or _derived(artifacts)
    traits: dict[str, Any] = kept.traits | {"tasks": (artifacts.schema.task,)}
    return Metric(function=_OnDemand(artifacts, kept), **traits)


def _derived(artifacts: "RunArtifacts") -> SavedMetric:
    """Release 0.1 kept only the name, but the stack's answers show what the metric took."""
    needs = "probabilities" if artifacts.answers().dtype.kind == "f" else "labels"
    loaded = [event for event in artifacts.run.events()[0] if isinstance(event, Loaded)]
    traits = {
        "name": artifacts.manifest.metric,
        "needs": "values" if artifacts.schema.task == "regression" else needs,
        "greater_is_better": all(event.greater_is_better for event in loaded),
        "built_in": False,
    }
    return SavedMetric(traits=traits, source=None, score=artifacts.result.stack.score)


@dataclass
class _OnDemand:
    artifacts: "RunArtifacts"
    kept: SavedMetric

    def __call__(self, truth: Array, answer: Array, weights: Weights) -> float:
        return self.metric.function(truth, answer, weights)

    @cached_property
    def metric(self) -> Metric:
        name = self.artifacts.manifest.metric
        cure = f"Restore it to score the run {self.artifacts.run.id} again, or start a new run."
        try:
            metric = metric_named(name, self.artifacts.schema.task)
        except InputError as error:
            raise InputError(f"{str(error).rstrip('.')}. {cure}") from None
        if self.kept.source not in (None, own_fingerprint(name)) or not self._scores_as_it_did(
            metric
        ):
            raise InputError(f"The metric {name} has changed. {cure}")
        return metric

    def _scores_as_it_did(self, metric: Metric) -> bool:
        artifacts, then = self.artifacts, self.artifacts.objective
        if (metric.needs, metric.sign) != (then.metric.needs, then.metric.sign):
            return False
        objective = Objective(then.task, then.classes, metric)
        score = objective.score(artifacts.rows[artifacts.scored], artifacts.answers())
        return self.kept.score is None or math.isclose(score, self.kept.score, rel_tol=1e-6)
