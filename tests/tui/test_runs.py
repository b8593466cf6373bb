"""From picking models to a submission, and what can befall a run on the way."""

import subprocess
from pathlib import Path

import psutil

from benchmarks.app_latency import STACKLAB
from stacklab.recipe import Model
from stacklab.run.launch import launch
from tests.tui.driving import GATED, QUICK, ended, using


async def test_r_e_enter_writes_the_bytes_that_batch_writes_and_nothing_before(home: Path):
    flags = "shop --models linear,tree --folds 3 --jobs 1 --lab other --out batch.csv --batch"
    batch = subprocess.Popen([*STACKLAB, *flags.split()], stderr=subprocess.DEVNULL)
    async with using(QUICK.replace(models="linear")) as user:
        await user.click("· tree")
        await user.press("e")
        await user.is_notified("no result yet")
        await user.press("r")
        await user.sees("6/6 · done", "■ ■ ■", "★ stack", "gain")
        await user.press("e")
        await user.sees("id,bought", "30 rows")
        assert not Path("submission.csv").exists()
        await user.press("enter")
        await user.is_notified("Wrote submission.csv")
    assert batch.wait() == 0
    assert Path("submission.csv").read_bytes() == Path("batch.csv").read_bytes()


async def test_a_failed_model_shows_its_traceback_and_a_stopped_one_is_skipped(home: Path):
    models = {**GATED.model, "broken": Model(use="mine:Broken")}
    async with using(GATED.replace(models="linear,broken,slow", model=models, jobs=2)) as user:
        await user.press("r")
        await user.sees("■ ■ ■", "failed", "▸")
        await user.press("r")
        await user.is_notified("A run is in progress")
        await user.click("failed")
        await user.press("enter")
        await user.sees("[/x] went wrong", "Traceback")
        await user.press("l")
        await user.sees("a word from the model")
        await user.press("escape")
        await user.click("▸")
        await user.press("X")
        await user.sees("skipped", "★ stack")


async def test_a_dead_run_is_resumed_and_a_stopped_run_keeps_what_has_finished(home: Path):
    run = launch(GATED)
    async with using(QUICK.replace(models=None, folds=5, jobs=None)) as user:
        await user.sees("■ ■ ■", "▸")
        assert user.recipe.models == ("linear", "slow")
        (process,) = (p for p in psutil.Process().children() if str(run.folder) in p.cmdline())
        process.kill()
        ended(run)
        await user.sees("process died", "u resume")
        await user.press("u")
        await user.sees("≡ ≡ ≡", "▸")
        await user.press("x")
        await user.sees("★ stack", "skipped")
