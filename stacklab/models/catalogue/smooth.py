"""gam, the networks and the kernels: models that fit a smooth function to splines of columns."""

from dataclasses import replace

from stacklab.models.entry import (
    DERIVED,
    TARGET_MEANS,
    CatalogueEntry,
    Preset,
    Sampler,
    Variant,
    learner_in,
    log_range,
)
from stacklab.models.stats import DatasetStats
from stacklab.recipe import AutoFeature, Model, Range, Task

KERNEL_ROWS = 4_000
LOCAL_KERNEL_ROWS = 200_000

_NGRAMS: tuple[AutoFeature, ...] = ("splines", "ngrams")
_TEXT_GAMS = {
    "gam-text": Preset(
        "gam with a weight for each word, pair of words and run of characters",
        Model(use="gam", params={"knots": 4}, auto_features=_NGRAMS),
        first_layer_only=True,
    ),
    "gam-text-focus": Preset(
        "gam-text with its n-grams scaled by how they go with the target",
        Model(use="gam", params={"knots": 4, "focus": 0.25}, auto_features=_NGRAMS),
        first_layer_only=True,
    ),
}


def _gam_seconds(model: Model, stats: DatasetStats) -> float:
    per_cell = 1e-7 if stats.problem.task == "regression" else 4e-7
    ngrams = stats.ngrams * stats.trees if _has_ngrams(model) else 0
    return 0.03 + (stats.fit_rows * stats.spline_width(model) + ngrams) * per_cell


def _has_ngrams(model: Model) -> bool:
    return "ngrams" in (model.auto_features or ())


