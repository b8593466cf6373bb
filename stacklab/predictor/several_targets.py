"""The predictor of a run with several targets: a stack for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stacklab.data.names import match_names, quote_list
from stacklab.data.submission.joint_format import JointFormat
from stacklab.errors import InputError, for_the_target
from stacklab.events import Score, mean_of
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.lab.targets import finished_targets, joint_format
from stacklab.predictor.evaluation import Evaluation, evaluate
from stacklab.predictor.from_run import predictor_of_run
from stacklab.predictor.predictions import notes_to_show
from stacklab.predictor.trained import TrainedStack
from stacklab.recipe import Task


@dataclass(frozen=True, repr=False, eq=False)
class TrainedTargets:
    stacks: dict[str, TrainedStack]
    format: JointFormat

    def with_task(self, tasks: Sequence[Task], asked_by: str) -> list[str]:
        """The targets that an option or a method applies to."""
        if names := [name for name, stack in self.stacks.items() if stack.schema.task in tasks]:
            return names
        raise InputError(f"{asked_by} is for {' or '.join(tasks)} targets, and there is none.")

    def with_side_table(self, newer: Path, notes: list[str]) -> "TrainedTargets":
        stacks = {name: own.with_side_table(newer, notes) for name, own in self.stacks.items()}
        return TrainedTargets(stacks, self.format)


Trained = TrainedStack | TrainedTargets


def trained_of_run(run: RunFolder, notes: list[str]) -> Trained:
    if not (runs := finished_targets(run)):
        return predictor_of_run(RunArtifacts(run), notes)
    stacks = {name: predictor_of_run(RunArtifacts(own), notes) for name, own in runs.items()}
    return TrainedTargets(stacks, joint_format(run))


def evaluate_targets(first: Trained, rows: Any, other: Trained | None = None) -> Evaluation:
    """As `evaluate`, for any number of targets. Several get their mean, if they share a metric."""
    if isinstance(first, TrainedStack) and not isinstance(other, TrainedTargets):
        return evaluate(first, rows, other)
    targets = {}
    for name, ours, theirs in _pairs(first, other):
        with for_the_target(name):
            targets[name] = evaluate(ours, rows, theirs)
    evaluations = list(targets.values())
    metrics = list(dict.fromkeys(one.metric for one in evaluations))
    mean = Score.mean(evaluations)
    if len(metrics) > 1:
        mean = Score(score=None, interval=None, rows=mean.rows)
    return Evaluation(
        **dict(mean),
        run=evaluations[0].run.partition(":")[0],
        metric=",".join(metrics),
        cv_score=mean_of([one.cv_score for one in evaluations]) if len(metrics) == 1 else None,
        cv_metric=",".join(metrics),
        cv_optimistic=any(one.cv_optimistic for one in evaluations),
        notes=notes_to_show(note for one in evaluations for note in one.notes),
        targets=targets,
    )


def _pairs(
    first: Trained, other: Trained | None
) -> Iterator[tuple[str, TrainedStack, TrainedStack | None]]:
    ours, theirs = _by_target(first), _by_target(other) if other else {}
    matched = match_names(ours, theirs)
    if theirs and not len(matched) == len(ours) == len(theirs):
        raise InputError(
            f"One predicts {quote_list(ours)} and the other {quote_list(theirs)}, so they cannot "
            "be compared. One target of a run is named as in last:TARGET."
        )
    for name, stack in ours.items():
        yield name, stack, theirs[matched[name]] if theirs else None


def _by_target(trained: Trained) -> dict[str, TrainedStack]:
    if isinstance(trained, TrainedTargets):
        return trained.stacks
    return {trained.schema.target: trained}
