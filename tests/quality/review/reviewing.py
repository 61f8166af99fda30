"""An open `pestline review`, and what a curator does in it."""

import re
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

from pipeline.dataset.decisions import read_decisions
from quality.review import documents, mongo
from testbed.machine import free_port, wait_for
from tests.browsing import PATIENCE_MS


class Review:
    def __init__(self, process, port):
        self.process = process
        self.address = f"http://127.0.0.1:{port}"
        self.outside_requests = []

    def page(self, browser):
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), self._stop_request)
        page.goto(self.address)
        click(page, "Dismiss")
        return page

    def _stop_request(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()

    def status(self, **headers):
        request = urllib.request.Request(self.address, headers=headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as reply:
                return reply.status
        except urllib.error.HTTPError as error:
            return error.code


@contextmanager
def reviewing(site, who):
    port = free_port()
    command = ["pestline", "review", "--no-browser", "--port", str(port), "--who", who]
    log = site.root.parent / f"review-{port}.log"
    with log.open("w") as file, subprocess.Popen(command, cwd=site.root, stderr=file) as process:
        try:
            wait_for(lambda: str(port) in log.read_text() or process.poll(), "the review")
            assert process.poll() is None, log.read_text()
            yield Review(process, port)
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text()


@contextmanager
def samples(site):
    """The collection in which FiftyOne's own tools edit."""
    with mongo.database(site.workspace) as uri, documents.MongoClient(uri) as client:
        dataset = client.fiftyone.datasets.find_one()
        yield client.fiftyone[dataset["sample_collection_name"]]


def click(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def tiles(page):
    return page.locator("[data-cy=looker]")


def select(page, place):
    tiles(page).nth(place).hover()
    tiles(page).nth(place).locator("[data-cy=looker-checkbox-]").click()


def logged(site, count):
    wait_for(lambda: len(read_decisions(site.workspace)) >= count, f"decision {count}")
    return read_decisions(site.workspace)[count - 1]
