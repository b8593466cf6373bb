"""The same members, folds and cores in stacklab's estimators and in scikit-learn's stacker."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from inprocess import print_table
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from stacklab import StackClassifier

TITANIC = Path(__file__).parents[1] / "sample_data" / "titanic"


def read(folder, rows=None, labels=None, numbers=None):
    """A folder with answers.csv as plain matrices: train, its target, test, and its target."""
    train, test, answers = (pd.read_csv(folder / f"{n}.csv") for n in ("train", "test", "answers"))
    (key, target), train = answers.columns, train[:rows]
    numbers = numbers or list(test.drop(columns=key).select_dtypes("number"))
    labels = labels or list(test.drop(columns=[key, *numbers]))
    one_hot = OneHotEncoder(
        drop="if_binary", handle_unknown="infrequent_if_exist", max_categories=20
    )
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot), labels),
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        sparse_threshold=0,
    ).fit(train)
    return columns.transform(train), train[target], columns.transform(test), answers[target]


def race(stacks, data, repeats):
    """The best time of each to fit and predict. They take turns, and the first sets the pace."""
    (x, y, test, answers), seconds, right = data, dict.fromkeys(stacks, np.inf), {}
    for _ in range(repeats):
        for name, stack in stacks.items():
            began = time.perf_counter()
            right[name] = (clone(stack).fit(x, y).predict(test) == answers).sum()
            seconds[name] = min(seconds[name], time.perf_counter() - began)
    pace = next(iter(seconds.values()))
    print_table(
        ["", "seconds", "of scikit-learn's time", "times as fast", f"right of {len(answers):,}"],
        (
            [name, f"{own:.2f}", f"{own / pace:.2f}", f"{pace / own:.1f}", f"{right[name]:,}"]
            for name, own in seconds.items()
        ),
    )


def three_layers(repeats):
    members = [
        ("tree", DecisionTreeClassifier(random_state=42)),
        ("svm", CalibratedClassifierCV(SVC(random_state=42), ensemble=False)),
        ("linear", LogisticRegression(random_state=42)),
    ]
    # Each of the second layer's models is a stacker of its own over the first layer.
    second = [(name, StackingClassifier(members, member)) for name, member in members]
    ours = StackClassifier(members, LogisticRegression(), layers=[members])
    stacks = {
        "nested `StackingClassifier`": StackingClassifier(second, LogisticRegression()),
        "three layers, fold mean": ours,
        "three layers, refit": clone(ours).set_params(refit=True),
    }
    data = read(TITANIC, None, ["sex", "embarked"], ["age", "sibsp", "parch", "fare", "pclass"])
    race(stacks, data, repeats)


def two_layers(data, jobs, repeats):
    members = [
        ("boosting", HistGradientBoostingClassifier(random_state=42)),
        ("forest", RandomForestClassifier(50, min_samples_leaf=3, random_state=42)),
        ("linear", LogisticRegression(max_iter=300)),
    ]
    stacks = {
        "`StackingClassifier`": StackingClassifier(members, LogisticRegression(), n_jobs=jobs),
        "fold mean": StackClassifier(members, LogisticRegression(), n_jobs=jobs),
        "refit": StackClassifier(members, LogisticRegression(), n_jobs=jobs, refit=True),
    }
    race(stacks, data, repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="classes, with an answers.csv")
    parser.add_argument("--rows", type=int, help="train on no more than so many")
    parser.add_argument("--jobs", type=int, default=1, help="cores for the folder")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    three_layers(options.repeats)
    if options.folder:
        two_layers(read(options.folder, options.rows), options.jobs, options.repeats)


if __name__ == "__main__":
    main()
