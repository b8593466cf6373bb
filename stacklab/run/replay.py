"""The recipe that repeats a finished run without a clock."""

from collections.abc import Sequence

from stacklab.engine.ensemble.combiners import MetaLearner
from stacklab.engine.members import Member, ModelState
from stacklab.models.catalogue import CATALOGUE, PRESETS, model_definition
from stacklab.recipe import Recipe
from stacklab.run.prepare import PreparedRun


def replay_recipe(
    prepared: PreparedRun, states: Sequence[ModelState], layers: Sequence[Sequence[Member]]
) -> Recipe:
    """It names just the models that finished, and the rounds at which the budget cut them."""
    recipe = prepared.recipe
    names = [[m.name for m in layer if m.source == "trained"] for layer in layers]
    above = {recipe.combiner.casefold(), *(n.casefold() for layer in names[1:] for n in layer)}
    defined = dict(recipe.model)
    for state in states:
        if state.member and state.layer == 1:
            name, model = state.name, state.spec.model
            known = name in recipe.model or name in CATALOGUE or name in PRESETS or ":" in name
            usual = (
                prepared.spec(name, model_definition(name, recipe.model)).model if known else None
            )
            if state.cuts or model != usual:
                if name.casefold() in above:  # up there, the name keeps its meaning
                    name = names[0][names[0].index(state.name)] = f"{name}-1"
                shared = [k for k in ("seed", "tune") if getattr(model, k) == getattr(recipe, k)]
                defined[name] = model.model_copy(
                    update={"cut": state.cuts, **dict.fromkeys(shared)}
                )
    alone = recipe.mode == "multilayer" and len(names) == 1
    return recipe.replace(
        budget=None,
        fit_timeout=None,
        metric=prepared.objective.metric.name,
        mode="cv" if alone else recipe.mode,
        passthrough=recipe.passthrough
        and (not alone or isinstance(prepared.combiner, MetaLearner)),
        models=names[0] or ["none"],
        layer=names[1:],
        model=defined,
        from_lab=[m.key for m in layers[0] if m.source == "stored"] or False,
        json_=False,
    )
