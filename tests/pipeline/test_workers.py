import os
import signal

import pytest

from pipeline.params import WorkersParams
from pipeline.workers import WorkerDiedError, Workers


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
