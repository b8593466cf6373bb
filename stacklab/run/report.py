"""What a run says as it goes, and what it stores of each model that ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stacklab.core import Array
from stacklab.data.checks.drift import drift
from stacklab.engine.ensemble.thresholds import decision_fields
from stacklab.engine.members import Member, ModelState
from stacklab.events import Emit, Loaded, ModelEnded, ModelPlanned, ModelResult, Noted, StackResult
from stacklab.lab.store import Store
from stacklab.models.spec import ModelSpec
from stacklab.run.prepare import PreparedRun
from stacklab.run.save_member import save_member


@dataclass
class Report:
    prepared: PreparedRun
    store: Store
    emit: Emit
    notes: list[str] = field(default_factory=list)
    results: dict[str, ModelResult] = field(default_factory=dict)
    states: list[ModelState] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.emit(Noted(text=text))

    def opening(self, workers: int) -> None:
        prepared, data, recipe = self.prepared, self.prepared.data, self.prepared.recipe
        self.emit(
            Loaded(
                name=data.name,
                rows=len(data.ids),
                columns=len(data.schema.kinds),
                test_rows=None if data.test is None else len(data.test),
                target=data.schema.target,
                task=data.schema.task,
                metric=data.metric.name,
                greater_is_better=data.metric.greater_is_better,
                mode=recipe.mode,
                folds=max(len(prepared.table.splits) // recipe.repeats, 1),
                workers=workers,
                inferred=data.inferred,
                fits_threshold=data.metric.needs == "labels",
            )
        )
        for note in data.notes:
            self.note(note)
        if data.test is None:
            self.note("There is no test file, so the run gives scores alone. Pass --test FILE.")
        if recipe.mode == "naive":
            self.note("The naive mode overfits: its scores come from the rows it was trained on.")
        if prepared.stack_spec.refit and not recipe.refit:
            self.note("With --time, each model is refitted on all rows to predict the test rows.")
        for specs in prepared.stack_spec.layers:
            for name, spec in specs.items():
                self._about(name, spec)

    def _about(self, name: str, spec: ModelSpec) -> None:
        rows = max(len(split.train) for split in self.prepared.table.splits)
        for limit, shortcut in spec.entry.shortcuts.items() if spec.entry else ():
            if (
                len(self.prepared.sample.targets) if self.prepared.stack_spec.refit else rows
            ) > limit:
                self.note(f"Above {limit:,} rows, {spec.model.use} {shortcut}.")
        if spec.model.tune and not spec.trials:
            self.note(f"{name} is not tuned: it has no open parameter. Give it a `space`.")

    def check_drift(self) -> None:
        table = self.prepared.table
        own = table.data.features[self.prepared.folds.combined]
        if table.test is not None and (found := drift(own, table.test)):
            columns = ", ".join(found[1][:6]) + (", ..." if len(found[1]) > 6 else "")
            self.note(
                f"Train and test rows are easy to tell apart (AUC {found[0]:.2f}), by {columns}. "
                "The test score may differ from these: consider --drop, --time or --group."
            )

    def trained(self, state: ModelState) -> None:
        self.states.append(state)
        if not state.member:
            fate = "failed" if state.status == "failed" else "was skipped"
            self.note(f"{state.label} {fate}. {state.reason}")
            self._ended(
                ModelResult(
                    name=state.name,
                    layer=state.layer,
                    status=state.status or "skipped",
                    seconds=state.seconds,
                    reason=state.reason,
                )
            )
            return
        self._about(state.name, state.spec)  # a budget's models were not known at the start
        if state.reason and not self.prepared.recipe.budget:
            self.note(f"{state.label} predicts without its refit. {state.reason}")
        state.member = save_member(state.member, state, self.prepared, self.store)
        self.scored(state.member)

    def joined(self, member: Member) -> None:
        self.emit(ModelPlanned(name=member.name, layer=1, fits=0, source=member.source))
        self.scored(member)

    def scored(self, member: Member) -> None:
        evaluator = self.prepared.evaluator
        answers = evaluator.answers(member.oof)
        score, spread = evaluator.score(answers)
        if score is None:
            self.unscored(member.label, answers)
        self._ended(
            ModelResult(
                name=member.name,
                layer=member.layer,
                status="done",
                score=score,
                spread=spread,
                seconds=member.seconds,
                source=member.source,
                optimistic=member.optimistic,
                fold_scores=evaluator.fold_scores(
                    answers, self.prepared.folds.layers[member.layer - 1]
                ),
                **decision_fields(evaluator.objective, evaluator.decision(member.oof)),
            )
        )

    def judged(self, stack: StackResult, answers: Array) -> None:
        prepared = self.prepared
        if stack.score is None:
            self.unscored("the stack", answers)
        elif prepared.objective.metric.fitted and answers.min() == answers.max():
            self.note(
                f"The stack scores best by giving every row the same label, so either the models "
                f"have learned little or {prepared.objective.metric.name} rewards that."
            )
        outside_folds = any(m.optimistic and m.layer == 1 for m in self.results.values())
        if stack.optimistic and prepared.recipe.mode != "naive" and not outside_folds:
            cure = "Two groups are too few for a clean score of a later step."
            if prepared.folds.nested:
                cure = (
                    "Members from --oof or --from-lab cannot be trained again without the scored "
                    "fold. For a clean score, use one layer and a built-in combiner such as auto."
                )
            self.note(f"The stack's score is optimistic. {cure}")

    def unscored(self, name: str, answers: Array) -> None:
        objective, evaluator = self.prepared.objective, self.prepared.evaluator
        cause = objective.why_unscored(evaluator.targets[evaluator.scored], answers).rstrip(".")
        self.note(f"{objective.metric.name} cannot score {name}: {cause}.")

    def _ended(self, result: ModelResult) -> None:
        self.results[result.label] = result
        self.emit(ModelEnded(result=result))

    def closing(self, layers: Sequence[Sequence[Member]]) -> None:
        if cut := [t.label for t in self.states if t.member and t.cuts and not t.spec.model.cut]:
            self.note(f"The budget cut short {', '.join(cut)}.")
        if len(layers) < len(self.prepared.names):
            self.note(f"No model of layer {len(layers) + 1} finished, so the stack ends below it.")
        sign = self.prepared.objective.metric.sign
        scores = [[self.results[member.label].score for member in layer] for layer in layers]
        best = [max((sign * s for s in layer if s is not None), default=0.0) for layer in scores]
        for layer in range(1, len(best)):
            if best[layer] < best[layer - 1]:
                self.note(
                    f"Layer {layer + 1} does worse than layer {layer}: its best model scores "
                    f"{sign * best[layer]:.6g} against {sign * best[layer - 1]:.6g}. "
                    "Try the stack without it."
                )
