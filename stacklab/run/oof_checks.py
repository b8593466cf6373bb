"""Finding the members from --oof whose predictions look wrong."""

from collections.abc import Iterator, Sequence

import numpy as np

from stacklab.core import Array
from stacklab.engine.ensemble.evaluation import Evaluator
from stacklab.engine.members import Member

_MOST_ROWS = 50_000
_MOST_PREDICTIONS = 5_000_000


def probably_in_sample(members: Sequence[Member], evaluator: Evaluator) -> Iterator[str]:
    """Those whose error is far below that of the other members."""
    rows = evaluator.scored[:: len(evaluator.scored) // _MOST_ROWS + 1]
    truth = evaluator.objective.problem.one_hot(evaluator.targets.target[rows])
    truth -= truth.mean(axis=0)

    def unexplained(member: Member) -> float:
        """1 - r², which does not depend on the member's scale."""
        centred = member.oof[rows] - member.oof[rows].mean(axis=0)
        norm = np.sqrt((centred**2).sum() * (truth**2).sum())
        return float(1 - ((centred * truth).sum() / norm) ** 2) if norm else 1.0

    errors = np.array([unexplained(member) for member in members])
    from_files = np.array([member.source == "outside" for member in members])
    for index in np.flatnonzero(from_files).tolist():
        if not from_files.all():
            typical = errors[~from_files].min()
        else:
            typical = np.quantile(np.delete(errors, index), 0.34) if len(members) > 1 else 0.0
        if errors[index] < max(0.6 * typical, 1e-4):
            yield members[index].name


def unlike_their_test_files(members: Sequence[Member], evaluator: Evaluator) -> Iterator[str]:
    """Those whose test predictions have another mean, or no longer correlate with the others'."""
    tests = [member.test for member in members if member.test is not None]
    if not tests or len(tests[0]) < 20:
        return
    oof_step, test_step = (
        len(rows) * len(members) // _MOST_PREDICTIONS + 1 for rows in (evaluator.scored, tests[0])
    )
    oof = np.array([member.oof[evaluator.scored[::oof_step]] for member in members], float)
    test = np.array([predicted[::test_step] for predicted in tests], float)

    shifts = np.abs(test.mean(axis=1) - oof.mean(axis=1)) / (oof.std(axis=1) + 1e-100)
    shifts = shifts.reshape(len(members), -1).mean(axis=1)
    typical = np.median(shifts) if len(members) > 2 else shifts.min() if len(members) > 1 else 0
    drops = _correlation_with_others(oof) - _correlation_with_others(test)
    for member, shift, drop in zip(members, shifts, drops, strict=True):
        if member.source == "outside" and (shift > typical + 0.7 or drop > 0.5):
            yield member.name


def _correlation_with_others(members: Array) -> Array:
    centred = (members - members.mean(axis=1, keepdims=True)).reshape(len(members), -1)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-100
    others = centred.sum(axis=0) - centred
    return np.asarray((centred * others).sum(axis=1) / (np.linalg.norm(others, axis=1) + 1e-100))
