"""Writing a predictor file."""

import io
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stacklab import files
from stacklab.core import Array
from stacklab.data.features.fitted import FittedFunction
from stacklab.errors import RunError, StacklabError
from stacklab.events import label
from stacklab.models.learners.estimator import SklearnPredictor
from stacklab.predictor.file import check
from stacklab.predictor.file.archive import (
    MANIFEST,
    METRIC_PICKLE,
    MODELS_PICKLE,
    OBJECTS,
    pack,
    target_folder,
)
from stacklab.predictor.file.classes import Contents
from stacklab.predictor.file.loading import read_contents
from stacklab.predictor.file.manifest import FORMAT, FORMAT_VERSION, FileManifest, versions_of
from stacklab.predictor.file.objects import ObjectWriter
from stacklab.predictor.file.pickles import dump_pickle
from stacklab.predictor.several_targets import TrainedTargets
from stacklab.predictor.trained import TrainedStack

_LIBRARIES = {"stacklab", "numpy", "scipy", "pandas"}
_TOLERANCE = 1e-8


def save_predictor(
    predictor: TrainedStack, path: Path, real_rows: pd.DataFrame | None = None
) -> list[str]:
    """Write the file, and return what in it needs trust."""
    entries, pickled = _checked_entries(predictor, path, real_rows)
    files.write(path, pack(entries))
    return pickled


def save_targets(
    trained: TrainedTargets, path: Path, real_rows: Mapping[str, pd.DataFrame | None]
) -> list[str]:
    """As `save_predictor`. Each target's entries stand in a folder of their own."""
    manifest = FileManifest(
        format=FORMAT, version=FORMAT_VERSION, libraries={}, pickles={}, joint=trained.format
    )
    entries, pickled = {MANIFEST: manifest.model_dump_json(indent=2).encode()}, []
    for index, (target, stack) in enumerate(trained.stacks.items()):
        own, names = _checked_entries(stack, path, real_rows[target])
        entries |= {target_folder(index) + name: content for name, content in own.items()}
        pickled += names
    files.write(path, pack(entries))
    return list(dict.fromkeys(pickled))


def _checked_entries(
    predictor: TrainedStack, path: Path, real_rows: pd.DataFrame | None
) -> tuple[dict[str, bytes], list[str]]:
    """They have been loaded again, and predict as `predictor` does.

    That is checked on made-up rows and on `real_rows`. The real ones are not stored.
    """
    predictor, writer = _without_unneeded(predictor), ObjectWriter()
    pickled = _write_parts(predictor, writer)
    tables = [made_up := pd.DataFrame(columns := check.made_up_rows(predictor))]
    if real_rows is not None:  # they lack the columns that only members from the lab read
        others = made_up.drop(columns=real_rows.columns, errors="ignore")
        tables.append(real_rows.reset_index(drop=True).join(others))
    expected = [_expected(predictor, rows, may_vary=bool(pickled)) for rows in tables]
    entries = _entries(Contents(predictor, columns, expected[0]), writer, pickled)
    try:
        loaded, manifest = read_contents(entries, path, trust=True)
        if function := loaded.predictor.pipeline.derived.function:
            function.check()
        for rows, then in zip(tables, expected, strict=True):
            if then is not None:
                now = check.predict_rows(loaded.predictor, rows)
                if check.count_differing(now, then, _TOLERANCE):
                    raise RunError("It predicts differently from the run.")
    except StacklabError as error:
        raise RunError(f"{path} was not written, since it failed its check. {error}") from error
    return entries, [name for info in manifest.pickles.values() for name in info.holds]


def _without_unneeded(predictor: TrainedStack) -> TrainedStack:
    """Members of weight 0 keep their places, which the combiner counts on, but lose their fits."""
    stack = predictor.pipeline.stack
    layers = [
        {name: fits if label(name, number) in stack.needed else [] for name, fits in layer.items()}
        for number, layer in enumerate(stack.layers, 1)
    ]
    pipeline = replace(predictor.pipeline, stack=replace(stack, layers=layers))
    return replace(predictor, pipeline=pipeline)


def _expected(predictor: TrainedStack, rows: pd.DataFrame, *, may_vary: bool) -> Array | None:
    """A user's model may refuse these rows, or predict by chance."""
    with suppress(StacklabError):
        first = check.predict_rows(predictor, rows)
        second = check.predict_rows(predictor, rows) if may_vary else first
        return None if check.count_differing(second, first, _TOLERANCE) else first
    return None


def _entries(contents: Contents, writer: ObjectWriter, pickled: list[str]) -> dict[str, bytes]:
    writer.write(contents)
    pickles = {}
    if pickled:
        pickles[MODELS_PICKLE] = dump_pickle(writer.foreign, pickled)
    if writer.metric:
        name = contents.predictor.objective.metric.name.rpartition(":")[2]
        pickles[METRIC_PICKLE] = dump_pickle(writer.metric, [f"the metric {name} (only to score)"])
    boosters = {name.partition("/")[0] for name in writer.boosters}
    manifest = FileManifest(
        format=FORMAT,
        version=FORMAT_VERSION,
        libraries=versions_of(_LIBRARIES | boosters | {f"{name}-cpu" for name in boosters}),
        pickles={name: info for name, (_, info) in pickles.items()},
    )
    entries = {
        MANIFEST: manifest.model_dump_json(indent=2).encode(),
        OBJECTS: json.dumps(writer.objects, separators=(",", ":"), allow_nan=False).encode(),
    }
    for dtype, array in writer.arrays.items():
        np.save(packed := io.BytesIO(), array, allow_pickle=False)
        entries[f"arrays/{dtype}.npy"] = packed.getvalue()
    return entries | writer.boosters | {name: content for name, (content, _) in pickles.items()}


def _write_parts(predictor: TrainedStack, writer: ObjectWriter) -> list[str]:
    """Member by member, so as to name those that leave something to a pickle."""
    stack, named = predictor.pipeline.stack, []
    members = [
        (label(name, number), fits)
        for number, layer in enumerate(stack.layers, 1)
        for name, fits in layer.items()
    ]
    function = ("the features function", predictor.pipeline.derived.function)
    for name, part in [function, *members, ("the combiner", stack.final), ("the run", predictor)]:
        before = len(writer.foreign)
        writer.write(part)
        if objects := dict.fromkeys(map(_name_of, writer.foreign[before:])):
            named.append(f"{name} ({', '.join(objects)})")
    return named


def _name_of(value: Any) -> str:
    """That of an estimator's class, or of the function inside a FunctionTransformer."""
    value = value.estimator if isinstance(value, SklearnPredictor) else value
    value = value.function if isinstance(value, FittedFunction) else value
    return str(getattr(getattr(value, "func", None), "__name__", type(value).__name__))
