"""What a run reports: its events as it goes, each model's score, and its result."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from stacklab import files
from stacklab.core import Array
from stacklab.data.submission.write import final_answers, significant_digits
from stacklab.engine.ensemble.combiners import MetaLearner
from stacklab.engine.ensemble.evaluation import FittedEnsemble, StackFit
from stacklab.engine.ensemble.scoring import score_with_interval
from stacklab.engine.ensemble.thresholds import decision_fields
from stacklab.engine.ensemble.verdict import SingleModel, bias_of, compare_with_best_single
from stacklab.engine.layers import is_optimistic
from stacklab.engine.members import Member, ModelState
from stacklab.events import (
    Emit,
    Event,
    Finished,
    FitCounts,
    FitEnded,
    Loaded,
    ModelEnded,
    ModelPlanned,
    ModelResult,
    Noted,
    Result,
    Score,
    StackResult,
)
from stacklab.lab.runs import RunFolder
from stacklab.run import notes
from stacklab.run.model_names import combiner_name
from stacklab.run.prepare import PreparedRun


class RunReport:
    """Every event goes to the run's folder, which the app follows, and to `listen`."""

    def __init__(self, run: RunFolder, prepared: PreparedRun, began: float, listen: Emit) -> None:
        self.run, self.prepared, self.began, self.listen = run, prepared, began, listen
        self.notes: list[str] = []
        self.planned: list[str] = []  # the models' labels
        self.models: list[ModelState] = []  # those that have ended
        self.results: dict[str, ModelResult] = {}
        self.fit_counts = Counter[str]()
        self.test_score: Score | None = None

    def emit(self, event: Event) -> None:
        self.run.append(event)
        if isinstance(event, ModelPlanned):
            self.planned.append(event.label)
        elif isinstance(event, ModelEnded):
            self.results[event.result.label] = event.result
        elif isinstance(event, FitEnded):
            self.fit_counts["trained" if event.status == "done" else event.status] += 1
            if event.traceback:
                with suppress(OSError), self.run.log.open("a", encoding="utf-8") as log:
                    log.write(f"\n{event.model}, fit {event.fit + 1}, failed:\n{event.traceback}\n")
        self.listen(event)

    def note(self, *texts: str) -> None:
        for text in texts:
            if text not in self.notes:
                self.notes.append(text)
                self.emit(Noted(text=text))

    def started(self, workers: int) -> None:
        data, recipe = self.prepared.data, self.prepared.recipe
        loaded = Loaded(
            name=data.name,
            rows=len(data.ids),
            columns=len(data.schema.kinds),
            test_rows=None if data.test is None else len(data.test),
            target=data.schema.target,
            task=data.schema.task,
            metric=data.metric.name,
            greater_is_better=data.metric.greater_is_better,
            mode=recipe.mode,
            folds=max(len(self.prepared.folds.layers[0]) // recipe.repeats, 1),
            workers=workers,
            inferred=[*data.inferred, *notes.about_gap(self.prepared)],
            fits_threshold=data.metric.needs == "labels",
        )
        self.emit(loaded)
        self.note(*data.notes, *notes.about_recipe(self.prepared))

    def model_ended(self, state: ModelState) -> None:
        self.models.append(state)
        self.note(*notes.about_ended_model(self.prepared, state))
        if state.member:
            self._score_member(state.member)
            return
        result = ModelResult(
            name=state.name,
            layer=state.layer,
            status=state.status or "skipped",
            seconds=state.seconds,
            reason=state.reason,
        )
        self.emit(ModelEnded(result=result))

    def members_joined(self, members: Sequence[Member]) -> None:
        for member in members:
            self.emit(ModelPlanned(name=member.name, layer=1, fits=0, source=member.source))
            self._score_member(member)

    def score_stack(self, layers: Sequence[Sequence[Member]], stack_fit: StackFit) -> StackResult:
        prepared, recipe = self.prepared, self.prepared.recipe
        scores = [[self.results[member.label].score for member in layer] for layer in layers]
        self.note(*notes.about_cuts(self.models), *notes.about_layers(prepared, scores))

        needs_nested = prepared.folds.overlap and isinstance(prepared.combiner, MetaLearner)
        optimistic = is_optimistic(prepared.stack_spec.combined(layers), needs_nested=needs_nested)
        singles = [SingleModel(m.label, self.results[m.label].score, m.oof) for m in layers[0]]
        bias = bias_of(recipe.mode, optimistic)
        result = compare_with_best_single(
            prepared.evaluator, combiner_name(recipe), stack_fit, singles, bias
        )
        self.note(*notes.about_stack(prepared, result, stack_fit.answers, layers[0]))
        return result

    def score_test(self, predicted: Array, decision: Array | None) -> None:
        """If the test file has labels. Nothing else in a run reads them."""
        objective, labelled = self.prepared.objective, self.prepared.data.test_labels
        if labelled is None:
            return
        digits = significant_digits(objective, self.prepared.targets.target)
        answers = final_answers(objective, predicted[labelled.rows], decision, digits)
        targets = replace(labelled.targets, target=objective.learned(labelled.targets.target))
        self.test_score = score_with_interval(objective, targets, answers)
        if self.test_score.score is None:
            self.note(notes.why_unscored(objective, targets, "the test rows", answers))

    def finish(
        self, stack: StackResult, combined: Sequence[Member], ensemble: FittedEnsemble
    ) -> Result:
        """Store the result, which marks the run as finished."""
        prepared, seconds = self.prepared, time.monotonic() - self.began
        if prepared.recipe.budget and seconds > 1.1 * prepared.recipe.budget:
            self.note(f"The run took {seconds:.1f} s: the budget was too short for a usable stack.")
        labels = [member.label for member in combined]
        weights = ensemble.weights(labels)
        models = sorted(self.results.values(), key=lambda m: (m.layer, self.planned.index(m.label)))
        answers, scored = prepared.recipe.answers, prepared.objective.metric.needs
        result = Result(
            run=self.run.id,
            task=prepared.objective.task,
            metric=prepared.objective.metric.name,
            models=[m.model_copy(update={"weight": weights.get(m.label)}) for m in models],
            stack=stack,
            fits=FitCounts(**self.fit_counts),
            submission=None if prepared.data.test is None else str(self.run.submission),
            notes=self.notes,
            seconds=seconds,
            combined=labels,
            test=self.test_score,
            answers=answers if answers != scored and prepared.data.test is not None else None,
        )
        files.write(self.run.folder / "result.json", result.model_dump_json())
        self.emit(Finished(result=result))
        return result

    def _score_member(self, member: Member) -> None:
        evaluator = self.prepared.evaluator
        answers = evaluator.answers(member.oof)
        if (score := evaluator.score(answers)) is None:
            targets = evaluator.targets[evaluator.scored]
            self.note(notes.why_unscored(evaluator.objective, targets, member.label, answers))
        result = ModelResult(
            name=member.name,
            layer=member.layer,
            status="done",
            score=score,
            spread=evaluator.spread(answers),
            seconds=member.seconds,
            source=member.source,
            optimistic=member.optimistic,
            fold_scores=evaluator.fold_scores(
                answers, self.prepared.folds.layers[member.layer - 1]
            ),
            **decision_fields(evaluator.objective, evaluator.decision(member.oof)),
        )
        self.emit(ModelEnded(result=result))
