"""The app's current recipe, and the earlier ones of its data, which are saved and undone to."""

from pathlib import Path

from stacklab.errors import InputError
from stacklab.lab.app_settings import OF_ONE_START, AppSettings
from stacklab.recipe import TRAINING_KEYS, Recipe, parse
from stacklab.tui import format as fmt
from stacklab.tui.state.saved_keys import with_saved_keys

# The keys that still make sense for data that has no settings of its own.
KEPT_FOR_NEW_DATA = (TRAINING_KEYS - {"note", "embeddings", "out"}) | {"folds", "code"}


def data_key(recipe: Recipe) -> Path | None:
    """Equal for recipes of one training file or folder, however they spell its path."""
    return recipe.data and recipe.data.resolve()


def changed_keys(old: Recipe, new: Recipe) -> list[str]:
    return [key for key, value in new if value != getattr(old, key)]


class RecipeHistory:
    def __init__(self, given: Recipe, saved: AppSettings) -> None:
        self.current, self._given, self._saved = given, given, saved
        # The flags that hold for every recipe, wherever it comes from.
        self._fixed = given.model_dump(include={*OF_ONE_START, "out"}, exclude_defaults=True)
        self._fixed["lab"] = given.lab
        self._past: list[Recipe] = []
        self._undone: list[Recipe] = []
        self._last_saved: Recipe | None = None
        self._load()

    @property
    def has_flags(self) -> bool:
        return not self._given.keys_set().keys() <= {"data", "lab", "out"}

    def restore(self) -> list[str]:
        """Fill what the recipe leaves open from the last saved one. It returns those keys."""
        given = self.current
        self.current = with_saved_keys(given, self._past[-1]) if self._past else given
        return changed_keys(given, self.current)

    def for_other_data(self, path: Path) -> Recipe:
        """What to restore from. The first data gets every flag, and later data only some keys."""
        keys = self.current.model_dump(exclude_defaults=True)
        if self._saved.saved_at(path):
            keys = self._given.model_dump(exclude_unset=True) if self.current.data is None else {}
        elif self.current.data:
            keys = {key: value for key, value in keys.items() if key in KEPT_FOR_NEW_DATA}
        return parse({**keys, **self._fixed, "data": _as_typed(path)})

    def as_given_here(self, recipe: Recipe) -> Recipe:
        """A recipe from a file or a run, with paths as one would type them."""
        paths = {key: _as_typed(path) for key, path in recipe if isinstance(path, Path)}
        code = {"code": None} if paths.get("code") == Path() else {}  # which means the same
        is_same = data_key(recipe) == data_key(self.current)
        return recipe.replace(
            **paths | code | self._fixed | ({"data": self.current.data} if is_same else {})
        )

    def switch_to(self, recipe: Recipe) -> None:
        """It can be undone, and is not saved."""
        old, self.current = self.current, recipe
        if data_key(recipe) != data_key(old):
            self._load()
        elif recipe != old:
            self._past.append(old)
            self._undone.clear()

    def with_last_layers(self, recipe: Recipe) -> Recipe:
        """On a return to multilayer mode, the later layers come back."""
        if recipe.layer or recipe.mode != "multilayer" or self.current.mode == "multilayer":
            return recipe
        earlier = (one.layer for one in reversed(self._past) if one.mode == "multilayer")
        return recipe.replace(layer=next(earlier, ()))

    def defaults(self) -> Recipe:
        return parse({"data": self.current.data, **self._fixed})

    def undo(self, *, redo: bool) -> None:
        source, target = (self._undone, self._past) if redo else (self._past, self._undone)
        while source and source[-1] == self.current:
            source.pop()
        if not source:
            raise InputError(f"There is nothing to {'redo' if redo else 'undo'}.")
        target.append(self.current)
        self.current = source.pop()

    def save(self) -> None:
        """The first time, with the recipe before it, so that a later start can undo to that."""
        before = self._past[-1:] if self._last_saved is None else []
        for recipe in (*before, self.current):
            if recipe.data and recipe != self._last_saved:
                self._saved.add_recipe(recipe.data, recipe)
                self._last_saved = recipe

    def _load(self) -> None:
        saved = self._saved.recipes(self.current.data) if self.current.data else []
        self._past, self._undone = list(map(self.as_given_here, saved)), []
        self._last_saved = self._past[-1] if self._past else None


def _as_typed(path: Path) -> Path:
    return Path(fmt.path(path)).expanduser()
