"""The default models, chosen and ordered from a table's shape alone."""

from collections.abc import Sequence
from typing import TypeVar

from stacklab.models.catalogue import FIRST_LAYER_ONLY
from stacklab.models.stats import DatasetStats

T = TypeVar("T")
TEXT = ("gam-text-focus", "gam-text")


def ranked(stats: DatasetStats) -> list[str]:
    """Every model that suits the table, by expected gain per second."""
    first, *others = _ranked_for_columns(stats)
    return [TEXT[0], first, *TEXT[1:], *others] if stats.characters else [first, *others]


def _ranked_for_columns(stats: DatasetStats) -> list[str]:
    log = ["lgbm-log"] if stats.skewed else []
    if stats.trees > 8:  # a booster pays for each class; the others hardly do
        smooth = ["kernel", "gam", "mlp"] if stats.rows <= 10_000 else ["mlp", "gam", "kernel"]
        return [*smooth, "extra-trees", "lgbm-extra", "lgbm"]
    if stats.rows > 50_000:
        return ["lgbm-extra", "lgbm", "mlp-focus", *log, "lgbm-gam", "lgbm-shallow"]
    if stats.rows > 5_000:
        first = ["lgbm-extra", "lgbm-gam", "mlp-focus", *log, "lgbm"]
        return [*first, "gam", "lgbm-shallow", "kernel"]
    forest = [] if stats.problem.task == "regression" else ["extra-trees"]
    first = ["lgbm-extra", "kernel", "lgbm-gam", "gam", *log, "mlp-focus", "lgbm", *forest]
    return [*first, "lgbm-shallow"]


def count_before_variants(stats: DatasetStats) -> int:
    """How many of them a budget tries before any variant. On a small table all are cheap."""
    if stats.rows <= 5_000 and stats.trees <= 8:
        return len(ranked(stats))
    return 4 + stats.skewed + _count_for_text(stats)


def default_models(stats: DatasetStats) -> list[str]:
    """Without a budget: the first few, with the slow ones ahead so that no core idles long."""
    count = 3 if stats.rows > 50_000 else 4 if stats.rows <= 1_500 or stats.trees > 8 else 5
    return sorted(ranked(stats)[: count + _count_for_text(stats)], key=lambda name: name == "gam")


def _count_for_text(stats: DatasetStats) -> int:
    return len(TEXT) if stats.characters else 0


def second_layer(first: Sequence[T] | None) -> list[T | str]:
    """For `multilayer` without layers: the chosen models again, or else the default ones."""
    again: list[T | str] = [model for model in first or () if model not in FIRST_LAYER_ONLY]
    return again or ["lgbm-shallow", "linear"]
