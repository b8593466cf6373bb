"""Make a submission with another tool, in an environment that has it.

python benchmarks/peers.py PEER FOLDER SECONDS OUT
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

AUTOGLUON_PRESETS = {"autogluon_best": "best_quality_v150", "autogluon": "medium_quality"}


def autogluon(preset, train, target, test, seconds):
    with TemporaryDirectory() as folder:
        predictor = fit_autogluon(preset, train, target, seconds, folder)
        if has_classes(target):
            return predictor.predict_proba(test).sort_index(axis=1)
        return predictor.predict(test)


def fit_autogluon(preset, train, target, seconds, folder):
    from autogluon.tabular import TabularPredictor

    classes = has_classes(target)
    task = "regression" if not classes else "binary" if target.nunique() == 2 else "multiclass"
    metric = "log_loss" if classes else "rmse"
    predictor = TabularPredictor(target.name, task, metric, folder, verbosity=0)
    return predictor.fit(pd.concat([train, target], axis=1), time_limit=seconds, presets=preset)


def flaml(train, target, test, seconds):
    from flaml import AutoML

    task, metric = ("classification", "log_loss") if has_classes(target) else ("regression", "rmse")
    model = AutoML(task=task, metric=metric, time_budget=seconds, seed=0, verbose=0)
    return on_categories(model, train, target, test)


def lightgbm(train, target, test, seconds):
    return on_categories(booster(target), train, target, test)


def sklearn_stack(train, target, test, seconds):
    from sklearn import compose, ensemble, impute, linear_model, pipeline, preprocessing

    if has_classes(target):
        stacker, forest = ensemble.StackingClassifier, ensemble.RandomForestClassifier()
        linear = linear_model.LogisticRegression(max_iter=500)
    else:
        stacker, linear = ensemble.StackingRegressor, linear_model.Ridge()
        forest = ensemble.RandomForestRegressor(max_features=0.33, min_samples_leaf=3)
    scaled = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    columns = compose.ColumnTransformer(
        [("numbers", scaled, compose.make_column_selector(dtype_include="number"))],
        remainder=preprocessing.OneHotEncoder(
            max_categories=50, handle_unknown="ignore", sparse_output=False
        ),
    )
    members = {"lgbm": booster(target, n_jobs=1), "forest": forest, "linear": linear}
    model = pipeline.make_pipeline(columns, stacker(list(members.items()), n_jobs=-1))
    return predicted(model, train, target, test)


def has_classes(target):
    return target.dtype.kind not in "if"


def booster(target, **params):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if has_classes(target) else LGBMRegressor)(verbose=-1, **params)


def on_categories(model, train, target, test):
    train = train.astype(dict.fromkeys(train.select_dtypes(exclude=["number", "bool"]), "category"))
    return predicted(model, train, target, test.astype(train.select_dtypes("category").dtypes))


def predicted(model, train, target, test):
    model.fit(train, target)
    return model.predict_proba(test) if has_classes(target) else model.predict(test)


PEERS = {
    **{name: partial(autogluon, preset) for name, preset in AUTOGLUON_PRESETS.items()},
    "flaml": flaml,
    "sklearn_stack": sklearn_stack,
    "lightgbm": lightgbm,
}

if __name__ == "__main__":
    peer, folder, seconds, out = sys.argv[1:]
    train, test, sample = (
        pd.read_csv(Path(folder, f"{name}.csv"), index_col="id")
        for name in ("train", "test", "sample_submission")
    )
    [name] = train.columns.difference(test.columns)
    target = train.pop(name)
    values = pd.DataFrame(PEERS[peer](train, target, test, int(seconds))).to_numpy()
    sample[:] = values[:, -sample.shape[1] :]
    sample.to_csv(out)
