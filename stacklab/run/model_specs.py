"""From the names in a recipe to the models and the combiner that the engine trains."""

from dataclasses import dataclass, field, replace
from typing import Any

from stacklab.core.targets import Targets
from stacklab.data.dataset import Schema
from stacklab.data.load import column_named
from stacklab.engine.ensemble.combiners import BUILT_IN, Combiner, MetaLearner
from stacklab.engine.layers import StackSpec, needs_refit
from stacklab.errors import InputError
from stacklab.metrics.objective import Objective
from stacklab.models import portfolio
from stacklab.models.catalogue import CATALOGUE, model_definition
from stacklab.models.preprocess.embeddings import SentenceModel
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model, Recipe
from stacklab.run.model_names import canonical_names, combiner_name, first_layer_names
from stacklab.user_code.features import feature_code

# Above the first layer a model reads predictions, and no budget cuts it short.
_FIRST_LAYER_KEYS = ("columns", "fill", "features", "embeddings", "max_rows", "also_refit", "cut")


def layer_names(recipe: Recipe, stats: DatasetStats) -> list[list[str]]:
    """The models of each layer, with the default ones where the recipe names none."""
    asked = first_layer_names(recipe)
    first = portfolio.default_models(stats) if asked is None else asked
    later = [canonical_names(layer, recipe) for layer in recipe.layer]
    if recipe.mode == "multilayer" and not later:
        later = [portfolio.second_layer(asked)]
    return [first, *later]


@dataclass(frozen=True)
class ModelResolver:
    """Turns a model of the recipe into a spec, and refuses one that does not suit the data."""

    recipe: Recipe
    schema: Schema
    objective: Objective
    targets: Targets
    sentence_models: dict[str, SentenceModel] = field(default_factory=dict)  # found so far

    @property
    def refit(self) -> bool:
        return needs_refit(self.recipe.refit, self.recipe.mode, self.targets)

    def stack_spec(self, names: list[list[str]]) -> StackSpec:
        recipe, layers = self.recipe, []
        for number, layer in enumerate(names, 1):
            resolve = self.first_layer if number == 1 else self.later_layer
            layers.append({n: resolve(n, model_definition(n, recipe.model)) for n in layer})
        if recipe.gpus:
            _check_gpu_models(layers[0], recipe)
        return StackSpec(layers, self.refit, recipe.passthrough, combiner_name(recipe) == "auto")

    def first_layer(self, name: str, model: Model) -> ModelSpec:
        recipe, schema = self.recipe, self.schema
        if not schema.kinds:
            raise InputError("No column is left for models to learn from. Pass --models none.")

        def columns(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(column_named(column, schema) for column in names)

        resolved = {
            "columns": None if model.columns is None else columns(model.columns),
            "fill": {column_named(c, schema): columns(by) for c, by in model.fill.items()},
            "features": model.features or feature_code(recipe).transformer,
            "embeddings": model.embeddings or recipe.embeddings,
            "also_refit": model.also_refit and not self.refit and recipe.mode != "naive",
        }
        spec = _spec(name, model.model_copy(update=resolved), recipe, self.objective, recipe.tune)
        if spec.model.embeddings:
            spec = replace(spec, embeddings=self._sentence_model(spec.model))
        spec = replace(spec, on_gpu=bool(recipe.gpus) and spec.wants_gpu and _supports_gpu(spec))
        return self._with_seeds(spec).for_data(
            name, schema.classes, self.targets.target, schema.kinds
        )

    def _sentence_model(self, model: Model) -> SentenceModel:
        if "text" not in self.schema.kinds.values() and not model.features:
            raise InputError("--embeddings needs a column of text. Name one with --kind COL=text.")
        if (name := str(model.embeddings)) not in self.sentence_models:
            self.sentence_models[name] = SentenceModel.named(name, self.recipe.code)
        return self.sentence_models[name]

    def later_layer(self, name: str, model: Model) -> ModelSpec:
        spec = _spec(name, _on_predictions(model), self.recipe, self.objective, self.recipe.tune)
        return self._with_seeds(spec).for_data(name, self.schema.classes, self.targets.target, None)

    def _with_seeds(self, spec: ModelSpec) -> ModelSpec:
        """A model's own number wins. Of the run's, only a model that draws at random takes any."""
        seeds = self.recipe.seeds
        if spec.model.seeds or seeds == 1 or not spec.is_random(len(self.targets)):
            return spec
        return spec.with_settings(seeds=seeds)


def make_combiner(recipe: Recipe, objective: Objective, labels: tuple[str, ...] = ()) -> Combiner:
    name = combiner_name(recipe)
    if name in BUILT_IN:
        return BUILT_IN[name]
    model = _on_predictions(model_definition(name, recipe.model))
    return MetaLearner(replace(_spec(name, model, recipe, objective, tune=0), labels=labels))


def _supports_gpu(spec: ModelSpec) -> bool:
    learner: Any = spec.learner()
    return bool(learner.supports_gpu())


def _check_gpu_models(specs: dict[str, ModelSpec], recipe: Recipe) -> None:
    """A run that was given GPUs must not quietly train without them."""
    capable = [entry for entry in CATALOGUE.values() if entry.device]
    if recipe.budget and first_layer_names(recipe) is None:
        tried = (ModelSpec(Model(use=entry.name)) for entry in capable if entry.installed())
        if not any(map(_supports_gpu, tried)):
            raise InputError(
                "--gpus needs XGBoost, CatBoost or PyTorch in a build with CUDA, and none is "
                "installed: pip install 'stacklab[xgboost]'"
            )
    elif stuck := [name for name, spec in specs.items() if spec.wants_gpu and not spec.on_gpu]:
        raise InputError(
            f"--gpus cannot train {stuck[0]}: its library was built without CUDA, or cannot use "
            "this driver. Install a build with CUDA, or leave out --gpus."
        )
    elif not any(spec.on_gpu for spec in specs.values()):
        raise InputError(
            "--gpus is given, and no model of the first layer would use one. Add one of "
            f"{', '.join(entry.name for entry in capable)} to --models, or pass --budget."
        )


def _on_predictions(model: Model) -> Model:
    defaults = {key: Model.model_fields[key].default for key in _FIRST_LAYER_KEYS}
    return model.model_copy(update=defaults)


def _spec(name: str, model: Model, recipe: Recipe, objective: Objective, tune: int) -> ModelSpec:
    """A model's own seed and trials win over the run's."""
    defaults = {"seed": recipe.seed, "tune": tune}
    unset = {key: value for key, value in defaults.items() if getattr(model, key) is None}
    spec = ModelSpec.of(model.model_copy(update=unset))
    spec.check(name, objective.problem)
    return spec
