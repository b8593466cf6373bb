"""The process of a run that the app has launched: `python -m stacklab.run.detached FOLDER`."""

import sys
import time
from pathlib import Path

from stacklab.errors import StacklabError
from stacklab.events import Failed
from stacklab.lab.runs import Run
from stacklab.run.starting import get_ready


def main(run: Run) -> int:
    began = time.monotonic() - time.process_time()
    try:
        try:
            get_ready(recipe := run.recipe())
        except StacklabError as error:
            run.append(Failed(message=str(error), exit_code=error.exit_code))
            raise
        from stacklab.run.hosting import execute, recording_failure
        from stacklab.run.setup import Setup

        with recording_failure(run):
            setup = Setup.of(recipe).checked()
        execute(run, setup, began)
    except StacklabError as error:
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(Run(Path(sys.argv[1]))))
