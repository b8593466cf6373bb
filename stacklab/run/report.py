"""What a run says as it goes, and what it stores of each model that ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from stacklab.engine.decisions import described
from stacklab.engine.drift import drift
from stacklab.engine.members import Member, Trainee
from stacklab.events import Emit, Loaded, ModelEnded, ModelPlanned, ModelResult, Noted, StackResult
from stacklab.lab.store import Store
from stacklab.models.rows import Array
from stacklab.models.spec import Spec
from stacklab.run.setup import Setup
from stacklab.run.shelving import shelved


@dataclass
class Report:
    setup: Setup
    store: Store
    emit: Emit
    notes: list[str] = field(default_factory=list)
    results: dict[str, ModelResult] = field(default_factory=dict)
    trainees: list[Trainee] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.emit(Noted(text=text))

    def opening(self, workers: int) -> None:
        setup, data, recipe = self.setup, self.setup.data, self.setup.recipe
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
                folds=max(len(setup.table.splits) // recipe.repeats, 1),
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
        if setup.design.refit and not recipe.refit:
            self.note("With --time, each model is refitted on all rows to predict the test rows.")
        for specs in setup.design.layers:
            for name, spec in specs.items():
                self._about(name, spec)

    def _about(self, name: str, spec: Spec) -> None:
        rows = max(len(split.train) for split in self.setup.table.splits)
        for limit, shortcut in spec.entry.shortcuts.items() if spec.entry else ():
            if (len(self.setup.sample.rows) if self.setup.design.refit else rows) > limit:
                self.note(f"Above {limit:,} rows, {spec.model.use} {shortcut}.")
        if spec.model.tune and not spec.trials:
            self.note(f"{name} is not tuned: it has no open parameter. Give it a `space`.")

    def check_drift(self) -> None:
        table = self.setup.table
        own = table.sample.features[self.setup.folds.combined]
        if table.test is not None and (found := drift(own, table.test)):
            columns = ", ".join(found[1][:6]) + (", ..." if len(found[1]) > 6 else "")
            self.note(
                f"Train and test rows are easy to tell apart (AUC {found[0]:.2f}), by {columns}. "
                "The test score may differ from these: consider --drop, --time or --group."
            )

    def trained(self, trainee: Trainee) -> None:
        self.trainees.append(trainee)
        if not trainee.member:
            fate = "failed" if trainee.status == "failed" else "was skipped"
            self.note(f"{trainee.label} {fate}. {trainee.reason}")
            self._ended(
                ModelResult(
                    name=trainee.name,
                    layer=trainee.layer,
                    status=trainee.status or "skipped",
                    seconds=trainee.seconds,
                    reason=trainee.reason,
                )
            )
            return
        self._about(trainee.name, trainee.spec)  # a budget's models were not known at the start
        if trainee.reason and not self.setup.recipe.budget:
            self.note(f"{trainee.label} predicts without its refit. {trainee.reason}")
        trainee.member = shelved(trainee.member, trainee, self.setup, self.store)
        self.scored(trainee.member)

    def joined(self, member: Member) -> None:
        self.emit(ModelPlanned(name=member.name, layer=1, fits=0, source=member.source))
        self.scored(member)

    def scored(self, member: Member) -> None:
        judge = self.setup.judge
        answers = judge.answers(member.oof)
        score, spread = judge.score(answers)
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
                fold_scores=judge.fold_scores(answers, self.setup.folds.layers[member.layer - 1]),
                **described(judge.goal, judge.decision(member.oof)),
            )
        )

    def judged(self, stack: StackResult, answers: Array) -> None:
        setup = self.setup
        if stack.score is None:
            self.unscored("the stack", answers)
        elif setup.goal.metric.fitted and answers.min() == answers.max():
            self.note(
                f"The stack scores best by giving every row the same label, so either the models "
                f"have learned little or {setup.goal.metric.name} rewards that."
            )
        outside_folds = any(m.optimistic and m.layer == 1 for m in self.results.values())
        if stack.optimistic and setup.recipe.mode != "naive" and not outside_folds:
            cure = "Two groups are too few for a clean score of a later step."
            if setup.folds.nested:
                cure = (
                    "Members from --oof or --from-lab cannot be trained again without the scored "
                    "fold. For a clean score, use one layer and a built-in combiner such as auto."
                )
            self.note(f"The stack's score is optimistic. {cure}")

    def unscored(self, name: str, answers: Array) -> None:
        goal, judge = self.setup.goal, self.setup.judge
        cause = goal.why_unscored(judge.rows[judge.scored], answers).rstrip(".")
        self.note(f"{goal.metric.name} cannot score {name}: {cause}.")

    def _ended(self, result: ModelResult) -> None:
        self.results[result.label] = result
        self.emit(ModelEnded(result=result))

    def closing(self, layers: Sequence[Sequence[Member]]) -> None:
        if cut := [t.label for t in self.trainees if t.member and t.cuts and not t.spec.model.cut]:
            self.note(f"The budget cut short {', '.join(cut)}.")
        if len(layers) < len(self.setup.names):
            self.note(f"No model of layer {len(layers) + 1} finished, so the stack ends below it.")
        sign = self.setup.goal.metric.sign
        scores = [[self.results[member.label].score for member in layer] for layer in layers]
        best = [max((sign * s for s in layer if s is not None), default=0.0) for layer in scores]
        for layer in range(1, len(best)):
            if best[layer] < best[layer - 1]:
                self.note(
                    f"Layer {layer + 1} does worse than layer {layer}: its best model scores "
                    f"{sign * best[layer]:.6g} against {sign * best[layer - 1]:.6g}. "
                    "Try the stack without it."
                )
