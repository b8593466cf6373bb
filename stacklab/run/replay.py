"""The recipe that repeats a finished run without a clock."""

from collections.abc import Sequence

from stacklab.engine.ensemble.combiners import MetaLearner
from stacklab.engine.members import Member, ModelState
from stacklab.models.catalogue import CATALOGUE, PRESETS, model_definition
from stacklab.recipe import Model, Recipe
from stacklab.run.prepare import PreparedRun


def replay_recipe(
    prepared: PreparedRun, models: Sequence[ModelState], layers: Sequence[Sequence[Member]]
) -> Recipe:
    """It names just the models that finished, their seeds, and where the budget cut them."""
    recipe = prepared.recipe
    first, *later = ([m.name for m in layer if m.source == "trained"] for layer in layers)
    names_above = {recipe.combiner.casefold(), *(n.casefold() for layer in later for n in layer)}
    definitions = dict(recipe.model)
    for state in models:
        if state.member and _was_changed_by_budget(state, prepared):
            name = state.name.replace(":", ".")  # "module:Class" cannot name a definition
            if state.layer > 1:  # elsewhere, the name keeps its usual meaning
                name = f"{name}-layer{state.layer}"
            elif name.casefold() in names_above:
                name = f"{name}-1"
            names = [first, *later][state.layer - 1]
            names[names.index(state.name)] = name
            definitions[name] = _definition(state, recipe)

    lost_its_layers = recipe.mode == "multilayer" and not later
    reads_features = not lost_its_layers or isinstance(prepared.combiner, MetaLearner)
    return recipe.replace(
        budget=None,
        fit_timeout=None,
        metric=prepared.objective.metric.name,
        mode="cv" if lost_its_layers else recipe.mode,
        passthrough=recipe.passthrough and reads_features,
        models=first or ["none"],
        layer=later,
        model=definitions,
        from_lab=[m.stored_as for m in layers[0] if m.source == "stored"] or False,
        json_=False,
        note=None,
    )


def _was_changed_by_budget(state: ModelState, prepared: PreparedRun) -> bool:
    if state.dropped_seeds or state.layer > 1:
        return bool(state.dropped_seeds)
    name, defined = state.name, prepared.recipe.model
    if state.cuts or not (name in {*defined, *CATALOGUE, *PRESETS} or ":" in name):
        return True
    usual = prepared.resolver.first_layer(name, model_definition(name, defined))
    return state.spec.model != usual.model


def _definition(state: ModelState, recipe: Recipe) -> Model:
    model = state.spec.model
    inherited = [key for key in ("seed", "tune") if getattr(model, key) == getattr(recipe, key)]
    return model.model_copy(update={"cut": state.cuts, **dict.fromkeys(inherited)})
