"""Handing out the machines' cores, memory and GPUs to fits."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Machine:
    """What a run may use of it."""

    cores: int
    memory: float = math.inf  # bytes
    gpus: int = 0


@dataclass(frozen=True)
class Demand:
    """What one fit needs, and what it could use."""

    seconds: float = 0.0  # a guess, for one thread
    memory: float = 0.0
    least_threads: int = 1
    most_threads: int = 1
    can_grow: bool = False  # it takes more threads while it runs
    gpu: bool = False
    most_fits: float = math.inf  # on its machine, itself included


@dataclass(eq=False)
class Grant:
    demand: Demand
    machine: str
    threads: int
    gpu: int | None = None  # the index of its device
    most_beside: int = 0  # the most fits that have run beside it


@dataclass
class Allocator:
    machines: Mapping[str, Machine] = field(default_factory=dict)  # a cluster's come and go
    grants: list[Grant] = field(default_factory=list)

    @property
    def cores(self) -> int:
        return max(sum(machine.cores for machine in self.machines.values()), 1)

    @property
    def has_idle_core(self) -> bool:
        return any(self._idle_cores(name) > 0 for name in self.machines)

    @property
    def has_idle_gpu(self) -> bool:
        return any(map(self._idle_gpus, self.machines))

    def reserve(self, demand: Demand) -> Grant | None:
        """Its least threads, on the least crowded machine. None if no machine has room."""
        if not (roomy := [name for name in self.machines if self._has_room(name, demand)]):
            return None
        name = max(roomy, key=lambda name: self.machines[name].cores / (len(self._on(name)) + 1))
        gpu = self._idle_gpus(name)[0] if demand.gpu else None
        self.grants.append(grant := Grant(demand, name, self._least_threads(name, demand), gpu))
        for each in (together := self._on(name)):
            each.most_beside = max(each.most_beside, len(together) - 1)
        return grant

    def release(self, grant: Grant) -> None:
        self.grants.remove(grant)

    def share_idle_cores(self, starting: Collection[Grant]) -> set[Grant]:
        """Each goes to the fit that would otherwise take longest. Returns those that got any."""
        grown = set()
        for name in self.machines:
            able = [g for g in self._on(name) if g.demand.can_grow or g in starting]
            for _ in range(self._idle_cores(name)):
                if not (able := [g for g in able if g.threads < g.demand.most_threads]):
                    break
                longest = max(able, key=lambda grant: grant.demand.seconds / grant.threads)
                longest.threads += 1
                grown.add(longest)
        return grown

    def _has_room(self, name: str, demand: Demand) -> bool:
        """A fit that seems too large for the machine is still tried, alone."""
        if self._idle_cores(name) < self._least_threads(name, demand):
            return False
        if demand.gpu and not self._idle_gpus(name):
            return False
        together = [demand, *(grant.demand for grant in self._on(name))]
        return len(together) == 1 or (
            sum(each.memory for each in together) <= self.machines[name].memory
            and len(together) <= min(each.most_fits for each in together)
        )

    def _least_threads(self, name: str, demand: Demand) -> int:
        return min(demand.least_threads, self.machines[name].cores)

    def _on(self, name: str) -> list[Grant]:
        return [grant for grant in self.grants if grant.machine == name]

    def _idle_cores(self, name: str) -> int:
        return self.machines[name].cores - sum(grant.threads for grant in self._on(name))

    def _idle_gpus(self, name: str) -> list[int]:
        busy = {grant.gpu for grant in self._on(name)}
        return [index for index in range(self.machines[name].gpus) if index not in busy]
