"""From a recipe and its data to what the engine takes. Every refusal here comes before training."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat

import numpy as np
import pyarrow as pa

from stacklab.core.extra_means import TableWithExtraMeans
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Targets
from stacklab.data.dataset import Dataset
from stacklab.data.join.side_table import added_names
from stacklab.engine.cache_keys import column_hash, digest
from stacklab.engine.ensemble.combiners import BUILT_IN, Combiner, MetaLearner
from stacklab.engine.ensemble.evaluation import Evaluator
from stacklab.engine.fit import LayerData
from stacklab.engine.folds import CVConfig, Folds, make_folds
from stacklab.engine.layers import StackSpec
from stacklab.engine.nesting import nest
from stacklab.errors import InputError
from stacklab.metrics.objective import Objective
from stacklab.models.stats import DatasetStats
from stacklab.models.training import TrainingData
from stacklab.recipe import Recipe
from stacklab.run.model_names import combiner_name
from stacklab.run.model_specs import ModelResolver, layer_names, make_combiner
from stacklab.user_code.definitions import definition_fingerprint


@dataclass(frozen=True)
class PreparedRun:
    recipe: Recipe
    data: Dataset
    objective: Objective
    stats: DatasetStats
    folds: Folds
    first_layer: LayerData
    resolver: ModelResolver
    stack_spec: StackSpec
    combiner: Combiner
    evaluator: Evaluator
    definitions: dict[str, str]  # of the user's code, which may be edited while the run trains
    folds_key: str  # members that share it can be stacked

    @property
    def targets(self) -> Targets:
        return self.first_layer.data.targets

    @cached_property
    def test_hashes(self) -> dict[str, str]:
        return _test_hashes(self.column_hashes)

    @cached_property
    def column_hashes(self) -> dict[str, tuple[str, str]]:
        return hash_columns(self.data)

    @property
    def made_hashes(self) -> dict[str, str]:
        """Of the features that a join added, or that the function of --features made or changed."""
        function = self.data.function
        made = added_names(self.data.side_tables).union(function.made if function else ())
        return {name: train for name, (train, _) in self.column_hashes.items() if name in made}


def prepare_run(recipe: Recipe, data: Dataset) -> PreparedRun:
    objective = Objective(data.schema.task, len(data.schema.classes), data.metric)
    training, test, key = engine_tables(data, objective)
    targets = training.targets
    stats = DatasetStats.of(training.features, targets, objective.problem)

    names = layer_names(recipe, stats)
    folds = _make_folds(recipe, data, targets, depth=len(names))
    first = LayerData(training, test, folds.layers[0], objective, key, nested=folds.nested_in(1))

    resolver = ModelResolver(recipe, data.schema, objective, targets)
    stack_spec = resolver.stack_spec(names)
    if data.function and not data.extra_features:  # whose means a model also depends on
        first = replace(first, narrow_keys=_narrow_keys(first, stack_spec))
    combiner = make_combiner(recipe, objective, data.schema.classes)
    _check_parameters(recipe, stack_spec, combiner, objective)

    evaluator = Evaluator(objective, targets, folds.scoring_splits)
    _check_weights(evaluator, folds)
    objective.check(targets[evaluator.scored])
    code = _definitions(data, stack_spec, combiner)
    folds_key = _folds_key(data, targets, folds)
    pa.system_memory_pool().release_unused()  # all that the process has freed, for the workers
    return PreparedRun(
        recipe,
        data,
        objective,
        stats,
        folds,
        first,
        resolver,
        stack_spec,
        combiner,
        evaluator,
        code,
        folds_key,
    )


def _folds_key(data: Dataset, targets: Targets, folds: Folds) -> str:
    """A hash of the ids, the target and the folds."""
    rows, splits = len(data.ids), folds.layers[0]
    ids, validation = data.ids.to_numpy(object), [np.sort(split.validation) for split in splits]
    target, by_time = targets.target[:rows], data.times is not None
    key = digest(ids, data.test_ids, data.schema.classes, target, by_time, *validation)
    if data.cutoffs is not None:  # a model that trained on the gap would flatter this run
        key = digest(key, *(s.train[s.train < rows].astype(np.int64) for s in splits))
    return key[:12]


def engine_tables(
    data: Dataset, objective: Objective
) -> tuple[TrainingData, FeatureTable | None, str]:
    """The training rows and test rows as models read them, and a hash of both."""
    targets = data.targets_for(objective)
    features = FeatureTable.of(data.features)
    test = None if data.test is None else FeatureTable.of(data.test)
    key = digest(features, targets, test)
    if extra := data.extra_features:
        features = TableWithExtraMeans(**vars(features), extra=extra)
        key = digest(key, *extra.contents())
    return TrainingData(features, targets), test, key


def hash_test_columns(data: Dataset) -> dict[str, str]:
    """The hash of each test column, by that of its training column."""
    return _test_hashes(hash_columns(data))


def _test_hashes(column_hashes: dict[str, tuple[str, str]]) -> dict[str, str]:
    return {train: test for train, test in column_hashes.values() if test}


def hash_columns(data: Dataset) -> dict[str, tuple[str, str]]:
    """For each feature, a hash of its training values and one of its test values, if any."""
    train, test = data.features[: len(data.ids)], data.test
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        of_train = pool.map(column_hash, [train[name] for name in train])
        of_test = repeat("") if test is None else pool.map(column_hash, [test[n] for n in train])
        return dict(zip(train, zip(of_train, of_test, strict=False), strict=True))


def _narrow_keys(first: LayerData, stack_spec: StackSpec) -> dict[tuple[str, ...] | None, str]:
    """For models that read only some columns, so that a change in another does not retrain them."""
    features, targets, test = first.data.features, first.data.targets, first.test
    return {
        names: digest(features.select(names), targets, test and test.select(names))
        for spec in stack_spec.layers[0].values()
        if (names := spec.model.reads)
    }


def _definitions(data: Dataset, stack_spec: StackSpec, combiner: Combiner) -> dict[str, str]:
    specs = [spec for layer in stack_spec.layers for spec in layer.values()]
    specs += [combiner.spec] if isinstance(combiner, MetaLearner) else []
    references = [data.function.reference] if data.function else []
    references += [*chain(*(spec.code for spec in specs)), data.metric.name]
    return {name: definition_fingerprint(name) for name in dict.fromkeys(references) if ":" in name}


def _make_folds(recipe: Recipe, data: Dataset, targets: Targets, depth: int) -> Folds:
    stratify = data.schema.task != "regression"
    cv = CVConfig(recipe.mode, recipe.folds, recipe.repeats, recipe.seed, stratify, data.fold_codes)
    cv = replace(cv, shared=data.shared_rows, holdout_share=recipe.holdout_share)
    folds = make_folds(cv, targets, len(data.ids), depth)
    return nest(folds, targets, model_combiner=combiner_name(recipe) not in BUILT_IN)


def _check_parameters(
    recipe: Recipe, stack_spec: StackSpec, combiner: Combiner, objective: Objective
) -> None:
    for name, spec in chain(*(layer.items() for layer in stack_spec.layers)):
        spec.check_parameters(name, objective.problem)
    if isinstance(combiner, MetaLearner):
        combiner.spec.check_parameters(recipe.combiner, objective.problem)


def _check_weights(evaluator: Evaluator, folds: Folds) -> None:
    weights = evaluator.targets.weights
    if weights is None:
        return
    if not weights[evaluator.scored].any():
        raise InputError("Every row that would be scored has a --weight of 0.")
    splits = chain(*folds.layers, *folds.nested, folds.scoring_splits)
    if not all(weights[split.train].any() for split in splits):
        raise InputError(
            "Every row that trains one of the folds has a --weight of 0. Remove the rows "
            "of weight 0 from the training file, or choose other folds."
        )
