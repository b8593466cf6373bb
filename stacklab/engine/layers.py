"""Training a stack's layers in turn. Each model is trained once, however many read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stacklab.engine.fit import Table
from stacklab.engine.folds import Folds, covered_by
from stacklab.engine.inputs import Inputs
from stacklab.engine.keys import digest
from stacklab.engine.members import Member, Trainee
from stacklab.engine.schedule import Pacer, Schedule, Workshop
from stacklab.models.rows import Rows
from stacklab.models.spec import Spec
from stacklab.models.training import Sample


def needs_refit(asked: bool, mode: str, rows: Rows) -> bool:
    """The forward folds' models never see the latest rows, which matter most to new ones."""
    return (asked or rows.times is not None) and mode != "naive"


@dataclass(frozen=True)
class Design:
    layers: list[dict[str, Spec]]
    refit: bool = False
    passthrough: bool = False
    combines_all: bool = False  # the combiner reads every layer, and not only the last

    def combined(self, layers: Sequence[Sequence[Member]]) -> list[Member]:
        """The members that the combiner reads."""
        return [member for layer in layers[0 if self.combines_all else -1 :] for member in layer]

    def reads(self, members: Sequence[Member], first: Table) -> tuple[Inputs, Inputs | None]:
        """What the step above some members reads: for the training rows, and for the test rows."""
        features, test = (first.sample.features, first.test) if self.passthrough else (None, None)
        tests = [member.test for member in members if member.test is not None]
        return (
            Inputs([m.oof for m in members], features, nested=[m.nested for m in members]),
            Inputs(tests, test) if first.test is not None else None,
        )


def key_above(keys: Sequence[str], first: Table, design: Design) -> str:
    """A store may put its own prefix and a dash before a member's key, which changes nothing."""
    return digest(first.key, design.passthrough, *(key.rpartition("-")[2] for key in keys))


def is_optimistic(members: Sequence[Member], folds: Folds, *, by_model: bool) -> bool:
    """Whether the score of a step on these members may flatter. Only a model needs nested fits."""
    needs_nested = by_model and bool(folds.repeats)
    return any(m.optimistic or (needs_nested and m.nested is None) for m in members)


def table_above(members: Sequence[Member], first: Table, folds: Folds, design: Design) -> Table:
    own, test = design.reads(members, first)
    layer = members[0].layer + 1
    splits = folds.layers[layer - 1]
    return Table(
        Sample(own.table(), first.sample.rows),
        test and test.table(),
        splits,
        first.goal,
        key=key_above([key for m in members for key in (m.key, m.nested_key)], first, design),
        known=covered_by(splits),
        nested=folds.nested_in(layer),
        below=own,
        optimistic=is_optimistic(members, folds, by_model=True),
    )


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
            shop.announce(name, layer, spec, len(splits), len(folds.nested_in(layer)), design.refit)
    layers: list[list[Member]] = []
    for layer, specs in enumerate(design.layers, 1):
        table = table_above(layers[-1], first, folds, design) if layers else first
        schedule = Schedule(shop, table, layer, design.refit, ended, pacer)
        for name, spec in specs.items():
            schedule.add(name, spec)
        schedule.run()
        members = [trainee.member for trainee in schedule.trainees if trainee.member]
        if not (members := members if layers else members + join(members)):
            break
        layers.append(members)
    return layers
