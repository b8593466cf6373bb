"""A few rows kept with each run, on which its models must still predict what they did."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stacklab.core import Array
from stacklab.core.feature_table import FeatureTable
from stacklab.data.dataset import Dataset
from stacklab.data.load import read_rows
from stacklab.data.sources import find_sources
from stacklab.engine.cache_keys import column_hash, installed
from stacklab.errors import InputError, StacklabError
from stacklab.events import Record
from stacklab.lab import npz
from stacklab.lab.artifacts import STACK, RunArtifacts
from stacklab.lab.saved_model import SavedModel
from stacklab.lab.store import MemberRecord
from stacklab.user_code.modules import is_unchanged

_FILE = "check.npz"
_BOOSTER = b"max_feature_idx="  # in LightGBM's text format for a model
_ROWS = 64
_TOLERANCE = 1e-4  # of a probability, or of the target's standard deviation


class _CheckRecord(Record):
    labels: list[str] = []  # noqa: RUF012 (without a test file: those whose predictions follow)


@dataclass(frozen=True)
class _Reference:
    """Some rows, and what the members and the stack predicted for them."""

    rows: pd.DataFrame  # without columns, if only the predictions are left
    predictions: dict[str, Array]

    def __getitem__(self, indexes: Array) -> "_Reference":
        predictions = {label: values[indexes] for label, values in self.predictions.items()}
        return _Reference(self.rows.iloc[indexes], predictions)


def save_check_rows(artifacts: RunArtifacts, data: Dataset) -> None:
    """Test rows cost nothing, since their predictions are stored. Others are predicted now."""
    table = data.features if data.test is None else data.test
    indexes = _evenly_spaced(len(table))
    rows, predictions = table.iloc[indexes].reset_index(drop=True), {}
    if data.test is None:
        with suppress(Exception):  # `predict` meets the same error, and reports it
            model = SavedModel(artifacts, keep_loaded=False)
            predictions = _predictions(model, _Reference(rows, {}))
    rows.to_feather(packed := io.BytesIO())
    npz.save(
        artifacts.run.folder / _FILE,
        _CheckRecord(labels=list(predictions)),
        rows=np.frombuffer(packed.getvalue(), np.uint8),
        places=indexes,
        predictions=np.array(list(predictions.values())),
    )


def load_checked_model(
    artifacts: RunArtifacts, notes: list[str], also_needed: Iterable[str] = ()
) -> SavedModel:
    """The run's models, unless they no longer predict as they did."""
    libraries, code = _changes(artifacts)
    changes = ", ".join([*libraries, *code])
    since = f"Changed since the run {artifacts.run.id}: {changes}."
    has_check_rows = bool(artifacts.manifest.checksums)
    reference = (
        _load_reference(artifacts) if has_check_rows else _rebuild_for_0_1(artifacts, changes)
    )

    def refusal(problem: str) -> InputError:
        other_file = f"A file of {artifacts.run.id}, or one that it reads, differs."
        cause = since if changes else other_file
        retrain = f"stacklab --batch --config {artifacts.run.repeat} --lab NEW"
        return InputError(f"{cause} {problem}. Restore that, or train afresh: {retrain}")

    try:
        model = SavedModel(artifacts, also_needed=also_needed)
        now = _predictions(model, reference) if reference else {}
    except StacklabError:
        raise
    except Exception as error:  # a user's model, or another version of a library
        raise refusal(f"Its models cannot predict ({error})".replace("\n", " ")) from None
    if reference and (differing := _differing(artifacts, now, reference)):
        label = differing[0]
        joined = [member.label for member in artifacts.result.models if member.source == "stored"]
        if not changes and _depends_on_batch(model, reference, now):
            notes.append(f"What {label} predicts for a row depends on chance or on other rows.")
        elif not changes and label in joined:
            raise InputError(
                f"The stored {label} was trained on other values than the run {artifacts.run.id} "
                "read, so one file cannot serve both. Train it again, without --from-lab."
            )
        else:
            raise refusal(f"Now {label} predicts the stored rows differently")
    elif changes and reference and _can_check_all(model, reference):
        notes.append(f"{since} The models still predict {len(reference.rows)} rows as they did.")
    elif code:
        raise refusal("The run keeps no rows on which to check its models")
    elif changes:
        notes.append(f"{since} The run keeps no rows on which to check its models.")
    return model


def check_rows(artifacts: RunArtifacts) -> pd.DataFrame | None:
    """The rows that the run keeps, or for a run of release 0.1 some of its test file."""
    if artifacts.manifest.checksums:
        reference = _load_reference(artifacts)
        return reference.rows if reference else None
    test = _unchanged_test(artifacts)
    return None if test is None else test.iloc[_evenly_spaced(len(test))]


def _evenly_spaced(rows: int) -> Array:
    return np.linspace(0, rows - 1, min(rows, _ROWS)).astype(int)


def _load_reference(artifacts: RunArtifacts) -> _Reference | None:
    try:
        record, arrays = npz.load(artifacts.run.folder / _FILE, _CheckRecord)
    except (FileNotFoundError, npz.Damaged):
        raise artifacts.damaged(_FILE) from None
    rows = pd.read_feather(io.BytesIO(arrays["rows"].tobytes()))
    if artifacts.has_test:
        return _of_test_rows(artifacts, rows, arrays["places"])
    predictions = dict(zip(record.labels, arrays["predictions"], strict=True))
    return _Reference(rows, predictions) if predictions else None


