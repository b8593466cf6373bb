"""Keeping a run within its seconds."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from stacklab.engine.members import Trainee
from stacklab.engine.schedule import Schedule
from stacklab.models.catalogue import definition
from stacklab.models.portfolio import Shape, default_models
from stacklab.models.spec import Spec
from stacklab.recipe import Model


@dataclass
class Budget:
    end: float
    shape: Shape
    depth: int
    joining: int
    resolve: Callable[[str, Model], Spec] | None
    seed: int

    def left(self) -> float:
        return self.end - 0.7 - time.monotonic()

    def another(self, schedule: Schedule) -> None:
        names = default_models(self.shape)[len(schedule.trainees) :]
        if self.resolve and schedule.layer == 1 and names:
            schedule.add(names[0], self.resolve(names[0], definition(names[0], {})))

    def seconds_for(self, trainee: Trainee, schedule: Schedule) -> float | None:
        return max(self.left(), 0.1) / math.ceil(
            len(schedule.waiting) / schedule.shop.executor.slots
        )

    def is_over(self) -> bool:
        return self.left() < 0
