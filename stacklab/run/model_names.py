"""The models and the combiner that a recipe names. Light, so that a typo is refused at once."""

from collections.abc import Iterable

from stacklab.errors import InputError, unknown
from stacklab.models.catalogue import CATALOGUE, PRESETS, canonical_name, model_definition
from stacklab.recipe import Recipe
from stacklab.recipe.names import COMBINERS, combiner_in_effect


def canonical_names(names: Iterable[str], recipe: Recipe) -> list[str]:
    found = list(dict.fromkeys(canonical_name(name, recipe.model) for name in names))
    for name in found:
        model_definition(name, recipe.model)
    if "stack" in found:
        raise InputError('"stack" names the whole stack. Give the model another name.')
    return found


def first_layer_names(recipe: Recipe) -> list[str] | None:
    """None where the recipe leaves the choice to stacklab."""
    if recipe.models is not None:
        return canonical_names((name for name in recipe.models if name.lower() != "none"), recipe)
    elsewhere = {recipe.combiner, *(name for layer in recipe.layer for name in layer)}
    defined = [name for name in recipe.model if name not in elsewhere]
    return canonical_names(defined, recipe) if defined else None


def combiner_name(recipe: Recipe) -> str:
    name = recipe.combiner.strip().lower()
    if name not in COMBINERS:
        try:
            return canonical_name(recipe.combiner, recipe.model)
        except InputError:
            known = [*COMBINERS, *recipe.model, *CATALOGUE, *PRESETS]
            raise unknown("combiner", recipe.combiner, known) from None
    multilayer = recipe.mode == "multilayer"
    return combiner_in_effect(name, passthrough=recipe.passthrough, multilayer=multilayer)


def check_names(recipe: Recipe) -> None:
    first_layer_names(recipe)
    combiner_name(recipe)
    for layer in recipe.layer:
        canonical_names(layer, recipe)
