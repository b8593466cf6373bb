"""What a model can do to its worker, and that the run goes on."""

import os
import re
import resource
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from stacklab.data.load import load
from stacklab.engine.allocation import Machine
from stacklab.engine.executors.pool import WorkerPool
from stacklab.engine.fit import FitError, FitJob
from stacklab.lab.runs import Lab
from stacklab.recipe import Recipe
from stacklab.run.prepare import prepare_run


@pytest.fixture(autouse=True)
def _data(make_folder):
    make_folder()


def statuses(result):
    return {model["name"]: model["status"] for model in result["models"]}


def reasons(result):
    return {model["name"]: model["reason"] for model in result["models"]}


def test_every_way_to_fail_costs_one_model_and_no_noise_reaches_the_screen(
    unruly, stacklab_process, tmp_path, leftovers, wait_until
):
    failing = {
        "raises": ("Raises", "ZeroDivisionError: on purpose"),
        "greedy": ("Greedy", "MemoryError"),
        "killed": ("Killed", "killed, perhaps for lack of memory"),
        "crashes": ("Crashes", "Segmentation fault"),
        "exits": ("Exits", "exit status 3"),
        "sending": ("DiesSending", "killed"),
    }
    own = {name: kind for name, (kind, _) in failing.items()}
    flags = unruly("lgbm", **own, noisy="Noisy", parallel="Parallel")
    (temp := tmp_path / "t").mkdir()
    done = stacklab_process(*flags, "--json", env=os.environ | {"TMPDIR": str(temp)})

    well = dict.fromkeys(["lgbm", "noisy", "parallel"], "done")
    assert statuses(done.json) == well | dict.fromkeys(failing, "failed")
    assert done.json["fits"] == {"trained": 6, "reused": 0, "failed": 6}
    for name, (_, reason) in failing.items():
        assert reason in reasons(done.json)[name]
        assert f"note: {name} failed." in done.err
    log = Lab(tmp_path / ".stacklab").find("last").log.read_text()
    assert 'raise ZeroDivisionError("on purpose")' in log
    assert "Fatal Python error: Segmentation fault" in log
    assert all(f"noise {how}" in log for how in ("on one", "on two", "from print"))
    assert not any(word in done.out + done.err for word in ("noise", "Traceback", "Warning"))
    assert len((tmp_path / "submission.csv").read_text().splitlines()) == 31
    wait_until(lambda: not leftovers())
    assert not list(temp.iterdir())


