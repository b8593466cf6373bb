"""Fits, fitted models and members, each stored whole under its key."""

import hashlib
import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from stacklab import files
from stacklab.core import Array
from stacklab.data.dataset import ParseOptions, Schema
from stacklab.engine.fit import FitResult
from stacklab.errors import InputError
from stacklab.events import Record
from stacklab.lab import npz
from stacklab.lab.runs import Lab, RunFolder


class _FitRecord(Record):
    seconds: float
    chosen: dict[str, JsonValue]
    curve: list[tuple[int, float]]
    cut: int
    arrays: list[str]
    checksum: int  # of the fitted model's file
    has_model: bool = True  # a fit that only serves a score keeps none


class MemberRecord(Record):
    """What a member is, besides its predictions. One from outside has only a name."""

    name: str
    seconds: float = 0.0
    fits: tuple[str, ...] = ()
    models: tuple[str, ...] = ()  # the fits whose models predict new rows
    reads: Schema | None = None
    tested_on: dict[str, str] = {}  # noqa: RUF012 (test columns' hashes, by the training columns')
    versions: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    sources: dict[str, str] = {}  # noqa: RUF012 (a fingerprint for each reference to the user's code)
    code: Path | None = None  # where that code stands
    extra_rows: int | None = None  # how many --extra gave it; release 0.1 did not say
    seeds: int = 1  # each has an equal run of the fits
    apart_by: str = ""  # a hash of the groups that it was trained under
    made: dict[str, str] = {}  # noqa: RUF012 (hashes of the columns that --join and --features made)

    def fits_of_fold(self, index: int) -> tuple[str, ...]:
        """One for each seed."""
        return self.fits[index :: max(len(self.fits) // self.seeds, 1)]


def narrowed(schema: Schema, columns: Collection[str]) -> Schema:
    """The schema that reads only some of the features."""
    kinds = {name: kind for name, kind in schema.kinds.items() if name in columns}
    readings = {n: r for n, r in schema.readings.items() if n in kinds and r != ParseOptions()}
    return schema.model_copy(update={"kinds": kinds, "readings": readings})


@dataclass(frozen=True)
class Store:
    """With a run, it lists there all that the run uses, so that `clean` spares it."""

    lab: Lab
    run: RunFolder | None = None
    note: Callable[[str], None] = lambda _: None

    def has(self, key: str) -> bool:
        try:
            record = npz.load(self._fit_path(key), _FitRecord, ())[0]
        except (FileNotFoundError, npz.Damaged):
            return False
        return not record.has_model or self._model_path(key, record).exists()

    def load(self, key: str) -> FitResult | None:
        try:
            record, arrays = npz.load(self._fit_path(key), _FitRecord)
            if not set(record.arrays) <= set(arrays):
                raise npz.Damaged
            if record.has_model and self._model_bytes(key, record) is None:
                self.note("Some fitted models were cleaned away, and are trained again.")
                return None
        except FileNotFoundError:
            return None
        except npz.Damaged:
            self.note("Some stored fits were damaged, and are trained again.")
            return None
        self._mark_used([key])
        validation, test = arrays.get("held"), arrays.get("test")
        return FitResult(validation, test, record.seconds, record.chosen, record.curve, record.cut)

    def save(self, key: str, fit: FitResult, model: bytes) -> None:
        self._mark_used([key])
        arrays = {"held": fit.validation, "test": fit.test}
        record = _FitRecord(
            seconds=fit.seconds,
            chosen=fit.chosen,
            curve=fit.curve,
            cut=fit.cut,
            arrays=[name for name, array in arrays.items() if array is not None],
            checksum=zlib.crc32(model),
            has_model=bool(model),
        )
        # Pickles of one model may differ, so the checksum is in the name: two runs that store
        # the same fit at once cannot spoil each other's pair of files.
        if model:
            files.write(self._model_path(key, record), model)
        npz.save(self._fit_path(key), record, **arrays)

    def model(self, key: str) -> bytes | None:
        """A fitted model's pickle, unless it was removed or is damaged."""
        try:
            return self._model_bytes(key, npz.load(self._fit_path(key), _FitRecord, ())[0])
        except (FileNotFoundError, npz.Damaged):
            return None

    def save_member(self, key: str, record: MemberRecord, oof: Array, test: Array | None) -> bool:
        """False if the key holds other predictions, which stay: finished runs read them."""
        self._mark_used([key])
        try:
            stored = npz.load(self._member_path(key), MemberRecord)[1]
        except (FileNotFoundError, npz.Damaged):
            npz.save(self._member_path(key), record, oof=oof, test=test)
            return True
        same_test = test is None or np.array_equal(stored["test"], test)
        return same_test and np.array_equal(stored["oof"], oof, equal_nan=True)

    def member(self, key: str, *names: str) -> tuple[MemberRecord, dict[str, Array]]:
        """A member's record, and those of its arrays "oof" and "test" that are named."""
        try:
            record, arrays = npz.load(self._member_path(key), MemberRecord, names)
        except (FileNotFoundError, npz.Damaged):
            raise InputError(f"{self._member_path(key)} is missing or damaged.") from None
        self._mark_used([key, *record.fits])
        return record, arrays

    def members(self, folds_key: str) -> list[str]:
        """The keys of the members that share some rows and folds."""
        return sorted(path.stem for path in self.lab.folder.glob(f"members/{folds_key}-*.npz"))

    def embeddings(self, key: str, compute: Callable[[], Array]) -> Array:
        """Some texts' vectors, which are computed and kept unless the lab has them."""
        self._mark_used([key])
        path = self.lab.folder / "embeddings" / f"{key}.npz"
        try:
            return npz.load(path, Record, ["vectors"])[1]["vectors"]
        except (FileNotFoundError, npz.Damaged):
            npz.save(path, Record(), vectors=(vectors := compute()))
            return vectors

    def save_rows(self, rows: bytes) -> str:
        """Of a side table, or those that a features function saw. Runs share one copy."""
        self._mark_used([key := hashlib.sha256(rows).hexdigest()[:32]])
        if self.rows(key) is None:
            npz.save(self._rows_path(key), Record(), rows=np.frombuffer(rows, np.uint8))
        return key

    def rows(self, key: str) -> bytes | None:
        try:
            return npz.load(self._rows_path(key), Record)[1]["rows"].tobytes()
        except (FileNotFoundError, npz.Damaged):
            return None

    def _rows_path(self, key: str) -> Path:
        return self.lab.folder / "rows" / f"{key}.npz"

    def _model_bytes(self, key: str, record: _FitRecord) -> bytes | None:
        try:
            model = self._model_path(key, record).read_bytes()
        except FileNotFoundError:
            return None
        if zlib.crc32(model) != record.checksum:
            raise npz.Damaged
        return model

    def _mark_used(self, keys: Iterable[str]) -> None:
        if self.run:
            with files.write_errors(self.run.uses), self.run.uses.open("a") as file:
                file.write("".join(f"{key}\n" for key in keys))

    def _fit_path(self, key: str) -> Path:
        return self.lab.folder / "fits" / f"{key}.npz"

    def _model_path(self, key: str, record: _FitRecord) -> Path:
        return self.lab.folder / "models" / f"{key}.{record.checksum:08x}.pkl"

    def _member_path(self, key: str) -> Path:
        return self.lab.folder / "members" / f"{key}.npz"
