"""Starting a run in a process of its own, which outlives the app and its terminal."""

import sys
from collections.abc import Mapping
from subprocess import DEVNULL, Popen
from threading import Thread

from stacklab.lab.runs import Lab, RunFolder
from stacklab.recipe import Recipe


def launch(recipe: Recipe) -> RunFolder:
    """For a caller that does not wait for the run."""
    run, process = start_process(recipe)
    Thread(target=process.wait, daemon=True).start()
    return run


def start_process(
    recipe: Recipe, environment: Mapping[str, str] | None = None
) -> tuple[RunFolder, Popen[bytes]]:
    """It has a session of its own, and writes inside the lab only."""
    with Lab(recipe.lab).new_run(recipe) as (run, lock), run.log.open("ab") as log:
        return run, Popen(
            [sys.executable, "-P", "-m", "stacklab.run", str(run.folder)],
            stdin=DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
            env=environment,
        )
