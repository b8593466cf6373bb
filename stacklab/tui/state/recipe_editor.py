"""Changes to a recipe's layers. Each returns a new recipe, and pins only what it has to."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count

from stacklab.analysis.results import Plan
from stacklab.errors import InputError
from stacklab.models.catalogue import CATALOGUE, PRESETS, describe, entry_of, model_definition
from stacklab.recipe import Model, Recipe, Space


@cache
def _installed() -> list[str]:
    return [name for name in (*CATALOGUE, *PRESETS) if entry_of(name).installed()]


@dataclass(frozen=True)
class RecipeEditor:
    """The models of a recipe. Where it leaves them open, the plan says which would run."""

    recipe: Recipe
    plan: Plan | None

    @property
    def layers(self) -> list[tuple[str, ...]]:
        recipe = self.recipe
        planned = [tuple(names) for names in self.plan.layers] if self.plan else []
        first = recipe.models if recipe.models is not None else (planned or [()])[0]
        later = list(recipe.layer) or (planned[1:] if recipe.mode == "multilayer" else [])
        return [tuple(name for name in first if name != "none"), *later]

    @property
    def has_models(self) -> bool:
        return self.plan is not None or self.recipe.models is not None

    @property
    def stored(self) -> tuple[str, ...]:
        """The ids of the stored members that join layer 1."""
        chosen = self.recipe.from_lab
        if isinstance(chosen, tuple):
            return chosen
        return tuple(member.id for member in self.plan.stored) if chosen and self.plan else ()

    @property
    def external_count(self) -> int:
        """How many outside and stored members join layer 1."""
        return len(self.stored) + len(self.plan.outside if self.plan else ())

    def available_models(self) -> list[str]:
        picked = [name for layer in self.layers for name in layer]
        return list(dict.fromkeys([*self.recipe.model, *_installed(), *picked]))

    def definition(self, name: str) -> Model:
        return self.recipe.model.get(name) or PRESETS.get(name) or Model(use=name)

    def resolved(self, name: str) -> Model:
        """The definition as a run reads it, merged with the preset that it uses."""
        with suppress(InputError):  # it uses an unknown model, and the page says so
            return model_definition(name, self.recipe.model)
        return self.definition(name)

    def space(self, name: str) -> Space:
        model = self.resolved(name)
        entry = CATALOGUE.get(model.use)
        return model.space or (entry.space if entry else {})

    def summary(self, name: str) -> str:
        if model := self.recipe.model.get(name):
            changes = [f"{key}={value}" for key, value in model.params.items()]
            return ", ".join([model.use, *changes, *([f"tune {model.tune}"] if model.tune else [])])
        return describe(name) if name in CATALOGUE or name in PRESETS else ""

    def toggle(self, name: str, layer: int) -> Recipe:
        names = self.layers[layer - 1]
        kept = tuple(other for other in names if other != name)
        return self.set_layer(layer, kept if name in names else (*names, name))

    def set_layer(self, layer: int, names: tuple[str, ...]) -> Recipe:
        """Put these models in a layer. A later layer is removed if it is left empty."""
        self._require_models()
        if layer > 1:
            later = self.layers[1:]
            later[layer - 2 : layer - 1] = [names] if names else []
            return self.recipe.replace(layer=later, mode="multilayer" if later else "cv")
        if not names and not (self.recipe.oof or self.recipe.from_lab):
            raise InputError("Layer 1 needs a model. Pick another one first.")
        return self.recipe.model_copy(update={"models": names or ("none",)})

    def add_layer(self) -> Recipe:
        return self.set_layer(len(self.layers) + 1, ("linear",))

    def toggle_stored(self, member: str) -> Recipe:
        kept = tuple(other for other in self.stored if other != member)
        chosen = kept if member in self.stored else (*kept, member)
        return self.recipe.replace(from_lab=chosen or False)

    def define(self, name: str, model: Model) -> Recipe:
        """Defined models would replace the default ones, so the current ones are pinned."""
        self._require_models()
        models = self.layers[0] or ("none",)
        return self.recipe.replace(model={**self.recipe.model, name: model}, models=models)

    def clone(self, name: str, copy: str, layer: int) -> Recipe:
        if copy in self.available_models():
            raise InputError(f"There is already a model named {copy}.")
        return RecipeEditor(self.define(copy, self.definition(name)), self.plan).toggle(copy, layer)

    def remove_definition(self, name: str) -> Recipe:
        """Drop a variant, or give a catalogue model its own parameters back."""
        is_variant = name not in CATALOGUE and name not in PRESETS
        if is_variant and any(name in layer for layer in self.layers):
            raise InputError(f"{name} is in the stack. Unpick it first.")
        others = {other: model for other, model in self.recipe.model.items() if other != name}
        return self.recipe.replace(models=self.layers[0] or ("none",), model=others)

    def unused_name(self, name: str) -> str:
        taken = self.available_models()
        return next(new for number in count(2) if (new := f"{name}-{number}") not in taken)

    def _require_models(self) -> None:
        if not self.has_models:
            raise InputError("The default models depend on the data, which is not read yet.")
