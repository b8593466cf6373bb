"""The models that a recipe may name: every `CatalogueEntry` in a module of this folder.

The app and `--help` import these modules, so they import no numpy and no learner.
"""

import pkgutil
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from stacklab.errors import unknown
from stacklab.models.entry import CatalogueEntry, Sampler
from stacklab.models.parameters.aliases import Aliases, without
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model


def _entries() -> Iterator[CatalogueEntry]:
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        values = vars(import_module(module.name)).values()
        yield from (value for value in values if isinstance(value, CatalogueEntry))


def _by_name(entries: Iterable[CatalogueEntry]) -> dict[str, CatalogueEntry]:
    owners: dict[str, CatalogueEntry] = {}
    for entry in entries:
        for name in (entry.name, *entry.presets):
            if owners.setdefault(name, entry) is not entry:
                raise RuntimeError(f"Two models of the catalogue are named {name!r}. Rename one.")
    return {entry.name: entry for entry in owners.values()}


CATALOGUE = _by_name(sorted(_entries(), key=lambda entry: entry.position))
_PRESETS = {name: preset for entry in CATALOGUE.values() for name, preset in entry.presets.items()}
PRESETS = {name: preset.model for name, preset in _PRESETS.items()}
FIRST_LAYER_ONLY = [name for name, preset in _PRESETS.items() if preset.first_layer_only]


def entry_of(name: str) -> CatalogueEntry:
    """Of an entry's or a preset's name."""
    return CATALOGUE[PRESETS[name].use if name in PRESETS else name]


def describe(name: str) -> str:
    return (CATALOGUE.get(name) or _PRESETS[name]).summary


def canonical_name(name: str, defined: dict[str, Model]) -> str:
    """A model's name as the recipe or the catalogue spells it."""
    known = [*defined, *CATALOGUE, *PRESETS]
    if name in known or ":" in name:
        return name
    for option in known:
        if option.casefold().replace("_", "-") == name.casefold().replace("_", "-"):
            return option
    raise unknown("model", name, known)


def model_definition(name: str, defined: dict[str, Model]) -> Model:
    """What a name stands for, in terms of a catalogue entry or a class."""
    model = defined.get(canonical_name(name, defined)) or Model(use=name)
    use = canonical_name(model.use, {})
    if preset := PRESETS.get(use):
        own = {key: getattr(model, key) for key in model.model_dump(exclude_defaults=True)}
        params = with_params(preset, model.params).params
        return preset.model_copy(update=own | {"use": preset.use, "params": params})
    return model.model_copy(update={"use": use})


def aliases_of(model: Model) -> Aliases:
    return CATALOGUE[model.use].aliases if model.use in CATALOGUE else {}


def with_params(model: Model, params: dict[str, Any]) -> Model:
    """The model with `params` in place of its own, under whichever name it had them."""
    kept = without(model.params, params, aliases_of(model))
    return model.model_copy(update={"params": kept | params})


def variant(name: str, number: int, stats: DatasetStats, seed: int) -> Model:
    """One more model for a budget to try. Number 1 is the model of that name as it stands."""
    model = model_definition(name, {})
    if number == 1:
        return model
    entry, random = CATALOGUE[model.use], Sampler(f"{name} {number} {seed}")
    if proven := entry.proven_variants(stats).get(name, [])[number - 2 :]:
        params, auto_features = proven[0]
    elif entry.random_variant:
        params, auto_features = entry.random_variant(random, stats, name)
    else:  # only the seed differs
        params, auto_features = {}, model.auto_features or entry.auto_features
    changes: dict[str, Any] = {"auto_features": auto_features, "seed": random.getrandbits(30)}
    if "objective" in params:  # it has a log link of its own
        changes["log_target"] = None
    return with_params(model, params).model_copy(update=changes)