def _random_gam(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    if name in _TEXT_GAMS:
        params = {"focus": round(random.uniform(0.05, 0.5), 2), "knots": random.choice([1, 3, 6])}
        return params, _NGRAMS
    params = {"focus": random.choice([0, 0.15, 0.3]), "knots": random.choice([1, 3, 8, 16])}
    return params, ("splines", *random.choice([(), TARGET_MEANS, DERIVED]))


GAM = CatalogueEntry(
    name="gam",
    summary="a smooth curve for each column, added up",
    learner=learner_in("gam"),
    encoding="scaled",
    space={"knots": log_range(2, 48)},
    position=7,
    presets=_TEXT_GAMS,
    random=False,
    quantiles=True,
    unit="round",
    auto_features=("splines",),
    reads_sparse=True,
    interruptible=True,
    fit_seconds=_gam_seconds,
    random_variant=_random_gam,
)


def mlp_batch_size(rows: int) -> int:
    return min(max(rows // 16, 32), 256)


def mlp_alpha(rows: int, task: Task) -> float:
    """The default penalty. scikit-learn divides it by the size of a batch."""
    return mlp_batch_size(rows) * min(3e-4, 2 / rows) * (1 if task == "regression" else 4)


def _mlp_seconds(model: Model, stats: DatasetStats) -> float:
    return float(0.1 + stats.fit_rows**0.85 * (1 + stats.spline_width(model) / 150) * 4e-4)


def _proven_mlps(stats: DatasetStats) -> dict[str, list[Variant]]:
    alpha = round(mlp_alpha(int(stats.fit_rows), stats.problem.task), 4)
    stronger: Variant = ({"alpha": alpha * 2, "n_iter_no_change": 12}, ("splines",))
    return {"mlp-focus": [stronger], "mlp-crosses": [({"alpha": alpha / 2}, ("splines", *DERIVED))]}


def _random_mlp(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    alpha = mlp_alpha(int(stats.fit_rows), stats.problem.task)
    params = {
        "hidden_layer_sizes": random.choice([[128, 64], [256, 64], [128, 128, 64], [192]]),
        "alpha": random.log_uniform(alpha / 2.5, alpha * 2.5),
        "learning_rate_init": random.log_uniform(0.002, 0.008),
        "focus": random.choice([0.15, 0.25, 0.35]),
        "knots": random.choice([12, 24, 48] if stats.numbers < 30 else [1, 4, 8]),
    }
    more = [TARGET_MEANS, DERIVED] if name == "mlp-crosses" else [(), (), TARGET_MEANS]
    return params, ("splines", *random.choice(more))


_MLP_FOCUS = Model(use="mlp", params={"focus": 0.25})
MLP = CatalogueEntry(
    name="mlp",
    summary="a neural network with averaged weights, stopped early",
    learner=learner_in("mlp"),
    encoding="scaled",
    space={
        "hidden_layer_sizes": [[64], [128, 64], [256, 128], [128, 128, 64]],
        "alpha": log_range(0.0001, 1.0),
        "learning_rate_init": log_range(0.0005, 0.01),
    },
    position=9,
    preload=True,
    presets={
        "mlp-focus": Preset("mlp with its inputs scaled by their importance", _MLP_FOCUS),
        "mlp-crosses": Preset(
            "mlp-focus on arithmetic and encoded crosses",
            Model(use="mlp", params={"focus": 0.25}, auto_features=("splines", *DERIVED)),
        ),
    },
    unit="epoch",
    auto_features=("splines",),
    interruptible=True,
    fit_seconds=_mlp_seconds,
    max_share=0.6,
    time_margin=0.6,
    proven_variants=_proven_mlps,
    random_variant=_random_mlp,
)


def _kernel_seconds(model: Model, stats: DatasetStats) -> float:
    points = min(stats.fit_rows, KERNEL_ROWS)
    per_pair = 1e-7 + points * 2e-11 + stats.spline_width(model) * 1e-10
    return 0.02 + points**2 * per_pair + stats.fit_rows * points * 1e-8


def _random_kernel(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    params = {
        "alpha": random.log_uniform(0.002, 0.1),
        "mixing": random.choice([0, 0.5, 0.9]),
        "power": random.log_uniform(0.25, 0.5),
        "focus": random.choice([0, 0.15, 0.3]),
        "knots": random.choice([1, 8, 16, 32] if stats.numbers < 30 else [1, 1, 4, 8]),
    }
    return params, ("splines",)


KERNEL = CatalogueEntry(
    name="kernel",
    summary="kernel ridge regression that learns which directions matter",
    learner=learner_in("kernel"),
    encoding="scaled",
    space={
        "alpha": log_range(0.001, 0.3),
        "mixing": Range(low=0.0, high=1.0),
        "power": Range(low=0.2, high=0.5),
    },
    position=10,
    presets={
        "kernel-focus": Preset(
            "kernel with its inputs scaled by their importance",
            Model(use="kernel", params={"focus": 0.15}),
        )
    },
    preload=True,
    unit="round",
    auto_features=("splines",),
    shortcuts={KERNEL_ROWS: f"learns from a sample of {KERNEL_ROWS:,} rows"},
    fit_seconds=_kernel_seconds,
    proven_variants=lambda _: {"kernel-focus": [({}, ("splines", *DERIVED))]},
    random_variant=_random_kernel,
)


def _local_kernel_seconds(model: Model, stats: DatasetStats) -> float:
    sample = replace(stats, rows=min(stats.rows, 2_500))
    return _kernel_seconds(model, sample) + stats.fit_rows * 8e-5


def _random_local_kernel(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    """It picks its own penalty."""
    params, _ = _random_kernel(random, stats, name)
    params = {key: value for key, value in params.items() if key != "alpha"}
    more = random.choice([(), (), ("arithmetic",), DERIVED])
    return params | {"max_samples": random.choice([2_000, 3_000])}, ("splines", *more)


LOCAL_KERNEL = CatalogueEntry(
    name="local-kernel",
    summary="kernel for long tables: one small problem for each cluster of rows",
    learner=learner_in("local_kernel"),
    encoding="scaled",
    space={"mixing": Range(low=0.0, high=1.0), "power": Range(low=0.2, high=0.5)},
    position=10,
    presets={
        "local-kernel-focus": Preset(
            "local-kernel with its inputs scaled by their importance",
            Model(use="local-kernel", params={"focus": 0.15, "knots": 8}),
        )
    },
    auto_features=("splines",),
    shortcuts={LOCAL_KERNEL_ROWS: f"learns from a sample of {LOCAL_KERNEL_ROWS:,} rows"},
    fit_seconds=_local_kernel_seconds,
    random_variant=_random_local_kernel,
)


def _random_tabm(random: Sampler, stats: DatasetStats, name: str) -> Variant:
    params = {
        "n_blocks": random.choice([2, 3]),
        "d_block": random.choice([128, 192]),
        "dropout": random.choice([0.0, 0.0, 0.1]),
        "learning_rate": random.log_uniform(0.002, 0.008),
        "focus": random.choice([0.15, 0.25, 0.35]),
        "knots": random.choice([8, 16, 24] if stats.numbers < 30 else [1, 4, 8]),
    }
    return params, ("splines", *random.choice([(), (), TARGET_MEANS, DERIVED]))


TABM = CatalogueEntry(
    name="tabm",
    summary="TabM, an ensemble of neural networks that share their weights",
    learner=learner_in("tabm"),
    encoding="scaled",
    space={
        "n_blocks": Range(low=1, high=3),
        "dropout": Range(low=0.0, high=0.3),
        "learning_rate": log_range(0.001, 0.01),
        "weight_decay": log_range(0.001, 1.0),
    },
    position=15,
    presets={
        "tabm-focus": Preset(
            "tabm with its inputs scaled by their importance",
            Model(use="tabm", params={"focus": 0.25, "knots": 10}),
        )
    },
    libraries=("tabm", "torch"),
    extra="torch",
    device="device",
    unit="epoch",
    auto_features=("splines",),
    interruptible=True,
    fit_seconds=lambda model, stats: 4 * _mlp_seconds(model, stats),
    random_variant=_random_tabm,
)
