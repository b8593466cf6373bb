"""Combining a finished run's members again, without training any of them."""

from collections.abc import Sequence
from dataclasses import replace

from stacklab.engine import greedy
from stacklab.engine.combiners import BUILT_IN, ByModel
from stacklab.engine.decisions import decide
from stacklab.engine.inputs import Inputs
from stacklab.engine.judge import Stacked
from stacklab.engine.verdict import NAIVE, OPTIMISTIC, verdict
from stacklab.errors import InputError
from stacklab.lab.archive import Archive
from stacklab.lab.runs import Run
from stacklab.models.rows import Array
from stacklab.recipe import Recipe
from stacklab.run.joining import new_as_missing
from stacklab.run.naming import combiner_name
from stacklab.run.setup import Setup, combiner_of
from stacklab.study.records import Restacked


def restack(
    run: Run, labels: Sequence[str] | None = None, combiner: str | None = None
) -> Restacked:
    """By default, the run's own members and combiner."""
    archive = Archive(run)
    recipe = archive.recipe.replace(combiner=combiner) if combiner else archive.recipe
    labels = list(archive.combined if labels is None else labels)
    stacked, _ = combined(archive, labels, recipe)
    best = archive.result.stack.best_single
    scores = {model.label: model.score for model in archive.result.models}
    singles = [(label, scores[label], archive.oof(label)) for label in archive.layers[0]]
    singles.sort(key=lambda single: single[0] != best)
    name = combiner_name(recipe)
    stack = verdict(archive.judge, name, stacked, singles, _flaw(archive, labels, name))
    shares = stacked.final.blend.shares
    return Restacked(
        stack, {} if shares is None else dict(zip(labels, shares.tolist(), strict=True))
    )


def _flaw(archive: Archive, labels: Sequence[str], combiner: str) -> str | None:
    recipe = archive.recipe
    if recipe.mode == "naive":
        return NAIVE
    if recipe.mode == "holdout" or recipe.time:
        return None
    in_release_01 = archive.manifest.combined is None
    members = [model for model in archive.result.models if model.label in labels]
    optimistic = any(m.optimistic or (in_release_01 and m.layer > 1) for m in members)
    if combiner not in BUILT_IN:
        optimistic |= any(nested is None for nested in archive.nested(labels)[1])
    return OPTIMISTIC if optimistic else None


def combined(
    archive: Archive, labels: Sequence[str], recipe: Recipe
) -> tuple[Stacked, Array | None]:
    """The stack of some members, and its test predictions."""
    if not labels:
        raise InputError("A stack needs at least one member.")
    combiner = combiner_of(recipe, archive.goal, archive.schema.classes)
    features, test = None, None
    if recipe.passthrough and isinstance(combiner, ByModel):
        table = unchanged_setup(archive).table
        features, test = table.sample.features, table.test
    judge, nested = archive.nested(labels)
    oof = [archive.oof(label) for label in labels]
    stacked = judge.stack(combiner, Inputs(oof, features, nested=nested))
    if not archive.result.submission:
        return stacked, None
    return stacked, stacked.final.blend(Inputs([archive.test(n) for n in labels], test))


def unchanged_setup(archive: Archive) -> Setup:
    """The run's data, read again."""
    setup = Setup.of(archive.repeating())
    if archive.schema.new_is_missing:
        setup = Setup(setup.recipe, replace(setup.data, test=new_as_missing(setup.data)))
    if setup.table.key != archive.manifest.table:
        raise InputError(f"The data has changed since the run {archive.run.id}. Run it again.")
    return setup


def greedy_path(run: Run) -> list[tuple[str, float]]:
    """Each member that forward selection adds, and the score then, on the rows that it picks by."""
    archive = Archive(run)
    labels, goal, rows = archive.combined, archive.goal, archive.rows[archive.scored]
    inputs = Inputs([archive.oof(label) for label in labels])[archive.scored]
    total, steps = 0 * inputs.member(0), []
    for count, place in enumerate(greedy.path(inputs, rows, goal), 1):
        total += inputs.member(place)
        answers = goal.answer(total / count, decide(goal, rows, total / count))
        steps.append((labels[place], goal.score(rows, answers)))
    return steps
