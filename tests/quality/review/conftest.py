import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline.errors import PestlineError
from quality.review import mongo
from tests.quality.review.reviewing import PATIENCE_MS

QUIET = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def own_mongod(monkeypatch):
    monkeypatch.delenv(mongo.URI_VARIABLE, raising=False)
    try:
        mongo.find_mongod()
    except PestlineError as error:
        pytest.skip(str(error))


@pytest.fixture
def browser(own_mongod):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)
