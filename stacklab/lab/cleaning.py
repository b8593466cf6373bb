"""What a lab's files take, and which of them no kept run needs."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stacklab.errors import InputError, RunError
from stacklab.events import FitEnded
from stacklab.files import PARTIAL
from stacklab.lab import npz
from stacklab.lab.artifacts import Manifest
from stacklab.lab.runs import Lab, RunFolder
from stacklab.lab.scratch import remove_abandoned
from stacklab.lab.store import Store
from stacklab.lab.targets import target_runs

STORE_FOLDERS = ("fits", "members", "models", "rows", "embeddings")
FOLDERS = ("runs", *STORE_FOLDERS, "frames")
_FRAMES = "frames/*/*.frame.parquet"  # the data frames that `stacklab.train` was given
# Only these names are removed, since --lab may name a folder that has its owner's files too.
_STORED = re.compile(rf"(\w+-|\.)?[0-9a-f]{{32}}(\.npz|\.[0-9a-f]{{8}}\.pkl|{PARTIAL})")


@dataclass(frozen=True)
class CleanupPlan:
    lab: Lab
    runs: list[RunFolder]
    files: list[Path]
    models: bool

    @property
    def size(self) -> int:
        return sum(size(path) for path in (*self.files, *(run.folder for run in self.runs)))

    def carry_out(self) -> None:
        """It looks again, since a run may have come and gone while the user was asked."""
        try:
            with self.lab.exclusive_lock():
                unneeded = set(_unneeded(self.lab, self.runs, models=self.models))
                for run in self.runs:
                    (run.folder / "recipe.toml").unlink()  # from here on it is no run any more
                    shutil.rmtree(run.folder)
                for path in unneeded.intersection(self.files):
                    if path.is_dir():
                        shutil.rmtree(path)
                    else:
                        path.unlink(missing_ok=True)
        except OSError as error:
            raise RunError(f"Could not remove {error.filename}: {error.strerror}.") from error


def size(path: Path) -> int:
    total = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        with suppress(FileNotFoundError):
            total += file.stat().st_size if file.is_file() else 0
    return total


def plan_cleanup(
    lab: Lab, dropped: Sequence[RunFolder] = (), *, models: bool = False
) -> CleanupPlan:
    """The dropped runs and all that only they need. With `models`, every fitted model too."""
    if not (lab.folder / "lab.json").exists():
        raise InputError(f"{lab.folder} is not a lab. Pass --lab if it is elsewhere.")
    with lab.exclusive_lock():
        remove_abandoned(lab)
        unneeded = _unneeded(lab, dropped, models=models)
    return CleanupPlan(lab, list(dict.fromkeys(dropped)), unneeded, models)


def _unneeded(lab: Lab, dropped: Sequence[RunFolder], *, models: bool) -> list[Path]:
    kept = [run for run in lab.runs() if run not in dropped]
    needed = {key for run in kept for key in _needs(run)}
    deleted = [path.parent for path in lab.deleted_runs.glob("*/recipe.toml")]
    return (
        deleted
        + _unneeded_frames(lab, kept)
        + [
            path
            for folder in STORE_FOLDERS
            for path in (lab.folder / folder).glob("*")
            if _STORED.fullmatch(path.name)
            if path.name.partition(".")[0] not in needed or (models and folder == "models")
        ]
    )


def _unneeded_frames(lab: Lab, kept: list[RunFolder]) -> list[Path]:
    """A frame's folder is named by its hash, which even a damaged recipe is likely to hold."""
    recipes = b"".join((run.folder / "recipe.toml").read_bytes() for run in kept)
    return [path for path in lab.folder.glob(_FRAMES) if path.parent.name.encode() not in recipes]


def _needs(run: RunFolder) -> list[str]:
    """A run lists its keys as it goes. That list may be damaged, so its archive is read too."""
    listed = []
    with suppress(FileNotFoundError):
        listed = run.uses.read_text(errors="replace").split()
    with suppress(FileNotFoundError, npz.Damaged, InputError):
        runs = target_runs(run).values() or [run]
        return [*listed, *(key for own in runs for key in _archived_keys(own))]
    ended = [event for event in run.events()[0] if isinstance(event, FitEnded)]
    stored = sum(event.status in ("done", "reused") for event in ended)
    if sum(bool(re.fullmatch(r"[0-9a-f]{32}", key)) for key in listed) < stored:
        raise InputError(
            f"{run.uses} is missing or damaged, so nothing tells which fits that run needs. "
            f"Give them up with `stacklab clean {run.id}`, after running it again if you want them."
        )
    return listed


def _archived_keys(run: RunFolder) -> list[str]:
    manifest = npz.load(run.folder / "archive.npz", Manifest, ())[0]
    members = [key for layer in manifest.layers for key in layer.values()]
    fits = [fit for key in members for fit in Store(run.lab).member(key)[0].fits]
    return [*manifest.uses, *members, *fits]
