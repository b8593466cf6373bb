"""The parts of the report on one target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stacklab.analysis import explain, plots
from stacklab.analysis.explain.held_out import sample_of
from stacklab.analysis.explanations import Importance, TextTable
from stacklab.analysis.report import figures, summary
from stacklab.analysis.report.figures import Picture
from stacklab.errors import StacklabError
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.runs import RunFolder
from stacklab.progress_line import Progress
from stacklab.score_text import format_score, metric_title

_DEPENDENCE_COLUMNS = 4
_DRIFT_COLUMNS = 4
_WORST_ROWS = 10
_MOST_CLASSES = 20
_POINTS = 1500


@dataclass(frozen=True)
class Part:
    sentences: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    table: TextTable | None = None
    is_folded: bool = False  # the table opens on a click


@dataclass(frozen=True)
class TargetReport:
    target: str
    metric: str
    score: str
    is_optimistic: bool
    about_score: list[str]
    findings: list[str]
    warnings: list[str]
    sections: dict[str, list[Part]]


def target_report(run: RunFolder, quick: bool, cost: float, progress: Progress) -> TargetReport:
    artifacts = RunArtifacts(run)
    result, findings = artifacts.result, summary.stacking_sentences(artifacts)
    has_thresholds = artifacts.objective.learns == "binary"
    thresholds = explain.thresholds(run, cost) if has_thresholds else None

    def columns() -> Iterator[Part]:
        importance = explain.importance(run, progress)
        if clear := [each.column for each in importance.columns if each.is_clear][:3]:
            findings.append(f"The predictions rest most on {', '.join(clear)}.")
        table = importance.table()
        picture = figures.importance(importance)
        yield Part(table.notes, [picture], replace(table, notes=[]), is_folded=True)
        yield from _dependence(artifacts, importance, progress)

    def errors() -> Iterator[Part]:
        slices = explain.slices(run)
        for worst in slices.worse[:1]:
            findings.append(f"The errors stand out most where {worst.column} is {worst.values}.")
        yield Part(table=slices.table())
        yield Part(table=explain.worst_rows(run, _WORST_ROWS).table())
        if not quick:
            shares = explain.explain_worst_row(run, 0)
            yield Part(shares.table().notes, [figures.row_shares(shares)])

    sections = {"The data": _parts(lambda: _data(artifacts))}
    sections["The models"] = _parts(lambda: _models(artifacts))
    sections["How well it predicts"] = _parts(lambda: _fit(artifacts))
    if thresholds:
        picture = figures.thresholds(thresholds)
        sections["Choosing a threshold"] = [Part(pictures=[picture], table=thresholds.table())]
    if not quick:
        sections["What the predictions rest on"] = _parts(columns)
    sections["Where it is wrong"] = _parts(errors)
    if artifacts.has_test:
        sections["Training and test rows"] = _parts(lambda: _drift(run))
    return TargetReport(
        target=artifacts.schema.target,
        metric=metric_title(result.metric),
        score=format_score(result.stack.score) or "no score",
        is_optimistic=result.stack.optimistic,
        about_score=summary.score_sentences(artifacts),
        findings=findings,
        warnings=result.notes,
        sections=sections,
    )


def _parts(make: Callable[[], Iterator[Part]]) -> list[Part]:
    """Where the lab no longer has what a part needs, the page says so in its place."""
    parts: list[Part] = []
    try:
        parts.extend(make())
    except StacklabError as error:
        parts.append(Part([f"This part is left out. {error}"]))
    return parts


def _data(artifacts: RunArtifacts) -> Iterator[Part]:
    yield Part(summary.data_sentences(artifacts))
    yield Part(table=summary.columns_table(artifacts, sample_of(artifacts)), is_folded=True)


def _models(artifacts: RunArtifacts) -> Iterator[Part]:
    pictures = []
    if len(artifacts.labels) > 1:
        pictures.append(figures.member_scores(artifacts.result, artifacts.objective.metric.sign))
        pictures.append(figures.correlation(plots.correlation(artifacts.run)))
    yield Part(pictures=pictures, table=summary.members_table(artifacts))


def _fit(artifacts: RunArtifacts) -> Iterator[Part]:
    run, objective, pictures = artifacts.run, artifacts.objective, []
    if objective.problem.has_classes:
        pictures += [figures.roc(plots.roc(run)), figures.calibration(plots.calibration(run))]
    if 0 < objective.classes <= _MOST_CLASSES:
        pictures.append(figures.confusion(plots.confusion(run)))
    if not objective.classes:
        rows = np.random.default_rng(0).permutation(artifacts.scored)[:_POINTS]
        truth = objective.truth(artifacts.targets.target[rows])
        predicted = objective.restore(artifacts.oof(STACK)[rows])
        pictures += [figures.against_truth(truth, predicted), figures.errors(predicted - truth)]
    yield Part(pictures=pictures)


def _dependence(artifacts: RunArtifacts, found: Importance, progress: Progress) -> Iterator[Part]:
    kinds = artifacts.schema.kinds
    names = [
        each.column for each in found.columns if each.is_clear and kinds[each.column] != "text"
    ]
    each = [explain.dependence(artifacts.run, n, progress) for n in names[:_DEPENDENCE_COLUMNS]]
    if each:
        method = (
            f"Below is the mean prediction for {each[0].rows:,} held-out rows when all get one "
            "value of a column. It shows what the stack learned, which need not be a cause."
        )
        yield Part([method], [figures.dependence(one) for one in each])


def _drift(run: RunFolder) -> Iterator[Part]:
    drift = explain.drift(run)
    table, pictures = drift.table(), list(map(figures.drift, drift.columns[:_DRIFT_COLUMNS]))
    yield Part(table.notes, pictures, replace(table, notes=[]), is_folded=True)
