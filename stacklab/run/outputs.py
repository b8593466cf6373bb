"""The files that a command or the app writes. This module is light enough for the app."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stacklab import recipe
from stacklab.errors import InputError

_NOT_TEXT = (".zip", ".gz", ".parquet", ".xlsx", ".xls", ".npy")


def check_out(out: Path, inputs: Iterable[Path], lab: Path, flag: str = "--out") -> None:
    """Refuse a file of predictions that would destroy something, or could not be written."""
    check_writable(out, inputs, lab, named := f"{flag} {out}".lstrip())
    if out.is_file() and out.suffix.lower() in (".py", ".toml"):
        raise InputError(f"{named} holds code or a recipe. Name another file.")


def check_recipe_out(out: Path, lab: Path, flag: str = "--recipe") -> None:
    """A recipe may replace only another recipe, so no input file can be lost to it."""
    if os.path.isfile(out) and not _is_recipe(out):  # noqa: PTH113 (it never raises)
        raise InputError(
            f"{flag or 'That'} would replace {out}, which is not a recipe. Name a new .toml file."
        )
    check_writable(out, (), lab, f"{flag} {out}".lstrip())


def relative_paths(keys: Iterable[tuple[str, object]], folder: Path) -> dict[str, Any]:
    """The paths among a recipe's keys, as a recipe file in `folder` has to spell them."""
    start = folder.resolve()
    return recipe.changed_paths(keys, lambda path: Path(os.path.relpath(path.resolve(), start)))


def _is_recipe(path: Path) -> bool:
    try:
        return path.suffix.lower() == ".toml" and bool(recipe.load(path))
    except InputError:
        return False


def check_writable(
    out: Path, inputs: Iterable[Path], lab: Path, named: str, *, is_text: bool = True
) -> None:
    try:
        for path in inputs:
            if out.exists() and path.exists() and out.samefile(path):
                advice = ", or remove it if it is no sample" * (path.stem == "submission")
                raise InputError(f"{named} is one of the input files. Name another file{advice}.")
        if is_text and out.suffix.lower() in _NOT_TEXT:
            raise InputError(f"{named}: stacklab writes plain text, not {out.suffix} files.")
        if out.is_dir():
            raise InputError(f"{named} is a folder. Name a file in it.")
        if out.exists() and not out.is_file():  # a device or a pipe
            return
        owned = [lab.resolve() / name for name in ("lab.json", "runs", "fits", "models", "members")]
        if any(out.resolve().is_relative_to(path) for path in owned):
            raise InputError(f"{named} is among the lab's own files. Name another file.")
        folder = next(parent for parent in out.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{named} cannot be written: {folder} is not a writable folder.")
    except OSError as error:
        raise InputError(f"{named} cannot be written: {error.strerror}.") from None
