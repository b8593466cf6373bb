"""What happens to the columns before a model reads them: all of it is fitted inside the fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stacklab.models.columns import Columns
from stacklab.models.encoding import Encoder, Encoding, fit_encoder
from stacklab.models.fill import Fill, filled
from stacklab.models.foreign import seeded, weight_options
from stacklab.models.rows import Array, Problem, Rows
from stacklab.models.spec import Spec


@dataclass(frozen=True)
class Preparation:
    fills: list[Fill]
    names: tuple[str, ...] | None
    transformer: Any
    encoder: Encoder

    def __call__(self, columns: Columns) -> Array:
        columns = _chosen(filled(columns, self.fills), self.names)
        if self.transformer is not None:
            columns = Columns.of(self.transformer.transform(columns.frame()))
        return self.encoder(columns)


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
            columns = Columns.of(transformer.fit_transform(frame, rows.target, **options))
        else:
            columns = Columns.of(transformer.fit(frame, rows.target, **options).transform(frame))
    encoder = fit_encoder(encoding, columns, rows, problem, spec.seed)
    return Preparation(fills, model.columns, transformer, encoder), encoder(columns)


def _chosen(columns: Columns, names: tuple[str, ...] | None) -> Columns:
    return columns if names is None else columns.only(names)
