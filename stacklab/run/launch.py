"""Starting a run that outlives the app and its terminal."""

import subprocess
import sys
from threading import Thread

from stacklab.lab.runs import Lab, RunFolder
from stacklab.recipe import Recipe


def launch(recipe: Recipe) -> RunFolder:
    """Start the recipe in a session of its own. It writes inside the lab only."""
    with Lab(recipe.lab).new_run(recipe) as (run, lock), run.log.open("ab") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "stacklab.run", str(run.folder)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    Thread(target=child.wait, daemon=True).start()
    return run
