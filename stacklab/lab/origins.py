"""The runs that stored members came from, as the user knows them. Both go by a member's key."""

from collections.abc import Callable
from contextlib import suppress

from stacklab.errors import InputError
from stacklab.lab import npz
from stacklab.lab.artifacts import Manifest
from stacklab.lab.runs import Lab, RunFolder
from stacklab.lab.targets import target_runs


def run_notes(lab: Lab) -> dict[str, str]:
    return _of_first_run(lab, lambda run: run.annotations().note)


def member_origins(lab: Lab) -> dict[str, str]:
    """The note of its run, or else when that started."""
    return _of_first_run(lab, lambda run: f"run of {run.started:%d %b %H:%M}") | run_notes(lab)


def _of_first_run(lab: Lab, describe: Callable[[RunFolder], str]) -> dict[str, str]:
    """The oldest run that used the member and has a description gives it."""
    found: dict[str, str] = {}
    for run in reversed(lab.runs()):
        if text := describe(run):
            with suppress(OSError, npz.Damaged, InputError):  # such as a run that has not finished
                for own in target_runs(run).values() or [run]:
                    manifest = npz.load(own.folder / "archive.npz", Manifest, ())[0]
                    found |= {key: text for layer in manifest.layers for key in layer.values()}
    return found
