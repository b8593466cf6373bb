"""What a recipe would train, and how much of that the lab already holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from stacklab.analysis.results import Plan, StoredMember
from stacklab.core.targets import ProblemType
from stacklab.data.dataset import Dataset
from stacklab.data.load import load
from stacklab.data.sources import find_sources, oof_names
from stacklab.engine.cache_keys import fit_key
from stacklab.engine.demand import demand_of
from stacklab.engine.estimate import estimate
from stacklab.engine.fit import FitJob, LayerData, refit_rounds
from stacklab.engine.layers import next_layer_key
from stacklab.engine.members import count_fits, member_keys
from stacklab.errors import InputError, SeveralTargets
from stacklab.lab.origins import member_origins
from stacklab.lab.runs import Lab
from stacklab.lab.store import Store
from stacklab.models.catalogue import model_definition
from stacklab.models.fit_inputs import prepare_fit
from stacklab.models.parameters.aliases import by_main_name
from stacklab.models.spec import ModelSpec
from stacklab.recipe import Model, Recipe, Task
from stacklab.recipe.targets import for_target
from stacklab.run.machines import local_machine
from stacklab.run.model_names import first_layer_names
from stacklab.run.prepare import PreparedRun, prepare_run
from stacklab.run.short_budget import with_suited_folds
from stacklab.user_code.modules import add_to_path

_ROWS_FOR_WIDTH = 5000  # they tell how many columns a model's encoding makes


def plan(recipe: Recipe) -> Plan:
    add_to_path(*recipe.code_folders)
    own, data = _first_target(recipe)
    if own is not recipe:
        return replace(plan(own), stored=[], target=data.schema.target)
    recipe = with_suited_folds(recipe, data, recipe.budget or 0)
    prepared, store = prepare_run(recipe, data), Store(Lab(recipe.lab))
    stored, origins = [], member_origins(store.lab)
    for key in store.members(prepared.folds_key):
        with suppress(InputError):
            stored.append(StoredMember(key, store.member(key)[0].name, origins.get(key, "")))
    fits, layers = list(_all_fits(prepared, store)), prepared.stack_spec.layers
    missing = [spec for spec, key in fits if not store.has(key)]
    return Plan(
        layers=[list(specs) for specs in layers],
        params={name: spec.model.params for specs in layers for name, spec in specs.items()},
        outside=oof_names(recipe.oof) if recipe.oof else [],
        stored=stored,
        train=len(missing),
        reuse=len(fits) - len(missing),
        estimate=_estimate(prepared, missing),
    )


def check_model(name: str, model: Model, task: Task) -> None:
    spec, problem = ModelSpec.of(model_definition(name, {name: model})), ProblemType(task)
    spec.check(name, problem)
    spec.check_parameters(name, problem)


def default_params(recipe: Recipe, name: str, wanted: list[str]) -> dict[str, object]:
    """What the first fold's fit takes for the `wanted` parameters, unless they are given."""
    recipe, data = _first_target(recipe)
    prepared = prepare_run(with_suited_folds(recipe, data, recipe.budget or 0), data)
    spec = ModelSpec.of(Model(use=model_definition(name, recipe.model).use))
    if not spec.entry:
        return {}
    train, problem = prepared.folds.layers[0][0].train, prepared.objective.problem
    some = train[:: len(train) // _ROWS_FOR_WIDTH + 1]
    inputs, _ = prepare_fit(spec, problem, data.features.iloc[some], prepared.targets[some], None)
    matrix = np.broadcast_to(0.0, (len(train), inputs.matrix.shape[1]))  # only its shape is read
    inputs = replace(inputs, matrix=matrix, targets=prepared.targets[train], validation=matrix)
    defaults = spec.entry.learner().default_params(inputs)  # type: ignore[attr-defined]
    by_name, main = by_main_name(defaults, spec.entry.aliases), spec.entry.aliases
    return {one: by_name[key] for one in wanted if (key := main.get(one, one)) in by_name}


def _first_target(recipe: Recipe) -> tuple[Recipe, Dataset]:
    """The recipe and its data or, of several targets, those of the first."""
    stats = [path.stat() for path in find_sources(recipe).paths]
    file_versions = tuple((stat.st_mtime_ns, stat.st_size) for stat in stats)
    try:
        return recipe, _load(recipe.for_reading().model_dump_json(), file_versions)
    except SeveralTargets as several:
        return _first_target(for_target(recipe, several.names[0], several.names))


@lru_cache(maxsize=1)
def _load(recipe: str, file_versions: object) -> Dataset:
    return load(Recipe.model_validate_json(recipe))


def _estimate(prepared: PreparedRun, missing: list[ModelSpec]) -> str:
    """Of the first layer on this machine, if that will take long."""
    first, budget = prepared.stack_spec.layers[0].values(), prepared.recipe.budget
    own = {id(spec): demand_of(spec, prepared.first_layer.stats) for spec in first}
    demands = [own[id(spec)] for spec in missing if id(spec) in own]
    if not demands or prepared.recipe.cluster:
        return ""
    found = estimate(demands, {"": local_machine(prepared.recipe)})
    found = found.within(budget, uses_all=first_layer_names(prepared.recipe) is None)
    return found.brief() if found.is_notable else ""


def _all_fits(prepared: PreparedRun, store: Store) -> Iterator[tuple[ModelSpec, str]]:
    """With their keys. Above members that join from elsewhere, later layers count as new."""
    folds, stack_spec, data = prepared.folds, prepared.stack_spec, prepared.first_layer
    for number, specs in enumerate(stack_spec.layers, 1):
        data = replace(data, splits=folds.layers[number - 1], nested=folds.nested_in(number))
        below: list[str] = []
        for spec in specs.values():
            keys: list[str] = []
            for seed in range(spec.seeds):
                keys += _fit_keys(spec.for_seed(seed), data, stack_spec.refit, store, len(keys))
            below += member_keys(keys, folds.nested_indexes(number), spec, stack_spec.refit)
            yield from ((spec, key) for key in keys)
        data = replace(data, key=next_layer_key(below, prepared.first_layer, stack_spec))


def _fit_keys(
    spec: ModelSpec, data: LayerData, refit: bool, store: Store, offset: int
) -> list[str]:
    fingerprint = spec.fingerprint()
    jobs = [FitJob("", spec, index, offset=offset) for index in range(len(data.all_splits))]
    keys = [fit_key(data, job, fingerprint, job.cut) for job in jobs]
    if count_fits(len(keys), spec, refit) > len(keys):
        folds = [fit for key in keys[: len(data.splits)] if (fit := store.load(key))]
        job = FitJob("", spec, len(keys), refit_rounds(spec, folds), offset=offset)
        keys.append(fit_key(data, job, fingerprint, job.cut))
    return keys
