"""The process of a run that the app has launched: `python -m stacklab.run.detached FOLDER`."""

import sys
import time
from pathlib import Path

from stacklab.errors import StacklabError
from stacklab.lab.runs import Run
from stacklab.run.failing import recording_failure
from stacklab.run.starting import get_ready, interruptible


@interruptible()
def main(run: Run) -> int:
    began = time.monotonic() - time.process_time()
    try:
        with recording_failure(run):
            get_ready(recipe := run.recipe())
            from stacklab.run.hosting import execute
            from stacklab.run.setup import Setup

            setup = Setup.of(recipe).checked()
        execute(run, setup, began)
    except StacklabError as error:
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(Run(Path(sys.argv[1]))))
