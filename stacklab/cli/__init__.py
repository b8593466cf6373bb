"""The command line: flags become a recipe, which the app or a batch run takes."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from stacklab.cli.startup import COMMANDS, at_terminal
from stacklab.engine.executors import resources
from stacklab.errors import StacklabError, printable


def main(arguments: Sequence[str] | None = None) -> int:
    """Every error ends here, as one line on stderr and an exit status."""
    if arguments is None:  # the process is ours, and less garbage collection speeds it up
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):  # for names outside the locale's encoding
            sys.stdout.reconfigure(errors="backslashreplace")
        resources.require_memory()
        status = _dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
        return status
    except StacklabError as error:
        _print_error(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        _print_error("Interrupted.")
        return 130
    except BrokenPipeError:  # Python would flush at exit, and fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 1
    except Exception as error:
        if not (resources.lacks_memory(error) or isinstance(error, OSError)):
            raise
        _print_error(resources.NO_MEMORY if resources.lacks_memory(error) else str(error))
        return 1


def _dispatch(arguments: Sequence[str]) -> int:
    """`stacklab [DATA]` needs no parser, so the app starts sooner without importing one."""
    paths = [word for word in arguments if word not in COMMANDS and os.path.lexists(word)]
    if len(arguments) == len(paths) <= 1 and at_terminal():
        from stacklab.cli.open_app import open_path

        return open_path(*paths)
    from stacklab.cli.commands import dispatch

    return dispatch(arguments)


def _print_error(text: str) -> None:
    with suppress(OSError):  # the terminal went away
        print(f"stacklab: {printable(text)}", file=sys.stderr)
