"""Do prediction intervals cover fresh rows as often as they should, the noisy ones too?

The data comes with the `bench` extra. Half of each table trains, and the other half is fresh.
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from inprocess import print_table
from tables import OTHERS, TWELVE, fetch

import stacklab

LEVELS = (0.8, 0.9)
THIRDS = ("narrowest", "middle", "widest")
NUMERIC = "ames computers concrete deliveries diamonds flights hotels saratoga transit wage"
TABLES = {name: (TWELVE | OTHERS)[name] for name in NUMERIC.split()} | {
    "college": "ISLR/College Outstate",
    "earnings": "AER/CPS1988 wage",
    "loans": "openintro/loans_full_schema loan_amount installment balance paid_total "
    "paid_principal paid_interest",
    "visits": "AER/NMES1988 visits",
}


def fresh_rows(name: str, models: str, most_rows: int, seed: int) -> Iterator[pd.DataFrame]:
    """For each level, whether each row is covered by its interval, and by one of constant width."""
    source, target, *leaks = TABLES[name].split()
    whole = fetch(source).drop(columns=leaks).dropna(subset=target)
    whole = whole.sample(min(len(whole), 2 * most_rows), random_state=seed)
    train, fresh = whole[::2], whole[1::2]
    with tempfile.TemporaryDirectory() as lab, warnings.catch_warnings(action="ignore"):
        options = {"task": "regression", "id": "none", "jobs": 1, "progress": False}
        run = stacklab.train(train, target=target, models=models, lab=lab, **options)
        residuals = (run.oof.truth - run.oof.prediction).abs()
        errors = (fresh[target] - run.predict(fresh)).abs()
        for level in LEVELS:
            bounds, half_width = run.predict_interval(fresh, level), residuals.quantile(level)
            width = (bounds.upper - bounds.lower) / (2 * half_width)
            columns = {
                "table": name,
                "level": level,
                "covered": fresh[target].between(bounds.lower, bounds.upper),
                "constant": errors <= half_width,
                "width": width,
                "third": pd.qcut(width.rank(method="first"), 3, labels=THIRDS),
            }
            yield pd.DataFrame(columns)


def report(rows: pd.DataFrame) -> None:
    coverage = 100 * rows.pivot_table("covered", "table", "level")
    counts = rows[rows.level == LEVELS[0]].table.value_counts()
    off = (coverage - 100 * np.array(LEVELS)).abs()
    lines = [[name, f"{counts[name]:,}", *_cells(own)] for name, own in coverage.iterrows()]
    lines += [["mean", "", *_cells(coverage.mean())], ["mean distance", "", *_cells(off.mean())]]
    print_table(["table", "fresh rows", *(f"covered at {level}" for level in LEVELS)], lines)

    by_table = rows.groupby(["level", "third", "table"], observed=True).mean()
    means = by_table.groupby(["level", "third"], observed=True).mean()
    print_table(
        ["level", "third of the rows", "covered", "with constant width", "width over constant"],
        (
            [str(level), third, *_cells(100 * own[["covered", "constant"]]), f"{own.width:.2f}"]
            for (level, third), own in means.iterrows()
        ),
    )


def _cells(percentages: pd.Series) -> list[str]:
    return [f"{value:.1f}" for value in percentages]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--models", default="lgbm,linear")
    parser.add_argument("--rows", type=int, default=3000, help="at most so many in each half")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    runs = (fresh_rows(name, options.models, options.rows, options.seed) for name in options.tables)
    report(pd.concat([frame for frames in runs for frame in frames], ignore_index=True))


if __name__ == "__main__":
    main()
