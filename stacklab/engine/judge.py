"""Scoring, with all that is fitted after the models cross-fitted too."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stacklab.engine.combiners import Blend, Combiner
from stacklab.engine.decisions import decide
from stacklab.engine.folds import covered_by, predicted_by
from stacklab.engine.goal import Goal
from stacklab.engine.inputs import Inputs
from stacklab.models.rows import Array, Rows, Split


@dataclass(frozen=True)
class Final:
    """A fitted combiner, with its threshold or cut points."""

    blend: Blend
    decision: Array | None


@dataclass(frozen=True)
class Stacked:
    final: Final
    oof: Array  # over all rows; NaN where none was scored
    answers: Array  # of the scored rows
    flattered: Array  # the final combiner's own answers there, which it has seen


@dataclass(frozen=True)
class Judge:
    goal: Goal
    rows: Rows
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
        whole = self.goal.score(self.rows[self.scored], answers)
        each = [
            self.goal.score(self.rows[s.held], answers[np.searchsorted(self.scored, s.held)])
            for s in self.splits
        ]
        finite = [score for score in each if np.isfinite(score)]
        spread = float(np.std(finite, ddof=1)) if len(finite) > 1 else None
        return (whole if np.isfinite(whole) else None), spread

    def fold_scores(self, answers: Array, splits: list[Split]) -> list[float | None]:
        """For each of a layer's splits, the score of those of its rows that are scored."""
        scores = []
        for split in splits:
            held = split.held[np.isin(split.held, self.scored)]
            own = answers[np.searchsorted(self.scored, held)]
            scores.append(self.goal.score(self.rows[held], own) if len(held) else np.nan)
        return [score if np.isfinite(score) else None for score in scores]

    def decision(self, oof: Array) -> Array | None:
        """The one for a single model's predictions of new rows."""
        return decide(self.goal, self.rows[self.known], oof[self.known])

    def answers(self, oof: Array) -> Array:
        """One model's answers for the scored rows."""
        goal = self.goal
        if goal.metric.needs != "labels":
            return goal.answer(np.asarray(oof[self.scored], float))
        return self._in_order(
            [
                goal.answer(oof[s.held], decide(goal, self.rows[s.train], oof[s.train]))
                for s in self.splits
            ]
        )

    def stack(self, combiner: Combiner, inputs: Inputs) -> Stacked:
        goal, answers = self.goal, []
        oof = np.full((len(self.rows), *goal.problem.shape), np.nan)
        for split in self.splits:
            own = inputs.without(split.block)
            final = fit_final(combiner, own[split.train], self.rows[split.train], goal)
            oof[split.held] = final.blend(own[split.held])
            answers.append(goal.answer(oof[split.held], final.decision))
        final = fit_final(combiner, inputs[self.known], self.rows[self.known], goal)
        flattered = goal.answer(final.blend(inputs[self.scored]), final.decision)
        return Stacked(final, oof, self._in_order(answers), flattered)

    def _in_order(self, pieces: list[Array]) -> Array:
        order = np.argsort(np.concatenate([split.held for split in self.splits]))
        return np.asarray(np.concatenate(pieces)[order])


def fit_final(combiner: Combiner, inputs: Inputs, rows: Rows, goal: Goal) -> Final:
    if not rows.mass.all():  # or an inner split may get only rows of weight 0
        inputs, rows = inputs[np.flatnonzero(rows.mass)], rows[np.flatnonzero(rows.mass)]
    blend = combiner(inputs, rows, goal)
    if goal.metric.needs != "labels":
        return Final(blend, None)
    decision = decide(goal, rows, blend(inputs))
    # A model can know its own training rows by heart, which would mislead the threshold.
    doubtful = blend.shares is None and (goal.metric.fitted or decision is not None)
    if doubtful and (splits := rows.splits(3, 0, stratify=True)):
        held = np.concatenate([split.held for split in splits])
        fresh = [combiner(inputs[s.train], rows[s.train], goal)(inputs[s.held]) for s in splits]
        decision = decide(goal, rows[held], np.concatenate(fresh))
    return Final(blend, decision)
