"""One run, in order: split, fit, combine, judge, write."""

import time
from dataclasses import replace

from stacklab import files
from stacklab.core import Array
from stacklab.data.submission.write import final_answers, render_submission
from stacklab.engine.budget import TimeBudget
from stacklab.engine.cache_keys import versions
from stacklab.engine.ensemble.combiners import MetaLearner
from stacklab.engine.ensemble.evaluation import StackFit
from stacklab.engine.ensemble.verdict import NAIVE, OPTIMISTIC, verdict
from stacklab.engine.executors.base import Executor
from stacklab.engine.layers import is_optimistic, train_layers
from stacklab.engine.members import Member
from stacklab.engine.scheduler import TrainingContext
from stacklab.errors import RunError, Stopped
from stacklab.events import FitCounts, Result
from stacklab.lab import artifacts
from stacklab.lab.runs import RunFolder
from stacklab.run import external_members, member_checks
from stacklab.run.model_names import combiner_name, first_layer
from stacklab.run.preflight import input_files
from stacklab.run.replay import replay_recipe
from stacklab.run.report import Report


def execute_run(run: RunFolder, report: Report, executor: Executor, began: float) -> Result:
    prepared, recipe = report.prepared, report.prepared.recipe
    context = TrainingContext(
        executor, report.store, report.emit, run.stop_requests, recipe.fit_timeout
    )

    layers = _fit(context, report, began)
    executor.close()
    report.closing(layers)

    combined = prepared.stack_spec.combined(layers)
    inputs, test_inputs = prepared.stack_spec.reads(combined, prepared.table)
    stacked = prepared.evaluator.stack(prepared.combiner, inputs)
    singles = [(m.label, report.results[m.label].score, m.oof) for m in layers[0]]
    optimistic = is_optimistic(
        combined, prepared.folds, by_model=isinstance(prepared.combiner, MetaLearner)
    )
    flaw = NAIVE if recipe.mode == "naive" else OPTIMISTIC if optimistic else None
    stack = verdict(prepared.evaluator, combiner_name(recipe), stacked, singles, flaw)
    report.judged(stack, stacked.answers)

    _write(run, report, layers, stacked, stacked.final.blend(test_inputs) if test_inputs else None)
    if recipe.budget and (seconds := time.monotonic() - began) > 1.1 * recipe.budget:
        report.note(f"The run took {seconds:.1f} s: the budget was too short for a usable stack.")
    shares = stacked.final.blend.shares
    weights = {} if shares is None else dict(zip((m.label for m in combined), shares, strict=True))
    order = {name: index for index, name in enumerate(context.announced)}
    models = sorted(
        report.results.values(), key=lambda m: (m.layer, order.get(m.label, len(order)))
    )
    return Result(
        run=run.id,
        task=prepared.objective.task,
        metric=prepared.objective.metric.name,
        models=[model.model_copy(update={"weight": weights.get(model.label)}) for model in models],
        stack=stack,
        fits=FitCounts(**context.counts),
        submission=str(run.submission) if test_inputs else None,
        notes=report.notes,
        seconds=time.monotonic() - began,
        combined=[member.label for member in combined],
    )


def _fit(context: TrainingContext, report: Report, began: float) -> list[list[Member]]:
    prepared, recipe = report.prepared, report.prepared.recipe
    ready = [
        *external_members.outside_members(prepared, report.store),
        *external_members.stored_members(prepared, report.store, report.note),
    ]

    def join(trained: list[Member]) -> list[Member]:
        for member in (joined := external_members.distinct(ready, trained, report.note)):
            report.joined(member)
        for doubt in (member_checks.too_good, member_checks.at_odds) if recipe.oof else ():
            for warning in doubt([*trained, *joined], prepared):
                report.note(warning)
        return joined

    stack_spec, budget = prepared.stack_spec, None
    if recipe.budget:
        open_ended = first_layer(recipe) is None
        stack_spec = (
            replace(stack_spec, layers=[{}, *stack_spec.layers[1:]]) if open_ended else stack_spec
        )
        budget = TimeBudget(
            began + recipe.budget,
            prepared.shape,
            len(stack_spec.layers),
            len(ready),
            prepared.spec if open_ended else None,
            recipe.seed,
            combiner_name(recipe),
            prepared.objective,
            prepared.sample.targets,
        )
    report.check_drift()
    layers = train_layers(
        context, prepared.table, prepared.folds, stack_spec, report.trained, join, budget
    )
    if layers:
        return layers
    if "" in context.stop_requests():
        raise Stopped("The run was stopped before any model had finished.")
    reasons = [f"{r.name}: {r.reason}" for r in report.results.values()] or ["there was none."]
    raise RunError(f"No model finished, so there is nothing to stack. {reasons[0]}")


def _write(
    run: RunFolder,
    report: Report,
    layers: list[list[Member]],
    stacked: StackFit,
    test: Array | None,
) -> None:
    prepared, data = report.prepared, report.prepared.data
    combined = prepared.stack_spec.combined(layers)
    manifest = artifacts.Manifest(
        reads=data.schema,
        layout=data.submission_format,
        metric=data.metric.name,
        table=prepared.table.key,
        layers=[{member.name: member.key for member in layer} for layer in layers],
        inputs=input_files(prepared.recipe),
        combined=[member.label for member in combined],
        versions=versions(
            prepared.combiner.spec if isinstance(prepared.combiner, MetaLearner) else None
        ),
        sources=prepared.combiner.spec.sources
        if isinstance(prepared.combiner, MetaLearner)
        else {},
    )
    artifacts.save_nested(run, prepared.evaluator, combined)
    files.write(run.repeat, replay_recipe(prepared, report.states, layers).to_toml())
    artifacts.save_artifacts(run, manifest, data, prepared.evaluator, stacked, test)
    if test is not None and data.submission_format and data.test_ids is not None:
        answers = final_answers(
            prepared.objective,
            test[data.order],
            stacked.final.decision,
            prepared.sample.targets.target,
        )
        ids = data.test_ids[data.order]
        for warning in member_checks.below_zero(answers, prepared):
            report.note(warning)
        files.write(
            run.submission,
            render_submission(data.schema, data.submission_format, data.metric, ids, answers),
        )
