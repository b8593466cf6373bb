"""A run's score in plain words, and the facts about its data and its members."""

import numpy as np
import pandas as pd

from stacklab.analysis.explain.bins import cell_text
from stacklab.analysis.explanations import TextTable
from stacklab.data.names import count_of
from stacklab.engine.ensemble.scoring import score_with_interval
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.row_sample import RowSample
from stacklab.models.catalogue import CATALOGUE, PRESETS, describe
from stacklab.recipe.names import COMBINERS, describe_metric
from stacklab.score_text import format_score, format_spread, metric_title

_VERDICTS = {
    "clear gain": "Combining the models clearly beats the best single one.",
    "no clear gain": "The best single model does about as well as the combination.",
    "clear loss": "The best single model does better than the combination, so prefer it.",
}


def score_sentences(artifacts: RunArtifacts) -> list[str]:
    result, metric = artifacts.result, artifacts.objective.metric
    stack, title, targets = result.stack, metric_title(metric.name), artifacts.targets
    meaning = describe_metric(metric.name)
    sentences = [f"{title} is {meaning}."] if meaning else []
    sentences.append(f"{'Higher' if metric.greater_is_better else 'Lower'} is better.")
    if stack.optimistic:
        return [*sentences, f"Expect worse on new rows. The score is {stack.verdict}."]
    score = score_with_interval(artifacts.objective, targets[artifacts.scored], artifacts.answers())
    sentences.append(f"It was measured on {score.rows:,} rows, {_validation(artifacts)}.")
    if score.interval:
        low, high = map(format_score, score.interval)
        sentences.append(f"Over many more rows like these, expect {low} to {high} (95% interval).")
    if baseline := format_score(_score_without_features(artifacts)):
        sentences.append(f"Giving all rows the same answer would score {baseline}.")
    return sentences


def stacking_sentences(artifacts: RunArtifacts) -> list[str]:
    result = artifacts.result
    if result.stack.optimistic:
        return result.remarks()
    verdict = _VERDICTS.get(result.stack.verdict, "") if result.stack.gain else ""
    return [*filter(None, [verdict]), result.sentence().rstrip(".") + ".", *result.remarks()]


def _validation(artifacts: RunArtifacts) -> str:
    recipe = artifacts.recipe
    if recipe.time:
        return f"each predicted by models that learned only from earlier rows, by {recipe.time}"
    unseen = f"no row of its {recipe.group}" if recipe.group else "only other rows"
    return f"each predicted by models that learned from {unseen}"


def _score_without_features(artifacts: RunArtifacts) -> float | None:
    """The best of the mean or the classes' shares, and of some of the target's own values."""
    objective, targets = artifacts.objective, artifacts.targets[artifacts.scored]
    problem = objective.problem
    values = np.unique(np.quantile(targets.target, np.linspace(0, 1, 11), method="lower"))
    constants = [targets.average(problem.one_hot(targets.target)), *problem.one_hot(values)]
    if problem.absolute:
        constants.append(problem.best_shift(problem.weighted(targets), np.zeros(len(targets))))
    predictions = (np.broadcast_to(one, (len(targets), *problem.shape)) for one in constants)
    scores = (objective.score(targets, objective.answer(predicted)) for predicted in predictions)
    best = max if objective.metric.greater_is_better else min
    return best((score for score in scores if np.isfinite(score)), default=None)


def data_sentences(artifacts: RunArtifacts) -> list[str]:
    schema, rows = artifacts.schema, len(artifacts.ids())
    size = f"The table has {count_of(rows, 'training row')}"
    if artifacts.has_test:
        size += f" and {count_of(len(artifacts.ids('test_ids')), 'test row')}"
    sentences = [f"{size}. The models read {count_of(len(schema.kinds), 'column')}."]
    truth = artifacts.objective.truth(artifacts.targets.target[:rows])
    if not schema.classes:
        low, middle, high = map(cell_text, np.quantile(truth, [0, 0.5, 1]).round(9))
        return [
            *sentences,
            f"{schema.target} runs from {low} to {high}, with a median of {middle}.",
        ]
    shares = pd.Series(truth).value_counts(normalize=True)
    common = ", ".join(f"{schema.classes[c]} in {share:.1%}" for c, share in shares[:6].items())
    others = f", among {len(shares)} classes" if len(shares) > 6 else ""
    return [*sentences, f"{schema.target} is {common} of the rows{others}."]


def columns_table(artifacts: RunArtifacts, sample: RowSample) -> TextTable:
    rows, features = [], sample.random_features
    for name, kind in artifacts.schema.kinds.items():
        known = features[name].dropna()
        values = count_of(known.nunique(), "distinct value")
        if kind in ("number", "date") and len(known):
            low, middle, high = map(cell_text, known.quantile([0, 0.5, 1], "nearest"))
            values = f"{low} to {high}, median {middle}"
        elif kind == "category" and len(known):
            values += f", most often {cell_text(known.value_counts().index[0])}"
        rows.append([name, kind, f"{1 - len(known) / len(features):.1%}", values])
    is_part = len(features) < len(artifacts.ids())
    notes = [f"These figures are from {len(features):,} random training rows."] * is_part
    return TextTable("Columns", ["column", "kind", "missing", "values"], rows, (2,), notes)


def members_table(artifacts: RunArtifacts) -> TextTable:
    result, sign = artifacts.result, artifacts.objective.metric.sign
    stack = result.stack
    how = COMBINERS.get(stack.combiner, f"the model {stack.combiner} combines the members")
    rows = [["stack", format_score(stack.score), format_spread(stack.spread), "", "", how]]
    for model in sorted(result.models, key=lambda m: (m.score is None, -sign * (m.score or 0))):
        kind = describe(model.name) if model.name in (*CATALOGUE, *PRESETS) else ""
        remarks = [model.reason or kind, "optimistic" * model.optimistic]
        rows.append(
            [
                model.label,
                format_score(model.score) if model.status == "done" else model.status,
                format_spread(model.spread),
                "" if model.weight is None else f"{model.weight:.0%}",
                f"{model.seconds:,.1f}",
                "; ".join(filter(None, remarks)),
            ]
        )
    header = ["model", result.metric, "spread", "weight", "seconds", ""]
    notes = [
        "The stack combines the predictions of its members. The spread is the standard deviation "
        f"of the folds' scores. The run took {result.seconds:,.0f} seconds."
    ]
    return TextTable("Members", header, rows, (1, 2, 3, 4), notes)
