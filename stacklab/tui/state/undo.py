"""The recipes that a data set has had in the app, which are saved, and can be gone back to."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from stacklab.errors import InputError
from stacklab.recipe import Recipe, parse

_ABOUT_THE_TARGET = ("task", "positive", "answers", "metric", "per_target")
_NAMING_COLUMNS = ("target", "id", "group", "time", "weight", "fold_column")


@dataclass
class UndoHistory:
    past: list[Recipe] = field(default_factory=list)
    undone: list[Recipe] = field(default_factory=list)

    def record(self, replaced: Recipe) -> None:
        if self.past[-1:] != [replaced]:
            self.past.append(replaced)
        self.undone.clear()

    def undo(self, current: Recipe) -> Recipe:
        return _move(current, self.past, self.undone, "There is nothing to undo.")

    def redo(self, current: Recipe) -> Recipe:
        return _move(current, self.undone, self.past, "There is nothing to redo.")

    def with_last_layers(self, recipe: Recipe) -> Recipe:
        """A multilayer recipe with the later layers that were last chosen."""
        earlier = (one.layer for one in reversed(self.past) if one.mode == "multilayer")
        return recipe.replace(layer=next(earlier, ()))


def _move(current: Recipe, source: list[Recipe], target: list[Recipe], refusal: str) -> Recipe:
    while source and source[-1] == current:
        source.pop()
    if not source:
        raise InputError(refusal)
    target.append(current)
    return source.pop()


def changed_keys(old: Recipe, new: Recipe) -> list[str]:
    return [key for key, value in new if value != getattr(old, key)]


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
