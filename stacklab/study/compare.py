"""Every way of combining the same models, scored on outer rows that none of them saw."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from stacklab.data.dataset import Dataset
from stacklab.engine.combiners import BUILT_IN, Combiner
from stacklab.engine.folds import Scheme, make_folds
from stacklab.engine.layers import train_layers
from stacklab.engine.members import Member, Trainee
from stacklab.engine.schedule import Workshop
from stacklab.errors import InputError, RunError
from stacklab.lab.runs import Lab
from stacklab.lab.store import Store
from stacklab.models.rows import Rows, Split
from stacklab.recipe import Mode, Recipe
from stacklab.run.hosting import executor_for
from stacklab.run.setup import Setup
from stacklab.study.records import Comparison, Method


def compare(recipe: Recipe, progress: Callable[[str], None] = lambda _: None) -> Comparison:
    """The methods get the rows that `--mode holdout` would train on. A budget is not applied."""
    if recipe.oof or recipe.from_lab:
        raise InputError(
            "Comparing trains every model again without the outer rows, so it cannot use --oof "
            "or --from-lab."
        )
    whole, lab = Setup.of(recipe).checked(), Lab(recipe.lab)
    for note in whole.data.notes:
        progress(f"note: {note}")
    scheme = Scheme(
        "holdout",
        seed=recipe.seed,
        stratify=whole.goal.task != "regression",
        codes=whole.data.fold_codes,
    )
    [outer] = make_folds(scheme, whole.sample.rows, len(whole.data.ids)).layers[0]
    log = lab.folder / "compare.log"
    with lab.in_use(), closing(executor_for(whole, lab.folder, log)[0]) as executor:
        shop = Workshop(executor, Store(lab), timeout=recipe.fit_timeout)
        trial = _Trial(
            whole, _inner(whole.data, outer), whole.sample.rows[outer.held], shop, progress
        )
        return Comparison(whole.goal.metric.name, list(trial.methods()), len(outer.held))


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
        test=data.features.iloc[outer.held],
        test_ids=data.ids[outer.held],
        **{name: values[rows] for name, values in along.items() if values is not None},
    )


class _Trial:
    def __init__(
        self,
        whole: Setup,
        data: Dataset,
        outer: Rows,
        shop: Workshop,
        progress: Callable[[str], None],
    ) -> None:
        self.whole, self.data, self.outer = whole, data, outer
        self.shop, self.progress = shop, progress

    def methods(self) -> Iterator[Method]:
        setup, members = self.trained("cv")
        singles = [self.scored(m.name, setup, [m], BUILT_IN["mean"]) for m in members]
        best = max(singles, key=lambda single: setup.goal.metric.sign * single.estimate)
        yield replace(best, name=f"best single ({best.name})")
        for name in ("vote", "mean"):
            yield self.scored(name, setup, members, BUILT_IN[name])
        yield self.scored("naive", *self.trained("naive"))
        yield self.scored("holdout", *self.trained("holdout"))
        yield self.scored("cv, fold mean", setup, members)
        yield self.scored("cv, refit", *self.trained("cv", refit=True))
        yield self.scored("multilayer", *self.trained("multilayer"))

    def trained(self, mode: Mode, *, refit: bool = False) -> tuple[Setup, list[Member]]:
        recipe, reasons = self.whole.recipe, []
        plain = {"also_refit": False, "cut": ()}
        defined = {name: model.model_copy(update=plain) for name, model in recipe.model.items()}
        changes: dict[str, object] = {"mode": mode, "model": defined}
        if recipe.mode == "multilayer" != mode:
            changes |= {"layer": (), "passthrough": False}
        setup = Setup(recipe.model_copy(update=changes), self.data)

        def ended(trainee: Trainee) -> None:
            reasons.append(f"{trainee.label}: {trainee.reason}")
            said = trainee.reason or "done"
            self.progress(f"{mode}{', refit' if refit else ''}: {trainee.label} {said}")

        design = replace(setup.design, refit=refit)
        if not (layers := train_layers(self.shop, setup.table, setup.folds, design, ended)):
            raise RunError(f"No model finished, so there is nothing to compare. {reasons[0]}")
        return setup, design.combined(layers)

    def scored(
        self, name: str, setup: Setup, members: list[Member], combiner: Combiner | None = None
    ) -> Method:
        inputs, test = setup.design.reads(members, setup.table)
        assert test is not None
        goal, judge = setup.goal, setup.judge
        stacked = judge.stack(combiner or setup.combiner, inputs)
        answers = goal.answer(stacked.final.blend(test), stacked.final.decision)
        estimate = goal.score(judge.rows[judge.scored], stacked.answers)
        return Method(name, estimate, goal.score(self.outer, answers))
