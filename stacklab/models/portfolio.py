"""The models that a run picks by itself, from a table's shape alone.

A budget follows the orders in portfolio.json, which benchmarks/portfolio.py learns and writes.
"""

import json
from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import TypeVar

from stacklab.models.catalogue import FIRST_LAYER_ONLY, entry_of, model_definition
from stacklab.models.entry import CatalogueEntry
from stacklab.models.stats import DatasetStats
from stacklab.recipe import Model

T = TypeVar("T")
FILE = Path(__file__).with_name("portfolio.json")
SIZES = {"short": 2_500, "medium": 8_000, "long": inf}  # the most rows of each
TEXT = ("gam-text-focus", "gam-text")
MANY_CLASSES = 8  # a booster pays for each class, and the other models hardly do
# Past these, kernel would learn from a small sample, and a forest would be too large.
_MAX_ROWS = {"kernel": 8_000, "extra-trees": 100_000}


def shape_of(stats: DatasetStats) -> str:
    size = next(name for name, most in SIZES.items() if stats.rows <= most)
    return f"{size} {'classes' if stats.problem.has_classes else 'values'}"


def suits(model: Model, stats: DatasetStats) -> bool:
    if model.use == "local-kernel" and stats.rows <= SIZES["short"]:  # kernel has all the rows
        return False
    return stats.rows <= _MAX_ROWS.get(model.use, inf) and (stats.skewed or not model.log_target)


def ranked(stats: DatasetStats) -> list[str]:
    """For a budget: every installed model that suits the table, by expected gain per second."""
    return _with_text([name for name in _learned(stats) if entry_of(name).installed()], stats)


def not_installed(stats: DatasetStats) -> list[CatalogueEntry]:
    """Those that a budget would otherwise try, in that order."""
    return [entry for entry in map(entry_of, _learned(stats)) if not entry.installed()]


def _learned(stats: DatasetStats) -> list[str]:
    if stats.trees > MANY_CLASSES:  # too few such tables were at hand to learn an order
        return default_order(stats)
    order = json.loads(FILE.read_text())[shape_of(stats)]
    return [name for name in order if suits(model_definition(name, {}), stats)]


def default_order(stats: DatasetStats) -> list[str]:
    """It is fixed, and has no extras, so that a recipe means the same wherever it is run."""
    log = ["lgbm-log"] if stats.skewed else []
    if stats.trees > MANY_CLASSES:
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


def default_models(stats: DatasetStats) -> list[str]:
    """Without a budget: the first few, with the slow ones ahead so that no core idles long."""
    is_quick = stats.rows <= 1_500 or stats.trees > MANY_CLASSES
    count = 3 if stats.rows > 50_000 else 4 if is_quick else 5
    return sorted(_with_text(default_order(stats)[:count], stats), key=lambda name: name == "gam")


def _with_text(names: list[str], stats: DatasetStats) -> list[str]:
    first, *others = names
    return [TEXT[0], first, *TEXT[1:], *others] if stats.characters else names


def second_layer(first: Sequence[T] | None) -> list[T | str]:
    """For `multilayer` without layers: the chosen models again, or else the default ones."""
    again: list[T | str] = [model for model in first or () if model not in FIRST_LAYER_ONLY]
    return again or ["lgbm-shallow", "linear"]
