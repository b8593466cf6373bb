"""What the command line must know before it imports its parser."""

import sys
import time

# When this process started: so far it has only used the CPU, so its CPU time is its age.
BEGAN = time.monotonic() - time.process_time()

# Each command's help. Its function has the same name, in the module of its group.
RUN_COMMANDS = {
    "compare": "Compare the stacking methods on the same held-out rows.",
    "export": "Write a run's submission, its predictions or its recipe.",
    "models": "List the models and the combiners.",
}
PREDICT_COMMANDS = {
    "predict": "Predict new rows with a run or a predictor file.",
    "evaluate": "Score a run or a predictor file on labelled rows, or compare two.",
}
EXPLAIN_COMMANDS = {
    "explain": "Show which columns matter, where a run is wrong, and how the test rows differ.",
    "report": "Write a run's report as one HTML page.",
}
LAB_COMMANDS = {
    "runs": "List, show or compare runs, or save a note or a leaderboard score.",
    "clean": "Show the lab's disk use, and remove runs and unused files.",
}
COMMANDS = RUN_COMMANDS | PREDICT_COMMANDS | EXPLAIN_COMMANDS | LAB_COMMANDS


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
