"""The command line: flags become a recipe, which the app or a batch run takes."""

import atexit
import gc
import io
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from stacklab.engine.executors import resources
from stacklab.errors import StacklabError, printable

COMMANDS = ("compare", "predict", "export", "models", "runs", "clean")


def main(arguments: Sequence[str] | None = None) -> int:
    """Every error ends here, as one line on stderr and an exit status."""
    if arguments is None:  # the process is ours: imports and its exit are quicker like this
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale cannot spell
            sys.stdout.reconfigure(errors="backslashreplace")
        resources.require_memory()
        status = _dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
        return status
    except StacklabError as error:
        _complain(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        _complain("Interrupted.")
        return 130
    except BrokenPipeError:  # Python would flush again, and complain again
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 1
    except Exception as error:
        if not (resources.lacks_memory(error) or isinstance(error, OSError)):
            raise
        _complain(resources.NO_MEMORY if resources.lacks_memory(error) else str(error))
        return 1


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def _dispatch(arguments: Sequence[str]) -> int:
    """`stacklab [DATA]` needs no parser, and the app starts a tenth sooner without one."""
    paths = [word for word in arguments if word not in COMMANDS and os.path.lexists(word)]
    if len(arguments) == len(paths) <= 1 and at_terminal():
        from stacklab.cli.open_app import open_data

        return open_data(*paths)
    from stacklab.cli.commands import dispatch

    return dispatch(arguments)


def _complain(text: str) -> None:
    with suppress(OSError):  # the terminal went away
        print(f"stacklab: {printable(text)}", file=sys.stderr)


# When this process began, as nearly as can be told: so far it has only computed.
BEGAN = time.monotonic() - time.process_time()
