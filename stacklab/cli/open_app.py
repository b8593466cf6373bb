"""Opening the app."""

from pathlib import Path

from stacklab.data.sources import find_sources
from stacklab.recipe import Recipe
from stacklab.run.model_names import check_names
from stacklab.tui.app import open_app


def open_recipe(recipe: Recipe, *, restore: bool = True) -> int:
    """Refuse a mistyped model or path first, while the user is still at the command line."""
    check_names(recipe)
    if recipe.data and not recipe.data.exists():
        find_sources(recipe)
    return open_app(recipe, restore=restore)


def open_path(data: str | None = None) -> int:
    return open_recipe(Recipe(data=Path(data)) if data else Recipe())
