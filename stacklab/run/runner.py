"""A whole run, in order. `--batch`, the app and `stacklab.train` all come here."""

import time
from contextlib import AbstractContextManager

import pyarrow as pa

from stacklab import files
from stacklab.data.load import load
from stacklab.engine.budget import TimeBudget
from stacklab.engine.context import TrainingContext
from stacklab.engine.executors.resources import cores_for
from stacklab.engine.layers import train_layers
from stacklab.engine.members import Member, ModelState
from stacklab.errors import RunError, SeveralTargets, Stopped
from stacklab.events import ALL_MODELS, Emit, Result
from stacklab.lab.origins import run_notes
from stacklab.lab.runs import RunFolder
from stacklab.lab.store import Store
from stacklab.lab.submission import assemble_submission
from stacklab.recipe import Recipe
from stacklab.run import notes, short_budget
from stacklab.run.embeddings import embed_for_run
from stacklab.run.external_members import load_external_members, without_duplicates
from stacklab.run.machines import open_executor
from stacklab.run.model_names import combiner_name, first_layer_names
from stacklab.run.prepare import PreparedRun, prepare_run
from stacklab.run.report import RunReport
from stacklab.run.saving import save_member, save_run
from stacklab.run.several_targets import execute_targets
from stacklab.user_code.modules import add_to_path


def execute_run(
    recipe: Recipe,
    run_folder: AbstractContextManager[RunFolder],
    began: float,
    listen: Emit = lambda _: None,
) -> Result:
    """`run_folder` is entered once the input has proved sound. A budget counts from `began`."""
    # Read the files, split the rows and choose the models.
    add_to_path(*recipe.code_folders)
    pa.set_cpu_count(cores_for(recipe.jobs))  # or else Arrow would heed `one_thread_each`
    try:
        data = load(recipe)
    except SeveralTargets as several:
        return execute_targets(execute_run, recipe, several, run_folder, began, listen)
    seconds_left = began + (recipe.budget or 0) - time.monotonic()
    prepared = prepare_run(short_budget.with_suited_folds(recipe, data, seconds_left), data)

    with run_folder as run:
        if prepared.recipe.mode != recipe.mode:
            run.save_recipe(prepared.recipe)
        report = RunReport(run, prepared, began, listen)

        # Train each layer's models on the folds, reusing the fits that the lab has.
        layers = _train(run, prepared, report, asked=recipe)

        # Cross-fit the combiner, and compare the stack with its best single model.
        members = prepared.stack_spec.combined(layers)
        inputs, test_inputs = prepared.stack_spec.meta_features(members, prepared.first_layer)
        stack_fit = prepared.evaluator.cross_fit(prepared.combiner, inputs)
        stack_result = report.score_stack(layers, stack_fit)

        # Predict the test rows, keep the run in the lab and write its submission.
        test = stack_fit.final.blend(test_inputs) if test_inputs else None
        artifacts = save_run(run, prepared, report.models, layers, stack_fit, test)
        if test is not None:
            submission = assemble_submission(artifacts, test, stack_fit.final.decision)
            report.note(*notes.about_answers(prepared, submission.answers))
            files.write(run.submission, submission.to_csv())
            report.score_test(test, stack_fit.final.decision)

        return report.finish(stack_result, members, stack_fit.final)


def _train(
    run: RunFolder, prepared: PreparedRun, report: RunReport, asked: Recipe
) -> list[list[Member]]:
    recipe, store = prepared.recipe, Store(run.lab, run, report.note)

    def on_model_end(state: ModelState) -> None:
        if state.member:
            state.member = save_member(state.member, state, prepared, store)
        report.model_ended(state)

    def join_external(trained: list[Member]) -> list[Member]:
        names = run_notes(store.lab) if prepared.recipe.from_lab else {}
        joining = without_duplicates(external, trained, report.planned, report.note, names)
        report.members_joined(joining)
        report.note(*notes.about_oof_files(prepared, [*trained, *joining]))
        return joining

    with open_executor(recipe, run.lab, run.log) as executor:
        report.started(sum(machine.cores for machine in executor.machines.values()))
        external = load_external_members(prepared, store, report.note)
        uncounted = embed_for_run(prepared, store, report.note, run.stop_requests)
        budget = _time_budget(prepared, report.began + uncounted, len(external))
        report.note(*short_budget.about_folds(asked, recipe))
        if budget and recipe.budget:
            report.note(*short_budget.about_overrun(budget, recipe.budget))
        report.note(*notes.about_drift(prepared))
        if budget and budget.resolve:
            report.note(*notes.about_extras(prepared))

        context = TrainingContext(
            executor,
            store,
            report.emit,
            on_model_end,
            run.stop_requests,
            recipe.fit_timeout,
            budget,
            report.note,
        )
        layers = train_layers(
            context, prepared.first_layer, prepared.folds, prepared.stack_spec, join_external
        )
    if layers:
        return layers
    if ALL_MODELS in run.stop_requests():
        raise Stopped("The run was stopped before any model had finished.")
    reasons = [f"{state.name}: {state.reason}" for state in report.models] or ["there was none."]
    raise RunError(f"No model finished, so there is nothing to stack. {reasons[0]}")


def _time_budget(prepared: PreparedRun, began: float, external_members: int) -> TimeBudget | None:
    recipe = prepared.recipe
    if not recipe.budget:
        return None
    return TimeBudget(
        began + recipe.budget,
        prepared.first_layer,
        prepared.first_layer.stats,
        depth=len(prepared.stack_spec.layers),
        combiner=combiner_name(recipe),
        seed=recipe.seed,
        resolve=prepared.resolver.first_layer if first_layer_names(recipe) is None else None,
        external_members=external_members,
        seeds=recipe.seeds,
    )
