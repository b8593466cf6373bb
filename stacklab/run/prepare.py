"""From a recipe and its data to what the engine takes. Every refusal here comes before training."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.data.dataset import Dataset
from stacklab.data.load import column_named, load
from stacklab.engine.cache_keys import column_hash, digest
from stacklab.engine.ensemble.combiners import BUILT_IN, Combiner, MetaLearner
from stacklab.engine.ensemble.evaluation import Evaluator
from stacklab.engine.fit import LayerData
from stacklab.engine.folds import CVConfig, Folds, make_folds
from stacklab.engine.layers import StackSpec, needs_refit
from stacklab.engine.nesting import nest
from stacklab.errors import InputError
from stacklab.metrics.objective import Objective
from stacklab.models import portfolio
from stacklab.models.catalogue import model_definition
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.models.training import TrainingData
from stacklab.recipe import Model, Recipe
from stacklab.run.model_names import combiner_name, first_layer, named
from stacklab.user_code.modules import add_to_path


@dataclass(frozen=True)
class PreparedRun:
    recipe: Recipe
    data: Dataset

    @classmethod
    def of(cls, recipe: Recipe) -> "PreparedRun":
        add_to_path(recipe.code)
        return cls(recipe, load(recipe))

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.data.schema.task, len(self.data.schema.classes), self.data.metric)

    @cached_property
    def sample(self) -> TrainingData:
        data = self.data
        rows = Targets(self.objective.learned(data.target), data.weights, data.groups, data.times)
        return TrainingData(FeatureTable.of(data.features), rows)

    @cached_property
    def shape(self) -> DatasetStats:
        return DatasetStats.of(self.sample.features, self.sample.targets, self.objective.problem)

    @cached_property
    def names(self) -> list[list[str]]:
        """The models of each layer."""
        recipe, asked = self.recipe, first_layer(self.recipe)
        first = portfolio.default_models(self.shape) if asked is None else asked
        later = [named(layer, recipe) for layer in recipe.layer]
        if recipe.mode == "multilayer" and not later:
            later = [portfolio.second_layer(asked)]
        return [first, *later]

    @cached_property
    def folds(self) -> Folds:
        recipe, data = self.recipe, self.data
        stratify = self.objective.task != "regression"
        cv = CVConfig(
            recipe.mode, recipe.folds, recipe.repeats, recipe.seed, stratify, data.fold_codes
        )
        folds = make_folds(cv, self.sample.targets, len(data.ids), len(self.names))
        return nest(
            folds, self.sample.targets, model_combiner=combiner_name(recipe) not in BUILT_IN
        )

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.objective, self.sample.targets, self.folds.scoring_splits)

    @cached_property
    def table(self) -> LayerData:
        test = None if self.data.test is None else FeatureTable.of(self.data.test)
        key = digest(self.sample.features, self.sample.targets, test)
        splits, nested = self.folds.layers[0], self.folds.nested_in(1)
        return LayerData(self.sample, test, splits, self.objective, key, nested=nested)

    @cached_property
    def basis(self) -> str:
        """Members with the same basis can be stacked together, whatever features they read."""
        data, scored = self.data, len(self.data.ids)
        validation = [np.sort(split.validation) for split in self.folds.layers[0]]
        target = self.sample.targets.target[:scored]
        forward = data.times is not None
        return digest(data.ids, data.test_ids, data.schema.classes, target, forward, *validation)[
            :12
        ]

    @cached_property
    def test_columns(self) -> dict[str, str]:
        """A hash of each test column, by that of its training column."""
        if (test := self.data.test) is None:
            return {}
        train = self.data.features[: len(self.data.ids)]
        return {column_hash(train[name]): column_hash(test[name]) for name in train}

    @cached_property
    def stack_spec(self) -> StackSpec:
        recipe = self.recipe
        layers = [
            {name: self.spec(name, model_definition(name, recipe.model), layer) for name in names}
            for layer, names in enumerate(self.names, 1)
        ]
        return StackSpec(layers, self.refit, recipe.passthrough, combiner_name(recipe) == "auto")

    @property
    def refit(self) -> bool:
        return needs_refit(self.recipe.refit, self.recipe.mode, self.sample.targets)

    @cached_property
    def combiner(self) -> Combiner:
        return combiner_of(self.recipe, self.objective, self.data.schema.classes)

    def spec(self, name: str, model: Model, layer: int = 1) -> ModelSpec:
        labels, target = self.data.schema.classes, self.sample.targets.target
        if layer > 1:
            spec = later_spec(name, model, self.recipe, self.objective, self.recipe.tune)
            return spec.for_data(name, labels, target, None)
        if not self.data.schema.kinds:
            raise InputError("No column is left for models to learn from. Pass --models none.")

        def spelled(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(column_named(column, self.data.schema) for column in names)

        own = {
            "columns": None if model.columns is None else spelled(model.columns),
            "fill": {spelled((column,))[0]: spelled(by) for column, by in model.fill.items()},
            "also_refit": model.also_refit and not self.refit and self.recipe.mode != "naive",
        }
        spec = _spec(
            name, model.model_copy(update=own), self.recipe, self.objective, self.recipe.tune
        )
        return spec.for_data(name, labels, target, self.data.schema.kinds)

    def checked(self) -> "PreparedRun":
        """Raise now whatever the recipe's folds, models or combiner would raise later."""
        specs = [item for layer in self.stack_spec.layers for item in layer.items()]
        if isinstance(self.combiner, MetaLearner):
            specs.append((self.recipe.combiner, self.combiner.spec))
        for name, spec in specs:
            spec.check_parameters(name, self.objective.problem)
        if not self.sample.targets.scaled_weights[self.evaluator.scored].any():
            raise InputError("Every row that would be scored has a --weight of 0.")
        splits = chain(*self.folds.layers, *self.folds.nested, self.folds.scoring_splits)
        weights = self.sample.targets.weights
        if weights is not None and not all(weights[split.train].any() for split in splits):
            raise InputError(
                "Every row that trains one of the folds has a --weight of 0. Remove the rows "
                "of weight 0 from the training file, or choose other folds."
            )
        self.objective.check(self.sample.targets[self.evaluator.scored])
        return self


def combiner_of(recipe: Recipe, objective: Objective, labels: tuple[str, ...] = ()) -> Combiner:
    name = combiner_name(recipe)
    if name in BUILT_IN:
        return BUILT_IN[name]
    spec = later_spec(name, model_definition(name, recipe.model), recipe, objective, 0)
    return MetaLearner(replace(spec, labels=labels))


def later_spec(
    name: str, model: Model, recipe: Recipe, objective: Objective, tune: int
) -> ModelSpec:
    """Above the first layer a model reads predictions, so what names data columns falls away."""
    dropped = ("columns", "fill", "features", "also_refit", "cut")
    plain = model.model_copy(update={key: Model.model_fields[key].default for key in dropped})
    return _spec(name, plain, recipe, objective, tune)


def _spec(name: str, model: Model, recipe: Recipe, objective: Objective, tune: int) -> ModelSpec:
    usual = {"seed": recipe.seed, "tune": tune}
    spec = ModelSpec.of(
        model.model_copy(update=usual | model.model_dump(include={*usual}, exclude_none=True))
    )
    spec.check(name, objective.problem)
    return spec
