"""What a recipe would train, and how much of that the lab already holds."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from stacklab.analysis.results import Plan, StoredMember
from stacklab.core.targets import ProblemType
from stacklab.data.sources import find_sources, oof_names
from stacklab.engine.cache_keys import digest, fit_key
from stacklab.engine.fit import FitJob, LayerData, refit_rounds
from stacklab.engine.layers import key_above
from stacklab.engine.members import fit_count, member_key
from stacklab.errors import InputError
from stacklab.lab.runs import Lab
from stacklab.lab.store import Store
from stacklab.models.catalogue import model_definition
from stacklab.models.spec import ModelSpec
from stacklab.recipe import Model, Recipe, Task
from stacklab.run.prepare import PreparedRun


def plan(recipe: Recipe) -> Plan:
    stats = [path.stat() for path in find_sources(recipe).paths]
    reading = recipe.for_reading().model_dump_json()
    loaded = _loaded(reading, tuple((stat.st_mtime_ns, stat.st_size) for stat in stats))
    prepared, store = PreparedRun(recipe, loaded.data).checked(), Store(Lab(recipe.lab))
    stored = []
    for key in store.members(prepared.basis):
        with suppress(InputError):
            stored.append(StoredMember(key, store.member(key)[0].name))
    total, reuse = _count(prepared, store)
    return Plan(
        layers=prepared.names,
        params={
            n: s.model.params for specs in prepared.stack_spec.layers for n, s in specs.items()
        },
        outside=oof_names(recipe.oof) if recipe.oof else [],
        stored=stored,
        train=total - reuse,
        reuse=reuse,
    )


def check_model(name: str, model: Model, task: Task) -> None:
    spec, problem = ModelSpec.of(model_definition(name, {name: model})), ProblemType(task)
    spec.check(name, problem)
    spec.check_parameters(name, problem)


@lru_cache(maxsize=1)
def _loaded(recipe: str, _: object) -> PreparedRun:
    return PreparedRun.of(Recipe.model_validate_json(recipe))


def _count(prepared: PreparedRun, store: Store) -> tuple[int, int]:
    """Above members that join from elsewhere, later layers are counted as new."""
    table, total, reuse = prepared.table, 0, 0
    for layer, specs in enumerate(prepared.stack_spec.layers, 1):
        splits, nested = prepared.folds.layers[layer - 1], prepared.folds.nested_in(layer)
        table = replace(table, splits=splits, nested=nested)
        unscored = slice(len(splits), len(table.all_splits))
        below = []
        for spec in specs.values():
            keys = _keys(spec, table, prepared.refit, store)
            total, reuse = total + len(keys), reuse + sum(map(store.has, keys))
            own = keys[: unscored.start] + keys[unscored.stop :]
            below += [member_key(own, spec, prepared.refit), digest(*keys[unscored])]
        table = replace(table, key=key_above(below, prepared.table, prepared.stack_spec))
    return total, reuse


def _keys(spec: ModelSpec, layer_data: LayerData, refit: bool, store: Store) -> list[str]:
    fingerprint = spec.fingerprint()
    jobs = [FitJob("", spec, index) for index in range(len(layer_data.all_splits))]
    keys = [fit_key(layer_data, job, fingerprint, job.cut) for job in jobs]
    if fit_count(len(keys), spec, refit) > len(keys):
        folds = [fit for key in keys[: len(layer_data.splits)] if (fit := store.load(key))]
        stops = [fit.chosen.get("rounds") for fit in folds]
        job = FitJob("", spec, len(keys), refit_rounds(spec, stops))
        keys.append(fit_key(layer_data, job, fingerprint, job.cut))
    return keys
