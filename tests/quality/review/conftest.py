import pytest

from pipeline.errors import PestlineError
from quality.review.app import mongo


@pytest.fixture
def own_mongod(monkeypatch):
    monkeypatch.delenv(mongo.URI_VARIABLE, raising=False)
    try:
        mongo.find_mongod()
    except PestlineError as error:
        pytest.skip(str(error))
