"""The cores and the memory that a run finds, on made-up machines."""

import io
import os
from types import SimpleNamespace

import psutil
import pytest
from joblib.externals.loky.backend import context

from stacklab.engine.executors import resources

GB = 10**9


@pytest.fixture
def host(tmp_path, monkeypatch):
    """64 cores and 500 GB. Returns a function that puts this process into control groups."""

    def confine(membership, files):
        (tmp_path / "membership").write_text(membership)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=500 * GB))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    quota(monkeypatch, "max 100000")
    return confine


def quota(monkeypatch, text):
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda p: p == "/sys/fs/cgroup/cpu.max" or exists(p))
    monkeypatch.setattr(context, "open", lambda _: io.StringIO(text), raising=False)


def test_every_core_of_a_free_machine_is_used(host):
    assert resources.cores_for(None) == resources.cores_for(-1) == 64
    assert resources.cores_for(3) == 3


def test_a_quota_of_two_cpus_on_a_large_host_allows_two_cores(host, monkeypatch):
    quota(monkeypatch, "200000 100000")
    assert resources.cores_for(None) == resources.cores_for(8) == 2


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "usage", "cache"),
    [
        ("0::/", ".", "memory.max", "memory.current", "inactive_file"),
        ("0::/jobs/mine", "jobs", "memory.max", "memory.current", "inactive_file"),
        (
            "4:memory:/docker/abc\n1:cpu:/",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_free_memory_is_a_limit_less_what_is_used_of_it(
    host, membership, folder, limit, usage, cache
):
    files = {limit: 8 * GB, usage: 7 * GB, "memory.stat": f"anon 1\n{cache} {2 * GB}"}
    host(membership, {f"{folder}/{name}": content for name, content in files.items()})
    assert resources.memory() == 3 * GB


def test_a_group_without_a_limit_leaves_the_machines_memory(host):
    host("0::/", {"memory.max": "max", "memory.current": GB, "memory.stat": "anon 1"})
    assert resources.memory() == 500 * GB


@pytest.mark.slow
def test_svm_and_knn_take_their_shortcuts_on_a_large_table(stacklab, make_folder):
    folder = make_folder(rows=44_000)
    result = stacklab(folder, "--batch", "--json", "--models", "svm,knn", "--folds", 2).json
    assert [model["status"] for model in result["models"]] == ["done", "done"]
    notes = " ".join(result["notes"])
    assert "svm approximates its kernel" in notes
    assert "knn keeps a sample of 20,000 rows" in notes
