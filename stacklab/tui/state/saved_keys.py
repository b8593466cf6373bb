"""Filling what the flags leave open with a data set's saved settings."""

from contextlib import suppress
from typing import Any

from stacklab.errors import InputError
from stacklab.recipe import Recipe, parse

_ABOUT_THE_TARGET = ("task", "positive", "answers", "metric", "per_target")
_NAMING_COLUMNS = ("target", "id", "group", "time", "weight", "fold_column")


def with_saved_keys(given: Recipe, saved: Recipe) -> Recipe:
    """The `given` keys win. A saved key that does not go with them is left out."""
    flags = {key: value for key, value in given if key in given.model_fields_set}
    flags["kind"] = saved.kind | given.kind
    keys = _still_fitting(saved, given)

    def merged(some: dict[str, Any]) -> Recipe | None:
        with suppress(InputError):
            recipe = parse(some | flags)
            if all(getattr(recipe, key) == value for key, value in flags.items()):
                return recipe
        return None

    if whole := merged(keys):
        return whole
    kept: dict[str, Any] = {}
    for key in [*keys, *keys]:  # twice, since a key may need a later one
        if merged(kept | {key: keys[key]}):
            kept[key] = keys[key]
    return merged(kept) or given


def _still_fitting(saved: Recipe, given: Recipe) -> dict[str, Any]:
    """Without what was said of another target, or of a column that now has another role."""
    keys = {key.replace("-", "_"): value for key, value in saved.keys_set().items()}
    if given.target not in (None, saved.target):
        keys = {key: value for key, value in keys.items() if key not in _ABOUT_THE_TARGET}
    roles = ",".join(getattr(given, key) or "" for key in _NAMING_COLUMNS).split(",")
    taken = {*roles, *given.drop}
    keys["drop"] = [name for name in saved.drop if name not in taken]
    return {k: value for k, value in keys.items() if k not in _NAMING_COLUMNS or value not in taken}
