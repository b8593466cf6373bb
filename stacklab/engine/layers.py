"""Training a stack's layers in turn. Each model is trained once, however many read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from stacklab.core.targets import Targets
from stacklab.engine.cache_keys import digest
from stacklab.engine.fit import LayerData
from stacklab.engine.folds import Folds, covered_by
from stacklab.engine.members import Member, ModelState
from stacklab.engine.meta_features import MetaFeatures
from stacklab.engine.scheduler import BudgetPolicy, Scheduler, TrainingContext
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData


def needs_refit(asked: bool, mode: str, targets: Targets) -> bool:
    """The forward folds' models never see the latest rows, which matter most to new ones."""
    return (asked or targets.times is not None) and mode != "naive"


@dataclass(frozen=True)
class StackSpec:
    layers: list[dict[str, ModelSpec]]
    refit: bool = False
    passthrough: bool = False
    combines_all: bool = False  # the combiner reads every layer, and not only the last

    def combined(self, layers: Sequence[Sequence[Member]]) -> list[Member]:
        """The members that the combiner reads."""
        return [member for layer in layers[0 if self.combines_all else -1 :] for member in layer]

    def reads(
        self, members: Sequence[Member], first: LayerData
    ) -> tuple[MetaFeatures, MetaFeatures | None]:
        """What the step above some members reads: for the training rows, and for the test rows."""
        features, test = (first.data.features, first.test) if self.passthrough else (None, None)
        tests = [member.test for member in members if member.test is not None]
        return (
            MetaFeatures([m.oof for m in members], features, nested=[m.nested for m in members]),
            MetaFeatures(tests, test) if first.test is not None else None,
        )


def key_above(keys: Sequence[str], first: LayerData, stack_spec: StackSpec) -> str:
    """A store may put its own prefix and a dash before a member's key, which changes nothing."""
    return digest(first.key, stack_spec.passthrough, *(key.rpartition("-")[2] for key in keys))


def is_optimistic(members: Sequence[Member], folds: Folds, *, by_model: bool) -> bool:
    """Whether the score of a step on these members may flatter. Only a model needs nested fits."""
    needs_nested = by_model and bool(folds.repeats)
    return any(m.optimistic or (needs_nested and m.nested is None) for m in members)


def table_above(
    members: Sequence[Member], first: LayerData, folds: Folds, stack_spec: StackSpec
) -> LayerData:
    own, test = stack_spec.reads(members, first)
    layer = members[0].layer + 1
    splits = folds.layers[layer - 1]
    return LayerData(
        TrainingData(own.table(), first.data.targets),
        test and test.table(),
        splits,
        first.objective,
        key=key_above([key for m in members for key in (m.key, m.nested_key)], first, stack_spec),
        known=covered_by(splits),
        nested=folds.nested_in(layer),
        below=own,
        optimistic=is_optimistic(members, folds, by_model=True),
    )


def train_layers(
    context: TrainingContext,
    first: LayerData,
    folds: Folds,
    stack_spec: StackSpec,
    ended: Callable[[ModelState], None] = lambda _: None,
    join: Callable[[list[Member]], list[Member]] = lambda _: [],
    policy: BudgetPolicy | None = None,
) -> list[list[Member]]:
    """The members that finished, by layer. A layer in which none did ends the stack.

    `join` is shown the first layer's trained members, and gives those to put beside them.
    """
    for layer, (specs, splits) in enumerate(zip(stack_spec.layers, folds.layers, strict=True), 1):
        for name, spec in specs.items():
            context.announce(
                name, layer, spec, len(splits), len(folds.nested_in(layer)), stack_spec.refit
            )
    layers: list[list[Member]] = []
    for layer, specs in enumerate(stack_spec.layers, 1):
        table = table_above(layers[-1], first, folds, stack_spec) if layers else first
        scheduler = Scheduler(context, table, layer, stack_spec.refit, ended, policy)
        for name, spec in specs.items():
            scheduler.add(name, spec)
        scheduler.run()
        members = [state.member for state in scheduler.states if state.member]
        if not (members := members if layers else members + join(members)):
            break
        layers.append(members)
    return layers
