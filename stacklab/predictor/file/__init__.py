"""Writing and reading a predictor file. docs/predictor-file.md describes the format."""

import io
import json
import os
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from stacklab import files
from stacklab.core import Array
from stacklab.engine.cache_keys import installed
from stacklab.errors import InputError, RunError, StacklabError, printable
from stacklab.events import Record, label
from stacklab.lab.saved_metric import LoadedOnUse
from stacklab.models.learners.estimator import SklearnPredictor
from stacklab.predictor.file import archive, check
from stacklab.predictor.file.classes import FORMAT_VERSION, Contents
from stacklab.predictor.file.objects import ObjectReader, ObjectWriter, UnknownPart
from stacklab.predictor.file.pickles import PickleInfo, dump_pickle, load_pickle
from stacklab.predictor.model import StackPredictor

_FORMAT = "stacklab predictor"
_MANIFEST, _OBJECTS, _MODELS, _METRIC = "stacklab.json", "objects.json", "models.pkl", "metric.pkl"
_LIBRARIES = ("stacklab", "numpy", "scipy", "pandas")
_TRUST = "If you trust whoever made the file, pass --trust, or trust=True in Python."
_EXPORT_TOLERANCE, _LOAD_TOLERANCE = 1e-8, 1e-4
_STRAY_ROWS = 2  # under other libraries, a last digit may cross a split or settle a tie


class _Manifest(Record):
    format: str
    version: int
    libraries: dict[str, str | None]  # the versions that wrote it
    pickles: dict[str, PickleInfo]  # by entry


def save_predictor(
    predictor: StackPredictor, path: Path, check_rows: pd.DataFrame | None = None
) -> list[str]:
    """Write the file, and return what in it needs trust.

    It replaces `path` only once it has been loaded again and predicts as `predictor` does, on
    made-up rows and on `check_rows`. Those are not stored.
    """
    predictor = _without_unneeded(predictor)
    made_up = pd.DataFrame(columns := check.made_up_rows(predictor))
    checks = [(made_up, _repeatable_predictions(predictor, made_up))]
    if check_rows is not None:  # they lack the columns that only members from the lab read
        real = check_rows.reset_index(drop=True)
        real = real.join(made_up.drop(columns=real.columns, errors="ignore"))
        checks.append((real, _repeatable_predictions(predictor, real)))
    entries, manifest = _entries(Contents(predictor, columns, checks[0][1]))
    content = archive.pack(entries)
    try:
        loaded = _read(io.BytesIO(content), path, trust=True)[0].predictor
        for rows, then in checks:
            if then is None:
                continue
            now = check.predict_rows(loaded, rows)
            if check.count_differing(now, then, _EXPORT_TOLERANCE):
                raise RunError("It predicts differently from the run.")
    except StacklabError as error:
        raise RunError(f"{path} was not written, since it failed its check. {error}") from error
    files.write(path, content)
    return [name for info in manifest.pickles.values() for name in info.holds]


