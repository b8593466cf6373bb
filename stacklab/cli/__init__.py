"""The command line: flags become a recipe, which the app or a batch run takes."""

import os
import sys
import time
from collections.abc import Sequence

from stacklab.errors import StacklabError, printable


def main(arguments: Sequence[str] | None = None) -> int:
    """Every error ends here, as one line on stderr and an exit status."""
    try:
        from stacklab.cli.commands import dispatch

        status = dispatch(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
        return status
    except StacklabError as error:
        print(f"stacklab: {printable(str(error))}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("stacklab: Interrupted.", file=sys.stderr)
        return 130
    except OSError as error:
        if isinstance(error, BrokenPipeError):  # Python would flush again, and complain again
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        else:
            print(f"stacklab: {printable(str(error))}", file=sys.stderr)
        return 1


# When this process began, as nearly as can be told: so far it has only computed.
BEGAN = time.monotonic() - time.process_time()
