"""The command line: flags become a recipe, which the app or a batch run takes."""

import atexit
import gc
import io
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from stacklab.errors import StacklabError, printable


def main(arguments: Sequence[str] | None = None) -> int:
    """Every error ends here, as one line on stderr and an exit status."""
    if arguments is None:  # the process is ours: imports and its exit are quicker like this
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        from stacklab.cli.commands import dispatch

        if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale cannot spell
            sys.stdout.reconfigure(errors="backslashreplace")
        status = dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
        return status
    except StacklabError as error:
        _complain(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        _complain("Interrupted.")
        return 130
    except OSError as error:
        if isinstance(error, BrokenPipeError):  # Python would flush again, and complain again
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        else:
            _complain(str(error))
        return 1
    except MemoryError:
        _complain("There is not enough memory.")
        return 1


def _complain(text: str) -> None:
    with suppress(OSError):  # the terminal went away
        print(f"stacklab: {printable(text)}", file=sys.stderr)


# When this process began, as nearly as can be told: so far it has only computed.
BEGAN = time.monotonic() - time.process_time()
