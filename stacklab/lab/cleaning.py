"""What a lab's files take, and which of them no kept run needs."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stacklab.errors import InputError, RunError
from stacklab.files import PARTIAL
from stacklab.lab.runs import Lab, Run

SHELVES = ("runs", "fits", "members", "models")
# Only these names are removed, since --lab may name a folder that has its owner's files too.
_STORED = re.compile(rf"(\w+-|\.)?[0-9a-f]{{32}}(\.npz|\.[0-9a-f]{{8}}\.pkl|{PARTIAL})")


@dataclass(frozen=True)
class Sweep:
    lab: Lab
    runs: list[Run]
    files: list[Path]
    models: bool

    @property
    def size(self) -> int:
        return sum(size(path) for path in (*self.files, *(run.folder for run in self.runs)))

    def carry_out(self) -> None:
        """It looks again, since a run may have come and gone while the user was asked."""
        unneeded = set(sweep(self.lab, self.runs, models=self.models).files)
        try:
            for run in self.runs:
                (run.folder / "recipe.toml").unlink()  # from here on it is no run any more
                shutil.rmtree(run.folder)
            for path in unneeded.intersection(self.files):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise RunError(f"Could not remove {error.filename}: {error.strerror}.") from error


def size(path: Path) -> int:
    total = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        with suppress(FileNotFoundError):
            total += file.stat().st_size if file.is_file() else 0
    return total


def sweep(lab: Lab, dropped: Sequence[Run] = (), *, models: bool = False) -> Sweep:
    """The dropped runs and all that only they need. With `models`, every fitted model too."""
    if not (lab.folder / "lab.json").exists():
        raise InputError(f"{lab.folder} is not a lab. Pass --lab if it is elsewhere.")
    _require_rest(lab)
    needed: set[str] = set()
    for run in lab.runs():
        if run not in dropped:
            with suppress(FileNotFoundError):
                needed |= set(run.uses.read_text(errors="replace").split())
    unneeded = [
        path
        for shelf in SHELVES[1:]
        for path in (lab.folder / shelf).glob("*")
        if _STORED.fullmatch(path.name)
        if path.name.partition(".")[0] not in needed or (models and shelf == "models")
    ]
    return Sweep(lab, list(dict.fromkeys(dropped)), unneeded, models)


def _require_rest(lab: Lab) -> None:
    if busy := [run.id for run in lab.runs() if run.alive()]:
        raise InputError(f"The run {busy[0]} is still going. Clean the lab when it has ended.")
