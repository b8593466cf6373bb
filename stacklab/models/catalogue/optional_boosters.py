"""xgboost and catboost, whose libraries are optional."""

from typing import TYPE_CHECKING

from stacklab.models.entry import (
    DERIVED,
    CatalogueEntry,
    Parallelism,
    Sampler,
    Variant,
    learner_in,
    log_range,
)
from stacklab.models.parameters import objectives
from stacklab.models.parameters.aliases import parse_aliases
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model, Range

if TYPE_CHECKING:
    from stacklab.core.targets import ProblemType

_XGBOOST_OBJECTIVES = {
    "reg:squarederror reg:absoluteerror reg:pseudohubererror reg:quantileerror "
    "reg:linear": objectives.ANY_VALUE,
    "reg:squaredlogerror": objectives.ABOVE_MINUS_ONE,
    "count:poisson reg:tweedie": objectives.NON_NEGATIVE,
    "reg:gamma": objectives.POSITIVE,
    "binary:logistic reg:logistic binary:logitraw": objectives.PROPORTION,
    "binary:hinge": objectives.HINGE,
    "multi:softprob multi:softmax": objectives.SOFTMAX,
}


def _xgboost_seconds(model: Model, stats: DatasetStats) -> float:
    """At a learning rate of 1."""
    width, rounds = stats.tree_width(model), stats.boosting_rounds
    return stats.trees * rounds * (2e-4 + width * 2e-5 + stats.fit_rows * (width + 20) * 1e-9)


def _random_xgboost(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    params = {
        "max_depth": random.randint(3, 6 if stats.rows < 5_000 else 10),
        "min_child_weight": random.log_uniform(0.3, 10),
        "colsample_bytree": random.log_uniform(0.2, 0.7),
        "reg_lambda": random.log_uniform(0.5, 10),
    }
    return params, random.choice([(), DERIVED])


XGBOOST = CatalogueEntry(
    name="xgboost",
    summary="XGBoost, stopped early",
    learner=learner_in("xgboost"),
    encoding="native",
    space={
        "max_depth": Range(low=2, high=10),
        "min_child_weight": log_range(0.1, 30.0),
        "colsample_bytree": Range(low=0.3, high=1.0),
        "reg_lambda": log_range(0.1, 30.0),
    },
    position=13,
    libraries=("xgboost", "xgboost-cpu"),
    extra="xgboost",
    unit="round",
    threads="nthread",
    device="device",
    aliases=parse_aliases("""
        eta=learning_rate gamma=min_split_loss lambda=reg_lambda alpha=reg_alpha seed=random_state
        nthread=n_jobs n_estimators=num_boost_round
    """),
    objectives=objectives.BoosterObjectives("objective", _XGBOOST_OBJECTIVES),
    quantiles=True,
    interruptible=True,
    fit_seconds=_xgboost_seconds,
    has_learning_rate=True,
    random_variant=_random_xgboost,
)

_CATBOOST_OBJECTIVES = {
    "RMSE MAE Quantile Huber Expectile Lq LogCosh RMSEWithUncertainty": objectives.ANY_VALUE,
    "MAPE": objectives.PERCENTAGE,
    "Poisson Tweedie LogLinQuantile": objectives.NON_NEGATIVE,
    "Logloss Focal": objectives.BINARY,
    "CrossEntropy": objectives.PROPORTION,
    "MultiClass": objectives.SOFTMAX,
    "MultiClassOneVsAll": objectives.ONE_VS_ALL,
}


def catboost_rounds(rate: float, problem: "ProblemType") -> int:
    """It cannot stop early, so it trains for as long as most tables need."""
    return round((40 if problem.has_classes else 80) / rate)


def _catboost_seconds(model: Model, stats: DatasetStats) -> float:
    """At a learning rate of 1. It crosses categories as it goes, which takes most of its time."""
    width, crossed = stats.tree_width(model), min(stats.categories, 8)
    one_round = 3e-4 + width * 1e-4 + stats.fit_rows * (8e-8 + width * 3e-9 + crossed * 2e-7)
    return stats.trees * catboost_rounds(1, stats.problem) * one_round


def _random_catboost(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    params = {
        "depth": random.randint(4, 6) if stats.rows < 5_000 else random.randint(6, 8),
        "l2_leaf_reg": random.log_uniform(1, 10),
        "one_hot_max_size": random.choice([2, 8, 24]),
    }
    return params, random.choice([(), ("arithmetic",), ("arithmetic", "values")])


CATBOOST = CatalogueEntry(
    name="catboost",
    summary="CatBoost, cut back to its best round",
    learner=learner_in("catboost"),
    encoding="raw",
    space={"depth": Range(low=3, high=8), "l2_leaf_reg": log_range(0.5, 30.0)},
    position=14,
    libraries=("catboost",),
    extra="catboost",
    unit="round",
    threads="thread_count",
    parallelism=Parallelism(5_000, most=32),
    device="task_type",
    aliases=parse_aliases("""
        learning_rate=eta border_count=max_bin depth=max_depth rsm=colsample_bylevel
        random_seed=random_state l2_leaf_reg=reg_lambda od_wait=early_stopping_rounds
        iterations=n_estimators=num_boost_round=num_trees custom_metric=custom_loss
        max_leaves=num_leaves min_data_in_leaf=min_child_samples loss_function=objective
    """),
    objectives=objectives.BoosterObjectives("loss_function", _CATBOOST_OBJECTIVES),
    quantiles=True,
    interruptible=True,
    fit_seconds=_catboost_seconds,
    max_share=0.6,
    has_learning_rate=True,
    random_variant=_random_catboost,
)
