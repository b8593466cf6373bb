"""What wrote this folder, under release 0.1: python write.py, in an empty folder.

Each task has its data, its lab, and for each run a recipe with that run's outputs.
In the test files, only the rows whose id starts with "new" hold values that training never saw.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from stacklab import StackClassifier, StackRegressor

ROWS, KNOWN, NEW = 120, 12, 4
BOOSTERS = ["lgbm", "lgbm-extra", "lgbm-shallow", "lgbm-gam", "lgbm-log", "xgboost", "catboost"]
SMALL = {
    **{name: {"n_estimators": 6} for name in BOOSTERS},
    **{name: {"n_estimators": 2} for name in ["forest", "extra-trees", "adaboost", "bagging"]},
    **{name: {"hidden_layer_sizes": [4], "max_iter": 4} for name in ["mlp", "mlp-focus"]},
    "kernel": {"knots": 2, "max_iter": 1, "max_samples": 24},
}
DEFAULTS = "lgbm,lgbm-extra,lgbm-shallow,lgbm-gam,gam,kernel,mlp,mlp-focus,extra-trees"
RUNS = {
    "binary": {
        "softmax": {"metric": "logloss", "models": f"{DEFAULTS},linear,svm"},
        "threshold": {"metric": "f1", "models": "lgbm,linear,gam", "combiner": "greedy"},
        "rank": {"metric": "auc", "models": "lgbm,linear,gam", "combiner": "rank"},
        "layers": {
            "metric": "auc",
            "models": "lgbm,linear",
            "layer": [["lgbm-shallow", "linear"]],
            "passthrough": True,
        },
        "optional": {"metric": "auc", "models": "xgboost,catboost", "combiner": "mean"},
    },
    "multiclass": {
        "softmax": {"metric": "logloss", "models": "lgbm,lgbm-gam,gam,kernel,mlp,linear,tree"},
        "vote": {"metric": "accuracy", "models": "lgbm,linear,tree", "combiner": "vote"},
        "factors": {"metric": "balanced_accuracy", "models": "lgbm,linear", "combiner": "mean"},
        "qwk": {"metric": "qwk", "models": "lgbm,linear,forest"},
        "model": {"metric": "logloss", "models": "lgbm,linear", "combiner": "linear"},
    },
    "regression": {
        "weighted": {"metric": "rmse", "models": f"{DEFAULTS},lgbm-log,linear"},
        "others": {"metric": "mae", "models": "svm,knn,adaboost,bagging", "combiner": "vote"},
        "layers": {
            "metric": "rmsle",
            "models": "lgbm,linear",
            "layer": [["linear", "tree"]],
            "combiner": "lgbm",
            "passthrough": True,
            "refit": True,
        },
    },
}


def table(task):
    random, count = np.random.default_rng(0), ROWS + KNOWN + NEW
    a, b, noise = random.normal(size=(3, count)).round(2)
    town = random.choice(["north", "south", "east", "west", ""], count)
    mood = random.choice(["good", "poor"], count)
    text = [f"a {word} visit, no. {1000 + row}" for row, word in enumerate(mood)]
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, count), "D")
    frame = pd.DataFrame({"a": a, "b": b, "town": town, "text": text, "day": days})
    frame = frame.assign(a=frame.a.mask(frame.index % 9 == 0), town=frame.town.mask(town == ""))
    frame.loc[ROWS : ROWS + KNOWN - 1, "text"] = text[:KNOWN]
    frame.loc[ROWS + KNOWN :, "town"] = "elsewhere"
    frame.insert(0, "id", [f"{'new' if n >= ROWS + KNOWN else 'row'}{n:03}" for n in range(count)])
    signal = a + b * (town == "north") + (town == "") + (mood == "good") + 0.3 * noise
    frame["y"] = {
        "binary": np.where(signal > 1.2, "yes", "no"),
        "multiclass": np.digitize(signal, [0, 1.5]) + 1,
        "regression": np.exp(2 + signal / 2).round(2),
    }[task]
    return frame[:ROWS], frame[ROWS:].drop(columns="y")


def write_lab(task):
    def stacklab(arguments):
        command = [sys.executable, "-m", "stacklab", *arguments.split(), "--lab", "lab"]
        return subprocess.run(command, cwd=task, check=True, stdout=subprocess.PIPE).stdout

    Path(task, "data").mkdir(parents=True)
    for name, frame in zip(["train", "test"], table(task), strict=True):
        frame.to_csv(Path(task, "data", f"{name}.csv"), index=False)
    for name, keys in RUNS[task].items():
        used = {*keys["models"].split(","), *keys.get("layer", [[]])[0], keys.get("combiner")}
        small = {model: {"use": model, "params": SMALL[model]} for model in SMALL if model in used}
        usual = {"data": "data", "target": "y", "id": "id", "task": task, "folds": 2}
        recipe = usual | keys | {"kind": {"text": "text"}, "model": small}
        Path(task, f"{name}.toml").write_text(tomli_w.dumps(recipe))
        Path(task, name).mkdir()
        result = stacklab(f"--config {name}.toml --batch --json --out {name}/submission.csv")
        Path(task, name, "result.json").write_bytes(result)
        stacklab(f"export --layer 1 --oof {name}/exported")


def features(frame, form):
    """What an estimator reads: the whole frame, or an array of its numbers."""
    if form == "frame":
        return frame[["a", "b", "town", "text", "day"]]
    return frame[["a", "b"]].fillna(0).to_numpy()


def write_estimators():
    own = [
        ("svc", make_pipeline(StandardScaler(), LinearSVC())),
        ("tree", DecisionTreeClassifier()),
    ]
    options = {"cv": 2, "random_state": 0}
    stacks = {
        "binary-frame-catalogue": StackClassifier(["linear", "gam", "lgbm"], **options),
        "binary-array-own": StackClassifier(own, LogisticRegression(), refit=True, **options),
        "multiclass-array-own": StackClassifier(own, "rank", **options),
        "multiclass-frame-layers": StackClassifier(
            ["linear", "tree"], "greedy", layers=[["linear", "gam"]], passthrough=True, **options
        ),
        "regression-frame-catalogue": StackRegressor(["linear", "gam", "lgbm-log"], **options),
        "regression-array-constant": StackRegressor(["linear"], **options),
        "regression-array-layers": StackRegressor(
            ["linear", ("tree", DecisionTreeRegressor(max_depth=3))],
            Ridge(),
            layers=[["knn", ("ridge", Ridge())]],
            passthrough=True,
            **options,
        ),
    }
    Path("estimators").mkdir()
    for name, stack in stacks.items():
        task, form, variant = name.split("-")
        train, test = table(task)
        stack.fit(features(train, form), train.y * 0 + 3 if variant == "constant" else train.y)
        rows = features(test, form)
        methods = [m for m in ("predict", "predict_proba", "transform") if hasattr(stack, m)]
        if stack.passthrough and form == "frame":
            methods.remove("transform")  # which gave a table of stacklab's own
        outputs = {method: getattr(stack, method)(rows).tolist() for method in methods}
        Path("estimators", f"{name}.pkl").write_bytes(pickle.dumps(stack))
        Path("estimators", f"{name}.json").write_text(json.dumps(outputs))


if __name__ == "__main__":
    write_estimators()
    for name in RUNS:
        write_lab(name)
