"""A budget that is short for its table: a holdout in place of folds, and early warnings."""

from collections.abc import Iterator

from stacklab.core.feature_table import FeatureTable
from stacklab.data.dataset import Dataset
from stacklab.engine.budget import TimeBudget
from stacklab.engine.executors.resources import cores_for
from stacklab.metrics.objective import Objective
from stacklab.models.catalogue import CATALOGUE
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model, Recipe
from stacklab.run.model_names import first_layer_names

_FEWEST_ROWS = 100_000
_HELD_OUT_ROWS = 40_000  # enough to stop the models, to weigh them and to score the stack
_USUAL_RATE = 0.1
_FOLDS_SHARE = 0.1  # of the time, that the folds of a plain booster may be expected to take


def with_suited_folds(recipe: Recipe, data: Dataset, seconds: float) -> Recipe:
    """With five times as long for each fit, models gain more than folds would give them."""
    rows = len(data.ids)
    if rows < _FEWEST_ROWS or not _may_choose_folds(recipe, data):
        return recipe
    objective = Objective(data.schema.task, len(data.schema.classes), data.metric)
    table, targets = FeatureTable.of(data.features), data.targets_for(objective)
    stats = DatasetStats.of(table, targets, objective.problem)
    one_fit = CATALOGUE["lgbm"].fit_seconds(Model(use="lgbm"), stats) / _USUAL_RATE
    batches = max(recipe.folds * recipe.seeds / cores_for(recipe.jobs), 1)
    if batches == 1 or one_fit * batches <= _FOLDS_SHARE * seconds:
        return recipe
    share = max(min(round(_HELD_OUT_ROWS / rows, 3), recipe.holdout_share), 0.01)
    is_given = "holdout_share" in recipe.model_fields_set
    return recipe.replace(mode="holdout", holdout_share=recipe.holdout_share if is_given else share)


def _may_choose_folds(recipe: Recipe, data: Dataset) -> bool:
    """Only a budget that also chooses the models, and not where other predictions share them."""
    shares_folds = recipe.oof or recipe.from_lab or recipe.all_targets or recipe.fold_column
    if shares_folds or recipe.cluster or recipe.repeats > 1 or not recipe.leaves_folds_open:
        return False
    return bool(recipe.budget) and first_layer_names(recipe) is None


def about_folds(asked: Recipe, used: Recipe) -> Iterator[str]:
    if asked.mode != used.mode:
        yield (
            f"The budget is short for so many rows, so {used.holdout_share * 100:.3g}% of them are "
            "held out in place of folds. Pass --folds 5 to cross-validate all the same."
        )


def about_overrun(budget: TimeBudget, asked: float) -> Iterator[str]:
    if (needed := asked - budget.total + budget.least_seconds) > 1.05 * asked:
        yield (
            f"A budget of {asked:g} s cannot be met: reading took {asked - budget.total:.1f} s, "
            f"and the smallest usable stack will take until about {needed:.1f} s."
        )
