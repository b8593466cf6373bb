"""Guessing a fit's seconds and memory, and counting the threads that it can use."""

from dataclasses import replace

from stacklab.engine.allocation import Demand
from stacklab.engine.tuning import INNER_FOLDS
from stacklab.models.entry import usual_seconds
from stacklab.models.preprocess.encoder import MAX_CELLS
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats

_USUAL_RATE = 0.1
_WORKER_BYTES = 60e6  # beyond the libraries, which all workers share
_BYTES_A_ROW = 100  # for each output: targets, indexes, gradients and predictions
_BYTES_A_CELL = 24  # of the matrix of a user's model
_BYTES_AN_NGRAM = 48  # it is counted, and then weighted


def demand_of(spec: ModelSpec, stats: DatasetStats) -> Demand:
    stats = stats.of_sample(spec.model)
    demand = Demand(_seconds(spec, stats), _memory(spec, stats), gpu=spec.on_gpu)
    if not (entry := spec.entry):
        return demand
    if spec.fixed_threads:
        return replace(demand, least_threads=spec.fixed_threads)
    if (parallel := entry.parallelism) and not spec.on_gpu:
        most = parallel.most_threads(spec.params, stats.fit_rows)
        return replace(demand, most_threads=most, can_grow=parallel.can_grow)
    return demand


def _seconds(spec: ModelSpec, stats: DatasetStats) -> float:
    entry = spec.entry
    try:
        seconds = (entry.fit_seconds if entry else usual_seconds)(spec.model, stats)
        if entry and entry.has_learning_rate:
            seconds *= _rounds(spec, stats) / stats.boosting_rounds
    except (TypeError, ValueError, ZeroDivisionError):  # a parameter that the library will refuse
        seconds = usual_seconds(spec.model, stats)
    seconds += stats.preparation_seconds(spec.model)
    return float(seconds * (1 + spec.trials * (INNER_FOLDS - 1)))


def _rounds(spec: ModelSpec, stats: DatasetStats) -> float:
    """Of a booster. Each library has its own main names for these parameters."""
    params = spec.params
    usual = stats.boosting_rounds / params.get("learning_rate", params.get("eta", _USUAL_RATE))
    names = [name for name in ("num_iterations", "n_estimators", "iterations") if name in params]
    limit = params[names[0]] if names else usual
    return float(min(usual, limit) if spec.stops_early else limit)


def _memory(spec: ModelSpec, stats: DatasetStats) -> float:
    encoding, width = spec.encoding({}), stats.tree_width(spec.model)
    cells = stats.fit_rows * width
    if encoding.style == "scaled":
        widest = stats.spline_width(spec.model) if "splines" in encoding.auto else width
        cells = min(stats.fit_rows * (widest + 8 * stats.categories), max(MAX_CELLS, 3 * cells))
    matrix = cells * (spec.entry.bytes_a_cell if spec.entry else _BYTES_A_CELL)
    rows = stats.fit_rows * stats.trees * _BYTES_A_ROW
    return _WORKER_BYTES + matrix + rows + stats.ngrams * _BYTES_AN_NGRAM