def _rebuild_for_0_1(artifacts: RunArtifacts, changes: str) -> _Reference | None:
    """Release 0.1 kept no rows, but the steps above the first layer read only predictions."""
    if not artifacts.has_test:
        return None
    indexes = _evenly_spaced(len(artifacts.test(STACK)))
    needs_rows = changes or artifacts.recipe.passthrough
    if needs_rows and (test := _unchanged_test(artifacts)) is not None:
        return _of_test_rows(artifacts, test.iloc[indexes], indexes)
    if artifacts.recipe.passthrough:
        return None
    return _of_test_rows(artifacts, pd.DataFrame(index=indexes), indexes)


def _unchanged_test(artifacts: RunArtifacts) -> pd.DataFrame | None:
    records = artifacts.records[0].values()
    hashes = {column for record in records for column in record.tested_on.values()}
    with suppress(StacklabError):
        if source := find_sources(artifacts.recipe).test:
            chunks = read_rows(source.path, artifacts.schema, artifacts.recipe)
            test = pd.concat([frame for _, frame in chunks] or [pd.DataFrame()])
            if test.size and all(column_hash(column) in hashes for _, column in test.items()):
                return test
    return None


def _of_test_rows(artifacts: RunArtifacts, rows: pd.DataFrame, indexes: Array) -> _Reference:
    predictions = {name: artifacts.test(name)[indexes] for name in (*artifacts.labels, STACK)}
    return _Reference(rows, predictions)


def _predictions(model: SavedModel, then: _Reference) -> dict[str, Array]:
    """What each step predicts now, from what the step below it predicted then.

    Were it passed up, noise in the last digits could cross a tree's split or change a rank.
    """
    stack, table, now = model.stack(), FeatureTable.of(then.rows), {}
    unknown = np.zeros((len(table), *model.artifacts.objective.problem.shape))
    checked = stack.needed | model.also_needed.intersection(then.predictions)
    for layer, records in enumerate(model.artifacts.records, 1):
        for label in filter(checked.__contains__, records):
            if layer == 1 and not _can_check(model, records[label], then):
                now[label] = then.predictions.get(label, unknown)
            else:
                below = {name: then.predictions.get(name, values) for name, values in now.items()}
                now[label] = stack.member_predictions(table, [label], below)[label]
    return now | {STACK: stack.predict(table, now | then.predictions)}


def _can_check(model: SavedModel, record: MemberRecord, reference: _Reference) -> bool:
    """The rows are kept as this run read them, which a member from the lab may not have."""
    same_schema = model.schema_of(record) is model.artifacts.schema
    return bool(record.models and reference.rows.size and same_schema)


def _can_check_all(model: SavedModel, reference: _Reference) -> bool:
    records = model.artifacts.records[0].values()
    has_predictions = model.also_needed.issubset(reference.predictions)
    return has_predictions and all(_can_check(model, record, reference) for record in records)


def _differing(artifacts: RunArtifacts, now: dict[str, Array], then: _Reference) -> list[str]:
    scale = artifacts.targets.target.std() if artifacts.objective.learns == "regression" else 1.0
    return [
        label
        for label, values in now.items()
        if label not in then.predictions
        or values.shape != then.predictions[label].shape
        or not np.allclose(values, then.predictions[label], rtol=1e-12, atol=_TOLERANCE * scale)
    ]


def _depends_on_batch(model: SavedModel, reference: _Reference, now: dict[str, Array]) -> bool:
    """Whether a row's prediction depends on the batch, or on chance.

    Rounding may settle a tie of neighbours, and a user's code may set rows against each other.
    """
    rows = len(reference.rows)
    batches = [*np.array_split(np.arange(rows), min(rows, 8)), np.arange(rows).repeat(9)]
    whole = _Reference(reference.rows, now)
    return any(
        _differing(model.artifacts, _predictions(model, reference[b]), whole[b]) for b in batches
    )


def _changes(artifacts: RunArtifacts) -> tuple[list[str], list[str]]:
    """The libraries that the run's models use, and the user's code, where they differ from then."""
    records = [record for layer in artifacts.records for record in layer.values()]
    versions = {pair for record in records for pair in _libraries(artifacts, record)}
    if artifacts.manifest.checksums:  # release 0.1 listed every library for the combiner
        versions |= artifacts.manifest.versions.items()
    sources = {pair for record in records for pair in record.sources.items()}
    sources |= artifacts.manifest.sources.items()
    libraries = [
        f"{name} {then} (now {installed(name) or 'missing'})"
        for name, then in sorted(versions)
        if installed(name) != then
    ]
    edited = {name for name, fingerprint in sources if not is_unchanged(name, fingerprint)}
    return libraries, [f"the code of {name}" for name in sorted(edited)]


def _libraries(artifacts: RunArtifacts, record: MemberRecord) -> Iterator[tuple[str, str]]:
    """Those that it predicts with. Optuna only helps to train, and LightGBM may too."""
    for name, then in record.versions.items():
        if name == "lightgbm" and installed(name) != then:
            if _BOOSTER in (artifacts.store.model(record.models[0]) or b""):
                yield name, then
        elif name != "optuna":
            yield name, then
