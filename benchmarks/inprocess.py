"""Stacks trained in this process on one core, for benchmarks that run hundreds of tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from stacklab.engine.combiners import Combiner
from stacklab.engine.fit import Job, Table, train_fit
from stacklab.engine.folds import Scheme, make_folds
from stacklab.engine.goal import Goal
from stacklab.engine.inputs import Inputs, averaged
from stacklab.engine.judge import Judge, Stacked
from stacklab.engine.verdict import verdict
from stacklab.events import StackResult
from stacklab.models.catalogue import definition
from stacklab.models.columns import Columns
from stacklab.models.portfolio import Shape, default_models
from stacklab.models.rows import Array, Rows, Split
from stacklab.models.spec import Spec
from stacklab.models.training import Sample

threadpool_limits(1)


@dataclass(frozen=True)
class Layer:
    rows: Rows
    splits: list[Split]
    oof: dict[str, Array]
    test: dict[str, Array]  # the fold mean

    @property
    def inputs(self) -> Inputs:
        return Inputs(list(self.oof.values()))


def trained(
    goal: Goal,
    features: Array,
    target: Array,
    names: Sequence[str] | None = None,
    test: Array | None = None,
    folds: int = 5,
    **settings: object,
) -> Layer:
    """A layer on a run's usual folds. `settings` are keys of a recipe's model."""
    columns, rows = Columns.of(features), Rows(target)
    scheme = Scheme(folds=folds, stratify=goal.task != "regression")
    [splits] = make_folds(scheme, rows, len(rows)).layers
    table, layer = Table(Sample(columns, rows), None, splits, goal), Layer(rows, splits, {}, {})
    for name in names or default_models(Shape.of(columns, rows, goal.problem)):
        spec = Spec.of(definition(name, {}).model_copy(update={"seed": 42, **settings}))
        fits = [train_fit(table, Job(name, spec, place))[0] for place in range(len(splits))]
        layer.oof[name] = table.out_of_fold([fit.held for fit in fits])
        if test is not None:
            layer.test[name] = averaged([fit.fitted(test) for fit in fits])
    return layer


def judged(
    goal: Goal, combiner: Combiner, first: Layer, last: Layer, depth: int = 1
) -> tuple[StackResult, Stacked]:
    """The verdict that a run would give."""
    judge = Judge(goal, first.rows, first.splits)
    stacked = judge.stack(combiner, last.inputs)
    singles = [(name, judge.score(judge.answers(oof))[0], oof) for name, oof in first.oof.items()]
    return verdict(judge, "", stacked, singles), stacked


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
