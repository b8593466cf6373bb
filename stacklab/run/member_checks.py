"""Warnings about predictions that look wrong, though nothing forbids them."""

from collections.abc import Iterator, Sequence

import numpy as np

from stacklab.core import Array
from stacklab.engine.members import Member
from stacklab.run.prepare import PreparedRun

_ROWS = 50_000


def too_good(members: Sequence[Member], prepared: PreparedRun) -> Iterator[str]:
    """Warn of an outside member whose error is far below that of the others."""
    scored, problem = prepared.evaluator.scored, prepared.objective.problem
    scored = scored[:: len(scored) // _ROWS + 1]
    rows = prepared.sample.targets[scored]
    one_hot = problem.one_hot(rows.target)
    one_hot -= one_hot.mean(axis=0)

    def unexplained(member: Member) -> float:
        """1 - r², which does not depend on the member's scale."""
        centred = member.oof[scored] - member.oof[scored].mean(axis=0)
        size = np.sqrt((centred**2).sum() * (one_hot**2).sum())
        return float(1 - ((centred * one_hot).sum() / size) ** 2) if size else 1.0

    left = np.array([unexplained(member) for member in members])
    honest = [
        share for member, share in zip(members, left, strict=True) if member.source != "outside"
    ]
    for index, member in enumerate(members):
        others = np.delete(left, index)
        usual = min(honest) if honest else np.quantile(others, 0.34) if len(others) else 0.0
        if member.source == "outside" and left[index] < max(0.6 * usual, 1e-4):
            yield (
                f"{member.name} is suspiciously good: it was probably predicted in-sample, not "
                "out of fold. If so, the stack's score is flattered and its submission poor."
            )


def at_odds(members: Sequence[Member], prepared: PreparedRun) -> Iterator[str]:
    """Warn of an outside member whose test file is not of a piece with its OOF file.

    It then has another level there, or no longer follows the members that it follows in the folds.
    """
    if prepared.data.test is None or len(prepared.data.test) < 20:
        return
    scored = prepared.evaluator.scored[
        :: len(prepared.evaluator.scored) * len(members) // 5_000_000 + 1
    ]
    step = len(prepared.data.test) * len(members) // 5_000_000 + 1
    own = np.array([member.oof[scored] for member in members], float)
    new = np.array([member.test[::step] for member in members if member.test is not None], float)
    shifts = np.abs(new.mean(axis=1) - own.mean(axis=1)) / (own.std(axis=1) + 1e-100)
    shifts = shifts.reshape(len(members), -1).mean(axis=1)
    usual = np.median(shifts) if len(members) > 2 else shifts.min() if len(members) > 1 else 0
    for member, shift, then, now in zip(
        members, shifts, _following(own), _following(new), strict=True
    ):
        if member.source == "outside" and (shift > usual + 0.7 or now < then - 0.5):
            yield (
                f"The test predictions of {member.name} do not look like its OOF predictions. "
                "Check that both files hold the same class, on the same scale, in the right order."
            )


def _following(members: Array) -> Array:
    """Each member's correlation with the sum of the others, on a common scale."""
    centred = (members - members.mean(axis=1, keepdims=True)).reshape(len(members), -1)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-100
    others = centred.sum(axis=0) - centred
    return np.asarray((centred * others).sum(axis=1) / (np.linalg.norm(others, axis=1) + 1e-100))


def below_zero(answers: Array, prepared: PreparedRun) -> Iterator[str]:
    regression = prepared.objective.task == "regression"
    if regression and prepared.data.target.min() >= 0 and (count := int((answers < 0).sum())):
        yield (
            f"No training target is negative, and {count:,} of the predictions are. "
            "If the competition's metric is RMSLE, pass --metric rmsle."
        )
