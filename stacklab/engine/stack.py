"""A fitted stack, and the forward pass that takes new rows through it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stacklab.core import Array
from stacklab.engine.ensemble.evaluation import FittedEnsemble
from stacklab.engine.meta_features import MetaFeatures, average
from stacklab.events import label

Models = Sequence[Callable[[Any], Array]]  # a member predicts their mean; one may stand twice
Predictions = Mapping[str, Array]  # by the members' labels


@dataclass(frozen=True)
class FittedStack:
    layers: Sequence[Mapping[str, Models]]  # each layer's members, by their names
    final: FittedEnsemble
    passthrough: bool
    combines_all: bool = False  # the combiner reads every layer, and not only the last

    def labels(self, layer: int) -> list[str]:
        return [label(name, layer) for name in self.layers[layer - 1]]

    @property
    def combined(self) -> list[str]:
        """The labels of the members that the combiner reads."""
        depth = len(self.layers)
        layers = range(1 if self.combines_all else depth, depth + 1)
        return [name for layer in layers for name in self.labels(layer)]

    @property
    def needed(self) -> set[str]:
        """The members that have a weight, and the whole of every layer below one of those."""
        weights = self.final.weights(self.combined) or dict.fromkeys(self.combined, 1.0)
        needed = {name for name, weight in weights.items() if weight} or {self.combined[0]}
        for layer in range(len(self.layers), 1, -1):
            if not needed.isdisjoint(self.labels(layer)):
                needed.update(self.labels(layer - 1))
        return needed

    def predict(self, features: Any, known: Predictions | None = None) -> Array:
        """`known` has the predictions of any members that need not, or cannot, predict here."""
        found = self.member_predictions(features, self.needed, known)
        unread = np.zeros_like(next(iter(found.values())))
        predictions = [found.get(name, unread) for name in self.combined]
        return self.final.blend(self.inputs(predictions, features))

    def member_predictions(
        self, features: Any, wanted: Iterable[str], known: Predictions | None = None
    ) -> dict[str, Array]:
        """Of the `wanted` members, whose layers below must be wanted or known too."""
        found = dict(known or {})
        missing = set(wanted) - set(found)
        for layer, members in enumerate(self.layers, 1):
            if missing.isdisjoint(self.labels(layer)):
                continue
            table = features
            if layer > 1:
                table = self.inputs([found[n] for n in self.labels(layer - 1)], features).table()
            for name, models in members.items():
                if label(name, layer) in missing:
                    found[label(name, layer)] = mean_prediction(models, table)
        return found

    def inputs(self, predictions: Sequence[Array], features: Any) -> MetaFeatures:
        return MetaFeatures(predictions, features if self.passthrough else None)


def mean_prediction(models: Models, table: Any) -> Array:
    distinct = {id(model): model for model in models}
    predicted = {key: model(table) for key, model in distinct.items()}
    return average([predicted[id(model)] for model in models])
