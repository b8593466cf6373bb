"""What happens to the columns before a model reads them: all of it is fitted inside the fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.errors import RunError
from stacklab.models.learners.estimator import weight_options, with_seed
from stacklab.models.preprocess.encoder import Encoder, Encoding, fit_encoder
from stacklab.models.preprocess.impute import GroupImputer, impute
from stacklab.models.spec import ModelSpec
from stacklab.recipe import Kind


@dataclass(frozen=True)
class Preprocessor:
    fills: list[GroupImputer]
    names: tuple[str, ...] | None
    transformer: Any
    encoder: Encoder
    kinds: dict[str, Kind] | None = None  # of the columns that the encoder was fitted on

    def __call__(self, table: FeatureTable) -> Array:
        return self.encoder(self.transformed(table))

    def transformed(self, table: FeatureTable) -> FeatureTable:
        """The columns that the encoder reads."""
        table = _chosen(impute(table, self.fills), self.names)
        if self.transformer is not None:
            table = _output(self.transformer.transform(table.frame()), len(table))
            if self.kinds is not None:
                table = _as_in_fit(table, self.kinds)
        return table


def fit_preprocessor(
    spec: ModelSpec, encoding: Encoding, table: FeatureTable, targets: Targets, problem: ProblemType
) -> tuple[Preprocessor, Array]:
    """The fitted preparation, and the matrix of the training rows."""
    model, transformer = spec.model, None
    table = table[np.arange(len(table))]  # with a memo of its own
    fills = [GroupImputer.fitted(name, by, table) for name, by in model.fill.items()]
    table = _chosen(impute(table, fills), model.columns)
    if model.features:
        transformer = with_seed(spec.code[model.features](), spec.seed)
        frame, options = table.frame(), weight_options(transformer, targets.weights)
        if hasattr(transformer, "fit_transform"):
            output = transformer.fit_transform(frame, targets.target, **options)
        else:
            output = transformer.fit(frame, targets.target, **options).transform(frame)
        table = _output(output, len(frame))
    encoder = fit_encoder(encoding, table, targets, problem, spec.seed)
    return Preprocessor(fills, model.columns, transformer, encoder, table.kinds), encoder(table)


def _chosen(table: FeatureTable, names: tuple[str, ...] | None) -> FeatureTable:
    return table if names is None else table.only(names)


def _output(table: Any, rows: int) -> FeatureTable:
    columns = FeatureTable.of(table)
    if len(columns) != rows:
        raise RunError(f"Its features transformer returned {len(columns)} rows for {rows}.")
    return columns


def _as_in_fit(output: FeatureTable, kinds: dict[str, Kind]) -> FeatureTable:
    """Named columns are found wherever they stand. Others can only be told by their position."""
    cure = "Let fit decide the output's columns, as OneHotEncoder does and get_dummies does not."
    by_position = list(kinds) == [str(index) for index in range(len(kinds))]
    if by_position and len(output.whole) != len(kinds):
        raise RunError(
            f"Its features transformer returned {len(kinds)} columns in fit, "
            f"and {len(output.whole)} for other rows. {cure}"
        )
    whole = {}
    for name, kind in kinds.items():
        if name not in output.whole:
            raise RunError(
                f"Its features transformer returned the column {name!r} in fit, "
                f"but not for other rows. {cure}"
            )
        values, now = output.whole[name], output.kind(name)
        if now != kind and {now, kind} != {"category", "text"}:
            if not pd.isna(values).all():
                raise RunError(
                    f"Its features transformer returned {name!r} as a {kind} column in fit, "
                    f"and as a {now} column for other rows. Give that column one dtype."
                )
            values = np.full(len(values), np.datetime64("NaT", "s") if kind == "date" else np.nan)
        whole[name] = values
    return FeatureTable(whole, output.rows)
