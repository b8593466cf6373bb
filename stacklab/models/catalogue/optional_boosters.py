"""xgboost and catboost, whose libraries are optional."""

from stacklab.models.entry import CatalogueEntry, learner_in, log_range
from stacklab.models.parameters import objectives
from stacklab.models.parameters.aliases import parse_aliases
from stacklab.recipe import Range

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
    unit="round",
    threads="nthread",
    aliases=parse_aliases("""
        eta=learning_rate gamma=min_split_loss lambda=reg_lambda alpha=reg_alpha seed=random_state
        nthread=n_jobs n_estimators=num_boost_round
    """),
    objectives=objectives.BoosterObjectives("objective", _XGBOOST_OBJECTIVES),
    quantiles=True,
    interruptible=True,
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

CATBOOST = CatalogueEntry(
    name="catboost",
    summary="CatBoost, cut back to its best round",
    learner=learner_in("catboost"),
    encoding="native",
    space={"depth": Range(low=3, high=8), "l2_leaf_reg": log_range(0.5, 30.0)},
    position=14,
    libraries=("catboost",),
    unit="round",
    threads="thread_count",
    aliases=parse_aliases("""
        learning_rate=eta border_count=max_bin depth=max_depth rsm=colsample_bylevel
        random_seed=random_state l2_leaf_reg=reg_lambda od_wait=early_stopping_rounds
        iterations=n_estimators=num_boost_round=num_trees custom_metric=custom_loss
        max_leaves=num_leaves min_data_in_leaf=min_child_samples loss_function=objective
    """),
    objectives=objectives.BoosterObjectives("loss_function", _CATBOOST_OBJECTIVES),
    quantiles=True,
)
