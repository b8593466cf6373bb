"""From the arguments of `train` to a recipe. Frames and objects become files in the lab."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from stacklab import recipe as recipes
from stacklab.api.frames import store_frame, store_side_tables
from stacklab.errors import InputError, unknown
from stacklab.models.learners.estimator import selects_columns
from stacklab.models.learners.instance import CloneFactory
from stacklab.recipe import Recipe
from stacklab.user_code.objects import reference_to

_NOT_ARGUMENTS = ("json_", "all_targets")
_ARGUMENTS = ["config", *(key for key in Recipe.model_fields if key not in _NOT_ARGUMENTS)]
_SKLEARN_NAMES = {"cv": "folds", "scoring": "metric", "n_jobs": "jobs", "random_state": "seed"}
_TABLES = ("data", "test", "sample", "labels", "extra")


def base_recipe(arguments: Mapping[str, Any]) -> Recipe:
    """Just what says where the lab is, so that it can be locked before anything is put there."""
    for name in arguments:
        if name in _SKLEARN_NAMES:
            raise InputError(f"Unknown argument {name!r}. Here it is `{_SKLEARN_NAMES[name]}`.")
        if name not in _ARGUMENTS:
            raise unknown("argument", name, _ARGUMENTS)
    return _parse({key: arguments[key] for key in ("config", "lab") if key in arguments})


def full_recipe(arguments: Mapping[str, Any], base: Recipe) -> Recipe:
    keys, objects = dict(arguments), _Objects(base.notebook_code)
    for name in _TABLES:
        if name in keys and not isinstance(keys[name], str | os.PathLike):
            keys[name] = store_frame(keys[name], name, base.lab)
    if "join" in keys:
        keys["join"] = store_side_tables(keys["join"], base.lab)
    if "features" in keys:
        keys["features"] = objects.features(keys["features"])
    for name in ("metric", "task", "positive", "answers"):
        if isinstance(keys.get(name), Mapping):  # by target
            keys["per_target"] = dict(keys.get("per_target", base.per_target))
            for target, value in keys.pop(name).items():
                value = objects.reference(value, name) if name == "metric" else str(value)
                keys["per_target"][target] = {**keys["per_target"].get(target, {}), name: value}
    if "metric" in keys:
        keys["metric"] = objects.references(keys["metric"], "metric")

    if not isinstance(defined := keys.pop("model", {}), Mapping):
        raise InputError("`model` defines models in a dict. To pick some, pass `models`.")
    for name, model in defined.items():
        objects.define(name, model)
    if "models" in keys:
        keys["models"] = objects.layer(keys["models"])
    if "layer" in keys:
        layers = keys["layer"]
        is_one_layer = not isinstance(layers, list | tuple) or not all(map(_is_layer, layers))
        keys["layer"] = [objects.layer(layer) for layer in ([layers] if is_one_layer else layers)]
    if "combiner" in keys:
        keys["combiner"] = objects.model(keys["combiner"])
    recipe = _parse({**keys, "model": {**base.model, **objects.definitions}})
    later = {recipe.combiner, *(name for layer in recipe.layer for name in layer)}
    if misplaced := objects.pick_columns & later.difference(recipe.models or ()):
        raise InputError(
            f"The model {min(misplaced)!r} starts with a ColumnTransformer, and only the first "
            "layer gets the frame. Pass it in `models`, or leave that step out."
        )
    return recipe


@dataclass
class _Objects:
    """Gives names to Python objects, and gathers the definitions of the models among them."""

    folder: Path
    definitions: dict[str, Any] = field(default_factory=dict)
    pick_columns: set[str] = field(default_factory=set)  # pipelines that need the frame

    def layer(self, models: Any) -> str | list[str]:
        if isinstance(models, str):
            return models
        return [self.model(model) for model in (models if _is_layer(models) else [models])]

    def model(self, model: Any) -> str:
        """A name, a (name, model) pair, or an estimator that is named after its class."""
        if isinstance(model, str):
            return model
        if not _is_pair(model):
            last = model[-1] if isinstance(model, Pipeline) else model
            model = getattr(last, "__name__", type(last).__name__).lower(), model
        self.define(*model)
        return str(model[0])

    def define(self, name: str, model: Any) -> None:
        keys = recipes.model_keys(name, model) if isinstance(model, Mapping) else {"use": model}
        if isinstance(use := keys.get("use"), Pipeline) and selects_columns(use[:-1]):
            if "features" in keys:
                raise InputError(
                    f"The model {name!r} has both `features` and a ColumnTransformer. "
                    "Make the features a step of its pipeline."
                )
            keys = {**keys, "features": use[:-1], "use": use[-1]}  # only features get the frame
            self.pick_columns.add(name)
        for key in keys.keys() & {"use", "features"}:
            keys[key] = self.reference(keys[key], f"The model {name!r}")
        if self.definitions.setdefault(name, keys) != keys:
            raise InputError(f"Two different models are named {name!r}. Give each its own name.")

    def features(self, steps: Any) -> str:
        is_list = isinstance(steps, list | tuple)
        if is_list and any(isinstance(step, str) and ":" not in step for step in steps):
            raise InputError(
                "`features` is a function or a transformer. `drop` leaves out columns."
            )
        return self.references(steps, "features")

    def references(self, values: Any, description: str) -> str:
        """Of one object or a list, with commas between."""
        values = values if isinstance(values, list | tuple) else [values]
        return ",".join(self.reference(value, description) for value in values)

    def reference(self, value: Any, description: str) -> str:
        if isinstance(value, str):
            return value
        if hasattr(value, "fit") and not isinstance(value, type):
            tagged = hasattr(value, "__sklearn_tags__")
            value = CloneFactory(
                value, tagged and is_regressor(value), tagged and is_classifier(value)
            )
        if not callable(value):
            kind = type(value).__name__
            raise InputError(f"{description} must be a name, an estimator or a function: {kind}.")
        return reference_to(value, description, self.folder)


def _parse(keys: dict[str, Any]) -> Recipe:
    config = keys.pop("config", None)
    recipe = recipes.load(Path(config), **keys) if config else recipes.parse(keys)
    return recipe.anchored(Path.cwd())


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)


def _is_layer(item: Any) -> bool:
    """A tuple of two names is a layer here, though as an item of `models` it would be a pair."""
    is_one_model = _is_pair(item) and not isinstance(item[1], str)
    return isinstance(item, list | tuple) and not is_one_model
