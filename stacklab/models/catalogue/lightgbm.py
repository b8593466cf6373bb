"""lgbm and its presets."""

from math import inf, log2, sqrt
from typing import Any

from stacklab.models.entry import (
    DERIVED,
    TARGET_MEANS,
    CatalogueEntry,
    Parallelism,
    Preset,
    Sampler,
    Variant,
    learner_in,
    log_range,
)
from stacklab.models.parameters import objectives
from stacklab.models.parameters.aliases import parse_aliases
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model, Range

_RANDOM_SPLITS: dict[str, Any] = {"extra_trees": True, "min_child_samples": 4, "subsample": 1.0}

_PRESETS = {
    "lgbm-extra": Preset(
        "LightGBM with random splits, on arithmetic and encoded crosses",
        Model(use="lgbm", params=_RANDOM_SPLITS | {"colsample_bytree": 0.5}, auto_features=DERIVED),
    ),
    "lgbm-shallow": Preset(
        "LightGBM with small trees and fine bins",
        Model(use="lgbm", params={"num_leaves": 6, "max_bin": 1023, "min_child_samples": 5}),
    ),
    "lgbm-gam": Preset(
        "like lgbm-extra, but starting from gam's scores",
        Model(use="lgbm", params=_RANDOM_SPLITS | {"start": "gam"}, auto_features=DERIVED),
    ),
    "lgbm-deep": Preset(
        "LightGBM with large trees",
        Model(
            use="lgbm", params={"num_leaves": 160, "min_child_samples": 6, "colsample_bytree": 0.5}
        ),
    ),
    "lgbm-arithmetic": Preset(
        "LightGBM on the best of thousands of sums, differences, products and ratios",
        Model(use="lgbm", params={"colsample_bytree": 0.1}, auto_features=("wide-arithmetic",)),
    ),
    "lgbm-crosses": Preset(
        "LightGBM with random splits, on the target means and counts of many crosses",
        Model(
            use="lgbm",
            params=_RANDOM_SPLITS
            | {"colsample_bytree": 0.25, "min_child_samples": 10, "reg_lambda": 8},
            auto_features=("wide-crosses", "values", "target", "counts"),
        ),
    ),
    "lgbm-values": Preset(
        "LightGBM on the exact values and digits of numbers, and their means by category",
        Model(
            use="lgbm",
            params={"colsample_bytree": 0.25},
            auto_features=("values", "digits", "group-means", "target", "counts"),
        ),
    ),
    "lgbm-log": Preset(
        "LightGBM on the log of the target (regression)",
        Model(use="lgbm", log_target=True),
        first_layer_only=True,
    ),
}
# Under these, threads do not change the trees. The documentation asks for the first two. Sparse
# columns would be summed by blocks of rows, one for each thread.
DETERMINISTIC = {
    "deterministic": True,
    "force_col_wise": True,
    "force_row_wise": False,
    "is_enable_sparse": False,
    "device_type": "cpu",
}
_WIDE = ("lgbm-arithmetic", "lgbm-crosses", "lgbm-values")


def default_leaves(rows: int) -> int:
    return int(min(max(sqrt(rows) / 2.5, 8), 127))


def _is_deterministic(params: dict[str, Any]) -> bool:
    """GOSS samples thread by thread, and the other two add up their sums that way."""
    settings = {name: str(value).lower() for name, value in params.items()}
    if "goss" in (settings.get("boosting"), settings.get("data_sample_strategy")):
        return False
    usual = {"linear_tree": "false", "use_quantized_grad": "false"} | {
        name: str(value).lower() for name, value in DETERMINISTIC.items()
    }
    return all(settings.get(name, value) == value for name, value in usual.items())


def _fit_seconds(model: Model, stats: DatasetStats) -> float:
    """At a learning rate of 1."""
    params: dict[str, Any] = model.params
    usual = default_leaves(int(stats.fit_rows))
    leaves = min(params.get("num_leaves", usual), max(stats.fit_rows / 20, 2))
    columns = stats.tree_width(model) * max(params.get("colsample_bytree", 0.5), 0.3)
    splitting = leaves * (8e-6 + columns * 1e-6)
    histograms = stats.fit_rows * log2(leaves) * (8e-9 + columns * 4e-10)
    rounds = stats.boosting_rounds * sqrt(usual / leaves)
    return float(stats.trees * (splitting + histograms) * rounds)


