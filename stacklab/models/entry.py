"""What the catalogue knows about one model. This module imports neither numpy nor a learner."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from math import sqrt
from random import Random
from typing import TYPE_CHECKING, Any, Literal, get_args

from stacklab.models.parameters.aliases import Aliases
from stacklab.models.parameters.objectives import BoosterObjectives
from stacklab.models.stats import DatasetStats
from stacklab.recipe import AutoFeature, Model, Range, Space

if TYPE_CHECKING:
    from stacklab.models.learners.base import Learner

# How columns become a matrix: every category as a code, the common ones as codes, few columns
# for trees, or imputed and scaled.
EncodingStyle = Literal["raw", "native", "trees", "scaled"]
Unit = Literal["round", "epoch"]
Variant = tuple[dict[str, Any], tuple[AutoFeature, ...]]  # parameters and automatic features

TARGET_MEANS: tuple[AutoFeature, ...] = ("target", "crosses")
DERIVED: tuple[AutoFeature, ...] = ("arithmetic", *TARGET_MEANS)
# Those that are made of the columns that a small booster ranks highest.
FROM_RANKING = set(get_args(AutoFeature)) - {"target", "counts", "splines", "ngrams"}


class Sampler(Random):
    def log_uniform(self, low: float, high: float) -> float:
        """Rounded to two significant digits."""
        return float(f"{low * (high / low) ** self.random():.2g}")


@dataclass(frozen=True)
class Preset:
    """An entry's model with other settings, under a name of its own."""

    summary: str
    model: Model
    first_layer_only: bool = False  # `multilayer` does not repeat it in the second layer


def usual_seconds(model: Model, stats: DatasetStats) -> float:
    return 0.1 + stats.fit_rows * sqrt(stats.tree_width(model)) * 4e-5


@dataclass(frozen=True)
class Parallelism:
    """How a learner uses threads, where its library gives the same results with any number."""

    rows_a_thread: int  # with fewer, a thread would mostly wait for the others
    most: int = 64
    can_grow: bool = False  # it takes more while it trains
    holds_for: Callable[[dict[str, Any]], bool] = lambda _: True  # parameters, by their main names

    def most_threads(self, params: dict[str, Any], rows: float) -> int:
        usable = min(int(rows // self.rows_a_thread), self.most)
        return max(usable, 1) if self.holds_for(params) else 1


@dataclass(frozen=True)
class CatalogueEntry:
    name: str
    summary: str
    learner: Callable[[], "Learner"]  # a function, so that libraries load only for training
    encoding: EncodingStyle
    space: Space  # what tuning may change
    version: int = 1  # raise it when the learner predicts differently: stored fits are then redone
    position: int = 100  # in lists of models
    presets: dict[str, Preset] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()  # beyond scikit-learn: the import name, then others on PyPI
    extra: str | None = None  # of the package, that installs them
    checkpoint: str | None = None  # the parameter that names a file or folder of weights
    preload: bool = False  # its slow imports are made once for all workers, in every run

    unit: Unit | None = None  # set where it learns in steps, and so can stop early
    auto_features: tuple[AutoFeature, ...] = ()
    reads_sparse: bool = False  # so it can have the automatic feature "ngrams"
    shortcuts: dict[int, str] = field(default_factory=dict)  # what it does above so many rows
    threads: str | None = None  # the parameter with which a recipe can fix its threads
    parallelism: Parallelism | None = None  # without it, a fit has one thread
    device: str | None = None  # set where it can use a GPU: the parameter that would say so
    bytes_a_cell: int = 16  # of its matrix: the most memory that a fit needs
    start: str | None = None  # the model whose scores it can start from
    aliases: Aliases = field(default_factory=dict)
    objectives: BoosterObjectives | None = None
    random: bool = True  # its learner draws at random, so that --seeds has something to average
    quantiles: bool = False  # its learner trains for a problem's quantile; others are shifted to it

    # What a time budget needs. Variants come from the seed and the table's shape, never a score.
    interruptible: bool = False  # a fit is quick, or can be cut short at any time
    fit_seconds: Callable[[Model, DatasetStats], float] = usual_seconds  # a guess, for one core
    max_share: float = 0.35  # of the budget
    time_margin: float = 1.3  # it is started only if this multiple of its expected time is left
    has_learning_rate: bool = False  # the budget sets it, and `fit_seconds` is for a rate of 1
    proven_variants: Callable[[DatasetStats], dict[str, list[Variant]]] = lambda _: {}  # by name
    random_variant: Callable[[Sampler, DatasetStats, str], Variant] | None = None  # after those

    def installed(self) -> bool:
        return not self.libraries or find_spec(self.libraries[0]) is not None

    @property
    def install_command(self) -> str:
        return f"pip install 'stacklab[{self.extra}]'"


def learner_in(reference: str) -> Callable[[], "Learner"]:
    """A module of stacklab.models.learners, or "module:name" there."""
    return partial(pkgutil.resolve_name, f"stacklab.models.learners.{reference}")


def log_range(low: float, high: float) -> Range:
    return Range(low=low, high=high, log=True)
