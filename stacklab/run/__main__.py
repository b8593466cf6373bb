"""The process of a run that the app or `train` started: `python -m stacklab.run FOLDER`."""

import sys
import time
from contextlib import nullcontext
from pathlib import Path

from stacklab.errors import StacklabError
from stacklab.lab.runs import RunFolder
from stacklab.run.failures import recording_failure
from stacklab.run.preflight import early_warnings, interruptible, preflight


@interruptible()
def main(run: RunFolder) -> int:
    began = time.monotonic() - time.process_time()
    try:
        with recording_failure(run):
            preflight(recipe := run.recipe())
            for warning in early_warnings(recipe):
                run.append(warning)
            from stacklab.run.runner import execute_run

            execute_run(recipe, nullcontext(run), began)
    except StacklabError as error:
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(RunFolder(Path(sys.argv[1]))))
