"""Whether the results on the screen are those of the settings on the screen."""

import os
from pathlib import Path

from stacklab.data.summary import Profile
from stacklab.recipe import Recipe, changed_paths
from stacklab.tui.state.recipe_editor import RecipeEditor
from stacklab.tui.state.run_view import RunView

# These do not change a score. A run of other data, test rows or sample is not shown at all.
_IGNORED = {"data", "test", "sample", "lab", "out", "json_", "note", "jobs", "cluster", "code"}
_CHOSEN_BY_BUDGET = {"mode", "folds", "holdout_share"}
_INFERRED = ("target", "task", "metric")


def changed_since(run_view: RunView, editor: RecipeEditor, profile: Profile | None) -> list[str]:
    """The keys that differ from the run's. To spell out what was inferred changes nothing."""
    recipe, run = editor.recipe, run_view.recipe
    now, then = _values(recipe.anchored(Path.cwd())), _values(run)
    if profile and (loaded := run_view.progress.loaded):
        for key in _INFERRED:
            if now[key] != then[key]:
                now[key] = now[key] or getattr(profile, key)
                then[key] = then[key] or getattr(loaded, key)
    if recipe.models != run.models and not (recipe.budget or run.budget):
        planned = (member.planned for member in run_view.shown.progress.members.values())
        trained = [one.name for one in planned if one.layer == 1 and one.source == "trained"]
        now["models"], then["models"] = set(editor.layers[0]), set(run.models or trained)
    ignored = _IGNORED | (
        _CHOSEN_BY_BUDGET if recipe.budget and recipe.leaves_folds_open else set()
    )
    return [key for key in now if key not in ignored and now[key] != then[key]]


def _values(recipe: Recipe) -> dict[str, object]:
    paths = changed_paths(recipe, lambda path: Path(os.path.normpath(path)))
    return dict(recipe) | paths | {"drop": set(recipe.drop)}
