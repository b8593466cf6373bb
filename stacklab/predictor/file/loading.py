"""Loading a predictor file. Whatever is wrong with it becomes one error that names it."""

import io
import json
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stacklab.errors import InputError, StacklabError, first_line, printable
from stacklab.lab.saved_metric import LoadedOnUse
from stacklab.predictor.file import check
from stacklab.predictor.file.archive import (
    MANIFEST,
    METRIC_PICKLE,
    MODELS_PICKLE,
    OBJECTS,
    target_folder,
    unpack,
)
from stacklab.predictor.file.classes import Contents
from stacklab.predictor.file.manifest import FileManifest, describe_changes, read_manifest
from stacklab.predictor.file.objects import ObjectReader, UnknownPart
from stacklab.predictor.file.pickles import load_pickle
from stacklab.predictor.model import StackPredictor
from stacklab.predictor.multi_target_model import MultiTargetPredictor, predictor_for
from stacklab.predictor.several_targets import Trained, TrainedTargets
from stacklab.predictor.trained import TrainedStack

_TOLERANCE = 1e-4
_STRAY_ROWS = 2  # under other libraries, a last digit may cross a split or settle a tie


def load(
    path: str | os.PathLike[str], trust: bool = False
) -> StackPredictor | MultiTargetPredictor:
    """Load a file that `stacklab export --predictor` or `run.save` wrote.

    Without `trust`, no code from the file runs. Some models need a pickle, which can run any
    code, so a file that holds one of those loads only with `trust=True`.
    """
    predictor = load_predictor(Path(path).expanduser(), trust, notes := list[str]())
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return predictor_for(predictor)


def load_predictor(path: Path, trust: bool, notes: list[str]) -> Trained:
    try:
        with path.open("rb") as file, _refusing(f"Cannot load {path}."):
            entries = unpack(file)
            joint = read_manifest(entries[MANIFEST]).joint
    except OSError as error:
        raise InputError(f"Cannot read the predictor file {path}: {error.strerror}.") from None
    if joint is None:
        return _load_stack(entries, path, trust, notes)
    stacks = {}
    for index, target in enumerate(joint.targets):
        folder = target_folder(index)
        own = {
            n.removeprefix(folder): entry for n, entry in entries.items() if n.startswith(folder)
        }
        stacks[target] = _load_stack(own, path, trust, notes)
    return TrainedTargets(stacks, joint)


def _load_stack(
    entries: Mapping[str, bytes], path: Path, trust: bool, notes: list[str]
) -> TrainedStack:
    """With pickled models or under other libraries, it must first predict its check rows."""
    contents, manifest = read_contents(entries, path, trust=trust)
    models = manifest.pickles.get(MODELS_PICKLE)
    changes = describe_changes(manifest.libraries | (models.libraries if models else {}))
    if contents.check_predictions is None:
        if changes:
            notes.append(printable(f"{path} has no rows on which to check its models. {changes}"))
    elif changes or models:
        with _refusing(f"Cannot load {path}."):
            _check_predictions(contents, changes)
    return contents.predictor


def read_contents(
    entries: Mapping[str, bytes], path: Path, *, trust: bool
) -> tuple[Contents, FileManifest]:
    with _refusing(f"Cannot load {path}."):
        manifest = read_manifest(entries[MANIFEST])
        arrays = {
            Path(name).stem: np.lib.format.read_array(io.BytesIO(entry), allow_pickle=False)
            for name, entry in entries.items()
            if name.startswith("arrays/") and name.endswith(".npy")
        }
        pickles = {name: (entries[name], info) for name, info in manifest.pickles.items()}

        @cache
        def users_metric() -> Any:
            with _refusing(f"Cannot score with {path}."):
                return load_pickle(*pickles[METRIC_PICKLE], trust=trust)

        foreign = []
        if MODELS_PICKLE in pickles:
            foreign = load_pickle(*pickles[MODELS_PICKLE], trust=trust)
        reader = ObjectReader(arrays, entries, foreign, LoadedOnUse(users_metric))
        contents = reader.read_all(json.loads(entries[OBJECTS]))
        if not isinstance(contents, Contents) or not isinstance(contents.predictor, TrainedStack):
            raise ValueError("it holds no predictor")
    return contents, manifest


def _check_predictions(contents: Contents, changes: str) -> None:
    assert contents.check_predictions is not None
    try:
        now = check.predict_rows(contents.predictor, pd.DataFrame(contents.check_rows))
    except StacklabError as error:
        raise InputError(f"{error} {changes}".strip()) from error
    if check.count_differing(now, contents.check_predictions, _TOLERANCE) > _STRAY_ROWS:
        raise InputError(f"Here it predicts its check rows differently. {changes}".strip())


@contextmanager
def _refusing(opening: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(printable(f"{opening} {error}")) from error.__cause__
    except UnknownPart as error:
        problem = f"It has an unknown {error}, so it is damaged or needs a newer stacklab."
        raise InputError(printable(f"{opening} {problem}")) from None
    except StacklabError:
        raise
    except Exception as error:  # zipfile, NumPy, pydantic and the boosters each raise several kinds
        problem = f"It is damaged ({first_line(error)}). Copy or export it again."
        raise InputError(printable(f"{opening} {problem}")) from None
