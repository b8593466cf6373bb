"""Training a stack's layers in turn. Each model is trained once, however many read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stacklab.engine.fit import Table
from stacklab.engine.folds import Folds, covered_by
from stacklab.engine.inputs import Inputs
from stacklab.engine.keys import digest
from stacklab.engine.members import Member, Trainee, fit_count
from stacklab.engine.schedule import Pacer, Schedule, Workshop
from stacklab.models.rows import Split
from stacklab.models.spec import Spec
from stacklab.models.training import Sample


@dataclass(frozen=True)
class Design:
    layers: list[dict[str, Spec]]
    refit: bool = False
    passthrough: bool = False

    def reads(self, members: Sequence[Member], first: Table) -> tuple[Inputs, Inputs | None]:
        """What the step above some members reads: for the training rows, and for the test rows."""
        features, test = (first.sample.features, first.test) if self.passthrough else (None, None)
        tests = [member.test for member in members if member.test is not None]
        return (
            Inputs([member.oof for member in members], features),
            Inputs(tests, test) if first.test is not None else None,
        )


def key_above(keys: Sequence[str], first: Table, design: Design) -> str:
    """A store may put its own prefix and a dash before a member's key, which changes nothing."""
    return digest(first.key, design.passthrough, *(key.rpartition("-")[2] for key in keys))


def table_above(
    members: Sequence[Member], first: Table, splits: list[Split], design: Design
) -> Table:
    own, test = design.reads(members, first)
    key = key_above([member.key for member in members], first, design)
    sample = Sample(own.table(), first.sample.rows)
    return Table(sample, test and test.table(), splits, first.goal, key, covered_by(splits))


def train_layers(
    shop: Workshop,
    first: Table,
    folds: Folds,
    design: Design,
    ended: Callable[[Trainee], None] = lambda _: None,
    join: Callable[[list[Member]], list[Member]] = lambda _: [],
    pacer: Pacer | None = None,
) -> list[list[Member]]:
    """The members that finished, by layer. A layer in which none did ends the stack.

    `join` is shown the first layer's trained members, and gives those to put beside them.
    """
    for layer, (specs, splits) in enumerate(zip(design.layers, folds.layers, strict=True), 1):
        for name, spec in specs.items():
            shop.announce(name, layer, spec, fit_count(len(splits), spec, design.refit))
    layers: list[list[Member]] = []
    for layer, (specs, splits) in enumerate(zip(design.layers, folds.layers, strict=True), 1):
        table = table_above(layers[-1], first, splits, design) if layers else first
        schedule = Schedule(shop, table, layer, design.refit, ended, pacer)
        for name, spec in specs.items():
            schedule.add(name, spec)
        schedule.run()
        members = [trainee.member for trainee in schedule.trainees if trainee.member]
        if not (members := members if layers else members + join(members)):
            break
        layers.append(members)
    return layers
