"""Every way of combining the same models, scored on outer rows that none of them saw."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stacklab.analysis.results import Comparison, Method
from stacklab.core.targets import Split, Targets
from stacklab.data.dataset import Dataset
from stacklab.data.load import load
from stacklab.engine.context import TrainingContext
from stacklab.engine.ensemble.combiners import BUILT_IN, Combiner
from stacklab.engine.folds import CVConfig, make_folds
from stacklab.engine.layers import train_layers
from stacklab.engine.members import Member, ModelState
from stacklab.errors import InputError, RunError
from stacklab.lab.runs import Lab
from stacklab.lab.store import Store
from stacklab.progress_line import Progress
from stacklab.recipe import Mode, Recipe
from stacklab.run.machines import open_executor
from stacklab.run.prepare import PreparedRun, prepare_run
from stacklab.user_code.modules import add_to_path


def compare(recipe: Recipe, progress: Progress = lambda _: None) -> Comparison:
    """The methods get the rows that `--mode holdout` would train on. A budget is not applied."""
    if recipe.oof or recipe.from_lab:
        raise InputError(
            "Comparing trains every model again without the outer rows, so it cannot use --oof "
            "or --from-lab."
        )
    add_to_path(*recipe.code_folders)
    data, lab = load(recipe), Lab(recipe.lab)
    prepared = prepare_run(recipe, data)
    for note in data.notes:
        progress(f"note: {note}")
    stratify = data.schema.task != "regression"
    cv = CVConfig("holdout", seed=recipe.seed, stratify=stratify, codes=data.fold_codes)
    cv = replace(cv, holdout_share=recipe.holdout_share)
    [[outer]] = make_folds(cv, prepared.targets, len(data.ids)).layers
    inner, outer_targets = _with_outer_rows_as_test(data, outer), prepared.targets[outer.validation]

    log = lab.folder / "compare.log"
    with lab.shared_lock(), open_executor(recipe, lab, log) as executor:
        context = TrainingContext(executor, Store(lab), timeout=recipe.fit_timeout)
        methods = _Experiment(recipe, inner, outer_targets, context, progress).methods()
        return Comparison(data.metric.name, list(methods), len(outer_targets))


def _with_outer_rows_as_test(data: Dataset, outer: Split) -> Dataset:
    test, test_ids = (
        data.features.iloc[outer.validation],
        data.ids[outer.validation].to_numpy(object),
    )
    return replace(data.of_rows(np.sort(outer.train)), test=test, test_ids=test_ids)


@dataclass(frozen=True)
class _Experiment:
    recipe: Recipe
    data: Dataset
    outer: Targets
    context: TrainingContext
    progress: Progress

    def methods(self) -> Iterator[Method]:
        prepared, members = self.train("cv")
        singles = [self.score(m.name, prepared, [m], BUILT_IN["mean"]) for m in members]
        best = max(singles, key=lambda single: self.data.metric.sign * single.estimate)
        yield replace(best, name=f"best single ({best.name})")
        for name in ("vote", "mean"):
            yield self.score(name, prepared, members, BUILT_IN[name])
        yield self.score("naive", *self.train("naive"))
        yield self.score("holdout", *self.train("holdout"))
        yield self.score("cv, fold mean", prepared, members)
        yield self.score("cv, refit", *self.train("cv", refit=True))
        yield self.score("multilayer", *self.train("multilayer"))

    def train(self, mode: Mode, *, refit: bool = False) -> tuple[PreparedRun, list[Member]]:
        prepared, reasons = prepare_run(self._recipe_for(mode), self.data), []

        def on_model_end(state: ModelState) -> None:
            reasons.append(f"{state.label}: {state.reason}")
            method = f"{mode}, refit" if refit else mode
            self.progress(f"{method}: {state.label} {state.reason or 'done'}")

        context = replace(self.context, on_model_end=on_model_end)
        stack_spec = replace(prepared.stack_spec, refit=refit)
        if not (layers := train_layers(context, prepared.first_layer, prepared.folds, stack_spec)):
            raise RunError(f"No model finished, so there is nothing to compare. {reasons[0]}")
        return prepared, stack_spec.combined(layers)

    def score(
        self,
        name: str,
        prepared: PreparedRun,
        members: list[Member],
        combiner: Combiner | None = None,
    ) -> Method:
        objective, evaluator = prepared.objective, prepared.evaluator
        inputs, test = prepared.stack_spec.meta_features(members, prepared.first_layer)
        assert test is not None
        stack_fit = evaluator.cross_fit(combiner or prepared.combiner, inputs)
        answers = objective.answer(stack_fit.final.blend(test), stack_fit.final.decision)
        estimate = objective.score(evaluator.targets[evaluator.scored], stack_fit.answers)
        return Method(name, estimate, objective.score(self.outer, answers))

    def _recipe_for(self, mode: Mode) -> Recipe:
        recipe, without_budget = self.recipe, {"also_refit": False, "cut": ()}
        models = {name: m.model_copy(update=without_budget) for name, m in recipe.model.items()}
        changes: dict[str, object] = {"mode": mode, "model": models}
        if recipe.mode == "multilayer" != mode:
            changes |= {"layer": (), "passthrough": False}
        return recipe.model_copy(update=changes)
