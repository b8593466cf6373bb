"""A finished run's sample of rows, and the stacks that predict them without having seen them."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from stacklab.analysis.restack import reload_data
from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.names import quote_list
from stacklab.engine.ensemble.evaluation import FittedEnsemble
from stacklab.engine.stack import FittedStack
from stacklab.errors import InputError
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.model_check import load_checked_model
from stacklab.lab.row_sample import RowSample, load_sample, take_sample
from stacklab.lab.runs import RunFolder
from stacklab.predictor.explanation import about_made_columns
from stacklab.predictor.pipeline import predict_table
from stacklab.run.prepare import prepare_run


def sample_of(artifacts: RunArtifacts) -> RowSample:
    """A run of release 0.1 kept none, so it needs its files."""
    return load_sample(artifacts.run) or _sample_from_files(artifacts.run)


@lru_cache(maxsize=1)  # a report asks many times
def _sample_from_files(run: RunFolder) -> RowSample:
    data = reload_data(artifacts := RunArtifacts(run))
    layers = prepare_run(artifacts.replay_recipe(), data).folds.layers
    return take_sample(data, artifacts.evaluator, layers, artifacts.oof(STACK))


def scoring_caveats(artifacts: RunArtifacts) -> list[str]:
    if artifacts.recipe.mode == "naive":
        return [
            "A naive run holds out no rows: its models trained on these, so this flatters them."
        ]
    return []


def predicted_name(artifacts: RunArtifacts, code: int | None) -> str:
    """Of the number that explains a prediction: a class's probability, if it has a `code`."""
    schema = artifacts.schema
    if code is not None:
        return f"P({schema.classes[code]})"
    return f"{schema.target} as a rank from 0" if schema.classes else schema.target


class HeldOutStack:
    """For each scored row, the fits and the combiner that held it out."""

    def __init__(self, artifacts: RunArtifacts) -> None:
        self.artifacts, self.sample = artifacts, sample_of(artifacts)
        self.features = FeatureTable.of(self.sample.features)
        self.caveats = scoring_caveats(artifacts)
        self._saved = saved = load_checked_model(artifacts, self.caveats)
        if function := artifacts.manifest.function:
            self.caveats.append(about_made_columns(function.reference))
        pickled = self.sample.combiners
        self._combiners: list[FittedEnsemble] = saved.unpickle(pickled) if pickled else []
        self._fixed = {
            label: artifacts.oof(label)[self.sample.rows]
            for label, record in artifacts.records[0].items()
            if not record.models or saved.schema_of(record) is not artifacts.schema
        }
        if len(self._fixed) == len(artifacts.records[0]):
            raise InputError(
                f"The run {artifacts.run.id} has only predictions from outside, so no model of "
                "its columns can be asked."
            )
        if self._fixed:
            self.caveats.append(
                f"The predictions of {quote_list(self._fixed, show=str)} came from outside the run "
                "and stay as they are, so every effect looks smaller than it is."
            )

    def stack_for(self, place: int) -> FittedStack:
        """`place` is a position in the sample."""
        *fits, split = self.sample.splits[place]
        stack = self._saved.stack(lambda layer, record: record.fits_of_fold(fits[layer - 1]))
        return replace(stack, final=self._combiners[split]) if self._combiners else stack

    def predict(self, places: Array, table: FeatureTable) -> Array:
        """Each row of `table` is an altered copy of the sample's row at its place."""
        predicted = np.empty((len(table), *self.artifacts.objective.problem.shape))
        for stack, rows in self._by_stack(places):
            known = {label: oof[places[rows]] for label, oof in self._fixed.items()}
            predicted[rows] = predict_table(stack, table[rows], known)
        return predicted

    def answers(self, places: Array, predicted: Array) -> Array:
        answer, groups = self.artifacts.objective.answer, self._by_stack(places)
        parts = [answer(predicted[rows], stack.final.decision) for stack, rows in groups]
        return np.concatenate(parts)[np.argsort(np.concatenate([rows for _, rows in groups]))]

    def _by_stack(self, places: Array) -> list[tuple[FittedStack, Array]]:
        group = np.unique(self.sample.splits, axis=0, return_inverse=True)[1].ravel()[places]
        groups = [np.flatnonzero(group == each) for each in np.unique(group)]
        return [(self.stack_for(places[rows[0]]), rows) for rows in groups]
