"""A few rows kept with each run, on which its models must still predict what they did."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stacklab.data.dataset import Dataset
from stacklab.data.load import read_rows
from stacklab.data.sources import find_sources
from stacklab.engine.keys import column_hash, installed
from stacklab.errors import InputError, StacklabError
from stacklab.events import Record
from stacklab.lab import entries
from stacklab.lab.archive import STACK, Archive
from stacklab.lab.saved_model import SavedModel
from stacklab.lab.store import MemberRecord
from stacklab.models.columns import Columns
from stacklab.models.imports import is_unchanged
from stacklab.models.rows import Array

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

    def __getitem__(self, places: Array) -> "_Reference":
        predictions = {label: values[places] for label, values in self.predictions.items()}
        return _Reference(self.rows.iloc[places], predictions)


def keep_rows(archive: Archive, data: Dataset) -> None:
    """Test rows cost nothing, since their predictions are stored. Others are predicted now."""
    table = data.features if data.test is None else data.test
    places = _spread(len(table))
    rows, predictions = table.iloc[places].reset_index(drop=True), {}
    if data.test is None:
        with suppress(Exception):  # `predict` meets the same fault, and tells it
            predictions = _predictions(SavedModel(archive), _Reference(rows, {}), frugal=True)
    rows.to_feather(packed := io.BytesIO())
    entries.save(
        archive.run.folder / _FILE,
        _CheckRecord(labels=list(predictions)),
        rows=np.frombuffer(packed.getvalue(), np.uint8),
        places=places,
        predictions=np.array(list(predictions.values())),
    )


def checked_model(archive: Archive, notes: list[str]) -> SavedModel:
    """The run's models, unless they no longer predict as they did."""
    libraries, code = _changes(archive)
    changes = ", ".join([*libraries, *code])
    since = f"Changed since the run {archive.run.id}: {changes}."
    reference = _stored(archive) if archive.manifest.checksums else _recovered(archive, changes)

    def refusal(trouble: str) -> InputError:
        cause = since if changes else f"A file of {archive.run.id}, or one that it reads, differs."
        retrain = f"stacklab --batch --config {archive.run.repeat} --lab NEW"
        return InputError(f"{cause} {trouble}. Restore that, or train afresh: {retrain}")

    try:
        model = SavedModel(archive)
        now = _predictions(model, reference) if reference else {}
    except StacklabError:
        raise
    except Exception as error:  # a user's model, or another version of a library
        raise refusal(f"Its models cannot predict ({error})".replace("\n", " ")) from None
    if reference and (differing := _differing(archive, now, reference)):
        label = differing[0]
        joined = [member.label for member in archive.result.models if member.source == "stored"]
        if not changes and _is_unsteady(model, reference, now):
            notes.append(f"What {label} predicts for a row depends on chance or on other rows.")
        elif not changes and label in joined:
            raise InputError(
                f"The stored {label} was trained on other values than the run {archive.run.id} "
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


def _spread(rows: int) -> Array:
    return np.linspace(0, rows - 1, min(rows, _ROWS)).astype(int)


def _stored(archive: Archive) -> _Reference | None:
    try:
        record, arrays = entries.load(archive.run.folder / _FILE, _CheckRecord)
    except (FileNotFoundError, entries.Damaged):
        raise archive.damaged(_FILE) from None
    rows = pd.read_feather(io.BytesIO(arrays["rows"].tobytes()))
    if archive.has_test:
        return _of_test_rows(archive, rows, arrays["places"])
    predictions = dict(zip(record.labels, arrays["predictions"], strict=True))
    return _Reference(rows, predictions) if predictions else None


def _recovered(archive: Archive, changes: str) -> _Reference | None:
    """Release 0.1 kept no rows, but the steps above the first layer read only predictions."""
    if not archive.has_test:
        return None
    places = _spread(len(archive.test(STACK)))
    if (changes or archive.recipe.passthrough) and (test := _unchanged_test(archive)) is not None:
        return _of_test_rows(archive, test.iloc[places], places)
    if archive.recipe.passthrough:
        return None
    return _of_test_rows(archive, pd.DataFrame(index=places), places)


def _unchanged_test(archive: Archive) -> pd.DataFrame | None:
    hashes = {then for record in archive.records[0].values() for then in record.tested_on.values()}
    with suppress(StacklabError):
        if source := find_sources(archive.recipe).test:
            chunks = read_rows(source.path, archive.schema, archive.recipe)
            test = pd.concat([frame for _, frame in chunks] or [pd.DataFrame()])
            if test.size and all(column_hash(column) in hashes for _, column in test.items()):
                return test
    return None


def _of_test_rows(archive: Archive, rows: pd.DataFrame, places: Array) -> _Reference:
    return _Reference(rows, {name: archive.test(name)[places] for name in (*archive.labels, STACK)})


def _predictions(model: SavedModel, then: _Reference, *, frugal: bool = False) -> dict[str, Array]:
    """What each step predicts now, from what the step below it predicted then.

    Were it passed up, noise in the last digits could cross a tree's split or change a rank.
    """
    table, found = Columns.of(then.rows), {}
    unknown = np.zeros((len(table), *model.archive.goal.problem.shape))

    def first(label: str, record: MemberRecord) -> Array:
        if _can_check(model, record, then):
            return model.first_layer(record, table)
        return then.predictions.get(label, unknown)

    def passed_on(label: str, predicted: Array) -> Array:
        found[label] = predicted
        if frugal:
            model.loaded.clear()
        return then.predictions.get(label, predicted)

    found[STACK] = model.predicted(first, table, passed_on=passed_on)
    return found


def _can_check(model: SavedModel, record: MemberRecord, reference: _Reference) -> bool:
    """The rows are kept as this run read them, which a member from the lab may not have."""
    return bool(record.models and reference.rows.size) and (
        model.schema_of(record) is model.archive.schema
    )


def _can_check_all(model: SavedModel, reference: _Reference) -> bool:
    return all(_can_check(model, record, reference) for record in model.records[0].values())


def _differing(archive: Archive, now: dict[str, Array], then: _Reference) -> list[str]:
    scale = archive.rows.target.std() if archive.goal.learns == "regression" else 1.0
    return [
        label
        for label, values in now.items()
        if label not in then.predictions
        or values.shape != then.predictions[label].shape
        or not np.allclose(values, then.predictions[label], rtol=1e-12, atol=_TOLERANCE * scale)
    ]


def _is_unsteady(model: SavedModel, reference: _Reference, now: dict[str, Array]) -> bool:
    """Whether a row's prediction depends on the batch, or on chance.

    Rounding may settle a tie of neighbours, and a user's code may set rows against each other.
    """
    rows = len(reference.rows)
    batches = [*np.array_split(np.arange(rows), min(rows, 8)), np.arange(rows).repeat(9)]
    whole = _Reference(reference.rows, now)
    return any(
        _differing(model.archive, _predictions(model, reference[b]), whole[b]) for b in batches
    )


def _changes(archive: Archive) -> tuple[list[str], list[str]]:
    """The libraries that the run's models use, and the user's code, where they differ from then."""
    records = [record for layer in archive.records for record in layer.values()]
    versions = {pair for record in records for pair in _libraries(archive, record)}
    if archive.manifest.checksums:  # release 0.1 listed every library for the combiner
        versions |= archive.manifest.versions.items()
    sources = {pair for record in records for pair in record.sources.items()}
    sources |= archive.manifest.sources.items()
    libraries = [
        f"{name} {then} (now {installed(name) or 'missing'})"
        for name, then in sorted(versions)
        if installed(name) != then
    ]
    edited = {name for name, stamp in sources if not is_unchanged(name, stamp)}
    return libraries, [f"the code of {name}" for name in sorted(edited)]


def _libraries(archive: Archive, record: MemberRecord) -> Iterator[tuple[str, str]]:
    """Those that it predicts with. Optuna only helps to train, and LightGBM may too."""
    for name, then in record.versions.items():
        if name == "lightgbm" and installed(name) != then:
            if _BOOSTER in (archive.store.model(record.models[0]) or b""):
                yield name, then
        elif name != "optuna":
            yield name, then
