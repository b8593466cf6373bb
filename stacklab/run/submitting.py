"""From predictions to the bytes of a submission, and where those may be written."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from stacklab.engine.goal import Goal
from stacklab.errors import InputError
from stacklab.models.rows import Array

_DIGITS = 10
_NOT_TEXT = (".zip", ".gz", ".parquet", ".xlsx", ".xls", ".npy")


def final_answers(goal: Goal, predicted: Array, decision: Array | None) -> Array:
    """Rounded, since the last bits of a product depend on how many rows were multiplied at once."""
    answer = goal.answer(np.asarray(predicted, float), decision)
    if answer.dtype.kind != "f":
        return answer
    rounded = (float(f"{value:.{_DIGITS}g}") for value in answer.ravel().tolist())
    return np.fromiter(rounded, float, answer.size).reshape(answer.shape)


def check_out(out: Path, inputs: Iterable[Path], lab: Path, flag: str = "--out") -> None:
    """Refuse an output that would destroy something, or that could not be written."""
    try:
        for path in inputs:
            if out.exists() and path.exists() and out.samefile(path):
                raise InputError(f"{flag} {out} is one of the input files. Name another file.")
        if out.suffix.lower() in _NOT_TEXT:
            raise InputError(f"{flag} {out}: stacklab writes plain text, not {out.suffix} files.")
        if out.is_dir():
            raise InputError(f"{flag} {out} is a folder. Name a file in it.")
        if out.exists() and not out.is_file():  # a device or a pipe
            return
        owned = [lab.resolve() / name for name in ("lab.json", "runs", "fits", "models", "members")]
        if any(out.resolve().is_relative_to(path) for path in owned):
            raise InputError(f"{flag} {out} is among the lab's own files. Name another file.")
        folder = next(parent for parent in out.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{flag} {out} cannot be written: {folder} is not a writable folder.")
    except OSError as error:
        raise InputError(f"{flag} {out} cannot be written: {error.strerror}.") from None
