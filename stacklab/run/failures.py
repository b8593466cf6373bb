"""How a run that ends early says why. Light, so that it covers the heavy imports too."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stacklab.engine.executors import resources
from stacklab.errors import RunError, StacklabError, Stopped
from stacklab.events import Failed
from stacklab.lab.runs import RunFolder


@contextmanager
def recording_failure(run: RunFolder) -> Iterator[None]:
    """Whatever ends the run early becomes its last event, and an error with no traceback."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as cause:
        error = _as_user_error(cause, run)
        with suppress(RunError):
            run.append(Failed(message=str(error), exit_code=error.exit_code))
        raise error from None


def _as_user_error(cause: BaseException, run: RunFolder) -> StacklabError:
    if isinstance(cause, StacklabError):
        return cause
    if isinstance(cause, KeyboardInterrupt):
        return Stopped("Interrupted. The finished fits are kept: run it again to go on.")
    with suppress(OSError), run.log.open("a", encoding="utf-8") as log:
        traceback.print_exception(cause, file=log)
    if resources.lacks_memory(cause):
        return RunError(resources.NO_MEMORY)
    first_line = str(cause).partition("\n")[0]
    return RunError(f"The run failed with {type(cause).__name__}: {first_line} (see {run.log})")
