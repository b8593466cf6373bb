"""A seeded Optuna search, inside the training rows of one fit."""

from collections.abc import Callable
from math import isnan
from statistics import fmean
from typing import TYPE_CHECKING

from pydantic import JsonValue

from stacklab.core.targets import Split
from stacklab.metrics.objective import Objective
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData, train
from stacklab.recipe import Range, Space

if TYPE_CHECKING:
    from optuna import Trial

INNER_FOLDS = 3


def tune(
    spec: ModelSpec, objective: Objective, data: TrainingData, on_trial: Callable[[int], bool]
) -> tuple[ModelSpec, dict[str, JsonValue]]:
    """The model with its best parameters, and those parameters.

    In the catalogue's spaces, the first trial is the model as it stands. `on_trial` gets each
    trial's number, and False ends the search.
    """
    if not spec.trials:
        return spec, {}
    import optuna

    splits = data.targets.splits(INNER_FOLDS, spec.seed, stratify=objective.task != "regression")
    if not splits and data.targets.cutoffs is not None:  # later folds may have room for the gap
        return spec, {}
    if not splits:
        raise ValueError("A fold's training rows are of one group or time, so tuning has no split.")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=spec.seed),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
    )
    finished: list[tuple[float, dict[str, JsonValue]]] = []
    errors = []
    for number in range(1, spec.trials + 1):
        trial = study.ask()
        params = {} if number == 1 and spec.model.space is None else _suggest(trial, spec.space)
        try:
            score = _cross_validate(spec.with_params(params), objective, data, splits, trial)
            study.tell(trial, score)
            finished.append((score, params))
        except optuna.TrialPruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        except Exception as error:
            errors.append(error)
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        if not on_trial(number):
            break
    if not finished:
        raise errors[0]
    best = max(finished, key=lambda scored: scored[0])[1]
    return spec.with_params(best), best


def _cross_validate(
    spec: ModelSpec, objective: Objective, data: TrainingData, splits: list[Split], trial: "Trial"
) -> float:
    from optuna import TrialPruned

    scores = []
    for split in splits:
        validation = data[split.validation]
        result = train(spec, objective.problem, data[split.train], validation, stored=False)
        assert result.validation is not None
        scores.append(objective.search_score(validation.targets, result.validation))
        trial.report(fmean(scores), len(scores))
        if len(scores) < len(splits) and trial.should_prune():
            raise TrialPruned
    if isnan(fmean(scores)):
        raise ValueError("Some of its predictions are not finite numbers.")
    return fmean(scores)


def _suggest(trial: "Trial", space: Space) -> dict[str, JsonValue]:
    params: dict[str, JsonValue] = {}
    for name, values in space.items():
        if not isinstance(values, Range):
            params[name] = values[trial.suggest_categorical(name, range(len(values)))]
        elif isinstance(values.low, int) and isinstance(values.high, int):
            params[name] = trial.suggest_int(name, values.low, values.high, log=values.log)
        else:
            params[name] = trial.suggest_float(name, values.low, values.high, log=values.log)
    return params
