"""The best smaller stack of a finished run: the score that it gives up, and the time it saves."""

import timeit
from dataclasses import dataclass, replace

import pandas as pd

from stacklab.analysis.restack import combiner_inputs, score_stack
from stacklab.engine.ensemble.evaluation import FittedEnsemble, StackFit
from stacklab.engine.ensemble.significance import paired_gain
from stacklab.engine.ensemble.subset import FittedSubset, SubsetCombiner
from stacklab.engine.members import Member
from stacklab.engine.stack import FittedStack
from stacklab.errors import InputError
from stacklab.events import Result, label
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.model_check import check_rows, load_checked_model
from stacklab.lab.saved_model import SavedModel
from stacklab.predictor.from_run import predictor_of_stack
from stacklab.predictor.pipeline import NewRows, StackPipeline
from stacklab.predictor.trained import TrainedStack
from stacklab.run.model_names import combiner_name
from stacklab.run.model_specs import make_combiner
from stacklab.score_text import format_score, gain_sentence

_ABOUT_PICKS = "Each fold was scored with the models that the other folds picked, which may differ."


@dataclass(frozen=True)
class PruningReport:
    """The smaller stack beside the run's full one. A positive gain is better, as everywhere."""

    members: list[str]  # the labels of those that predict
    full_members: int
    metric: str
    score: float | None
    full_score: float | None
    is_full: bool = False  # the run's own stack was small enough
    optimistic: bool = False  # one of the two scores is
    gain: float | None = None
    gain_interval: tuple[float, float] | None = None
    timed_rows: int = 0  # 0 where the two could not be timed
    seconds: float | None = None
    full_seconds: float | None = None

    def lines(self) -> list[str]:
        if self.is_full:
            return [f"The stack needs only {', '.join(self.members)}, so nothing is given up."]
        kept = f"Kept {len(self.members)} of {self.full_members} models: {', '.join(self.members)}."
        return [kept, self._about_score(), _ABOUT_PICKS, self._about_time()]

    def _about_score(self) -> str:
        if self.score is None or self.full_score is None:
            return f"{self.metric} cannot score both stacks."
        score, full = format_score(self.score), format_score(self.full_score)
        scores = f"{self.metric} {score}, and {full} for the full stack"
        if self.optimistic:
            return f"{scores}. At least one of the two is optimistic, so they do not compare."
        if self.gain is None or self.gain_interval is None:
            return f"{scores}, cross-fitted."
        rise = self.score - self.full_score
        gain = gain_sentence(self.metric, self.gain, self.gain_interval, "the full stack", rise)
        return f"{scores}, cross-fitted. {gain}."

    def _about_time(self) -> str:
        if self.seconds is None or self.full_seconds is None:
            return "The time is not compared, since the run keeps no rows that both can predict."
        return (
            f"Predicting {self.timed_rows} rows takes {1000 * self.seconds:,.1f} ms, and "
            f"{1000 * self.full_seconds:,.1f} ms with the full stack."
        )


def smaller_predictor(
    artifacts: RunArtifacts, max_models: int, notes: list[str]
) -> tuple[TrainedStack, PruningReport]:
    """A later layer's member counts with all that it reads. Members from --oof are left out."""
    if max_models < 1:
        raise InputError(f"--max-models must be at least 1, not {max_models}.")
    candidates = artifacts.members(_labels_with_models(artifacts, notes))
    has_all_models = len(candidates) == len(artifacts.labels)
    saved = load_checked_model(artifacts, notes)
    full_stack = saved.stack()
    if has_all_models and len(full_stack.needed) <= max_models:
        whole = predictor_of_stack(saved, full_stack, artifacts.oof(STACK), artifacts.result)
        return whole, replace(_report(whole, full_stack, artifacts), is_full=True)

    subset, stack_fit = _cross_fit_subset(artifacts, candidates, max_models, full_stack)
    kept = [candidates[index].label for index in subset.kept]
    if not full_stack.needed.issuperset(kept):  # the check above passed over those of weight 0
        saved = load_checked_model(artifacts, notes, also_needed=kept)
        notes[:] = dict.fromkeys(notes)
    final = FittedEnsemble(subset.blend, stack_fit.final.decision)
    stack = _only(saved.stack(), kept, final)
    result = _result_of(artifacts, candidates, stack, stack_fit)
    predictor = predictor_of_stack(saved, stack, stack_fit.oof, result)

    report = _with_gain(_report(predictor, full_stack, artifacts), artifacts, stack_fit)
    return predictor, _with_times(report, saved, predictor.pipeline) if has_all_models else report


