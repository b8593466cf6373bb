"""Scoring, with all that is fitted after the models cross-fitted too."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stacklab.core import Array
from stacklab.core.targets import Split, Targets
from stacklab.engine.ensemble.combiners import Combiner, FittedCombiner
from stacklab.engine.ensemble.thresholds import fit_decision
from stacklab.engine.folds import covered_by, predicted_by
from stacklab.engine.meta_features import MetaFeatures
from stacklab.metrics.objective import Objective


@dataclass(frozen=True)
class FittedEnsemble:
    """A fitted combiner, with its threshold or cut points."""

    blend: FittedCombiner
    decision: Array | None


@dataclass(frozen=True)
class StackFit:
    final: FittedEnsemble
    oof: Array  # over all rows; NaN where none was scored
    answers: Array  # of the scored rows
    flattered: Array  # the final combiner's own answers there, which it has seen


@dataclass(frozen=True)
class Evaluator:
    objective: Objective
    targets: Targets
    splits: list[Split]

    @cached_property
    def scored(self) -> Array:
        return predicted_by(self.splits)

    @cached_property
    def known(self) -> Array:
        """The rows that the final combiner learns from. Under --time, more than are scored."""
        return covered_by(self.splits)

    def score(self, answers: Array) -> tuple[float | None, float | None]:
        """The score over all scored rows, and its standard deviation between the folds."""
        whole = self.objective.score(self.targets[self.scored], answers)
        each = [
            self.objective.score(
                self.targets[s.validation], answers[np.searchsorted(self.scored, s.validation)]
            )
            for s in self.splits
        ]
        finite = [score for score in each if np.isfinite(score)]
        spread = float(np.std(finite, ddof=1)) if len(finite) > 1 else None
        return (whole if np.isfinite(whole) else None), spread

    def fold_scores(self, answers: Array, splits: list[Split]) -> list[float | None]:
        """For each of a layer's splits, the score of those of its rows that are scored."""
        scores = []
        for split in splits:
            validation = split.validation[np.isin(split.validation, self.scored)]
            own = answers[np.searchsorted(self.scored, validation)]
            scores.append(
                self.objective.score(self.targets[validation], own) if len(validation) else np.nan
            )
        return [score if np.isfinite(score) else None for score in scores]

    def decision(self, oof: Array) -> Array | None:
        """The one for a single model's predictions of new rows."""
        return fit_decision(self.objective, self.targets[self.known], oof[self.known])

    def answers(self, oof: Array) -> Array:
        """One model's answers for the scored rows."""
        objective = self.objective
        if objective.metric.needs != "labels":
            return objective.answer(np.asarray(oof[self.scored], float))
        return self._in_order(
            [
                objective.answer(
                    oof[s.validation], fit_decision(objective, self.targets[s.train], oof[s.train])
                )
                for s in self.splits
            ]
        )

    def stack(self, combiner: Combiner, inputs: MetaFeatures) -> StackFit:
        objective, answers = self.objective, []
        oof = np.full((len(self.targets), *objective.problem.shape), np.nan)
        for split in self.splits:
            own = inputs.without(split.block)
            final = fit_ensemble(combiner, own[split.train], self.targets[split.train], objective)
            oof[split.validation] = final.blend(own[split.validation])
            answers.append(objective.answer(oof[split.validation], final.decision))
        final = fit_ensemble(combiner, inputs[self.known], self.targets[self.known], objective)
        flattered = objective.answer(final.blend(inputs[self.scored]), final.decision)
        return StackFit(final, oof, self._in_order(answers), flattered)

    def _in_order(self, pieces: list[Array]) -> Array:
        order = np.argsort(np.concatenate([split.validation for split in self.splits]))
        return np.asarray(np.concatenate(pieces)[order])


def fit_ensemble(
    combiner: Combiner, inputs: MetaFeatures, targets: Targets, objective: Objective
) -> FittedEnsemble:
    if not targets.scaled_weights.all():  # or an inner split may get only rows of weight 0
        inputs, targets = (
            inputs[np.flatnonzero(targets.scaled_weights)],
            targets[np.flatnonzero(targets.scaled_weights)],
        )
    blend = combiner(inputs, targets, objective)
    if objective.metric.needs != "labels":
        return FittedEnsemble(blend, None)
    decision = fit_decision(objective, targets, blend(inputs))
    # A model can know its own training rows by heart, which would mislead the threshold.
    doubtful = blend.shares is None and (objective.metric.fitted or decision is not None)
    if doubtful and (splits := targets.splits(3, 0, stratify=True)):
        validation = np.concatenate([split.validation for split in splits])
        fresh = [
            combiner(inputs[s.train], targets[s.train], objective)(inputs[s.validation])
            for s in splits
        ]
        decision = fit_decision(objective, targets[validation], np.concatenate(fresh))
    return FittedEnsemble(blend, decision)
