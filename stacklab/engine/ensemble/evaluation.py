"""Scoring. All that is fitted after the models, the combiner and any threshold, is cross-fitted."""

from collections.abc import Sequence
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
    """A fitted combiner, with its threshold, cut points or class factors."""

    blend: FittedCombiner
    decision: Array | None

    def weights(self, labels: Sequence[str]) -> dict[str, float]:
        """By the labels of the members that it reads. Empty if the combiner is a model."""
        shares = self.blend.shares
        return {} if shares is None else dict(zip(labels, shares.tolist(), strict=True))


@dataclass(frozen=True)
class StackFit:
    final: FittedEnsemble  # trained on all rows
    oof: Array  # cross-fitted, over all rows; NaN where none was scored
    answers: Array  # cross-fitted, of the scored rows
    in_sample_answers: Array  # those of `final` for the scored rows
    by_split: Sequence[FittedEnsemble]  # those that gave `oof`


@dataclass(frozen=True)
class Evaluator:
    objective: Objective
    targets: Targets
    splits: list[Split]

    @cached_property
    def scored(self) -> Array:
        """The indexes of the rows that every score of the run is taken on."""
        return predicted_by(self.splits)

    @cached_property
    def training_rows(self) -> Array:
        """Those that the final combiner learns from. Under --time, more than are scored."""
        return covered_by(self.splits)

    def score(self, answers: Array) -> float | None:
        """Of answers for the scored rows. None where the metric has no value."""
        return _finite(self.objective.score(self.targets[self.scored], answers))

    def spread(self, answers: Array) -> float | None:
        """The standard deviation of the folds' scores."""
        scores = [score for score in self.fold_scores(answers, self.splits) if score is not None]
        return float(np.std(scores, ddof=1)) if len(scores) > 1 else None

    def fold_scores(self, answers: Array, splits: list[Split]) -> list[float | None]:
        """For each split, the score of those of its validation rows that are scored."""

        def score(rows: Array) -> float | None:
            fold_answers = answers[np.searchsorted(self.scored, rows)]
            return _finite(self.objective.score(self.targets[rows], fold_answers))

        folds = [split.validation[np.isin(split.validation, self.scored)] for split in splits]
        return [score(rows) if len(rows) else None for rows in folds]

    def decision(self, oof: Array, rows: Array | None = None) -> Array | None:
        """A single model's threshold, as fitted on `rows` or on all."""
        rows = self.training_rows if rows is None else rows
        return fit_decision(self.objective, self.targets[rows], oof[rows])

    def answers(self, oof: Array) -> Array:
        """A single model's answers for the scored rows."""
        answer = self.objective.answer
        if not self.objective.metric.has_decision:
            return answer(np.asarray(oof[self.scored], float))
        folds = [answer(oof[s.validation], self.decision(oof, s.train)) for s in self.splits]
        return self._in_row_order(folds)

    def cross_fit(self, combiner: Combiner, inputs: MetaFeatures) -> StackFit:
        """Predict each fold by a combiner that did not train on it, then fit one on all rows."""
        objective, targets, answers, by_split = self.objective, self.targets, [], []
        oof = np.full((len(targets), *objective.problem.shape), np.nan)
        for split in self.splits:
            clean = inputs.without(split.block)
            fitted = fit_ensemble(combiner, clean[split.train], targets[split.train], objective)
            oof[split.validation] = fitted.blend(clean[split.validation])
            answers.append(objective.answer(oof[split.validation], fitted.decision))
            by_split.append(fitted)
        rows = self.training_rows
        final = fit_ensemble(combiner, inputs[rows], targets[rows], objective)
        in_sample = objective.answer(final.blend(inputs[self.scored]), final.decision)
        return StackFit(final, oof, self._in_row_order(answers), in_sample, by_split)

    def _in_row_order(self, folds: list[Array]) -> Array:
        order = np.argsort(np.concatenate([split.validation for split in self.splits]))
        return np.asarray(np.concatenate(folds)[order])


def fit_ensemble(
    combiner: Combiner, inputs: MetaFeatures, targets: Targets, objective: Objective
) -> FittedEnsemble:
    if not targets.scaled_weights.all():  # an inner split might get only weights of 0
        weighted = np.flatnonzero(targets.scaled_weights)
        inputs, targets = inputs[weighted], targets[weighted]
    blend = combiner(inputs, targets, objective)
    if not objective.metric.has_decision:
        return FittedEnsemble(blend, None)
    decision = fit_decision(objective, targets, blend(inputs))
    # A model can memorise its training rows, so its threshold comes from out-of-fold predictions.
    needs_oof = blend.shares is None and (objective.metric.fitted or decision is not None)
    if needs_oof and (splits := targets.splits(3, 0, stratify=objective.task != "regression")):
        rows = np.concatenate([split.validation for split in splits])
        fitted = [combiner(inputs[s.train], targets[s.train], objective) for s in splits]
        oof = [model(inputs[s.validation]) for model, s in zip(fitted, splits, strict=True)]
        decision = fit_decision(objective, targets[rows], np.concatenate(oof))
    return FittedEnsemble(blend, decision)


def _finite(score: float) -> float | None:
    return score if np.isfinite(score) else None
