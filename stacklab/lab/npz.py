"""The lab's file for arrays: a plain .npz, whose checksums show damage, with a JSON record."""

import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from stacklab import files
from stacklab.core import Array
from stacklab.events import Record

R = TypeVar("R", bound=Record)


class Damaged(Exception):
    """An entry is there, but is not as it was written."""


def save(path: Path, record: Record, **arrays: Array | None) -> None:
    present: dict[str, Any] = {name: array for name, array in arrays.items() if array is not None}
    text = np.frombuffer(record.model_dump_json().encode(), np.uint8)
    with files.replacing(path) as file:
        np.savez(file, record=text, allow_pickle=False, **present)


def load(
    path: Path, kind: type[R], names: Iterable[str] | None = None
) -> tuple[R, dict[str, Array]]:
    """The record and the arrays: all, or those named. Raises FileNotFoundError or Damaged."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as entry:
                present = [name.removesuffix(".npy") for name in entry.namelist()]
                if len(present) != _count(file):
                    raise Damaged
                record = kind.model_validate_json(_array(entry, "record").tobytes())
                return record, {n: _array(entry, n) for n in (present if names is None else names)}
        except MemoryError:
            raise
        except Exception as error:  # damaged bytes make zipfile and numpy raise almost anything
            raise Damaged from error


def _array(entry: zipfile.ZipFile, name: str) -> Array:
    with entry.open(f"{name}.npy") as file:
        array: Array = np.lib.format.read_array(file)
        if file.read(1):  # the checksum is tested at the end, which a damaged shape never reaches
            raise Damaged
    return array


def _count(file: BinaryIO) -> int:
    """How many files a zip's last record says it has. Damage to its directory can hide some."""
    file.seek(-12, os.SEEK_END)
    return int.from_bytes(file.read(2), "little")
