"""Does a large test set confirm each combiner's score, and the interval for `auto`'s gain?"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from inprocess import Layer, judged, mean_and_error, print_table, signal, trained

from stacklab.core.targets import Targets
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.builtin import METRICS
from stacklab.metrics.objective import Objective
from stacklab.recipe import Recipe
from stacklab.run.model_specs import make_combiner

COMBINERS = ("auto", "greedy", "mean", "rank", "vote", "linear")
CLASSES = [Objective("binary", 2, METRICS[name]) for name in ("auc", "logloss", "accuracy")]
VALUES = [Objective("regression", 0, METRICS["rmse"])]


def cases(tables: int, rows: int, test_rows: int) -> Iterator[tuple[Objective, Layer, Targets]]:
    """Every other table has classes, whose fits serve three metrics."""
    for seed in range(tables):
        features, target = signal(seed, rows + test_rows)
        objectives, target = (VALUES, target) if seed % 2 else (CLASSES, (target > 0.3).astype(int))
        layer = trained(objectives[0], features[:rows], target[:rows], test=features[rows:])
        yield from ((objective, layer, Targets(target[rows:])) for objective in objectives)


def report(found: Iterable[tuple[Objective, Layer, Targets]]) -> None:
    optimism, intervals = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for objective, layer, test in found:
        metric, inputs = objective.metric, MetaFeatures(list(layer.test.values()))
        for name in COMBINERS:
            result, stacked = judged(
                objective, make_combiner(Recipe(combiner=name), objective), layer, layer
            )
            true = objective.score(test, objective.answer(stacked.final.blend(inputs)))
            if name == "auto":
                single = objective.score(test, objective.answer(layer.test[result.best_single]))
                gain = metric.sign * (true - single)
                intervals[metric.name].append([*result.gain_interval, gain])
                own = objective.score(
                    layer.targets, objective.answer(layer.oof[result.best_single])
                )
                optimism["best single"][metric.name].append(metric.sign * (own - single))
            optimism[f"`{name}`"][metric.name].append(metric.sign * (result.score - true))
    print_table(
        ["optimism of", *intervals],
        (
            [name, *(mean_and_error(values, "+.3f") for values in own.values())]
            for name, own in optimism.items()
        ),
    )
    rows = []
    for name, own in intervals.items():
        low, high, true = np.array(own).T
        shares = [(low <= true) & (true <= high), true < low, low > 0]
        rows.append([name, *(f"{share.sum()} of {len(share)}" for share in shares)])
    print_table(["`auto`'s interval", "holds the true gain", "lies above it", "clear gain"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--test-rows", type=int, default=10_000)
    options = parser.parse_args()
    report(cases(options.tables, options.rows, options.test_rows))


if __name__ == "__main__":
    main()
