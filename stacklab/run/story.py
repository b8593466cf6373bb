"""One run, in order: split, fit, combine, judge, write."""

import time
from dataclasses import replace

from stacklab import files
from stacklab.data.submission import render
from stacklab.engine.budget import Budget
from stacklab.engine.combiners import ByModel
from stacklab.engine.executor import Executor
from stacklab.engine.judge import Stacked
from stacklab.engine.keys import versions
from stacklab.engine.layers import is_optimistic, train_layers
from stacklab.engine.members import Member
from stacklab.engine.schedule import Workshop
from stacklab.engine.verdict import NAIVE, OPTIMISTIC, verdict
from stacklab.errors import RunError, Stopped
from stacklab.events import FitCounts, Result
from stacklab.lab import archive
from stacklab.lab.runs import Run
from stacklab.models.rows import Array
from stacklab.run import doubts, joining
from stacklab.run.naming import combiner_name, first_layer
from stacklab.run.repeating import repeating
from stacklab.run.report import Report
from stacklab.run.starting import input_files
from stacklab.run.submitting import final_answers


def tell(run: Run, report: Report, executor: Executor, began: float) -> Result:
    setup, recipe = report.setup, report.setup.recipe
    shop = Workshop(executor, report.store, report.emit, run.stop_requests, recipe.fit_timeout)

    layers = _fit(shop, report, began)
    executor.close()
    report.closing(layers)

    combined = setup.design.combined(layers)
    inputs, test_inputs = setup.design.reads(combined, setup.table)
    stacked = setup.judge.stack(setup.combiner, inputs)
    singles = [(m.label, report.results[m.label].score, m.oof) for m in layers[0]]
    optimistic = is_optimistic(combined, setup.folds, by_model=isinstance(setup.combiner, ByModel))
    flaw = NAIVE if recipe.mode == "naive" else OPTIMISTIC if optimistic else None
    stack = verdict(setup.judge, combiner_name(recipe), stacked, singles, flaw)
    report.judged(stack, stacked.answers)

    _write(run, report, layers, stacked, stacked.final.blend(test_inputs) if test_inputs else None)
    if recipe.budget and (seconds := time.monotonic() - began) > 1.1 * recipe.budget:
        report.note(f"The run took {seconds:.1f} s: the budget was too short for a usable stack.")
    shares = stacked.final.blend.shares
    weights = {} if shares is None else dict(zip((m.label for m in combined), shares, strict=True))
    order = {name: place for place, name in enumerate(shop.announced)}
    models = sorted(
        report.results.values(), key=lambda m: (m.layer, order.get(m.label, len(order)))
    )
    return Result(
        run=run.id,
        task=setup.goal.task,
        metric=setup.goal.metric.name,
        models=[model.model_copy(update={"weight": weights.get(model.label)}) for model in models],
        stack=stack,
        fits=FitCounts(**shop.counts),
        submission=str(run.submission) if test_inputs else None,
        notes=report.notes,
        seconds=time.monotonic() - began,
        combined=[member.label for member in combined],
    )


def _fit(shop: Workshop, report: Report, began: float) -> list[list[Member]]:
    setup, recipe = report.setup, report.setup.recipe
    ready = [
        *joining.outside_members(setup, report.store),
        *joining.stored_members(setup, report.store, report.note),
    ]

    def join(trained: list[Member]) -> list[Member]:
        for member in (joined := joining.distinct(ready, trained, report.note)):
            report.joined(member)
        for doubt in (doubts.too_good, doubts.at_odds) if recipe.oof else ():
            for warning in doubt([*trained, *joined], setup):
                report.note(warning)
        return joined

    design, budget = setup.design, None
    if recipe.budget:
        open_ended = first_layer(recipe) is None
        design = replace(design, layers=[{}, *design.layers[1:]]) if open_ended else design
        budget = Budget(
            began + recipe.budget,
            setup.shape,
            len(design.layers),
            len(ready),
            setup.spec if open_ended else None,
            recipe.seed,
            combiner_name(recipe),
            setup.goal,
            setup.sample.rows,
        )
    report.check_drift()
    layers = train_layers(shop, setup.table, setup.folds, design, report.trained, join, budget)
    if layers:
        return layers
    if "" in shop.stop_requests():
        raise Stopped("The run was stopped before any model had finished.")
    reasons = [f"{r.name}: {r.reason}" for r in report.results.values()] or ["there was none."]
    raise RunError(f"No model finished, so there is nothing to stack. {reasons[0]}")


def _write(
    run: Run, report: Report, layers: list[list[Member]], stacked: Stacked, test: Array | None
) -> None:
    setup, data = report.setup, report.setup.data
    combined = setup.design.combined(layers)
    manifest = archive.Manifest(
        reads=data.schema,
        layout=data.layout,
        metric=data.metric.name,
        table=setup.table.key,
        layers=[{member.name: member.key for member in layer} for layer in layers],
        inputs=input_files(setup.recipe),
        combined=[member.label for member in combined],
        versions=versions(setup.combiner.spec if isinstance(setup.combiner, ByModel) else None),
        sources=setup.combiner.spec.sources if isinstance(setup.combiner, ByModel) else {},
    )
    archive.keep_nested(run, setup.judge, combined)
    files.write(run.repeat, repeating(setup, report.trainees, layers).to_toml())
    archive.keep(run, manifest, data, setup.judge, stacked, test)
    if test is not None and data.layout and data.test_ids is not None:
        answers = final_answers(
            setup.goal, test[data.order], stacked.final.decision, setup.sample.rows.target
        )
        ids = data.test_ids[data.order]
        for warning in doubts.below_zero(answers, setup):
            report.note(warning)
        files.write(run.submission, render(data.schema, data.layout, data.metric, ids, answers))
