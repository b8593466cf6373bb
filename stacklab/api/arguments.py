"""From the arguments of `train` to a recipe. Frames and objects become files in the lab."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from stacklab import files
from stacklab import recipe as recipes
from stacklab.data.frames import FRAME_SUFFIX, as_stored_table
from stacklab.data.labels_file import labels_frame
from stacklab.errors import InputError, unknown
from stacklab.models.learners.estimator import selects_columns
from stacklab.models.learners.instance import CloneFactory
from stacklab.recipe import Recipe
from stacklab.recipe.joins import split_join
from stacklab.recipe.names import COMPRESSIONS, FORMATS
from stacklab.user_code.objects import reference_to

_ARGUMENTS = ["config", *(key for key in Recipe.model_fields if key != "json_")]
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
            keys[name] = _store_frame(keys[name], name, base.lab)
    if "join" in keys:
        keys["join"] = _joins(keys["join"], base.lab)
    if isinstance(steps := keys.get("features"), list | tuple):
        if any(isinstance(step, str) and ":" not in step for step in steps):
            raise InputError(
                "`features` is a function or a transformer. `drop` leaves out columns."
            )
        keys["features"] = ",".join(objects.reference(step, "features") for step in steps)
    for name in ("metric", "task", "positive", "answers"):
        if isinstance(keys.get(name), Mapping):  # by target
            keys["per_target"] = dict(keys.get("per_target", base.per_target))
            for target, value in keys.pop(name).items():
                value = objects.reference(value, name) if name == "metric" else str(value)
                keys["per_target"][target] = {**keys["per_target"].get(target, {}), name: value}
    if isinstance(keys.get("metric"), list | tuple):  # in the order of the targets
        keys["metric"] = ",".join(objects.reference(one, "metric") for one in keys["metric"])
    for name in ("metric", "features"):
        if name in keys:
            keys[name] = objects.reference(keys[name], name)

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


def _joins(given: Any, lab: Path) -> list[str]:
    """From one side table or a list. Each is as --join takes it, a frame, or a (table, keys) pair.

    In a dict, frames get the names that stand in for a file's stem.
    """
    if isinstance(given, Mapping):
        named = list(given.items())
    else:
        is_one = _has_keys(given) or not isinstance(given, list | tuple)
        named = [(f"side{n}", one) for n, one in enumerate([given] if is_one else given, 1)]
    joins = []
    for name, item in named:
        table, keys = item if _has_keys(item) else (item, "")
        if not isinstance(table, str | os.PathLike):
            if not re.fullmatch(r"\w[\w -]{0,79}", str(name)):
                raise InputError(f"{name!r} cannot name a side table: use letters, digits and - _")
            table = _store_frame(table, "join", lab, stem=name)
        joins.append(f"{table}:{keys}" if keys else str(table))
    return joins


def _has_keys(item: Any) -> bool:
    """A tuple that ends in a file is two side tables."""
    is_pair = isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], str)
    return is_pair and not split_join(item[1])[0].lower().endswith(FORMATS + COMPRESSIONS)


def _store_frame(frame: Any, name: str, lab: Path, stem: str = "") -> Path:
    """As a Parquet file, in a folder that is named by its content."""
    frame = frame.collect() if hasattr(type(frame), "collect") else frame  # a lazy polars one
    if name == "labels" and not hasattr(frame, "columns"):
        frame = labels_frame(frame)
    if not hasattr(frame, "columns"):
        kind = type(frame).__name__
        hint = " The target is a column of `data`: name it with `target`." * (name == "test")
        raise InputError(
            f"`{name}` must be a pandas or polars data frame or a path, not {kind}.{hint}"
        )
    stream = pa.BufferOutputStream()
    pq.write_table(as_stored_table(frame), stream)
    content = stream.getvalue()
    folder = lab / "frames" / hashlib.sha256(content).hexdigest()[:32]
    path = folder / f"{stem or name}{FRAME_SUFFIX}"
    if not path.exists():
        files.write(path, content)
    return path


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)


def _is_layer(item: Any) -> bool:
    """A tuple of two names is a layer here, though as an item of `models` it would be a pair."""
    is_one_model = _is_pair(item) and not isinstance(item[1], str)
    return isinstance(item, list | tuple) and not is_one_model