def load(path: str | os.PathLike[str], trust: bool = False) -> StackPredictor:
    """Load a file that `stacklab export --predictor` or `run.save` wrote.

    Without `trust`, no code from the file runs. Some models need a pickle, which can run any
    code, so a file that holds one of those loads only with `trust=True`.
    """
    notes: list[str] = []
    predictor = load_predictor(Path(path).expanduser(), trust, notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return predictor


def load_predictor(
    path: Path, trust: bool = False, notes: list[str] | None = None
) -> StackPredictor:
    try:
        with path.open("rb") as file:
            contents, manifest = _read(file, path, trust=trust)
    except OSError as error:
        raise InputError(f"Cannot read the predictor file {path}: {error.strerror}.") from None
    if (note := _check_loaded(contents, manifest, path)) and notes is not None:
        notes.append(note)
    return contents.predictor


def is_predictor_file(path: Path) -> bool:
    """By its first entry's name, so that a file whose end is lost counts too."""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(30 + len(_MANIFEST))
        return start.startswith(b"PK") and start.endswith(_MANIFEST.encode())
    return False


def _without_unneeded(predictor: StackPredictor) -> StackPredictor:
    """Members of weight 0 keep their places, which the combiner counts on, but lose their fits."""
    stack = predictor.pipeline.stack
    needed = stack.needed
    layers = [
        {name: fits if label(name, number) in needed else [] for name, fits in layer.items()}
        for number, layer in enumerate(stack.layers, 1)
    ]
    pipeline = replace(predictor.pipeline, stack=replace(stack, layers=layers))
    return replace(predictor, pipeline=pipeline)


def _repeatable_predictions(predictor: StackPredictor, rows: pd.DataFrame) -> Array | None:
    """A user's model may refuse these rows, or predict by chance."""
    with suppress(StacklabError), warnings.catch_warnings(action="ignore"):
        first, second = (check.predict_rows(predictor, rows) for _ in range(2))
        return None if check.count_differing(second, first, _EXPORT_TOLERANCE) else first
    return None


def _entries(contents: Contents) -> tuple[dict[str, bytes], _Manifest]:
    writer, stack = ObjectWriter(), contents.predictor.pipeline.stack
    parts: dict[str, Any] = {
        label(name, number): fits
        for number, layer in enumerate(stack.layers, 1)
        for name, fits in layer.items()
    }
    pickled = []
    for name, part in [*parts.items(), ("the combiner", stack.final), ("the run", contents)]:
        before = len(writer.foreign)
        writer.write(part)
        if classes := dict.fromkeys(map(_class_name, writer.foreign[before:])):
            pickled.append(f"{name} ({', '.join(classes)})")
    pickles = {}
    if writer.foreign:
        pickles[_MODELS] = _pickle(writer.foreign, pickled)
    if writer.metric:
        metric = f"the metric {contents.predictor.objective.metric.name} (only to score)"
        pickles[_METRIC] = _pickle(writer.metric, [metric])
    libraries = [*_LIBRARIES, *(name.partition("/")[0] for name in writer.boosters)]
    manifest = _Manifest(
        format=_FORMAT,
        version=FORMAT_VERSION,
        libraries={name: installed(name) for name in libraries},
        pickles={name: info for name, (_, info) in pickles.items()},
    )
    entries = {
        _MANIFEST: manifest.model_dump_json(indent=2).encode(),
        _OBJECTS: json.dumps(writer.objects, separators=(",", ":"), allow_nan=False).encode(),
    }
    for dtype, array in writer.arrays.items():
        np.save(packed := io.BytesIO(), array, allow_pickle=False)
        entries[f"arrays/{dtype}.npy"] = packed.getvalue()
    entries |= writer.boosters | {name: content for name, (content, _) in pickles.items()}
    return entries, manifest


def _class_name(value: Any) -> str:
    return type(value.estimator if isinstance(value, SklearnPredictor) else value).__name__


def _pickle(value: Any, holds: list[str]) -> tuple[bytes, PickleInfo]:
    try:
        return dump_pickle(value, holds)
    except Exception as error:  # a user's object may raise anything
        raise RunError(f"Cannot store {', '.join(holds)}: {_one_line(error)}") from error


def _read(file: BinaryIO, path: Path, *, trust: bool) -> tuple[Contents, _Manifest]:
    with _refusing(path):
        entries = _unzip(file, path)
        manifest = _read_manifest(entries[_MANIFEST])
        arrays = {
            Path(name).stem: np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
            for name, content in entries.items()
            if name.startswith("arrays/") and name.endswith(".npy")
        }
        pickles = {name: entries[name] for name in manifest.pickles}

        def unpickle(name: str) -> Any:
            return _unpickle(pickles[name], manifest.pickles[name], trust=trust)

        @cache
        def users_metric() -> Any:
            with _refusing(path, "Cannot score with"):
                return unpickle(_METRIC)

        foreign = unpickle(_MODELS) if _MODELS in pickles else []
        reader = ObjectReader(arrays, entries.__getitem__, foreign, LoadedOnUse(users_metric))
        contents = reader.read_all(json.loads(entries[_OBJECTS]))
        if not isinstance(contents, Contents) or not isinstance(contents.predictor, StackPredictor):
            raise ValueError("it holds no predictor")
    return contents, manifest


def _unzip(file: BinaryIO, path: Path) -> Mapping[str, bytes]:
    size = file.seek(0, os.SEEK_END)
    if zipfile.is_zipfile(file) and _MANIFEST in (zipped := zipfile.ZipFile(file)).namelist():
        return archive.unpack(zipped, size)
    if is_predictor_file(path):
        raise ValueError("its end is missing or changed")
    raise InputError("It is not a predictor file. `stacklab export --predictor` writes those.")


def _read_manifest(content: bytes) -> _Manifest:
    keys = json.loads(content)
    if keys["format"] != _FORMAT:
        raise ValueError("it names another format")
    if keys["version"] > FORMAT_VERSION:  # then the other keys may be anything
        raise InputError(
            f"It has version {keys['version']} of the format, and this stacklab reads up to "
            f"version {FORMAT_VERSION}. Upgrade stacklab."
        )
    return _Manifest.model_validate(keys)


def _unpickle(content: bytes, info: PickleInfo, *, trust: bool) -> Any:
    holds = ", ".join(info.holds)
    if not trust:
        raise InputError(f"It holds a pickle, and loading that can run any code: {holds}. {_TRUST}")
    try:
        return load_pickle(content, info)
    except StacklabError:
        raise
    except Exception as error:  # a user's object, or another version of a library
        problem = f"{holds} did not load ({_one_line(error)})."
        raise InputError(f"{problem} {_changes(info.libraries)}".strip()) from error


@contextmanager
def _refusing(path: Path, action: str = "Cannot load") -> Iterator[None]:
    """Whatever is wrong with a file becomes one error that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(printable(f"{action} {path}. {error}")) from error.__cause__
    except UnknownPart as error:
        problem = f"It has an unknown {error}, so it is damaged or needs a newer stacklab."
        raise InputError(printable(f"{action} {path}. {problem}")) from None
    except StacklabError:
        raise
    except Exception as error:  # zipfile, NumPy, pydantic and the boosters each raise several kinds
        problem = f"It is damaged ({_one_line(error)}). Copy or export it again."
        raise InputError(printable(f"{action} {path}. {problem}")) from None


def _check_loaded(contents: Contents, manifest: _Manifest, path: Path) -> str | None:
    """Refuse a predictor that no longer predicts as it did, or return a note if none can tell."""
    models = manifest.pickles.get(_MODELS)
    changes = _changes(manifest.libraries | (models.libraries if models else {}))
    if not (changes or models):
        return None
    if (then := contents.check_predictions) is None:
        return changes and f"{path} has no rows on which to check its models. {changes}"
    with _refusing(path):
        try:
            now = check.predict_rows(contents.predictor, pd.DataFrame(contents.check_rows))
        except StacklabError as error:
            raise InputError(f"{error} {changes}".strip()) from error
        if check.count_differing(now, then, _LOAD_TOLERANCE) > _STRAY_ROWS:
            raise InputError(f"Here it predicts its check rows differently. {changes}".strip())
    return None


def _changes(libraries: Mapping[str, str | None]) -> str:
    """A sentence about the libraries whose versions differ here, if any do."""
    changed = [
        f"{name} {then} (here {installed(name) or 'missing'})"
        for name, then in libraries.items()
        if installed(name) != then
    ]
    return f"It was written with {', '.join(changed)}." if changed else ""


def _one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]
