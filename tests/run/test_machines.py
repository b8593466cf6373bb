"""Machines that are set up in an unusual way."""

import os
import resource
import sys

import pytest

from stacklab.engine.executors import resources


@pytest.mark.slow
def test_a_run_works_under_a_long_temp_folder(stacklab_process, make_folder, tmp_path):
    (temp := tmp_path / ("long" * 40)).mkdir()
    flags = ["--batch", "--json", "--models", "linear", "--folds", 2, "--jobs", 1]
    outcome = stacklab_process(make_folder(), *flags, env=os.environ | {"TMPDIR": str(temp)})
    assert outcome.json["fits"]["trained"] == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")
@pytest.mark.parametrize(
    ("kind", "named"), [("RLIMIT_AS", "ulimit -v"), ("RLIMIT_DATA", "ulimit -d")]
)
def test_a_limit_on_memory_is_named_in_one_line(stacklab_process, make_folder, kind, named):
    def limit():
        resource.setrlimit(getattr(resource, kind), (200_000_000, 200_000_000))

    outcome = stacklab_process(make_folder(), "--batch", preexec_fn=limit)
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert f"memory to start: {named} allows 200 MB" in outcome.err


def test_a_containers_limit_is_named(stacklab, make_folder, tmp_path, monkeypatch):
    (tmp_path / "membership").write_text("0::/\n")
    (tmp_path / "memory.max").write_text("128000000\n")
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    assert "the container's limit allows 128 MB" in stacklab(make_folder(), "--batch").err


@pytest.mark.parametrize(
    "where", ["stacklab.run.runner.load", "stacklab.engine.executors.pool.WorkerPool"]
)
@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        ImportError("libopenblas.so: failed to map segment from shared object"),
        RuntimeError("can't start new thread"),
    ],
)
def test_memory_that_runs_out_later_is_named_too(stacklab, make_folder, monkeypatch, where, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(where, fail)
    outcome = stacklab(make_folder(), "--batch")
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert "not enough memory" in outcome.err
