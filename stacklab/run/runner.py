"""A whole run, in order. `--batch`, the app and `stacklab.train` all come here."""

from contextlib import AbstractContextManager, closing
from pathlib import Path

from stacklab import files
from stacklab.data.load import load
from stacklab.engine.budget import TimeBudget
from stacklab.engine.executors import pool, resources
from stacklab.engine.executors.base import Executor
from stacklab.engine.layers import train_layers
from stacklab.engine.members import Member, ModelState
from stacklab.engine.scheduler import TrainingContext
from stacklab.errors import RunError, SeveralTargets, Stopped
from stacklab.events import ALL_MODELS, Emit, Result
from stacklab.lab.runs import RunFolder
from stacklab.lab.store import Store
from stacklab.lab.submission import assemble_submission
from stacklab.recipe import Recipe
from stacklab.run import notes
from stacklab.run.embeddings import embed_for_run
from stacklab.run.external_members import load_external_members, without_duplicates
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
    try:
        data = load(recipe)
    except SeveralTargets as several:
        return execute_targets(execute_run, recipe, several, run_folder, began, listen)
    prepared = prepare_run(recipe, data)

    with run_folder as run:
        report = RunReport(run, prepared, began, listen)

        # Train each layer's models on the folds, reusing the fits that the lab has.
        layers = _train(run, prepared, report)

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


def make_executor(prepared: PreparedRun, scratch: Path, log: Path) -> tuple[Executor, list[str]]:
    """The executor that the recipe asks for, and a note if it has fewer slots than that."""
    cells = prepared.data.features.size + 2 * prepared.stats.ngrams  # counted, and then weighted
    slots, note = resources.slots(prepared.recipe.jobs, cells)
    if prepared.recipe.cluster:
        from stacklab.engine.executors.dask_client import DaskExecutor

        return DaskExecutor(prepared.recipe.cluster, slots, log), []
    return pool.WorkerPool(slots, scratch, log), [note] if note else []


def _train(run: RunFolder, prepared: PreparedRun, report: RunReport) -> list[list[Member]]:
    recipe, store = prepared.recipe, Store(run.lab, run, report.note)

    def on_model_end(state: ModelState) -> None:
        if state.member:
            state.member = save_member(state.member, state, prepared, store)
        report.model_ended(state)

    def join_external(trained: list[Member]) -> list[Member]:
        joining = without_duplicates(external, trained, report.planned, report.note)
        report.members_joined(joining)
        report.note(*notes.about_oof_files(prepared, [*trained, *joining]))
        return joining

    executor, executor_notes = make_executor(prepared, run.folder, run.log)
    with closing(executor):
        report.started(executor.slots)
        report.note(*executor_notes)
        external = load_external_members(prepared, store, report.note)
        uncounted = embed_for_run(prepared, store, report.note, run.stop_requests)
        budget = _time_budget(prepared, report.began + uncounted, len(external))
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
        prepared.stats,
        depth=len(prepared.stack_spec.layers),
        combiner=combiner_name(recipe),
        seed=recipe.seed,
        resolve=prepared.resolver.first_layer if first_layer_names(recipe) is None else None,
        external_members=external_members,
        seeds=recipe.seeds,
    )
