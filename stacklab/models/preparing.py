"""What happens to the columns before a model reads them: all of it is fitted inside the fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stacklab.errors import RunError
from stacklab.models.columns import Columns
from stacklab.models.encoding import Encoder, Encoding, fit_encoder
from stacklab.models.fill import Fill, filled
from stacklab.models.foreign import seeded, weight_options
from stacklab.models.rows import Array, Problem, Rows
from stacklab.models.spec import Spec
from stacklab.recipe import Kind


@dataclass(frozen=True)
class Preparation:
    fills: list[Fill]
    names: tuple[str, ...] | None
    transformer: Any
    encoder: Encoder
    kinds: dict[str, Kind] | None = None  # of the columns that the encoder was fitted on

    def __call__(self, columns: Columns) -> Array:
        return self.encoder(self.transformed(columns))

    def transformed(self, columns: Columns) -> Columns:
        """The columns that the encoder reads."""
        columns = _chosen(filled(columns, self.fills), self.names)
        if self.transformer is not None:
            columns = _output(self.transformer.transform(columns.frame()), len(columns))
            if self.kinds is not None:
                columns = _as_in_fit(columns, self.kinds)
        return columns


def prepare(
    spec: Spec, encoding: Encoding, columns: Columns, rows: Rows, problem: Problem
) -> tuple[Preparation, Array]:
    """The fitted preparation, and the matrix of the training rows."""
    model, transformer = spec.model, None
    columns = columns[np.arange(len(columns))]  # with a memo of its own
    fills = [Fill.fitted(name, by, columns) for name, by in model.fill.items()]
    columns = _chosen(filled(columns, fills), model.columns)
    if model.features:
        transformer = seeded(spec.code[model.features](), spec.seed)
        frame, options = columns.frame(), weight_options(transformer, rows.weights)
        if hasattr(transformer, "fit_transform"):
            output = transformer.fit_transform(frame, rows.target, **options)
        else:
            output = transformer.fit(frame, rows.target, **options).transform(frame)
        columns = _output(output, len(frame))
    encoder = fit_encoder(encoding, columns, rows, problem, spec.seed)
    return Preparation(fills, model.columns, transformer, encoder, columns.kinds), encoder(columns)


def _chosen(columns: Columns, names: tuple[str, ...] | None) -> Columns:
    return columns if names is None else columns.only(names)


def _output(table: Any, rows: int) -> Columns:
    columns = Columns.of(table)
    if len(columns) != rows:
        raise RunError(f"Its features transformer returned {len(columns)} rows for {rows}.")
    return columns


def _as_in_fit(output: Columns, kinds: dict[str, Kind]) -> Columns:
    """Named columns are found wherever they stand. Others can only be told by their position."""
    cure = "Let fit decide the output's columns, as OneHotEncoder does and get_dummies does not."
    by_position = list(kinds) == [str(place) for place in range(len(kinds))]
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
    return Columns(whole, output.rows)
