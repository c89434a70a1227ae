import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import pcdata
from pcdata.store.store import Store
from pcdata.workers import Crashed, map_in_order, run_tasks


def test_an_item_that_kills_its_worker_is_singled_out():
    results = dict(run_tasks(lambda n: os._exit(1) if n == 3 else n * n, range(9), jobs=2))
    assert results == {n: Crashed() if n == 3 else n * n for n in range(9)}


def test_an_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(lambda n: 1 / n, range(3), jobs=2))


def test_results_can_come_in_order():
    def slowest_first(n):
        time.sleep(0.2 * (n == 0))
        return -n

    assert list(map_in_order(slowest_first, range(5), jobs=2)) == [(n, -n) for n in range(5)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("dask")) as running:
        yield running


@contextmanager
def started(folder):
    """A real scheduler's address, its two workers, and the scheduler."""
    distributed = pytest.importorskip("distributed")
    where = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    where += ["--scheduler-file", str(folder / "scheduler.json")]

    def dask(*words):
        command = [sys.executable, "-m", "dask", *words, *where]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler", "--port", "0")]
    processes += [dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with distributed.Client(scheduler_file=folder / "scheduler.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield (
            json.loads((folder / "scheduler.json").read_text())["address"],
            processes[1:],
            processes[0],
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_worker_that_cannot_see_the_folder_is_named(cluster, tmp_path):
    with pytest.raises(pcdata.PcdataError, match=r"Worker tcp://127\.0\.0\.1:\d+ cannot see"):
        list(run_tasks(abs, [1], scheduler=cluster[0], shared=[tmp_path / "absent"]))


def test_a_worker_of_another_version_is_named(cluster, monkeypatch):
    monkeypatch.setattr("pcdata.workers.__version__", "99")
    with pytest.raises(pcdata.PcdataError, match=r"runs pcdata .*, not 99"):
        list(run_tasks(abs, [1], scheduler=cluster[0]))


def test_dask_writes_the_local_manifest_though_a_worker_is_killed(cluster, built):
    local = (built / "manifest.jsonl").read_bytes()
    shutil.rmtree(built / "samples")
    Store(built).delete_index()

    def kill_midway(task, done, total):
        if task == "Reading sources" and done == 6:
            cluster[1][0].kill()

    assert pcdata.build(built, scheduler=cluster[0], progress=kill_midway).processed == 25
    assert cluster[1][0].poll() is not None
    assert (built / "manifest.jsonl").read_bytes() == local


def test_simulate_gives_the_same_pixels_on_dask(cluster, faces, tmp_path):
    def files(out, **where):
        pcdata.simulate(faces, rig="id-chip", count=1, seed=3, out=tmp_path / out, **where)
        return {path.name: path.read_bytes() for path in (tmp_path / out).glob("*.png")}

    local = files("local", jobs=0)
    assert len(local) == 10
    assert files("dask", scheduler=cluster[0]) == local


@pytest.mark.parametrize("lost", ["no workers", "went away"])
def test_a_cluster_that_is_lost_midway_is_reported(tmp_path, monkeypatch, lost):
    monkeypatch.setattr("pcdata.workers._WAIT_FOR_WORKERS_S", 1)
    with started(tmp_path) as (address, workers, scheduler):
        results = run_tasks(time.sleep, [0.05] * 1000, scheduler=address)
        next(results)
        for process in workers if lost == "no workers" else [scheduler]:
            process.kill()
        with pytest.raises(pcdata.PcdataError, match=lost):
            list(results)


def test_an_exception_on_a_cluster_reaches_the_caller(cluster):
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(lambda n: 1 / n, range(3), scheduler=cluster[0]))
