"""Training a stack's layers in turn. Each model is trained once, however many read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from stacklab.core.targets import Targets
from stacklab.engine.cache_keys import digest
from stacklab.engine.context import TrainingContext
from stacklab.engine.fit import LayerData
from stacklab.engine.folds import Folds, covered_by
from stacklab.engine.members import LayerState, Member, meta_features
from stacklab.engine.meta_features import MetaFeatures
from stacklab.engine.scheduler import Scheduler
from stacklab.models.spec import ModelSpec
from stacklab.models.training import TrainingData


@dataclass(frozen=True)
class StackSpec:
    layers: list[dict[str, ModelSpec]]
    refit: bool = False
    passthrough: bool = False
    combines_all: bool = False  # the combiner reads every layer, and not only the last

    def combined(self, layers: Sequence[Sequence[Member]]) -> list[Member]:
        """The members that the combiner reads."""
        return [member for layer in layers[0 if self.combines_all else -1 :] for member in layer]

    def meta_features(
        self, members: Sequence[Member], first: LayerData
    ) -> tuple[MetaFeatures, MetaFeatures | None]:
        passed_through = (first.data.features, first.test) if self.passthrough else ()
        return meta_features(members, *passed_through)


def train_layers(
    context: TrainingContext,
    first: LayerData,
    folds: Folds,
    stack_spec: StackSpec,
    external_members: Callable[[list[Member]], list[Member]] = lambda _: [],
) -> list[list[Member]]:
    """The members that finished, by layer. A layer in which none did ends the stack.

    `external_members` is shown the first layer's trained members, and gives those that join them.
    """
    if context.budget and context.budget.resolve:  # it chooses the first layer as it goes
        stack_spec = replace(stack_spec, layers=[{}, *stack_spec.layers[1:]])
    for number, specs in enumerate(stack_spec.layers, 1):
        nested = folds.nested_indexes(number)
        for name, spec in specs.items():
            context.announce(name, number, spec, nested, stack_spec.refit)

    layers: list[list[Member]] = []
    for number, specs in enumerate(stack_spec.layers, 1):
        data = _next_layer_data(layers[-1], first, folds, stack_spec) if layers else first
        members = Scheduler(context, LayerState(number, data, stack_spec.refit)).train(specs)
        if number == 1:
            members += external_members(members)
        if not members:
            break
        layers.append(members)
    return layers


def needs_refit(asked: bool, mode: str, targets: Targets) -> bool:
    """The models of time folds never see the latest rows, which matter most to new ones."""
    return (asked or targets.times is not None) and mode != "naive"


def is_optimistic(members: Sequence[Member], *, needs_nested: bool) -> bool:
    """Whether a step on these members may learn from the rows that score it.

    A model needs nested predictions wherever the folds overlap. A built-in combiner does not.
    """
    return any(m.optimistic or (needs_nested and m.nested is None) for m in members)


def next_layer_key(keys: Sequence[str], first: LayerData, stack_spec: StackSpec) -> str:
    """`keys` has the key and the nested key of each member below."""
    return digest(first.key, stack_spec.passthrough, *keys)


def _next_layer_data(
    members: Sequence[Member], first: LayerData, folds: Folds, stack_spec: StackSpec
) -> LayerData:
    train, test = stack_spec.meta_features(members, first)
    number = members[0].layer + 1
    splits = folds.layers[number - 1]
    keys = [key for member in members for key in (member.key, member.nested_key)]
    return LayerData(
        TrainingData(train.table(), first.data.targets),
        test and test.table(),
        splits,
        first.objective,
        key=next_layer_key(keys, first, stack_spec),
        usable_rows=covered_by(splits),
        nested=folds.nested_in(number),
        meta_features=train,
        optimistic=is_optimistic(members, needs_nested=folds.overlap),
    )
