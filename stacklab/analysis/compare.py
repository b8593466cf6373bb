"""Every way of combining the same models, scored on outer rows that none of them saw."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from stacklab.analysis.results import Comparison, Method
from stacklab.core.targets import Split, Targets
from stacklab.data.dataset import Dataset
from stacklab.engine.ensemble.combiners import BUILT_IN, Combiner
from stacklab.engine.folds import CVConfig, make_folds
from stacklab.engine.layers import train_layers
from stacklab.engine.members import Member, ModelState
from stacklab.engine.scheduler import TrainingContext
from stacklab.errors import InputError, RunError
from stacklab.lab.runs import Lab
from stacklab.lab.store import Store
from stacklab.recipe import Mode, Recipe
from stacklab.run.hosting import executor_for
from stacklab.run.prepare import PreparedRun


def compare(recipe: Recipe, progress: Callable[[str], None] = lambda _: None) -> Comparison:
    """The methods get the rows that `--mode holdout` would train on. A budget is not applied."""
    if recipe.oof or recipe.from_lab:
        raise InputError(
            "Comparing trains every model again without the outer rows, so it cannot use --oof "
            "or --from-lab."
        )
    whole, lab = PreparedRun.of(recipe).checked(), Lab(recipe.lab)
    for note in whole.data.notes:
        progress(f"note: {note}")
    cv = CVConfig(
        "holdout",
        seed=recipe.seed,
        stratify=whole.objective.task != "regression",
        codes=whole.data.fold_codes,
    )
    [outer] = make_folds(cv, whole.sample.targets, len(whole.data.ids)).layers[0]
    log = lab.folder / "compare.log"
    with lab.in_use(), closing(executor_for(whole, lab.folder, log)[0]) as executor:
        context = TrainingContext(executor, Store(lab), timeout=recipe.fit_timeout)
        trial = _Trial(
            whole,
            _inner(whole.data, outer),
            whole.sample.targets[outer.validation],
            context,
            progress,
        )
        return Comparison(whole.objective.metric.name, list(trial.methods()), len(outer.validation))


def _inner(data: Dataset, outer: Split) -> Dataset:
    """The training side as a data set whose test rows are the outer ones."""
    rows = np.sort(outer.train)
    scored = rows[rows < len(data.ids)]
    along = {name: getattr(data, name) for name in ("target", "weights", "groups", "times")}
    return replace(
        data,
        features=data.features.iloc[rows],
        ids=data.ids[scored],
        fold_codes=None if data.fold_codes is None else data.fold_codes[scored],
        test=data.features.iloc[outer.validation],
        test_ids=data.ids[outer.validation],
        **{name: values[rows] for name, values in along.items() if values is not None},
    )


class _Trial:
    def __init__(
        self,
        whole: PreparedRun,
        data: Dataset,
        outer: Targets,
        context: TrainingContext,
        progress: Callable[[str], None],
    ) -> None:
        self.whole, self.data, self.outer = whole, data, outer
        self.context, self.progress = context, progress

    def methods(self) -> Iterator[Method]:
        prepared, members = self.trained("cv")
        singles = [self.scored(m.name, prepared, [m], BUILT_IN["mean"]) for m in members]
        best = max(singles, key=lambda single: prepared.objective.metric.sign * single.estimate)
        yield replace(best, name=f"best single ({best.name})")
        for name in ("vote", "mean"):
            yield self.scored(name, prepared, members, BUILT_IN[name])
        yield self.scored("naive", *self.trained("naive"))
        yield self.scored("holdout", *self.trained("holdout"))
        yield self.scored("cv, fold mean", prepared, members)
        yield self.scored("cv, refit", *self.trained("cv", refit=True))
        yield self.scored("multilayer", *self.trained("multilayer"))

    def trained(self, mode: Mode, *, refit: bool = False) -> tuple[PreparedRun, list[Member]]:
        recipe, reasons = self.whole.recipe, []
        plain = {"also_refit": False, "cut": ()}
        defined = {name: model.model_copy(update=plain) for name, model in recipe.model.items()}
        changes: dict[str, object] = {"mode": mode, "model": defined}
        if recipe.mode == "multilayer" != mode:
            changes |= {"layer": (), "passthrough": False}
        prepared = PreparedRun(recipe.model_copy(update=changes), self.data)

        def ended(state: ModelState) -> None:
            reasons.append(f"{state.label}: {state.reason}")
            said = state.reason or "done"
            self.progress(f"{mode}{', refit' if refit else ''}: {state.label} {said}")

        stack_spec = replace(prepared.stack_spec, refit=refit)
        if not (
            layers := train_layers(self.context, prepared.table, prepared.folds, stack_spec, ended)
        ):
            raise RunError(f"No model finished, so there is nothing to compare. {reasons[0]}")
        return prepared, stack_spec.combined(layers)

    def scored(
        self,
        name: str,
        prepared: PreparedRun,
        members: list[Member],
        combiner: Combiner | None = None,
    ) -> Method:
        inputs, test = prepared.stack_spec.reads(members, prepared.table)
        assert test is not None
        objective, evaluator = prepared.objective, prepared.evaluator
        stacked = evaluator.stack(combiner or prepared.combiner, inputs)
        answers = objective.answer(stacked.final.blend(test), stacked.final.decision)
        estimate = objective.score(evaluator.targets[evaluator.scored], stacked.answers)
        return Method(name, estimate, objective.score(self.outer, answers))
