"""The several names that a library takes for one parameter."""

from collections.abc import Mapping
from typing import Any

from stacklab.errors import InputError

Aliases = Mapping[str, str]  # each name of a parameter, and its main name


def by_main_name(params: Mapping[str, Any], aliases: Aliases) -> dict[str, Any]:
    return {aliases.get(name, name): value for name, value in params.items()}


def without(
    params: Mapping[str, Any], taken: Mapping[str, Any], aliases: Aliases
) -> dict[str, Any]:
    """Those of `params` that `taken` does not hold under any name."""
    fixed = by_main_name(taken, aliases)
    return {name: value for name, value in params.items() if aliases.get(name, name) not in fixed}


def check_named_once(params: Mapping[str, Any], aliases: Aliases) -> None:
    first: dict[str, str] = {}
    for name in params:
        other = first.setdefault(aliases.get(name, name), name)
        if params[other] != params[name]:
            raise InputError(f"{other} and {name} are one parameter. Keep one of them.")


def _table(text: str) -> Aliases:
    """From words such as "main=alias=alias"."""
    groups = [word.split("=") for word in text.split()]
    return {name: group[0] for group in groups for name in group}


LINEAR = _table("C=alpha")  # each is the other's inverse

XGBOOST = _table("""
    eta=learning_rate gamma=min_split_loss lambda=reg_lambda alpha=reg_alpha seed=random_state
    nthread=n_jobs n_estimators=num_boost_round
""")

CATBOOST = _table("""
    learning_rate=eta border_count=max_bin depth=max_depth rsm=colsample_bylevel
    random_seed=random_state l2_leaf_reg=reg_lambda od_wait=early_stopping_rounds
    iterations=n_estimators=num_boost_round=num_trees custom_metric=custom_loss
    max_leaves=num_leaves min_data_in_leaf=min_child_samples loss_function=objective
""")

# Every parameter is listed, since LightGBM ignores a name that it does not know.
LIGHTGBM = _table("""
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
