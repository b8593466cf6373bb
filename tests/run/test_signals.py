"""Runs that are interrupted, killed, detached or side by side."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from stacklab import recipe
from stacklab.lab.runs import Lab
from stacklab.run.launch import launch

COMMAND = [sys.executable, "-P", "-m", "stacklab"]


@pytest.mark.parametrize(
    ("number", "send", "status", "state"),
    [
        (signal.SIGINT, os.killpg, 130, "failed"),  # as a terminal sends it: to the whole group
        pytest.param(signal.SIGTERM, os.kill, 130, "failed", marks=pytest.mark.slow),
        pytest.param(signal.SIGHUP, os.killpg, 130, "failed", marks=pytest.mark.slow),
        (signal.SIGKILL, os.kill, -signal.SIGKILL, "died"),
    ],
    ids=["int", "term", "hup", "kill"],
)
def test_a_signal_ends_the_run_and_its_workers_and_keeps_the_finished_fits(
    make_folder, unruly, stacklab, wait_until, leftovers, number, send, status, state
):
    def heed_signals():  # the tests themselves may run under nohup, or in the background
        for one in (signal.SIGINT, signal.SIGHUP):
            signal.signal(one, signal.SIG_DFL)

    make_folder()
    Path("lightgbm.py").write_text("open('shadowed', 'w')")  # a competitor's own script
    lab = Lab(Path(".stacklab"))
    with (
        tempfile.TemporaryDirectory() as temp,
        subprocess.Popen(
            [*COMMAND, *unruly("linear", hangs="Hangs"), "--jobs", "1"],
            env=os.environ | {"TMPDIR": temp},
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            preexec_fn=heed_signals,
        ) as run,
    ):
        try:
            next(line for line in run.stderr if line.startswith("linear: "))
            wait_until(Path("hanging").exists)
            assert lab.runs()[0].state() == "running"
            send(run.pid, number)
            assert run.wait(120) == status
        finally:
            run.kill()
        said = "stacklab: Interrupted. The finished fits are kept: run it again to go on.\n"
        assert run.stderr.read() == (said if status == 130 else "")
        wait_until(lambda: not leftovers())
        assert not list(Path(temp).iterdir())
    assert lab.runs()[0].state() == state
    assert not Path("shadowed").exists()
    Path("lightgbm.py").unlink()
    assert stacklab(*unruly("linear"), "--json").json["fits"]["trained"] == 0


def test_a_detached_run_and_a_batch_run_store_the_same_fits_at_once(
    make_folder, unruly, with_workers, wait_until
):
    make_folder()
    flags = unruly(meets="Meets")
    detached = launch(recipe.load(Path("recipe.toml"), jobs=1))
    assert detached.state() == "running"
    assert with_workers(*flags, "--jobs", 1, "--out", "batch.csv", "--json").json["fits"]["trained"]
    wait_until(lambda: not detached.alive())
    assert detached.result().fits.trained
    assert detached.submission.read_bytes() == Path("batch.csv").read_bytes()
    assert not Path("submission.csv").exists()
    assert with_workers(*flags, "--json").json["fits"] == {"trained": 0, "reused": 2, "failed": 0}
    assert with_workers("predict", detached.id, "data/test.csv").status == 0


@pytest.mark.slow
def test_a_short_soak_holds():
    script = Path(__file__).parents[2] / "benchmarks" / "soak.py"
    flags = ["--kills", "3", "--folds", "3", "--interrupts", "0", "--seed", "0"]
    done = subprocess.run([sys.executable, script, *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| kills, all checks held | 3 |" in done.stdout
