"""What a recipe would train, and how much of that the lab already holds."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from stacklab.data.sources import find_sources, outside_names
from stacklab.engine.fit import Job, Table, refit_rounds
from stacklab.engine.keys import digest, fit_key
from stacklab.engine.layers import key_above
from stacklab.engine.members import fit_count, member_key
from stacklab.errors import InputError
from stacklab.lab.runs import Lab
from stacklab.lab.store import Store
from stacklab.models.catalogue import definition
from stacklab.models.rows import Problem
from stacklab.models.spec import Spec
from stacklab.recipe import Model, Recipe, Task
from stacklab.run.setup import Setup
from stacklab.study.records import Plan, StoredMember

# The keys that reading the data does not depend on.
_NOT_DATA = ("mode", "layer", "combiner", "passthrough", "refit", "tune", "budget", "model")


def plan(recipe: Recipe) -> Plan:
    stats = [path.stat() for path in find_sources(recipe).paths]
    usual = {key: Recipe.model_fields[key].default for key in (*_NOT_DATA, "models")}
    reading = recipe.model_copy(update=usual).model_dump_json()
    loaded = _loaded(reading, tuple((stat.st_mtime_ns, stat.st_size) for stat in stats))
    setup, store = Setup(recipe, loaded.data).checked(), Store(Lab(recipe.lab))
    stored = []
    for key in store.members(setup.basis):
        with suppress(InputError):
            stored.append(StoredMember(key, store.member(key)[0].name))
    total, reuse = _count(setup, store)
    return Plan(
        layers=setup.names,
        params={n: s.model.params for specs in setup.design.layers for n, s in specs.items()},
        outside=outside_names(recipe.oof) if recipe.oof else [],
        stored=stored,
        train=total - reuse,
        reuse=reuse,
    )


def check_model(name: str, model: Model, task: Task) -> None:
    spec, problem = Spec.of(definition(name, {name: model})), Problem(task)
    spec.check(name, problem)
    spec.check_parameters(name, problem)


@lru_cache(maxsize=1)
def _loaded(recipe: str, _: object) -> Setup:
    return Setup.of(Recipe.model_validate_json(recipe))


def _count(setup: Setup, store: Store) -> tuple[int, int]:
    """Above members that join from elsewhere, later layers are counted as new."""
    table, total, reuse = setup.table, 0, 0
    for layer, specs in enumerate(setup.design.layers, 1):
        splits, nested = setup.folds.layers[layer - 1], setup.folds.nested_in(layer)
        table = replace(table, splits=splits, nested=nested)
        unscored = slice(len(splits), len(table.all_splits))
        below = []
        for spec in specs.values():
            keys = _keys(spec, table, setup.refit, store)
            total, reuse = total + len(keys), reuse + sum(map(store.has, keys))
            own = keys[: unscored.start] + keys[unscored.stop :]
            below += [member_key(own, spec, setup.refit), digest(*keys[unscored])]
        table = replace(table, key=key_above(below, setup.table, setup.design))
    return total, reuse


def _keys(spec: Spec, table: Table, refit: bool, store: Store) -> list[str]:
    stamp = spec.stamp()
    jobs = [Job("", spec, place) for place in range(len(table.all_splits))]
    keys = [fit_key(table, job, stamp, job.cut) for job in jobs]
    if fit_count(len(keys), spec, refit) > len(keys):
        folds = [fit for key in keys[: len(table.splits)] if (fit := store.load(key))]
        stops = [fit.chosen.get("rounds") for fit in folds]
        job = Job("", spec, len(keys), refit_rounds(spec, stops))
        keys.append(fit_key(table, job, stamp, job.cut))
    return keys
