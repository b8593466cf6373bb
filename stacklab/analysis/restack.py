"""Combining a finished run's members again, without training any of them."""

from collections.abc import Sequence

from stacklab.analysis.results import NamedScores, Restacked
from stacklab.core import Array
from stacklab.data.dataset import Dataset
from stacklab.data.load import load
from stacklab.engine.ensemble import greedy
from stacklab.engine.ensemble.combiners import BUILT_IN, Combiner, MetaLearner
from stacklab.engine.ensemble.evaluation import StackFit
from stacklab.engine.ensemble.thresholds import fit_decision
from stacklab.engine.ensemble.verdict import SingleModel, bias_of, compare_with_best_single
from stacklab.engine.layers import is_optimistic
from stacklab.engine.members import Member, meta_features
from stacklab.engine.meta_features import MetaFeatures
from stacklab.errors import InputError
from stacklab.events import StackResult
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.recipe import Recipe
from stacklab.run.external_members import as_read_by_0_1
from stacklab.run.model_names import combiner_name
from stacklab.run.model_specs import make_combiner
from stacklab.run.prepare import engine_tables


def restack(
    run: RunFolder, labels: Sequence[str] | None = None, combiner: str | None = None
) -> Restacked:
    """By default, the run's own members and combiner."""
    artifacts = RunArtifacts(run)
    recipe = artifacts.recipe.replace(combiner=combiner) if combiner else artifacts.recipe
    labels = artifacts.combined if labels is None else labels
    members = artifacts.members(labels)
    stack_fit, _ = combine(artifacts, members, recipe)
    result = score_stack(artifacts, members, combiner_name(recipe), stack_fit)
    return Restacked(result, stack_fit.final.weights(labels))


def score_stack(
    artifacts: RunArtifacts, members: Sequence[Member], combiner: str, stack_fit: StackFit
) -> StackResult:
    scores = {model.label: model.score for model in artifacts.result.models}
    singles = [SingleModel(n, scores[n], artifacts.oof(n)) for n in artifacts.layers[0]]
    singles.sort(key=lambda single: single.label != artifacts.result.stack.best_single)  # for a tie
    needs_nested = artifacts.folds_overlap and combiner not in BUILT_IN
    bias = bias_of(artifacts.recipe.mode, is_optimistic(members, needs_nested=needs_nested))
    return compare_with_best_single(artifacts.evaluator, combiner, stack_fit, singles, bias)


def combine(
    artifacts: RunArtifacts, members: Sequence[Member], recipe: Recipe
) -> tuple[StackFit, Array | None]:
    """The stack of some members, and its test predictions."""
    if not members:
        raise InputError("A stack needs at least one member.")
    combiner = make_combiner(recipe, artifacts.objective, artifacts.schema.classes)
    inputs, test_inputs = combiner_inputs(artifacts, members, combiner)
    stack_fit = artifacts.evaluator.cross_fit(combiner, inputs)
    return stack_fit, stack_fit.final.blend(test_inputs) if test_inputs else None


def combiner_inputs(
    artifacts: RunArtifacts, members: Sequence[Member], combiner: Combiner
) -> tuple[MetaFeatures, MetaFeatures | None]:
    """For the training rows, and any test rows. With passthrough, a model needs the run's data."""
    if not (artifacts.recipe.passthrough and isinstance(combiner, MetaLearner)):
        return meta_features(members)
    training, test_features, _ = engine_tables(reload_data(artifacts), artifacts.objective)
    return meta_features(members, training.features, test_features)


def reload_data(artifacts: RunArtifacts) -> Dataset:
    """The run's data, unless its files have changed."""
    data = load(artifacts.replay_recipe())
    if artifacts.schema.new_is_missing:
        data = as_read_by_0_1(data)
    *_, key = engine_tables(data, artifacts.objective)
    if key != artifacts.manifest.table:
        what = "The data, or what --features makes of it," if data.function else "The data"
        raise InputError(f"{what} has changed since the run {artifacts.run.id}. Run it again.")
    return data


def data_is_unchanged(run: RunFolder) -> bool:
    artifacts = RunArtifacts(run)
    try:
        data = reload_data(artifacts)
    except InputError:
        return False
    return data.test_ids is None or data.test_ids.tolist() == artifacts.ids("test_ids").tolist()


def greedy_path(run: RunFolder) -> NamedScores:
    """Each member that forward selection adds, and the score then, on the rows that it picks by."""
    artifacts = RunArtifacts(run)
    labels, objective = artifacts.combined, artifacts.objective
    targets = artifacts.targets[artifacts.scored]
    inputs = MetaFeatures([artifacts.oof(label) for label in labels])[artifacts.scored]
    total, steps = 0 * inputs.member(0), []
    for count, index in enumerate(greedy.selection_order(inputs, targets, objective), 1):
        total += inputs.member(index)
        answers = objective.answer(total / count, fit_decision(objective, targets, total / count))
        steps.append((labels[index], objective.score(targets, answers)))
    return steps
