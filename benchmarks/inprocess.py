"""Stacks trained in this process on one core, for benchmarks that run hundreds of tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import Split, Targets
from stacklab.engine.ensemble.combiners import Combiner
from stacklab.engine.ensemble.evaluation import Evaluator, StackFit
from stacklab.engine.ensemble.verdict import SingleModel, compare_with_best_single
from stacklab.engine.fit import FitJob, LayerData, train_fit
from stacklab.engine.folds import CVConfig, make_folds
from stacklab.engine.meta_features import MetaFeatures, average
from stacklab.events import StackResult
from stacklab.metrics.objective import Objective
from stacklab.models.catalogue import model_definition
from stacklab.models.portfolio import default_models
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.models.training import TrainingData

threadpool_limits(1)


@dataclass(frozen=True)
class Layer:
    targets: Targets
    splits: list[Split]
    oof: dict[str, Array]
    test: dict[str, Array]  # the fold mean

    @property
    def inputs(self) -> MetaFeatures:
        return MetaFeatures(list(self.oof.values()))


def trained(
    objective: Objective,
    features: Array,
    target: Array,
    names: Sequence[str] | None = None,
    test: Array | None = None,
    folds: int = 5,
    **settings: object,
) -> Layer:
    """A layer on a run's usual folds. `settings` are keys of a recipe's model."""
    columns, rows = FeatureTable.of(features), Targets(target)
    scheme = CVConfig(folds=folds, stratify=objective.task != "regression")
    [splits] = make_folds(scheme, rows, len(rows)).layers
    table, layer = (
        LayerData(TrainingData(columns, rows), None, splits, objective),
        Layer(rows, splits, {}, {}),
    )
    for name in names or default_models(DatasetStats.of(columns, rows, objective.problem)):
        spec = ModelSpec.of(model_definition(name, {}).model_copy(update={"seed": 42, **settings}))
        fits = [train_fit(table, FitJob(name, spec, index))[0] for index in range(len(splits))]
        layer.oof[name] = table.out_of_fold([fit.validation for fit in fits])
        if test is not None:
            layer.test[name] = average([fit.fitted(test) for fit in fits])
    return layer


def judged(
    objective: Objective, combiner: Combiner, first: Layer, last: Layer
) -> tuple[StackResult, StackFit]:
    """The verdict that a run would give."""
    evaluator = Evaluator(objective, first.targets, first.splits)
    stacked = evaluator.cross_fit(combiner, last.inputs)
    singles = [
        SingleModel(name, evaluator.score(evaluator.answers(oof)), oof)
        for name, oof in first.oof.items()
    ]
    return compare_with_best_single(evaluator, "", stacked, singles), stacked


def noise(seed: int, rows: int) -> tuple[Array, Array]:
    """Six columns, and two even classes that have nothing to do with them."""
    random = np.random.default_rng([1, seed])
    return random.normal(size=(rows, 6)), np.arange(rows) % 2


def signal(seed: int, rows: int) -> tuple[Array, Array]:
    """Eight columns, and a noisy mixture of a line, curves, a product and steps of them."""
    random = np.random.default_rng([2, seed])
    x = random.normal(size=(rows, 8))
    parts = [
        x @ random.normal(size=8),
        np.sin(2 * x[:, 0]) + np.abs(x[:, 1]),
        x[:, 2] * x[:, 3],
        (x[:, 4] > 0.5) * 2.0 + (x[:, 5] > 0) * (x[:, 0] < 0),
    ]
    shares = random.dirichlet(np.ones(4))
    mixed = sum(np.sqrt(s) * (p - p.mean()) / p.std() for s, p in zip(shares, parts, strict=True))
    return x, mixed + random.uniform(0.4, 1.2) * random.normal(size=rows)


def mean_and_error(values: Sequence[float], form: str = ".3f") -> str:
    return f"{np.mean(values):{form}} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print()