def _proven_variants(stats: DatasetStats) -> dict[str, list[Variant]]:
    tweedie = {} if stats.problem.absolute else {"objective": "tweedie"}
    best_splits = {"extra_trees": False, "min_child_samples": 12, "subsample": 0.8}
    few_columns = (best_splits | {"colsample_bytree": 0.2}, DERIVED)
    return {
        "lgbm": [({"colsample_bytree": 0.25}, DERIVED)],
        "lgbm-extra": [few_columns] if stats.rows > 15_000 else [({"colsample_bytree": 0.8}, ())],
        "lgbm-gam": [(best_splits, ()), few_columns],
        "lgbm-arithmetic": [
            (_RANDOM_SPLITS | {"colsample_bytree": 0.2}, ("wide-arithmetic", *TARGET_MEANS))
        ],
        "lgbm-log": [(_RANDOM_SPLITS | more, DERIVED) for more in (tweedie, {"start": "gam"})],
    }


def _random_variant(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    between = random.log_uniform
    extra = name in ("lgbm-extra", "lgbm-crosses") or random.random() < (
        0.3 if name == "lgbm" else 0.5
    )
    derived = random.random() < (0.7 if name == "lgbm-extra" else 0.5)
    leaves = default_leaves(stats.rows) * between(0.4, 2.5) * (1.5 if extra else 1)
    params: dict[str, Any] = {
        "extra_trees": extra,
        "num_leaves": random.randint(3, 8) if name == "lgbm-shallow" else max(round(leaves), 4),
        "min_child_samples": round(between(2, 12 if extra else 30)),
        "colsample_bytree": between(0.3, 0.9) if extra else between(0.15, 0.6),
        "subsample": random.choice([0.7, 1.0, 1.0] if extra else [0.6, 0.8, 1.0]),
        "reg_lambda": between(0.1, 10),
        "max_cat_to_onehot": random.choice([4, 12, 40]),
    }
    if name == "lgbm-deep":
        params["num_leaves"] = round(between(100, 400))
    if name in _WIDE:  # it keeps its features, and may get the usual ones too
        params |= {"colsample_bytree": between(0.1, 0.35), "reg_lambda": between(1, 20)}
        own = _PRESETS[name].model.auto_features or ()
        return params, tuple(dict.fromkeys([*own, *(DERIVED if derived else ())]))
    if not derived and stats.numbers + stats.categories < 15:
        params["colsample_bytree"] = between(0.45, 0.9)
    if name == "lgbm-log" and not stats.problem.absolute:
        params |= random.choice([{}, {"start": "gam"}, {"objective": "tweedie"}])
    if not derived:
        return params, ()
    return params, (*DERIVED, "counts") if random.random() < 0.3 else DERIVED


_OBJECTIVES = {
    "regression regression_l1 huber fair quantile l1 l2 mae mse rmse l2_root regression_l2 "
    "mean_squared_error root_mean_squared_error mean_absolute_error": objectives.ANY_VALUE,
    "mape mean_absolute_percentage_error": objectives.PERCENTAGE,
    "poisson tweedie": objectives.NON_NEGATIVE,
    "gamma": objectives.POSITIVE,
    "binary": objectives.BINARY,
    "cross_entropy xentropy": objectives.PROPORTION,
    "multiclass softmax": objectives.SOFTMAX,
    "multiclassova multiclass_ova ova ovr": objectives.ONE_VS_ALL,
}

# Every parameter is listed, since LightGBM ignores a name that it does not know.
_ALIASES = parse_aliases("""
    alpha auc_mu_weights bagging_by_query bagging_fraction=bagging=sub_row=subsample
    bagging_freq=subsample_freq bagging_seed=bagging_fraction_seed
    bin_construct_sample_cnt=subsample_for_bin boost_from_average boosting=boost=boosting_type
    cat_l2 cat_smooth
    categorical_feature=cat_column=cat_feature=categorical_column=categorical_features
    cegb_penalty_feature_coupled cegb_penalty_feature_lazy cegb_penalty_split cegb_tradeoff
    config=config_file convert_model=convert_model_file convert_model_language
    data=data_filename=train=train_data=train_data_file data_random_seed=data_seed
    data_sample_strategy deterministic device_type=device drop_rate=rate_drop drop_seed
    early_stopping_min_delta
    early_stopping_round=early_stopping=early_stopping_rounds=n_iter_no_change
    enable_bundle=bundle=is_enable_bundle eval_at=map_at=map_eval_at=ndcg_at=ndcg_eval_at extra_seed
    extra_trees=extra_tree fair_c feature_contri=fc=feature_contrib=feature_penalty=fp
    feature_fraction=colsample_bytree=sub_feature
    feature_fraction_bynode=colsample_bynode=sub_feature_bynode feature_fraction_seed
    feature_pre_filter first_metric_only force_col_wise force_row_wise forcedbins_filename
    forcedsplits_filename=forced_splits=forced_splits_file=forced_splits_filename=fs gpu_device_id
    gpu_device_id_list gpu_platform_id gpu_use_dp
    group_column=group=group_id=query=query_column=query_id header=has_header
    histogram_pool_size=hist_pool_size ignore_column=blacklist=ignore_feature
    input_model=model_in=model_input interaction_constraints
    is_enable_sparse=enable_sparse=is_sparse=sparse
    is_provide_training_metric=is_training_metric=train_metric=training_metric
    is_unbalance=unbalance=unbalanced_sets label_column=label label_gain
    lambda_l1=l1_regularization=reg_alpha lambda_l2=l2_regularization=lambda=reg_lambda
    lambdarank_norm lambdarank_position_bias_regularization lambdarank_truncation_level
    learning_rate=eta=shrinkage_rate linear_lambda linear_tree=linear_trees
    local_listen_port=local_port=port machine_list_filename=machine_list=machine_list_file=mlist
    machines=nodes=workers max_bin=max_bins max_bin_by_feature max_cat_threshold max_cat_to_onehot
    max_delta_step=max_leaf_output=max_tree_output max_depth max_drop metric=metric_types=metrics
    metric_freq=output_freq min_data_in_bin
    min_data_in_leaf=min_child_samples=min_data=min_data_per_leaf=min_samples_leaf
    min_data_per_group min_gain_to_split=min_split_gain
    min_sum_hessian_in_leaf=min_child_weight=min_hessian=min_sum_hessian=min_sum_hessian_per_leaf
    monotone_constraints=mc=monotone_constraint=monotonic_cst
    monotone_constraints_method=mc_method=monotone_constraining_method
    monotone_penalty=mc_penalty=monotone_splits_penalty=ms_penalty multi_error_top_k
    neg_bagging_fraction=neg_bagging=neg_sub_row=neg_subsample num_class=num_classes num_gpu
    num_grad_quant_bins num_iteration_predict
    num_iterations=max_iter=n_estimators=n_iter=nrounds=num_boost_round
    num_iterations=num_iteration=num_round=num_rounds=num_tree=num_trees
    num_leaves=max_leaf=max_leaf_nodes=max_leaves=num_leaf num_machines=num_machine
    num_threads=n_jobs=nthread=nthreads=num_thread objective=app=application=loss=objective_type
    objective_seed other_rate output_model=model_out=model_output
    output_result=name_pred=pred_name=predict_name=predict_result=prediction_name=prediction_result
    parser_config_file path_smooth poisson_max_delta_step
    pos_bagging_fraction=pos_bagging=pos_sub_row=pos_subsample pre_partition=is_pre_partition
    precise_float_parser pred_early_stop pred_early_stop_freq pred_early_stop_margin
    predict_contrib=contrib=is_predict_contrib predict_disable_shape_check
    predict_leaf_index=is_predict_leaf_index=leaf_index
    predict_raw_score=is_predict_raw_score=predict_rawscore=raw_score quant_train_renew_leaf
    refit_decay_rate reg_sqrt save_binary=is_save_binary=is_save_binary_file
    saved_feature_importance_type scale_pos_weight seed=random_seed=random_state sigmoid skip_drop
    snapshot_freq=save_period start_iteration_predict stochastic_rounding task=task_type time_out
    top_k=topk top_rate tree_learner=tree=tree_learner_type=tree_type tweedie_variance_power
    two_round=two_round_loading=use_two_round_loading uniform_drop use_missing use_quantized_grad
    valid=test=test_data=test_data_file=valid_data=valid_data_file=valid_filenames verbosity=verbose
    weight_column=weight xgboost_dart_mode zero_as_missing
""")

LGBM = CatalogueEntry(
    name="lgbm",
    summary="LightGBM, stopped early",
    learner=learner_in("lightgbm"),
    encoding="native",
    space={
        "num_leaves": log_range(4, 160),
        "min_child_samples": log_range(2, 100),
        "colsample_bytree": Range(low=0.25, high=1.0),
        "reg_lambda": log_range(0.01, 30.0),
        "extra_trees": [False, True],
    },
    version=2,
    position=1,
    presets=_PRESETS,
    libraries=("lightgbm",),
    preload=True,
    unit="round",
    threads="num_threads",
    parallelism=Parallelism(25_000, most=32, can_grow=True, holds_for=_is_deterministic),
    bytes_a_cell=7,
    start="gam",
    aliases=_ALIASES,
    objectives=objectives.BoosterObjectives("objective", _OBJECTIVES),
    quantiles=True,
    interruptible=True,
    fit_seconds=_fit_seconds,
    max_share=inf,
    time_margin=0.6,
    has_learning_rate=True,
    proven_variants=_proven_variants,
    random_variant=_random_variant,
)
