"""Whole runs on large tables, each beside the script that it replaces (Linux).

python benchmarks/large.py FOLDER [script] [loop] [memory] [growth]

The tables are generated in FOLDER, and kept there for the next time.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
from pyarrow import csv
from watching import STACKLAB, Cost, watch

PAIRS = 5  # of a run and its baseline, in turns
# What stacklab sets by itself on such a table, so that a script trains the same trees.
USUAL = {
    "objective": "binary",
    "learning_rate": 0.1,
    "num_leaves": 127,
    "min_data_in_leaf": 12,
    "feature_fraction": 0.35,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1.0,
    "bin_construct_sample_cnt": 50_000,
    "verbosity": -1,
}
ROUNDS = 100
VARIANTS = [{}, {"num_leaves": 31}, {"extra_trees": True, "min_data_in_leaf": 4}]
SCRIPT = """
import lightgbm, pandas
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

X, test = (pandas.read_csv(f"{{name}}.csv", index_col="id") for name in ("train", "test"))
y, predicted = X.pop("y"), []
for params in {variants}:
    for train, held_out in {splitter}.split(X, y):
        model = lightgbm.train(params, lightgbm.Dataset(X.iloc[train], y.iloc[train]), {rounds})
        print(roc_auc_score(y.iloc[held_out], model.predict(X.iloc[held_out])))
        predicted.append(model.predict(test))
test[[]].assign(y=sum(predicted) / len(predicted)).to_csv("{out}")
"""
SPLITTERS = {
    "holdout": "StratifiedShuffleSplit(1, test_size=0.25, random_state=0)",
    "cv": "StratifiedKFold(shuffle=True, random_state=0)",
}
LINEAR = 'model.linear = { use = "linear" }\n'


def table(home: Path, rows: int, columns: int) -> Path:
    """CSV files of noisy numbers and a binary target. The test file has a tenth of the rows."""
    if (folder := home / f"{rows}x{columns}").exists():
        return folder
    folder.mkdir(parents=True)
    random, count = np.random.default_rng(0), rows * 11 // 10
    x = random.standard_normal((columns, count)).round(4)
    y = x[:10].sum(0) / 2 + x[0] * x[1] > random.logistic(size=count)
    features = {f"x{index}": values for index, values in enumerate(x)}
    whole = pa.table({"id": np.arange(count), **features, "y": y.astype(int)})
    csv.write_csv(whole[:rows], folder / "train.csv")
    csv.write_csv(whole[rows:].drop_columns("y"), folder / "test.csv")
    return folder


def boosters(variants: list[dict[str, object]], rounds: int) -> str:
    lines = []
    for index, variant in enumerate(variants):
        params = {"n_estimators": rounds, **variant}
        listed = ", ".join(f"{name} = {str(value).lower()}" for name, value in params.items())
        lines.append(
            f'model.m{index} = {{ use = "lgbm", stopping = "off", params = {{ {listed} }} }}'
        )
    return "\n".join([*lines, ""])


def run(folder: Path, mode: str, models: str, every: float = 1e9) -> Cost:
    """Memory is sampled `every` so many seconds, and by default never, since that takes time."""
    with tempfile.TemporaryDirectory() as scratch:
        recipe = f'data = "{folder}"\nmetric = "auc"\nmode = "{mode}"\n{models}'
        Path(scratch, "recipe.toml").write_text(recipe)
        cost = watch([*STACKLAB, "--config", "recipe.toml", "--batch"], scratch, every)
    if "0 reused, 0 failed" not in cost.output:
        sys.exit(cost.output)
    return cost


def beside_script(folder: Path, mode: str, variants: list[dict[str, object]], pairs: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        params, out = [USUAL | variant for variant in variants], Path(scratch, "out.csv")
        text = SCRIPT.format(variants=params, splitter=SPLITTERS[mode], rounds=ROUNDS, out=out)
        times = [
            (
                run(folder, mode, boosters(variants, ROUNDS)).wall,
                watch([sys.executable, "-c", text], folder, 1e9).wall,
            )
            for _ in range(pairs)
        ]
    ours, theirs = (median(column) for column in zip(*times, strict=True))
    ratios = [round(one / other, 2) for one, other in times]
    return f"{ours:.1f} s against {theirs:.1f} s; a median ratio of {median(ratios)}, of {ratios}"


def scaling(home: Path, sizes: list[tuple[int, int]]) -> str:
    """Five folds of a short LightGBM model and a linear one."""
    models, lines = boosters([{}], 20) + LINEAR, []
    idle = run(table(home, 200, 20), "cv", models, every=0.1).memory
    for rows, columns in sizes:
        cost = run(table(home, rows, columns), "cv", models, every=max(rows / 1e7, 0.1))
        above = cost.memory - idle
        lines.append(
            f"{rows:,} x {columns}: {cost.wall:.1f} s, {above / 1e6:,.0f} MB above the idle "
            f"{idle / 1e6:.0f} MB, {above / (8 * rows * columns):.1f} times the table"
        )
    return "\n  ".join(["", *lines])


def main(home: Path, names: list[str]) -> None:
    cases = {
        "script": lambda: beside_script(table(home, 10**6, 30), "holdout", VARIANTS[:1], PAIRS),
        "loop": lambda: beside_script(table(home, 10**6, 30), "cv", VARIANTS, 1),
        "memory": lambda: scaling(home, [(10**5, 50), (10**6, 50), (10**5, 500)]),
        "growth": lambda: scaling(home, [(10**6, 20), (10**7, 20)]),
    }
    for name in names or cases:
        print(f"{name}: {cases[name]()}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
