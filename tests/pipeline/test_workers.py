import os
import signal
import threading
import time

import psutil
import pytest

from pipeline.errors import PassingError
from pipeline.params import WorkersParams
from pipeline.workers import WorkerDiedError, Workers
from testbed.machine import wait_for


def square(job):
    """Kills its worker at 3: always, or only the first time if given a file to remember by."""
    number, marker = job
    if number == 3 and not (marker and marker.exists()):
        if marker:
            marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


@pytest.fixture
def workers(monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    with Workers(WorkersParams(processes=2)) as workers:
        yield workers


def test_the_work_of_a_worker_that_dies_is_done_again(workers, tmp_path):
    jobs = [(number, tmp_path / "died") for number in range(9)]
    assert list(workers.map(square, jobs)) == [number**2 for number in range(9)]


def test_a_job_that_always_kills_its_worker_is_singled_out(workers):
    jobs = [(number, None) for number in range(2, 5)]
    assert list(workers.map(square, jobs, rescue=lambda job: "rescued")) == [4, "rescued", 16]
    with pytest.raises(WorkerDiedError):
        workers.alone(square, (3, None))


def die_while_answering(marker):
    """The first time, it is killed as soon as it starts to hand over its large result."""

    def kill_when_writing():
        written = psutil.Process().io_counters().write_chars
        while psutil.Process().io_counters().write_chars == written:
            pass
        os.kill(os.getpid(), signal.SIGKILL)

    if not marker.exists():
        marker.touch()
        threading.Thread(target=kill_when_writing).start()
        time.sleep(0.1)
    return [os.urandom(10**5) for _ in range(500)]


def test_a_worker_that_dies_halfway_through_its_result_does_not_hang_the_pool(workers, tmp_path):
    assert [len(result) for result in workers.map(die_while_answering, [tmp_path / "died"])] == [
        500
    ]


def test_a_dask_cluster_whose_workers_have_all_left_is_not_waited_for(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("pipeline.workers._SECONDS_BETWEEN_LOOKS", 0.1)
    monkeypatch.setattr("pipeline.workers._SECONDS_FOR_A_WORKER", 1)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, processes=False, **options) as cluster,
        Workers(WorkersParams(dask_scheduler=cluster.scheduler_address)) as workers,
    ):
        assert workers.alone(abs, -1) == 1
        cluster.scale(0)
        wait_for(lambda: not cluster.scheduler.workers, "the worker to leave")
        with pytest.raises(PassingError, match="start it and its workers"):
            list(workers.map(abs, [-2]))
