"""Does stacklab's preprocessing blunt a model? Each one beside its library with its own defaults.

python benchmarks/bare.py FOLDER... [--models A,B]

Both train on the same 80% of up to 12,000 training rows, and predict the rest, which neither uses
to stop. A figure is stacklab's 1 - AUC, log loss or RMSE over the bare library's.
"""

import argparse
import pkgutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from inprocess import print_table
from pool import first_layer
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from stacklab.models.catalogue import CATALOGUE
from stacklab.models.spec import ModelSpec
from stacklab.models.training import train
from stacklab.recipe import Model

MAX_ROWS = 12_000
# The classes, where {} is Classifier or Regressor, and their arguments.
BARE = {
    "lgbm": ("lightgbm:LGBM{}", {"verbose": -1, "n_jobs": 1}),
    "xgboost": ("xgboost:XGB{}", {"enable_categorical": True, "n_jobs": 1}),
    "catboost": (
        "catboost:CatBoost{}",
        {"verbose": False, "thread_count": 1, "allow_writing_files": False},
    ),
    "forest": ("sklearn.ensemble:RandomForest{}", {}),
    "extra-trees": ("sklearn.ensemble:ExtraTrees{}", {}),
    "tree": ("sklearn.tree:DecisionTree{}", {}),
    "adaboost": ("sklearn.ensemble:AdaBoost{}", {}),
    "bagging": ("sklearn.ensemble:Bagging{}", {}),
    "knn": ("sklearn.neighbors:KNeighbors{}", {}),
    "mlp": ("sklearn.neural_network:MLP{}", {"early_stopping": True}),
    "svm": (("sklearn.svm:SVC", "sklearn.svm:SVR"), {}),
    "linear": (("sklearn.linear_model:LogisticRegression", "sklearn.linear_model:Ridge"), {}),
}


def bare_predictions(name, problem, frame, target, new):
    """Boosters get the frame. Trees get codes, and the others one-hot and scaled columns."""
    classes, arguments = BARE[name]
    if isinstance(classes, str):
        classes = (classes.format("Classifier"), classes.format("Regressor"))
    model = pkgutil.resolve_name(classes[not problem.has_classes])(**arguments)
    categories, options = list(frame.select_dtypes("category")), {}
    if name == "svm" and problem.has_classes:
        model.set_params(probability=True)
    if name == "catboost":
        options = {"cat_features": categories}
        frame, new = (f.assign(**{c: f[c].cat.codes for c in categories}) for f in (frame, new))
    elif name not in ("lgbm", "xgboost"):
        encoder = OneHotEncoder(handle_unknown="ignore")
        if CATALOGUE[name].encoding == "trees":
            encoder = OrdinalEncoder(
                handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
            )
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        columns = make_column_transformer((encoder, categories), remainder=numbers)
        model = make_pipeline(columns, model)
    if not problem.has_classes:
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
        return model.fit(frame, target, **options).predict(new)
    predicted = model.fit(frame, target, **options).predict_proba(new)
    return predicted[:, 1] if problem.task == "binary" else predicted


def ratio(name: str, folder: Path) -> float:
    layer = first_layer(folder)
    problem = layer.objective.problem
    rows = np.random.default_rng(0).permutation(len(layer.data.targets))[:MAX_ROWS]
    own, held_out = (layer.data[part] for part in np.split(rows, [len(rows) * 4 // 5]))
    frame, new = (part.features.frame() for part in (own, held_out))
    dates = frame.select_dtypes("datetime").columns
    frame, new = (f.assign(**{d: pd.to_numeric(f[d]) for d in dates}) for f in (frame, new))

    def error(predicted) -> float:
        if problem.task == "binary":
            return 1 - roc_auc_score(held_out.targets.target, predicted)
        loss = problem.losses(held_out.targets.target, predicted).mean()
        return loss if problem.has_classes else np.sqrt(loss)

    ours = train(ModelSpec.of(Model(use=name, seed=0)), problem, own).fitted(held_out.features)
    return error(ours) / error(bare_predictions(name, problem, frame, own.targets.target, new))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--models", type=lambda text: text.split(","), default=list(BARE))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    np.random.seed(0)
    names = [name for name in options.models if CATALOGUE[name].installed()]
    rows = ([name, *(f"{ratio(name, each):.3f}" for each in options.folders)] for name in names)
    print_table(["model", *(folder.name for folder in options.folders)], rows)


if __name__ == "__main__":
    main()
