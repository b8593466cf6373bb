"""The recipe that repeats a finished run without a clock."""

from collections.abc import Sequence

from stacklab.engine.members import Member, Trainee
from stacklab.models.catalogue import CATALOGUE, PRESETS, definition
from stacklab.recipe import Recipe
from stacklab.run.setup import Setup


def repeating(
    setup: Setup, trainees: Sequence[Trainee], layers: Sequence[Sequence[Member]]
) -> Recipe:
    """It names just the models that finished, and the rounds at which the budget cut them."""
    recipe = setup.recipe
    defined = dict(recipe.model)
    for trainee in trainees:
        if trainee.member and trainee.layer == 1:
            name, model = trainee.name, trainee.spec.model
            known = name in recipe.model or name in CATALOGUE or name in PRESETS or ":" in name
            usual = setup.spec(name, definition(name, recipe.model)).model if known else None
            if trainee.cuts or model != usual:
                defined[name] = model.model_copy(update={"cut": trainee.cuts})
    names = [[m.name for m in layer if m.source == "trained"] for layer in layers]
    return recipe.replace(
        budget=None,
        metric=setup.goal.metric.name,
        mode="cv" if recipe.mode == "multilayer" and len(names) == 1 else recipe.mode,
        passthrough=recipe.passthrough and (len(names) > 1 or recipe.mode != "multilayer"),
        models=names[0] or ["none"],
        layer=names[1:],
        model=defined,
        from_lab=[m.key for m in layers[0] if m.source == "stored"] or False,
        json_=False,
    )