@pytest.mark.slow
def test_without_openmp_the_other_models_work_and_a_hint_says_what_to_install(
    stacklab_process, tmp_path
):
    (broken := tmp_path / "broken").mkdir()
    (broken / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open')")
    flags = ["--batch", "--json", "--folds", 2, "--models", "lgbm,linear"]
    result = stacklab_process("data", *flags, env=os.environ | {"PYTHONPATH": str(broken)}).json
    assert statuses(result) == {"lgbm": "failed", "linear": "done"}
    assert "apt-get install libgomp1" in reasons(result)["lgbm"]


def test_a_fit_past_its_timeout_fails_and_what_it_started_is_ended(
    with_workers, unruly, leftovers, wait_until
):
    assert with_workers(*unruly("linear")).status == 0  # so that no sound fit races the clock
    result = with_workers(*unruly("linear", hangs="Hangs"), "--fit-timeout", 1, "--json").json
    assert statuses(result) == {"linear": "done", "hangs": "failed"}
    assert "--fit-timeout 1" in reasons(result)["hangs"]
    wait_until(lambda: not leftovers())


def test_one_model_can_be_stopped_and_the_rest_go_on(with_workers, unruly):
    flags = unruly(stopper="StopsItself", after="Noisy")
    result = with_workers(*flags, "--json").json
    assert statuses(result) == {"stopper": "skipped", "after": "done"}


def test_stopping_all_stacks_what_has_finished(with_workers, unruly):
    flags = unruly("linear", stopper="StopsAll", after="Noisy")
    result = with_workers(*flags, "--jobs", 1, "--layer", "tree", "--json").json
    skipped = dict.fromkeys(["stopper", "after", "tree"], "skipped")
    assert statuses(result) == {"linear": "done"} | skipped
    assert Path("submission.csv").exists()


def test_stopping_before_any_model_has_finished_is_an_interruption(with_workers, unruly):
    assert with_workers(*unruly(stopper="StopsAll")).status == 130
    assert not Path("submission.csv").exists()


def test_a_run_in_which_every_model_fails_exits_with_1_and_says_why(stacklab, unruly):
    done = stacklab(*unruly(raises="Raises"), "--json")
    assert (done.status, done.out) == (1, "")
    assert done.err.splitlines()[-1].endswith("raises: ZeroDivisionError: on purpose")
    assert Lab(Path(".stacklab")).runs()[0].state() == "failed"


def test_code_that_is_edited_during_a_run_is_not_stored_under_its_old_key(with_workers, unruly):
    flags = unruly("linear", edits="Edits", after="Noisy")
    result = with_workers(*flags, "--jobs", 1, "--json").json
    assert reasons(result)["after"] == "The code of unruly:Noisy changed during the run."


@pytest.mark.usefixtures("with_workers")
def test_a_worker_that_dies_while_idle_costs_no_fit(tmp_path, leftovers):
    recipe = Recipe(data=tmp_path / "data", models=("linear",))
    prepared = prepare_run(recipe, load(recipe))
    job = FitJob("linear", prepared.stack_spec.layers[0]["linear"], 0)
    with closing(WorkerPool(Machine(1), tmp_path, tmp_path / "log")) as pool:
        first = pool.submit(prepared.first_layer, job).result()
        [worker] = leftovers()
        worker.kill()
        psutil.wait_procs([worker])
        second = pool.submit(prepared.first_layer, job).result()
    assert not isinstance(second, FitError)
    assert (first[0].validation == second[0].validation).all()


def test_the_bytes_are_the_same_at_any_jobs_even_after_lightgbm_has_run_here(with_workers):
    import lightgbm

    lightgbm.LGBMRegressor(n_estimators=2, n_jobs=2, verbose=-1).fit([[0], [1]] * 50, [0, 1] * 50)
    stack = ["--models", "lgbm,tree,linear", "--layer", "linear", "--refit", "--metric", "logloss"]
    for jobs in (1, 2):
        flags = ["--jobs", jobs, "--lab", f"lab{jobs}", "--out", f"{jobs}.csv", "--json"]
        assert with_workers("data", "--batch", *stack, *flags).json["fits"]["trained"] == 54
    assert Path("1.csv").read_bytes() == Path("2.csv").read_bytes()


def test_a_finished_recipe_trains_nothing_and_starts_no_process(stacklab, monkeypatch):
    flags = ["data", "--batch", "--json", "--models", "linear,tree", "--layer", "linear"]
    stacklab(*flags)
    monkeypatch.setattr("stacklab.engine.executors.pool.WorkerPool", WorkerPool)
    monkeypatch.setattr(
        "stacklab.engine.executors.pool.start_fork_server", lambda: pytest.fail("a process started")
    )
    again = stacklab(*flags, "--out", "again.csv", "--jobs", 1).json
    assert again["fits"] == {"trained": 0, "reused": 35, "failed": 0}
    assert Path("again.csv").read_bytes() == Path("submission.csv").read_bytes()


@pytest.mark.parametrize("room", [1500, 5000, 30_000])  # for the events, the table, a model
def test_a_full_disk_gives_one_clear_error_and_damages_nothing(with_workers, room):
    flags = ["data", "--batch", "--json", "--folds", 2, "--models", "linear,bagging", "--jobs", 1]
    Path("submission.csv").write_text("precious")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        full = with_workers(*flags)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (full.status, full.out) == (1, "")
    assert re.fullmatch(r"stacklab: Could not write .*too large.", full.err.splitlines()[-1])
    assert Path("submission.csv").read_text() == "precious"
    assert not list(Path().rglob("*.partial"))
    assert with_workers("runs").status == 0
    kept = len(list(Path().glob(".stacklab/fits/*")))
    result = with_workers(*flags).json
    assert result["fits"] == {"trained": 4 - kept, "reused": kept, "failed": 0}
    assert not any("damaged" in note for note in result["notes"])


def test_a_lone_fit_on_a_long_table_gives_the_same_bytes_with_all_cores(with_workers, make_folder):
    make_folder(rows=70_000, name="long")
    Path("r.toml").write_text('model.m = { use = "lgbm", params.n_estimators = 10 }')
    stack = ["long", "--batch", "--config", "r.toml", "--mode", "holdout", "--metric", "logloss"]
    for jobs in (1, 2):
        flags = ["--jobs", jobs, "--lab", f"lab{jobs}", "--out", f"{jobs}.csv"]
        assert with_workers(*stack, *flags).status == 0
    assert Path("1.csv").read_bytes() == Path("2.csv").read_bytes()


def test_a_worker_that_is_killed_beside_another_is_tried_again(with_workers, unruly, monkeypatch):
    monkeypatch.setattr("stacklab.engine.executors.resources.cores", lambda: 2)
    result = with_workers(*unruly(once="KilledOnce"), "--json").json
    assert result["fits"] == {"trained": 2, "reused": 0, "failed": 0}
    assert any("tried again with fewer fits beside it" in note for note in result["notes"])


def test_shared_work_is_removed_and_so_is_that_of_a_killed_run(with_workers):
    (left := Path(".stacklab/.scratch-killed")).mkdir(parents=True)
    (left / "lock").touch()
    assert with_workers("data", "--batch", "--models", "lgbm,lgbm-deep").status == 0
    assert not list(Path(".stacklab").glob(".scratch*"))
