"""The models that are one scikit-learn estimator, trained in one go."""

from typing import Any

from stacklab.models.entry import (
    CatalogueEntry,
    Parallelism,
    Preset,
    Sampler,
    Variant,
    learner_in,
    log_range,
)
from stacklab.models.parameters.aliases import parse_aliases
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model, Range, Space

SVM_ROWS = 10_000
KNN_ROWS = 20_000

_FOREST: Space = {"max_features": Range(low=0.1, high=1.0), "min_samples_leaf": log_range(1, 30)}
_BY_TREE = Parallelism(2_000)  # each tree has a seed of its own
_PROVEN_FOREST: Variant = ({"max_features": 0.5, "min_samples_leaf": 2}, ("arithmetic",))


def _forest_seconds(model: Model, stats: DatasetStats) -> float:
    params: dict[str, Any] = model.params
    width = stats.tree_width(model) + 4 * stats.categories
    share = params.get("max_features", width**-0.5 if stats.problem.has_classes else 0.4)
    cells = stats.fit_rows * (5 + width * share) * params.get("n_estimators", 100)
    return float(0.05 + cells * (2e-7 if params.get("min_samples_leaf") == 1 else 1.2e-7))


def _linear_seconds(model: Model, stats: DatasetStats) -> float:
    cells = stats.fit_rows * (stats.numbers + 8 * stats.categories) + stats.ngrams
    return 0.05 + cells * stats.trees * 1e-7


def _random_forest(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    if name == "extra-trees-ratios":
        params = {"max_features": random.log_uniform(0.15, 0.6), "n_estimators": 60}
        return params, random.choice([("ratios",), ("ratios", "arithmetic")])
    share, leaf = random.log_uniform(0.15, 0.7), random.randint(1, 4)
    return {"max_features": share, "min_samples_leaf": leaf}, random.choice([(), ("arithmetic",)])


FOREST = CatalogueEntry(
    name="forest",
    summary="a random forest",
    learner=learner_in("sklearn:FOREST"),
    encoding="trees",
    space=_FOREST,
    position=2,
    threads="n_jobs",
    parallelism=_BY_TREE,
    fit_seconds=lambda model, stats: 4 * _forest_seconds(model, stats),
)
EXTRA_TREES = CatalogueEntry(
    name="extra-trees",
    summary="extremely randomised trees",
    learner=learner_in("sklearn:EXTRA_TREES"),
    encoding="trees",
    space=_FOREST,
    position=3,
    threads="n_jobs",
    parallelism=_BY_TREE,
    fit_seconds=_forest_seconds,
    presets={
        "extra-trees-ratios": Preset(
            "fully grown extra trees, on the ratios of all pairs of numbers",
            Model(
                use="extra-trees",
                params={"min_samples_leaf": 1, "max_features": 0.25, "n_estimators": 40},
                auto_features=("ratios",),
            ),
        )
    },
    proven_variants=lambda _: {"extra-trees": [_PROVEN_FOREST]},
    random_variant=_random_forest,
)
TREE = CatalogueEntry(
    name="tree",
    summary="one decision tree",
    learner=learner_in("sklearn:TREE"),
    encoding="trees",
    space={"max_depth": Range(low=2, high=16), "min_samples_leaf": log_range(1, 50)},
    position=4,
    interruptible=True,
)
SVM = CatalogueEntry(
    name="svm",
    summary="a kernel support vector machine, with calibrated probabilities",
    learner=learner_in("sklearn:SVM"),
    encoding="scaled",
    space={"C": log_range(0.1, 100.0), "gamma": log_range(0.001, 1.0)},
    position=5,
    random=False,
    shortcuts={SVM_ROWS: "approximates its kernel"},
)
LINEAR = CatalogueEntry(
    name="linear",
    summary="logistic or ridge regression",
    learner=learner_in("sklearn:LINEAR"),
    encoding="scaled",
    space={"C": log_range(0.001, 100.0)},
    position=6,
    random=False,
    auto_features=("ngrams",),
    reads_sparse=True,
    aliases=parse_aliases("C=alpha"),  # each is the other's inverse
    quantiles=True,
    interruptible=True,
    fit_seconds=_linear_seconds,
)
KNN = CatalogueEntry(
    name="knn",
    summary="nearest neighbours",
    learner=learner_in("sklearn:KNN"),
    encoding="scaled",
    space={"n_neighbors": log_range(3, 100), "weights": ["uniform", "distance"]},
    position=8,
    presets={
        "knn-focus": Preset(
            "knn with its columns scaled by their importance, and near rows counting for more",
            Model(use="knn", params={"focus": 0.4, "weights": "distance", "n_neighbors": 20}),
        )
    },
    random=False,
    shortcuts={KNN_ROWS: f"keeps a sample of {KNN_ROWS:,} rows"},
)
ADABOOST = CatalogueEntry(
    name="adaboost",
    summary="AdaBoost on small trees",
    learner=learner_in("sklearn:ADABOOST"),
    encoding="trees",
    space={"n_estimators": log_range(25, 300), "learning_rate": log_range(0.03, 1.5)},
    position=11,
)
BAGGING = CatalogueEntry(
    name="bagging",
    summary="bagged decision trees",
    learner=learner_in("sklearn:BAGGING"),
    encoding="trees",
    space={"max_samples": Range(low=0.3, high=1.0), "max_features": Range(low=0.4, high=1.0)},
    position=12,
)
