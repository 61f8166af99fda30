import pytest

from pipeline.params import WorkersParams
from pipeline.workers import Workers
from tests.nights import Nights


@pytest.fixture(scope="module")
def workers():
    with Workers(WorkersParams(processes=1)) as workers:
        yield workers


@pytest.fixture
def nights(tmp_path, workers):
    return Nights(tmp_path / "workspace", workers)
