"""What happens to the columns before a model reads them: all of it is fitted inside the fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from stacklab.core import Array
from stacklab.core.extra_means import ExtraMeans
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.errors import RunError
from stacklab.models.learners.estimator import weight_options, with_seed
from stacklab.models.preprocess.encoder import Encoder, Encoding, fit_encoder
from stacklab.models.preprocess.extra_means import as_numbers, extra_means_for, with_extra_means
from stacklab.models.preprocess.impute import GroupImputer, impute
from stacklab.models.spec import ModelSpec
from stacklab.recipe import Kind
from stacklab.user_code.features import makes_transformer


@dataclass(frozen=True)
class Preprocessor:
    fills: list[GroupImputer]
    names: tuple[str, ...] | None  # the columns that the model reads, if not all
    transformer: Any  # the recipe's `features`
    encoder: Encoder | None  # without one, the model reads the frame
    kinds: dict[str, Kind] | None = None  # of the columns that the encoder was fitted on
    extra_means: tuple[ExtraMeans, ...] = ()

    def __call__(self, table: FeatureTable) -> Any:
        return self.encoded(with_extra_means(self.transformed(table), self.extra_means, table))

    @property
    def categorical(self) -> list[int]:
        return self.encoder.categorical if self.encoder else []

    def encoded(self, table: FeatureTable) -> Any:
        return self.encoder(table) if self.encoder else table.frame()

    def transformed(self, table: FeatureTable) -> FeatureTable:
        """The columns that the encoder reads."""
        table = impute(table, self.fills).select(self.names)
        if self.transformer is not None:
            output = _output(self.transformer.transform(table.frame()), len(table))
            if self.kinds is not None:
                output = _align(output, self.kinds)
            table = replace(output, embedded=table.embedded)
        return table


def fit_preprocessor(
    spec: ModelSpec, encoding: Encoding, table: FeatureTable, targets: Targets, problem: ProblemType
) -> tuple[Preprocessor, Array]:
    """The fitted preprocessor, and the matrix of the training rows."""
    model, transformer = spec.model, None
    as_read = table = table[np.arange(len(table))]  # with a cache of its own
    fills = [GroupImputer.fitted(name, by, table) for name, by in model.fill.items()]
    table = impute(table, fills).select(model.columns)
    if model.features:
        transformer = with_seed(_transformer(spec.code[model.features]), spec.seed)
        frame, options = table.frame(), weight_options(transformer, targets.weights)
        if hasattr(transformer, "fit_transform"):
            output = transformer.fit_transform(frame, targets.target, **options)
        else:
            output = transformer.fit(frame, targets.target, **options).transform(frame)
        table = replace(_output(output, len(frame)), embedded=table.embedded)
    means, encoder = extra_means_for(spec, as_read), None
    table = with_extra_means(table, means, as_read)
    if not spec.raw_frame:
        encoder = fit_encoder(encoding, table, targets, problem, spec.seed, as_numbers(means))
    preprocessor = Preprocessor(fills, model.columns, transformer, encoder, table.kinds, means)
    return preprocessor, preprocessor.encoded(table)


def _transformer(features: Any) -> Any:
    """`features` makes a transformer, or else is a function from frame to frame."""
    return features() if makes_transformer(features) else FunctionTransformer(features)


def _output(output: Any, rows: int) -> FeatureTable:
    if output is None:
        raise RunError("Its features returned None. They have to return the new frame.")
    if len(table := FeatureTable.of(output)) != rows:
        raise RunError(f"Its features transformer returned {len(table)} rows for {rows}.")
    return table


def _align(output: FeatureTable, kinds: dict[str, Kind]) -> FeatureTable:
    """A transformer's output with the columns that it had in fit: by name, or else by position."""
    advice = "Let fit decide the output's columns, as OneHotEncoder does and get_dummies does not."
    by_position = list(kinds) == [str(index) for index in range(len(kinds))]
    if by_position and len(output.columns) != len(kinds):
        raise RunError(
            f"Its features transformer returned {len(kinds)} columns in fit, "
            f"and {len(output.columns)} for other rows. {advice}"
        )
    columns = {}
    for name, kind in kinds.items():
        if name not in output.columns:
            raise RunError(
                f"Its features transformer returned the column {name!r} in fit, "
                f"but not for other rows. {advice}"
            )
        values, now = output.columns[name], output.kind(name)
        if now != kind and {now, kind} != {"category", "text"}:
            if not pd.isna(values).all():
                raise RunError(
                    f"Its features transformer returned {name!r} as a {kind} column in fit, "
                    f"and as a {now} column for other rows. Give that column one dtype."
                )
            values = np.full(len(values), np.datetime64("NaT", "s") if kind == "date" else np.nan)
        columns[name] = values
    return FeatureTable(columns, output.rows)
