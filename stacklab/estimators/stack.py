"""A stack trained in memory by joblib: the engine's fits, folds and combiners, without a lab."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils.parallel import Parallel, delayed

from stacklab.engine.combiners import ByModel, Combiner
from stacklab.engine.fit import Job, Table, refit_rounds, train_fit
from stacklab.engine.folds import Folds, covered_by
from stacklab.engine.inputs import Inputs, averaged
from stacklab.engine.judge import Final, fit_final
from stacklab.engine.layers import Design
from stacklab.engine.members import predicting
from stacklab.events import label
from stacklab.models.rows import Array, Rows
from stacklab.models.spec import Spec
from stacklab.models.training import Fitted, Sample, Trained


@dataclass(frozen=True)
class Stack:
    layers: list[dict[str, list[Fitted]]]
    final: Final
    passthrough: bool

    def inputs(self, features: Any) -> Inputs:
        """What the combiner reads for these rows."""
        inputs, passed = None, features if self.passthrough else None
        for layer in self.layers:
            table: Any = inputs.table() if inputs else features
            members = [averaged([model(table) for model in models]) for models in layer.values()]
            inputs = Inputs(members, passed)
        assert inputs is not None
        return inputs


def train_stack(
    table: Table, folds: Folds, design: Design, combiner: Combiner, n_jobs: int | None
) -> tuple[Stack, dict[str, Array]]:
    """The stack, and each model's OOF predictions by its label."""
    rows, passed = table.sample.rows, table.sample.features if design.passthrough else None
    layers, oof, inputs = [], {}, None
    for layer, (specs, splits) in enumerate(zip(design.layers, folds.layers, strict=True), 1):
        if inputs:
            sample = Sample(inputs.table(), rows)
            table = Table(sample, None, splits, table.goal, known=covered_by(splits))
        fits = _train_layer(table, specs, design.refit, n_jobs)
        layers.append(
            {
                n: [f.fitted for f in predicting(own, specs[n], design.refit)]
                for n, own in fits.items()
            }
        )
        for name, own in fits.items():
            oof[label(name, layer)] = table.out_of_fold([f.held for f in own if f.held is not None])
        inputs = Inputs([oof[label(name, layer)] for name in fits], passed)
    assert inputs is not None
    places, combined = folds.combined, rows[folds.combined]
    if not isinstance(combiner, ByModel) and (counts := _counts(combined)) is not None:
        places, combined = places.repeat(counts), Rows(combined.target.repeat(counts))
    final = fit_final(combiner, inputs[places], combined, table.goal)
    return Stack(layers, final, design.passthrough), oof


def _counts(rows: Rows) -> Array | None:
    """scikit-learn reads small whole weights as repeats, where the engine reads only ratios."""
    weights = rows.weights
    if weights is None or (weights % 1).any() or not 0 < weights.mean() <= 10:
        return None
    return weights.astype(int)


def _train_layer(
    table: Table, specs: dict[str, Spec], refit: bool, n_jobs: int | None
) -> dict[str, list[Trained]]:
    count, fits = len(table.splits), {}

    def run(jobs: list[Job]) -> None:
        done = Parallel(n_jobs, batch_size=1)(delayed(train_fit)(table, job) for job in jobs)
        fits.update(
            {(j.label, j.place): trained for j, (trained, _) in zip(jobs, done, strict=True)}
        )

    run(
        [
            Job(name, spec, place)
            for name, spec in specs.items()
            for place in range(count + (refit and not spec.unit))
        ]
    )
    # A model that learns in steps is refitted for as many as its folds took.
    run(
        [
            Job(name, spec, count, refit_rounds(spec, [fits[name, p].rounds for p in range(count)]))
            for name, spec in specs.items()
            if refit and spec.unit
        ]
    )
    return {name: [fits[name, place] for place in range(count + refit)] for name in specs}
