"""Store example files of today's predictor format: python tests/compat/keep_predictors.py.

It writes only those that the version's folder lacks. Between them, the runs below hold every class
of the format. The last three need xgboost, catboost and tabm.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

import stacklab
from stacklab.predictor.file.manifest import FORMAT_VERSION

EXAMPLES = Path(__file__).parent / "predictor-files"
ROWS, TEST_ROWS = 120, 16
BOOSTERS = ["lgbm", "lgbm-extra", "lgbm-shallow", "lgbm-gam", "lgbm-log", "xgboost", "catboost"]
BOOSTERS += ["lgbm-deep", "lgbm-arithmetic", "lgbm-crosses", "lgbm-values"]
KERNELS = ["kernel", "kernel-focus", "local-kernel", "local-kernel-focus"]
SMALL = {
    **{name: {"n_estimators": 6} for name in BOOSTERS},
    **{name: {"n_estimators": 2} for name in ["forest", "extra-trees", "extra-trees-ratios"]},
    **{
        name: {"hidden_layer_sizes": [4], "max_iter": 4}
        for name in ["mlp", "mlp-focus", "mlp-crosses"]
    },
    **{name: {"knots": 2, "max_iter": 1, "max_samples": 24} for name in KERNELS},
    "tabm": {"k": 2, "d_block": 4, "max_iter": 4},
}
MODELS = {name: {"use": name, "params": params} for name, params in SMALL.items()} | {
    "derived": {  # what a budget's variants add
        "use": "gam",
        "auto-features": ["splines", "arithmetic", "crosses", "target", "counts"],
        "params": {"focus": 0.15},
    },
    "wide": {"use": "linear", "auto-features": ["digits", "values", "group-means", "ratios"]},
    "filled": {"use": "linear", "fill": dict.fromkeys(["a", "day", "town"], ("size",))},
    "tweedie": {"use": "lgbm-gam", "params": {"n_estimators": 6, "objective": "tweedie"}},
    "one-vs-all": {"use": "lgbm", "params": {"n_estimators": 6, "objective": "multiclassova"}},
}
RUNS = {
    "binary-rank": {"models": "lgbm-extra,mlp,extra-trees,filled", "combiner": "rank"},
    "binary-vote": {"models": "lgbm,gam,tree", "combiner": "vote", "metric": "f1"},
    "multiclass-auto": {"models": "one-vs-all,kernel,linear", "metric": "logloss"},
    "regression-mean": {"models": "tweedie,lgbm-log,mlp-focus,derived", "combiner": "mean"},
    "regression-layers": {
        "models": "lgbm,linear",
        "layer": [["forest", "gam"]],
        "combiner": "linear",
        "metric": "rmsle",
        "passthrough": True,
        "refit": True,
    },
    "regression-joins": {  # a lookup, and a summary
        "models": "linear",
        "join": ["data/towns.csv", "data/train.csv:size:summary"],
    },
    "regression-extra": {
        "models": "linear,tree",
        "extra": "data/original.csv",
        "extra-as": "features",
        "metric": "pinball@0.8",
    },
    "crossed-target": {"models": "derived", "task": "regression", "drop": ["text", "day", "a"]},
    "digit-target": {
        "models": "wide,local-kernel",
        "task": "regression",
        "drop": ["text", "day"],
        "combiner": "mean",
    },
    "year-target": {"models": "derived", "task": "regression", "drop": ["text", "a", "b"]},
    "huge-target": {"models": "linear", "task": "regression"},
    "rare-class": {"models": "linear", "task": "binary", "metric": "logloss"},
    "multiclass-optional": {"models": "xgboost,catboost", "combiner": "mean"},
    "binary-optional": {"models": "catboost", "drop": ["text", "day"]},
    "binary-tabm": {"models": "tabm", "drop": ["text", "day"]},  # it predicts without PyTorch
}


def write_data(task, folder):
    """Each column has gaps. The test file has its labels, and values that training never saw."""
    random, count = np.random.default_rng(0), ROWS + TEST_ROWS
    a, b, noise = random.normal(size=(3, count)).round(2)
    town = random.choice(["north", "south", "east", "Łódź"], count)
    size = random.choice(["small", "medium", "large", "huge"], count)
    mood = random.choice(["good", "poor"], count)
    text = [f"a {word} visit, no. {1000 + row}" for row, word in enumerate(mood)]
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, count), "D")
    frame = pd.DataFrame(
        {"a": 50 + a, "b": b, "town": town, "size": size, "text": text, "day": day}
    )
    frame.loc[count - 2 :, "town"] = "elsewhere"
    frame = frame.mask(np.add.outer(np.arange(count), 2 * np.arange(6)) % 13 == 0)
    signal = a + b * (town == "north") + frame.town.isna() + (mood == "good") + 0.3 * noise
    frame["y"] = {
        "binary": np.where(signal > 0.8, "yes", "no"),
        "multiclass": np.digitize(signal, [0, 1.2]) + 1,
        "regression": np.exp(2 + signal / 2).round(2),
        "huge": 1e9 + 100 * signal.round(2),  # it is rescaled
        "crossed": np.sign(b) * np.where(np.isin(town, ["north", "east"]), 1, -1) + noise / 10,
        "digit": np.round(100 * np.abs(b)) % 2 * 10 + noise / 10,
        "year": (day.year == 2021) * np.where(size == "small", 10, -10) + noise / 10,
        "rare": np.arange(count) == 0,  # one fit sees a single class, and is a constant
    }[task]
    frame.insert(0, "id", [f"row{row:03}" for row in range(count)])
    folder.mkdir()
    frame[:ROWS].to_csv(folder / "train.csv", index=False)
    frame[ROWS:].to_csv(folder / "test.csv", index=False)
    frame[["town", "size", "y"]].assign(b=7).to_csv(folder / "original.csv", index=False)
    (folder / "towns.csv").write_text("town,people\nnorth,3\nsouth,5\nŁódź,8\n", "utf-8")


def recipe(task, keys):
    used = {*keys["models"].split(","), *keys.get("layer", [[]])[0]}
    usual = {"data": "data", "target": "y", "id": "id", "task": task, "folds": 2}
    models = {name: model for name, model in MODELS.items() if name in used}
    kinds = {} if "text" in keys.get("drop", ()) else {"text": "text"}
    return tomli_w.dumps(usual | {"kind": kinds, "model": models} | keys)


def predictions(predictor, rows):
    if hasattr(predictor, "classes_"):
        table = pd.DataFrame(predictor.predict_proba(rows), columns=map(str, predictor.classes_))
    else:
        table = predictor.predict_interval(rows, 0.8)
    return table.assign(prediction=predictor.predict(rows))


def keep(name, folder):
    """The expected predictions are the run's, not the file's."""
    task = name.partition("-")[0]
    with tempfile.TemporaryDirectory() as temporary:
        write_data(task, (scratch := Path(temporary)) / "data")
        (scratch / "recipe.toml").write_text(recipe(task, RUNS[name]))
        command = [sys.executable, "-m", "stacklab", "--batch", "--config", "recipe.toml"]
        subprocess.run([*command, "--jobs", "1"], cwd=scratch, check=True)
        run = stacklab.open_run("last", lab=scratch / ".stacklab")
        run.save(folder / f"{name}.stacklab")
        if not (rows := folder / "rows.csv").exists():
            pd.read_csv(scratch / "data/test.csv").drop(columns="y").to_csv(rows, index=False)
        predictions(run, rows).to_csv(folder / f"{name}.csv", index=False)


def keep_one_of_0_1(folder):
    """Only the models of that release read a text by its commonest words."""
    stored = Path(__file__).parent / "0.1-models/binary"
    with tempfile.TemporaryDirectory() as temporary:
        shutil.copytree(stored, temporary, dirs_exist_ok=True)
        name = json.loads((stored / "rank/result.json").read_text())["run"]
        run = stacklab.open_run(name, lab=Path(temporary, "lab"))
        run.save(folder / "release-0-1.stacklab")
        predictions(run, folder / "rows.csv").to_csv(folder / "release-0-1.csv", index=False)


if __name__ == "__main__":
    folder = EXAMPLES.resolve() / str(FORMAT_VERSION)
    for name in RUNS:
        if not (folder / f"{name}.stacklab").exists():
            keep(name, folder)
    if not (folder / "release-0-1.stacklab").exists():
        keep_one_of_0_1(folder)
