"""A budget that is short for its table: a holdout in place of folds, and early warnings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.data.dataset import Dataset
from stacklab.engine.budget import TimeBudget
from stacklab.engine.demand import demand_of
from stacklab.engine.ensemble.significance import effective_rows, informative_weights
from stacklab.engine.executors.resources import cores_for
from stacklab.metrics.objective import Objective
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.recipe import HOLDOUT_SHARE, Model, Recipe
from stacklab.run.model_names import first_layer_names

_FEWEST_ROWS = 100_000
_FOLDS_SHARE = 0.1  # of the time, that the folds of a plain booster may be expected to take
# Enough held-out rows, rows of the rarer classes, groups and times to stop and score the models.
_ROWS, _RARER_ROWS, _GROUPS, _TIMES = 40_000, 2_000, 200, 30


def with_suited_folds(recipe: Recipe, data: Dataset, seconds: float) -> Recipe:
    """With five times as long for each fit, models gain more than folds would give them."""
    if len(data.ids) < _FEWEST_ROWS or not _may_choose_folds(recipe):
        return recipe
    objective = Objective(data.schema.task, len(data.schema.classes), data.metric)
    table, targets = FeatureTable.of(data.features), data.targets_for(objective)
    stats = DatasetStats.of(table, targets, objective.problem)
    one_fit = demand_of(ModelSpec(Model(use="lgbm")), stats).seconds
    batches = recipe.folds * recipe.seeds / cores_for(recipe.jobs)
    if batches <= 1 or one_fit * batches <= _FOLDS_SHARE * seconds:
        return recipe
    if (share := _least_share(objective, targets[np.arange(len(data.ids))])) > HOLDOUT_SHARE:
        return recipe
    if recipe.holdout_share != HOLDOUT_SHARE:
        share = recipe.holdout_share
    return recipe.replace(mode="holdout", holdout_share=share)


def _least_share(objective: Objective, targets: Targets) -> float:
    rarer = effective_rows(informative_weights(objective, targets))
    shares = [0.01, min(_ROWS / len(targets), HOLDOUT_SHARE), _RARER_ROWS / max(rarer, 1)]
    for least, values in ((_GROUPS, targets.groups), (_TIMES, targets.times)):
        shares += [] if values is None else [least / len(pd.unique(values))]
    return round(max(shares), 3)


def _may_choose_folds(recipe: Recipe) -> bool:
    """Only a budget that also chooses the models, and not where other predictions share them."""
    shares_folds = recipe.oof or recipe.from_lab or recipe.all_targets or recipe.fold_column
    if shares_folds or recipe.cluster or recipe.gap or recipe.repeats > 1:
        return False
    return bool(recipe.budget) and recipe.leaves_folds_open and first_layer_names(recipe) is None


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
