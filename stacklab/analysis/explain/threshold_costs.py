"""For two classes: precision, recall and cost at each of some thresholds."""

from numbers import Real

import numpy as np

from stacklab.analysis.explain.held_out import scoring_caveats
from stacklab.analysis.explanations import AtThreshold, Thresholds
from stacklab.errors import InputError
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.runs import RunFolder

_RECALLS = np.array([0.25, 0.5, 0.9, 0.99])  # for a rare class, tenths alone would show little


def thresholds(run: RunFolder, cost: float = 1.0) -> Thresholds:
    """`cost` is that of a false negative, where a false positive costs 1."""
    artifacts = RunArtifacts(run)
    if artifacts.objective.learns != "binary":
        raise InputError(
            f"Thresholds are for the probabilities of two classes, and the run {run.id} has none."
        )
    if not (isinstance(cost, Real) and 0 < cost < np.inf):
        raise InputError(f"The cost of a miss must be a number above 0, not {cost!r}.")
    targets = artifacts.targets[artifacts.scored]
    predicted, is_positive = artifacts.oof(STACK)[artifacts.scored], targets.target == 1
    positives, negatives = (targets.scaled_weights * rows for rows in (is_positive, ~is_positive))

    remarks: dict[float, list[str]] = {tenth / 10: [] for tenth in range(1, 10)}
    for quantile in np.quantile(predicted[is_positive], 1 - _RECALLS) if is_positive.any() else ():
        remarks[float(f"{quantile:.2g}")] = []
    # Calibrated probabilities cost least here. The lowest cost on these rows is partly luck.
    remarks.setdefault(1 / (1 + cost), []).append("for this cost")
    if (own := artifacts.result.stack.threshold) is not None:
        remarks.setdefault(own, []).append("the run's")

    def at(threshold: float) -> AtThreshold:
        flagged = predicted > threshold
        hits, false = float(positives @ flagged), float(negatives @ flagged)
        missed = float(positives @ ~flagged)
        return AtThreshold(
            threshold=threshold,
            flagged=(hits + false) / len(targets),
            precision=hits / (hits + false) if hits + false else None,
            recall=hits / (hits + missed) if hits + missed else None,
            false_positives=false,
            false_negatives=missed,
            cost=(false + cost * missed) / len(targets),
            remark=", ".join(remarks[threshold]),
        )

    rows = [at(threshold) for threshold in sorted(remarks)]
    caveats = scoring_caveats(artifacts)
    if targets.weights is not None:
        caveats.append("Rows count by their weights, scaled to a mean of 1.")
    return Thresholds(artifacts.schema.classes[1], cost, rows, caveats)
