"""The time and the memory that a layer's fits are likely to take together."""

from collections.abc import Mapping, Sequence

import psutil

from stacklab.engine.allocation import Allocator, Demand, Machine
from stacklab.engine.budget import TimeBudget
from stacklab.engine.demand import demand_of
from stacklab.engine.members import LayerState
from stacklab.events import Estimated
from stacklab.models.catalogue import model_definition
from stacklab.models.spec import ModelSpec

_SERIAL_SHARE = 0.15  # of a fit that has several threads
_TYPICAL_MODELS = 6  # of a budget's portfolio


def estimate_layer(
    layer: LayerState, machines: Mapping[str, Machine], budget: TimeBudget | None
) -> Estimated | None:
    """Of the fits that the lab did not have, if there are any."""
    demands = [s.demand for s in layer.models for _ in range(s.fit_count - len(s.fits))]
    if chosen := budget and budget.resolve and layer.number == 1 and budget.search.portfolio:
        specs = (ModelSpec(model_definition(name, {})) for name in chosen[:_TYPICAL_MODELS])
        demands = [demand_of(spec, layer.data.stats) for spec in specs] * len(layer.data.splits)
    if not demands:
        return None
    limit = budget.total if budget else None
    return estimate(demands, machines).within(limit, uses_all=bool(chosen))


def estimate(demands: Sequence[Demand], machines: Mapping[str, Machine]) -> Estimated:
    """Of training all these fits. Its memory is what those that start together need."""
    allocator = Allocator(machines)
    for demand in sorted(demands, key=lambda each: -each.memory):
        if not allocator.reserve(demand):
            break
    together, cores = [grant.demand for grant in allocator.grants], allocator.cores
    alone = [each.seconds / _speed_up(min(each.most_threads, cores)) for each in demands]
    shared = sum(each.seconds for each in demands) / cores
    is_short = len(together) < min(len(demands), cores) and not any(each.gpu for each in demands)
    return Estimated(
        seconds=max(shared, *alone, sum(alone) / max(len(together), 1)),
        memory=psutil.Process().memory_info().rss + sum(each.memory for each in together),
        cores=cores,
        most_fits=len(together) if is_short else None,
    )


def _speed_up(threads: int) -> float:
    return 1 / (_SERIAL_SHARE + (1 - _SERIAL_SHARE) / threads)