def _labels_with_models(artifacts: RunArtifacts, notes: list[str]) -> list[str]:
    first_layer = artifacts.records[0]
    outside = [name for name, record in first_layer.items() if not record.models]
    if not outside:
        return artifacts.labels
    if len(outside) == len(first_layer):
        raise InputError(
            f"The run {artifacts.run.id} cannot predict new rows: its whole first layer came "
            "from --oof, so the lab has the predictions but not the models."
        )
    later = ", and so are the later layers" if len(artifacts.layers) > 1 else ""
    notes.append(f"The lab has no model for {', '.join(outside)}, which is left out{later}.")
    return [name for name in first_layer if name not in outside]


def _cross_fit_subset(
    artifacts: RunArtifacts, candidates: list[Member], limit: int, full_stack: FittedStack
) -> tuple[FittedSubset, StackFit]:
    """Each fold is predicted by members that were picked without it."""
    combiner = make_combiner(artifacts.recipe, artifacts.objective, artifacts.schema.classes)
    inputs, _ = combiner_inputs(artifacts, candidates, combiner)
    layers = [member.layer for member in candidates]
    picking = SubsetCombiner(combiner, limit, layers, full_stack.combines_all)
    stack_fit = artifacts.evaluator.cross_fit(picking, inputs)
    assert isinstance(stack_fit.final.blend, FittedSubset)
    return stack_fit.final.blend, stack_fit


def _only(stack: FittedStack, kept: list[str], final: FittedEnsemble) -> FittedStack:
    layers = [
        {name: models for name, models in members.items() if label(name, layer) in kept}
        for layer, members in enumerate(stack.layers, 1)
    ]
    return replace(stack, layers=[members for members in layers if members], final=final)


def _result_of(
    artifacts: RunArtifacts, candidates: list[Member], stack: FittedStack, stack_fit: StackFit
) -> Result:
    """Any fold may have picked any candidate, so one that is optimistic makes the score so."""
    scored = score_stack(artifacts, candidates, combiner_name(artifacts.recipe), stack_fit)
    weights = stack.final.weights(stack.combined)
    models = [
        model.model_copy(update={"weight": weights.get(model.label)})
        for model in artifacts.result.models
    ]
    changed = {"models": models, "stack": scored, "combined": stack.combined}
    return artifacts.result.model_copy(update=changed)


def _report(
    predictor: TrainedStack, full_stack: FittedStack, artifacts: RunArtifacts
) -> PruningReport:
    smaller, full = predictor.result.stack, artifacts.result.stack
    return PruningReport(
        members=[name for name in artifacts.labels if name in predictor.pipeline.stack.needed],
        full_members=len(full_stack.needed),
        metric=artifacts.result.metric,
        score=smaller.score,
        full_score=full.score,
        optimistic=smaller.optimistic or full.optimistic,
    )


def _with_gain(
    report: PruningReport, artifacts: RunArtifacts, stack_fit: StackFit
) -> PruningReport:
    targets = artifacts.targets[artifacts.scored]
    gain = paired_gain(artifacts.objective, targets, stack_fit.answers, artifacts.answers())
    if gain is None or report.optimistic:
        return report
    return replace(report, gain=gain.value, gain_interval=gain.interval())


def _with_times(report: PruningReport, saved: SavedModel, smaller: StackPipeline) -> PruningReport:
    """The rows are kept as this run read them, which a member from the lab may not have."""
    artifacts, rows = saved.artifacts, check_rows(saved.artifacts)
    first_layer = artifacts.records[0].values()
    if rows is None or any(saved.schema_of(one) is not artifacts.schema for one in first_layer):
        return report
    full = replace(smaller, stack=saved.stack())
    seconds, full_seconds = _seconds(smaller, rows), _seconds(full, rows)
    return replace(report, timed_rows=len(rows), seconds=seconds, full_seconds=full_seconds)


def _seconds(pipeline: StackPipeline, rows: pd.DataFrame) -> float:
    """The least of a few tries, since the first also loads the models."""
    return min(timeit.repeat(lambda: pipeline.predict(NewRows([rows])), number=1, repeat=3))
