"""Combining a finished run's members again, without training any of them."""

from collections.abc import Sequence
from dataclasses import replace

from stacklab.analysis.results import Restacked
from stacklab.core import Array
from stacklab.engine.ensemble import greedy
from stacklab.engine.ensemble.combiners import BUILT_IN, MetaLearner
from stacklab.engine.ensemble.evaluation import StackFit
from stacklab.engine.ensemble.thresholds import fit_decision
from stacklab.engine.ensemble.verdict import NAIVE, OPTIMISTIC, verdict
from stacklab.engine.meta_features import MetaFeatures
from stacklab.errors import InputError
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.recipe import Recipe
from stacklab.run.external_members import new_as_missing
from stacklab.run.model_names import combiner_name
from stacklab.run.prepare import PreparedRun, combiner_of


def restack(
    run: RunFolder, labels: Sequence[str] | None = None, combiner: str | None = None
) -> Restacked:
    """By default, the run's own members and combiner."""
    artifacts = RunArtifacts(run)
    recipe = artifacts.recipe.replace(combiner=combiner) if combiner else artifacts.recipe
    labels = list(artifacts.combined if labels is None else labels)
    stacked, _ = combined(artifacts, labels, recipe)
    best = artifacts.result.stack.best_single
    scores = {model.label: model.score for model in artifacts.result.models}
    singles = [(label, scores[label], artifacts.oof(label)) for label in artifacts.layers[0]]
    singles.sort(key=lambda single: single[0] != best)
    name = combiner_name(recipe)
    stack = verdict(artifacts.evaluator, name, stacked, singles, _flaw(artifacts, labels, name))
    shares = stacked.final.blend.shares
    return Restacked(
        stack, {} if shares is None else dict(zip(labels, shares.tolist(), strict=True))
    )


def _flaw(artifacts: RunArtifacts, labels: Sequence[str], combiner: str) -> str | None:
    recipe = artifacts.recipe
    if recipe.mode == "naive":
        return NAIVE
    if recipe.mode == "holdout" or recipe.time:
        return None
    in_release_01 = artifacts.manifest.combined is None
    members = [model for model in artifacts.result.models if model.label in labels]
    optimistic = any(m.optimistic or (in_release_01 and m.layer > 1) for m in members)
    if combiner not in BUILT_IN:
        optimistic |= any(nested is None for nested in artifacts.nested(labels)[1])
    return OPTIMISTIC if optimistic else None


def combined(
    artifacts: RunArtifacts, labels: Sequence[str], recipe: Recipe
) -> tuple[StackFit, Array | None]:
    """The stack of some members, and its test predictions."""
    if not labels:
        raise InputError("A stack needs at least one member.")
    combiner = combiner_of(recipe, artifacts.objective, artifacts.schema.classes)
    features, test = None, None
    if recipe.passthrough and isinstance(combiner, MetaLearner):
        table = unchanged_setup(artifacts).table
        features, test = table.data.features, table.test
    evaluator, nested = artifacts.nested(labels)
    oof = [artifacts.oof(label) for label in labels]
    stacked = evaluator.stack(combiner, MetaFeatures(oof, features, nested=nested))
    if not artifacts.result.submission:
        return stacked, None
    return stacked, stacked.final.blend(MetaFeatures([artifacts.test(n) for n in labels], test))


def unchanged_setup(artifacts: RunArtifacts) -> PreparedRun:
    """The run's data, read again."""
    prepared = PreparedRun.of(artifacts.repeating())
    if artifacts.schema.new_is_missing:
        prepared = PreparedRun(
            prepared.recipe, replace(prepared.data, test=new_as_missing(prepared.data))
        )
    if prepared.table.key != artifacts.manifest.table:
        raise InputError(f"The data has changed since the run {artifacts.run.id}. Run it again.")
    return prepared


def greedy_path(run: RunFolder) -> list[tuple[str, float]]:
    """Each member that forward selection adds, and the score then, on the rows that it picks by."""
    artifacts = RunArtifacts(run)
    labels, objective, rows = (
        artifacts.combined,
        artifacts.objective,
        artifacts.rows[artifacts.scored],
    )
    inputs = MetaFeatures([artifacts.oof(label) for label in labels])[artifacts.scored]
    total, steps = 0 * inputs.member(0), []
    for count, index in enumerate(greedy.selection_order(inputs, rows, objective), 1):
        total += inputs.member(index)
        answers = objective.answer(total / count, fit_decision(objective, rows, total / count))
        steps.append((labels[index], objective.score(rows, answers)))
    return steps
