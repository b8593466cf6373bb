"""The app as a program in a real pseudo-terminal."""

import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.app_latency import STACKLAB, Terminal
from stacklab.lab.runs import Lab
from tests.tui.driving import GATED, TIMEOUT, ended


def test_a_run_outlives_its_terminal_and_the_next_app_attaches(home: Path):
    Path("recipe.toml").write_text(GATED.to_toml())
    with closing(Terminal([*STACKLAB, "--config", "recipe.toml"], home)) as terminal:
        terminal.until("1 Models")
        terminal.type("r")
        terminal.until("■ ■ ■")
        terminal.hang_up()
        terminal.process.wait(TIMEOUT)
    (run,) = Lab(GATED.lab).runs()
    assert run.state() == "running"

    with closing(Terminal(STACKLAB, home)) as terminal:
        terminal.until(lambda: "■ ■ ■" in terminal.text and "▸" in terminal.text)
        terminal.type("q")
        terminal.until(lambda: b"The run goes on" in terminal.received)
        assert terminal.process.wait(TIMEOUT) == 0

    Path("gate").touch()
    assert ended(run).state() == "finished"
    with closing(Terminal([*STACKLAB, "shop"], home)) as terminal:
        terminal.until("6/6 · done")
    assert not Path("submission.csv").exists()


def test_the_app_leaves_a_dead_terminal_even_if_it_ignores_the_signal(home: Path):
    deaf = ["sh", "-c", 'trap "" HUP; exec "$@"', "sh", *STACKLAB]
    with closing(Terminal(deaf, home)) as terminal:
        terminal.until("samples")
        terminal.hang_up()
        terminal.process.wait(TIMEOUT)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "absent"),
    [
        ({"NO_COLOR": "1"}, rb"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9\d|10\d)[;m]"),
        ({"TERM": "xterm", "COLORTERM": ""}, rb"[\[;][34]8;[25];"),
        ({"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}, rb"[\x80-\xff]"),
    ],
    ids=["no colour", "sixteen colours", "ASCII"],
)
def test_a_plain_terminal_is_sent_only_what_it_can_show(
    used_home: Path, variables: dict[str, str], absent: bytes
):
    with closing(Terminal([*STACKLAB, "shop"], used_home, **variables)) as terminal:
        terminal.until("gain")
        terminal.type("?")
        terminal.until("reused")
    assert not re.search(absent, terminal.received)


def test_the_first_frame_needs_no_heavy_library():
    code = "import sys, stacklab.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "sklearn"} & set(loaded)
