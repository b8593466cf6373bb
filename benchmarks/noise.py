"""On pure noise an honest AUC is 0.5, and no gain is real. What does stacklab report?"""

import argparse
from collections import defaultdict

from inprocess import judged, mean_and_error, noise, print_table, trained

from stacklab.engine.combiners import auto
from stacklab.engine.goal import Goal
from stacklab.engine.metrics import METRICS
from stacklab.models.portfolio import LATER_LAYER

GOAL = Goal("binary", 2, METRICS["auc"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=2, help="of tuning, for each first-layer fit")
    parser.add_argument("--models", default="lgbm,mlp,gam,knn,tree")
    options = parser.parse_args()
    names, folds = options.models.split(","), options.folds

    scores, claims = defaultdict(list), defaultdict(int)
    for seed in range(options.tables):
        features, target = noise(seed, options.rows)
        last = first = trained(GOAL, features, target, names, folds=folds, tune=options.trials)
        for name, oof in first.oof.items():
            scores[name].append(GOAL.score(first.rows, oof))
        for depth in (1, 2, 3):
            if depth > 1:
                last = trained(GOAL, last.inputs.table(), target, LATER_LAYER, folds=folds)
            result, _ = judged(GOAL, auto, first, last, depth)
            name = f"`auto` on layer {depth}"
            scores[name].append(result.score)
            claims[name] += result.verdict == "clear gain"
    print_table(
        ["", "mean AUC", "tables with a claimed gain"],
        (
            [name, mean_and_error(own), f"{claims[name]} of {len(own)}" if name in claims else ""]
            for name, own in scores.items()
        ),
    )


if __name__ == "__main__":
    main()
