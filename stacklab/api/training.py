"""`train`: it starts the same run as the app does, in a process of its own, and follows it."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from typing import Any

from stacklab import files
from stacklab.api.arguments import base_recipe, full_recipe
from stacklab.api.messages import python_errors
from stacklab.api.progress import live_progress
from stacklab.api.run import Run
from stacklab.errors import InputError, RunError, Stopped
from stacklab.events import Emit, Failed, Finished, Loaded
from stacklab.lab.runs import Lab, RunFolder
from stacklab.run.launch import start_process
from stacklab.run.model_names import check_names
from stacklab.run.outputs import check_out
from stacklab.run.preflight import input_files

_POLL_SECONDS = 0.1
_STOP_SECONDS = 10


@python_errors()
def train(data: Any = None, test: Any = None, *, progress: bool = True, **options: Any) -> Run:
    """Train a stack as `stacklab --batch` does, and return the finished run.

    `data` and `test` are pandas or polars frames, or paths. `options` are the keys of a recipe,
    with underscores. Models, a metric and features may be Python objects. A submission file is
    written only if `out` is given. Interrupting it stops the run, and keeps the finished fits.
    """
    given = {"data": data, "test": test, **options}
    arguments = {name: value for name, value in given.items() if value is not None}
    if not arguments.keys() & {"data", "config"}:
        raise InputError("Pass `data`: a data frame, a training file or a competition folder.")
    base = base_recipe(arguments)
    with Lab(base.lab).shared_lock():  # until the run exists, `clean` would remove its frames
        recipe = full_recipe(arguments, base)
        check_names(recipe)
        inputs, out = input_files(recipe), recipe.out if "out" in arguments else None
        if out:
            check_out(out, inputs, recipe.lab)
        import_path = os.pathsep.join(map(os.path.abspath, sys.path))
        folder, process = start_process(recipe, {**os.environ, "PYTHONPATH": import_path})
    try:
        with live_progress(enabled=progress) as show:
            _follow(folder, process, show)
    finally:
        _stop(process)
    if out and not folder.submission.exists():
        raise InputError(f"There is no `test`, so nothing was written to {out}. The run is kept.")
    if out:
        files.write(out, folder.submission.read_bytes())
    return Run(folder, out and Path(arguments["out"]))


def _follow(run: RunFolder, process: Popen[bytes], show: Emit) -> None:
    """Show the run's events until its process has ended, and raise what ended it early."""
    offset, kinds, failure, is_running = 0, set[type](), None, True
    while is_running:
        with suppress(TimeoutExpired):
            process.wait(_POLL_SECONDS)
        is_running = process.returncode is None
        events, offset = run.events(offset)
        for event in events:
            show(event)
            kinds.add(type(event))
            failure = event if isinstance(event, Failed) else failure
    if Finished in kinds:
        return
    if failure is None:
        raise RunError(f"The run's process died (status {process.returncode}). See {run.log}.")
    error = {kind.exit_code: kind for kind in (InputError, Stopped)}.get(
        failure.exit_code, RunError
    )
    if error is InputError and Loaded not in kinds:  # as with --batch, a refusal leaves no run
        shutil.rmtree(run.folder)
    raise error(failure.message)


def _stop(process: Popen[bytes]) -> None:
    process.terminate()  # which does nothing once it has ended
    with suppress(TimeoutExpired):
        process.wait(_STOP_SECONDS)
    process.kill()
    process.wait()
