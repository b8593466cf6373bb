"""A run of several targets: one stack for each, on shared folds and within one budget."""

import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext

from stacklab import files
from stacklab.data.inputs import open_inputs
from stacklab.data.load import load
from stacklab.data.several_targets import describe_targets, infer_joint_format
from stacklab.data.submission.joint_format import JointFormat
from stacklab.errors import SeveralTargets, Stopped, for_the_target
from stacklab.events import (
    ALL_MODELS,
    Emit,
    Event,
    Finished,
    Result,
    TargetEnded,
    TargetStarted,
)
from stacklab.lab.artifacts import RunArtifacts
from stacklab.lab.joint_submission import join_submissions
from stacklab.lab.runs import RunFolder
from stacklab.lab.submission import submission_format
from stacklab.lab.targets import TargetFolder, save_joint_format
from stacklab.recipe import PER_TARGET_KEYS, Recipe
from stacklab.recipe.targets import for_target
from stacklab.run.joint_result import joint_result
from stacklab.run.prepare import prepare_run

Execute = Callable[[Recipe, AbstractContextManager[RunFolder], float, Emit], Result]
_LEAST_BUDGET = 0.01


def execute_targets(
    execute_run: Execute,
    recipe: Recipe,
    several: SeveralTargets,
    run_folder: AbstractContextManager[RunFolder],
    began: float,
    listen: Emit,
) -> Result:
    """Each target gets an ordinary run, whose events also go to the whole run's log."""
    targets = several.names
    recipes = {name: for_target(recipe, name, targets) for name in targets}
    form = _check(recipe, recipes)

    with run_folder as run:

        def emit(event: Event) -> None:
            run.append(event)
            listen(event)

        def forward(event: Event) -> None:
            emit(TargetEnded(result=event.result) if isinstance(event, Finished) else event)

        save_joint_format(run, form)
        folders = {name: TargetFolder.of(run, i, name) for i, name in enumerate(targets)}
        results, uncounted = dict[str, Result](), 0.0
        for index, (name, own) in enumerate(recipes.items()):
            if ALL_MODELS in run.stop_requests():
                raise Stopped(
                    f"The run was stopped after {index} of {len(targets)} targets, so it has no "
                    "submission. The finished fits are kept: run it again to go on."
                )
            now = time.monotonic()
            if recipe.budget:
                share = (began + uncounted + recipe.budget - now) / (len(targets) - index)
                own = own.replace(budget=max(share, _LEAST_BUDGET))
            folders[name].create(own)
            emit(TargetStarted(target=name, index=index, count=len(targets), reason=several.reason))
            with for_the_target(name):
                results[name] = execute_run(own, nullcontext(folders[name]), now, forward)
            if own.budget and (own.embeddings or any(m.embeddings for m in own.model.values())):
                uncounted += max(time.monotonic() - now - own.budget, 0)  # it embedded the texts

        if has_test := all(result.submission for result in results.values()):
            tables = (
                (own.submission.read_bytes(), submission_format(RunArtifacts(own)))
                for own in folders.values()
            )
            files.write(run.submission, join_submissions(form, tables))
        files.write(run.repeat, _replay_recipe(recipe, folders).to_toml())
        submission = str(run.submission) if has_test else None
        result = joint_result(run.id, results, submission, time.monotonic() - began)
        files.write(run.folder / "result.json", result.model_dump_json())
        emit(Finished(result=result))
        return result


def _check(recipe: Recipe, recipes: Mapping[str, Recipe]) -> JointFormat:
    """Refuse before training. Targets of one task and metric suit the same models."""
    with open_inputs(recipe) as inputs:
        summaries = describe_targets(inputs, recipes)
        form = infer_joint_format(inputs, list(recipes))
    for name in {(one.task, one.metric): one.name for one in reversed(summaries)}.values():
        with for_the_target(name):
            prepare_run(recipes[name], load(recipes[name]))
    return form


def _replay_recipe(recipe: Recipe, folders: Mapping[str, RunFolder]) -> Recipe:
    """A budget may have chosen other models for each target."""
    unset = dict.fromkeys(["budget", "fit_timeout", "metric", "positive", "note"])
    shared = recipe.replace(**unset, json_=False)
    common, per_target = shared.model_dump(mode="json", by_alias=True), {}
    for name, folder in folders.items():
        own = folder.replay_recipe()
        keys = own.model_dump(mode="json", by_alias=True)
        changed = [key for key in PER_TARGET_KEYS if keys[key] not in (common[key], None)]
        per_target[name] = {key: own.keys_set().get(key, keys[key]) for key in changed}
    return shared.replace(target=",".join(folders), per_target=per_target)
