"""Is the model that predicts the test file the one that was scored?

Each case draws a model, ordinary parameters, a task, kinds of column and perhaps features of
its own. It runs in holdout mode, so that one fitted model gives every prediction, and its test
file holds the training rows and fresh ones. Only the command line is used, so any release will do.
"""

import argparse
import io
import json
import os
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
import pandas as pd

ROWS, FRESH = 600, 1500
TASKS = ("binary", "multiclass", "regression")
KINDS = ("missing", "category", "rare", "date", "text", "huge", "tiny")
# Each case draws some of these options of a run.
OPTIONS = {
    "seeds": "--seeds 2",
    "join": "--join side.csv:id",
    "labels": "--labels labels.csv",
    "extra features": "--extra extra.csv --extra-as both",
    "gap": "--time step --gap 20",
    "quantile": "--metric pinball@0.8",
    "joint id": "--id id,site",
    "two targets": "--target y,other",
    "share": "--holdout-share 0.3",
}

FOREST = {"n_estimators": [15], "min_samples_leaf": [None, 5], "max_features": [None, 0.7]}
LIGHTGBM = {
    "boosting": [None, None, "dart", "goss", "rf"],
    "min_data_in_leaf": [None, 20],
    "eta": [0.1, 0.2],
    "n_estimators": [100],
}
# For each model, the values that its parameters are drawn from. None leaves one out.
PARAMETERS: dict[str, dict[str, list[Any]]] = {
    "lgbm": LIGHTGBM | {"linear_tree": [None, None, True]},
    "lgbm-extra": LIGHTGBM | {"boosting": [None, "dart", "goss"]},
    "lgbm-shallow": LIGHTGBM,
    "lgbm-gam": LIGHTGBM | {"boosting": [None, "dart", "goss"]},
    "lgbm-log": LIGHTGBM,
    "xgboost": {
        "booster": [None, None, "dart"],
        "rate_drop": [None, 0.1],
        "learning_rate": [0.2],
        "n_estimators": [40],
        "seed": [None, 3],
    },
    "catboost": {"eta": [None, 0.15], "random_state": [None, 3], "n_estimators": [60]},
    "forest": FOREST,
    "extra-trees": FOREST,
    "tree": {"max_depth": [3, 5], "min_samples_leaf": [20]},
    "adaboost": {"n_estimators": [15], "learning_rate": [None, 0.3]},
    "bagging": {"n_estimators": [15], "max_samples": [None, 0.5]},
    "svm": {"C": [None, 3], "kernel": [None, "linear"]},
    "linear": {"C": [None, 0.1]},
    "knn": {"n_neighbors": [None, 25], "weights": [None, "distance"]},
    "gam": {"knots": [None, 4], "alpha": [None, 3]},
    "kernel": {"alpha": [None, 0.005], "max_iter": [None, 2]},
    "mlp": {"hidden_layer_sizes": [[32]], "activation": [None, "tanh"], "max_iter": [25]},
    "mlp-focus": {"hidden_layer_sizes": [[32]], "max_iter": [25]},
    "mlp-crosses": {"hidden_layer_sizes": [[32]], "max_iter": [25]},
    **dict.fromkeys(
        ["lgbm-deep", "lgbm-arithmetic", "lgbm-crosses", "lgbm-values"],
        LIGHTGBM | {"boosting": [None, "dart", "goss"]},
    ),
    "extra-trees-ratios": FOREST,
    "knn-focus": {"n_neighbors": [None, 40]},
    "kernel-focus": {"alpha": [None, 0.005]},
    "local-kernel": {"n_neighbors": [None, 150], "alpha": [None, 0.1]},
    "local-kernel-focus": {"n_neighbors": [None, 150], "max_samples": [None, 200]},
    "tabm": {"k": [None, 3], "n_blocks": [None, 1, 3], "dropout": [None, 0.1], "max_iter": [15]},
    "tabm-focus": {"k": [None, 3], "max_iter": [15]},
}
_LIGHTGBM_VALUES = ["huber", "fair", "poisson", "tweedie", "gamma"]
_LIGHTGBM_OBJECTIVES = {
    "binary": [{"objective": "cross_entropy"}],
    "multiclass": [{"objective": "multiclassova"}],
    "regression": [{"objective": name} for name in _LIGHTGBM_VALUES] + [{"reg_sqrt": True}],
}
_MEDIANS = [{"objective": "regression_l1"}, {"objective": "quantile", "alpha": 0.5}]
OBJECTIVES: dict[str, dict[str, list[dict[str, Any]]]] = {
    "lgbm": _LIGHTGBM_OBJECTIVES,
    "lgbm-extra": _LIGHTGBM_OBJECTIVES,
    "lgbm-shallow": {"regression": [*_MEDIANS, {"objective": "mape"}]},
    "lgbm-log": {"regression": _MEDIANS},
    "lgbm-gam": {
        "binary": _LIGHTGBM_OBJECTIVES["binary"],
        "regression": [{"objective": name} for name in _LIGHTGBM_VALUES] + _MEDIANS,
    },
    "xgboost": {
        "binary": [{"objective": "binary:logitraw"}, {"objective": "reg:logistic"}],
        "multiclass": [{"objective": "multi:softmax"}],
        "regression": [
            *({"objective": name} for name in ("count:poisson", "reg:gamma", "reg:tweedie")),
            {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
        ],
    },
    "catboost": {
        "binary": [{"loss_function": "CrossEntropy"}],
        "multiclass": [{"loss_function": "MultiClassOneVsAll"}],
        "regression": [
            {"loss_function": name}
            for name in ("Poisson", "Tweedie:variance_power=1.5", "MAE", "RMSEWithUncertainty")
        ],
    },
}
_OBJECTIVE_KEYS = {"objective", "loss_function", "reg_sqrt"}
OPTIONAL = ("xgboost", "catboost", "tabm")
IN_STEPS = ("lgbm", "xgboost", "catboost", "gam", "kernel", "mlp", "tabm")

HOOK = """
from sklearn.base import BaseEstimator, TransformerMixin


class Deck(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.centre_ = X["a"].mean()
        return self

    def transform(self, X):
        deck = X["cabin"].astype(object).str.split("/").str[0]
        return X.drop(columns="cabin").assign(deck=deck, far=(X["a"] - self.centre_).abs())


def deck(frame):
    return frame.assign(cabin=frame["cabin"].astype(object).str.split("/").str[0])
"""

Command = Callable[..., tuple[int, str, str]]  # gives the status, the output and the errors


@dataclass(frozen=True)
class Case:
    seed: int
    task: str
    kinds: list[str]
    level: float  # of a regression's target
    model: dict[str, Any]
    for_the_run: bool  # its features, if it has any, are a plain function given as --features
    options: list[str]  # of OPTIONS


def draw_case(seed: int, name: str | None = None) -> Case | None:
    """Without a `name`, the models take turns. None where that one is not installed."""
    random, name = Random(seed), name or list(PARAMETERS)[seed % len(PARAMETERS)]
    if (library := name.partition("-")[0]) in OPTIONAL and not find_spec(library):
        return None
    task = "regression" if name == "lgbm-log" else random.choice([*TASKS, "regression"])
    params = {key: random.choice(values) for key, values in PARAMETERS.get(name, {}).items()}
    objectives = OBJECTIVES.get(name, {}).get(task, [])
    params |= random.choice([{}, *objectives, *objectives])
    model = {"use": name, "params": {k: v for k, v in params.items() if v is not None}}
    if name.startswith(IN_STEPS):
        model["stopping"] = random.choice(["parts", "parts", "inner", "off"])
    if random.random() < 0.4:
        model["features"] = "same_model_hook:Deck"
    kinds = [kind for kind in KINDS if random.random() < 0.4]
    level, for_the_run = random.choice([20, 20, 20, 1e9]), random.random() < 0.5
    options = [option for option in OPTIONS if random.random() < 0.25]
    if random.random() < 0.25:
        model["max-rows"] = 350
    if "quantile" in options and (task != "regression" or set(params) & _OBJECTIVE_KEYS):
        options.remove("quantile")
    return Case(seed, task, kinds, level, model, for_the_run, options)


def table(case: Case) -> pd.DataFrame:
    random, count = np.random.default_rng(case.seed), ROWS + FRESH
    a, b, c, noise = random.normal(size=(4, count))
    deck, shop = random.integers(0, 3, count), random.integers(0, 5, count)
    days = np.datetime64("2020-01-01") + random.integers(0, 900, count)
    columns = {
        "missing": np.where(random.random(count) < 0.2, np.nan, c),
        "category": np.array(["", "north", "east", "south", "west"])[shop],
        "rare": [f"user-{number}" for number in random.zipf(1.4, count)],
        "date": np.where(random.random(count) < 0.01, "9999-12-31", days.astype(str)),
        "text": [f"order {row} of shop number {number}" for row, number in enumerate(shop)],
        "huge": c * 1e25,
        "tiny": c * 1e-25,
    }
    frame = pd.DataFrame({"id": range(count), "a": a, "b": b} | {k: columns[k] for k in case.kinds})
    signal = a + np.abs(b) + c / 2 + (shop == 0) + noise / 2
    if "features" in case.model:
        frame["cabin"] = [f"{'ABC'[letter]}/{row}/P" for row, letter in enumerate(deck)]
        signal += 2 * (deck - 1)
    if case.task == "regression":
        return frame.assign(y=case.level + signal)
    return frame.assign(y=np.digitize(signal, [1] if case.task == "binary" else [0.3, 1.7]))


def write_files(case: Case, frame: pd.DataFrame) -> None:
    """The test file holds every row again, under another id."""
    more = {
        "gap": {"step": frame["id"] % ROWS},  # a feature too, on which no model should extrapolate
        "joint id": {"site": frame["id"] % 3},
        "two targets": {"other": frame["y"].mask(frame["id"] % 9 == 0)},
    }
    for option in case.options:
        frame = frame.assign(**more.get(option, {}))
    if "extra features" in case.options:
        extra = table(replace(case, seed=case.seed + 1))[:300].drop(columns="id")
        extra.assign(step=extra.index - 1000).to_csv("extra.csv", index=False)
    if "join" in case.options:
        side = pd.DataFrame({"id": range(2 * len(frame)), "b": np.tile(frame.pop("b"), 2)})
        side.to_csv("side.csv", index=False)
    targets = [name for name in ("y", "other") if name in frame]
    frame[:ROWS][["id", *targets]][::-1].to_csv("labels.csv", index=False)
    train = frame[:ROWS].drop(columns=targets if "labels" in case.options else [])
    train.to_csv("train.csv", index=False)
    test = frame.drop(columns=targets).assign(id=frame["id"] + len(frame))
    test.to_csv("test.csv", index=False)
    test[::-7].to_csv("some.csv", index=False)


def first_failure(case: Case, command: Command) -> tuple[str, str] | None:
    """Run a case in the current folder. Gives the kind of its first failure, and the details."""
    write_files(case, frame := table(case))
    Path("same_model_hook.py").write_text(HOOK, encoding="utf-8")
    model = dict(case.model)
    features = case.for_the_run and model.pop("features", None)
    Path("recipe.toml").write_text(f"model.own = {_toml(model)}", encoding="utf-8")
    metric = "rmse" if case.task == "regression" else "logloss"
    flags = {"--test": "test.csv", "--target": "y", "--id": "id", "--metric": metric}
    flags |= {"--features": "same_model_hook:deck"} if features else {}
    words = " ".join(OPTIONS[option] for option in case.options).split()
    flags |= dict(zip(words[::2], words[1::2], strict=True))
    given = " ".join(map(" ".join, flags.items())) + f" --task {case.task} --mode holdout --folds 3"
    of_y = "last:y" if "two targets" in case.options else "last"
    outputs = []
    for line in (
        f"train.csv {given} --config recipe.toml --combiner mean --jobs 1 --batch --json",
        f"export {of_y} --oof exported --model own",
        "predict last some.csv --out predictions.csv",
    ):
        status, out, err = command(*line.split())
        if status:
            return "refused" if status == 2 else "failed", err.strip().splitlines()[-1]
        outputs.append(out)
    result = json.loads(outputs[0])
    reported = result.get("targets", {}).get("y", result)["models"][0]["score"]
    return _disagreement(case, frame["y"].to_numpy(), reported)


def _disagreement(case: Case, truth: np.ndarray, reported: float) -> tuple[str, str] | None:
    submitted, again = _read("submission.csv"), _read("predictions.csv")
    scored = _read("exported/own_oof.csv").dropna()
    spread = truth.std() if case.task == "regression" else 0.5
    distance = np.abs(submitted.to_numpy()[scored.index] - scored.to_numpy()) / spread
    # Stopped by parts, each validation row is predicted at a step near the stored one.
    near = case.model.get("stopping") == "parts"
    differs = (distance.mean() > 0.1) if near else (distance.max() > 0.005)
    if differs and "gap" not in case.options:  # under --time, a refit predicts the test rows
        return "test rows differ", f"by up to {distance.max():.3g} of the target's spread"
    if (distance := np.abs(submitted.loc[again.index] - again).to_numpy().max() / spread) > 1e-4:
        return "predict differs", f"by up to {distance:.3g} of the target's spread"

    is_squared = case.task == "regression" and "quantile" not in case.options
    losses = _losses(case, truth[ROWS:], submitted.to_numpy()[ROWS:])
    loss = reported**2 if is_squared else reported
    # One confident mistake among the scored rows can be most of their error.
    scored_losses = _losses(case, truth[scored.index], scored.to_numpy())
    error = np.sqrt(max(losses.var(), scored_losses.var()) / len(scored) + losses.var() / FRESH)
    excess = losses.mean() - loss
    if (excess if "gap" in case.options else abs(excess)) > 4 * error:  # a refit has more rows
        return "fresh error differs", f"a loss of {losses.mean():.4g} for the {loss:.4g} reported"
    if is_squared and loss > 2 * spread**2:
        return "off the target's scale", f"an RMSE of {reported:.4g} for a spread of {spread:.4g}"
    return None


def _losses(case: Case, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    if case.task == "regression":
        error = truth - predicted[:, 0]
        return np.maximum(0.8 * error, -0.2 * error) if "quantile" in case.options else error**2
    probabilities = np.c_[1 - predicted, predicted] if case.task == "binary" else predicted
    return -np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-15))


def _read(path: str) -> pd.DataFrame:
    """The predictions of y, by id."""
    return pd.read_csv(path, index_col=0).filter(regex="^(?!fold$|site$|other)")


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"


def _command(*arguments: str) -> tuple[int, str, str]:
    from stacklab.cli import main

    # Progress is written to the descriptor itself.
    with redirect_stdout(io.StringIO()) as out, TemporaryFile("w+") as err:
        stderr = os.dup(2)
        os.dup2(err.fileno(), 2)
        try:
            status = main(list(arguments))
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        err.seek(0)
        return status, out.getvalue(), err.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10 * len(PARAMETERS))
    parser.add_argument("--first", type=int, default=0, help="the first case's seed")
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    with TemporaryDirectory() as folder, chdir(folder):
        seeds = range(options.first, options.first + options.cases)
        for case in filter(None, map(draw_case, seeds)):
            kind, details = first_failure(case, _command) or ("the same model", "")
            counts[kind] += 1
            if details:
                print(f"{kind}: {details}\n  {case}", flush=True)
    print("\n| outcome | cases |\n| --- | --- |")
    for kind, count in counts.most_common():
        print(f"| {kind} | {count} |")


if __name__ == "__main__":
    main()
