"""An open `pestline review`, and what a curator does in it."""

import json
import re
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from pipeline.dataset.decisions import read_decisions
from quality.review.app import documents, mongo
from testbed.machine import free_port, wait_for
from tests.browsing import PATIENCE_MS

LAPTOP = {"width": 1366, "height": 650}


class Review:
    def __init__(self, process, port):
        self.process = process
        self.port = port
        self.address = f"http://127.0.0.1:{port}"
        self.outside_requests = []

    def page(self, browser):
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(PATIENCE_MS)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), self._stop_request)
        page.goto(self.address)
        page.get_by_label("Your name").wait_for()
        return page

    def _stop_request(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()

    def status(self, path="", **headers):
        request = urllib.request.Request(self.address + path, headers=headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as reply:
                return reply.status
        except urllib.error.HTTPError as error:
            return error.code


@contextmanager
def reviewing(site, who, port=None):
    port = port or free_port()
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
        database = client[documents.dataset_name(site.workspace)]
        yield database[database.datasets.find_one()["sample_collection_name"]]


def edit(collection, which, label):
    change = {"label": {"_cls": "Classification", "label": label}}
    collection.update_one(which, {"$set": change, "$currentDate": {"last_modified_at": True}})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).last


def click(page, name):
    button(page, name).click()


def told(page, text):
    expect(page.locator(".review-notice")).to_contain_text(text)


@contextmanager
def _opening(page, count):
    """Waits for a view's own tiles. The last view may have had as many."""
    asked = []
    page.on("requestfinished", lambda request: asked.append(request.post_data or ""))
    with page.expect_response("**/review/view") as response:
        yield
    (stage,) = response.value.json()["stages"]
    listed = json.dumps(dict(stage["kwargs"])["sample_ids"], separators=(",", ":"))

    def has_arrived():
        page.wait_for_timeout(50)  # Events are delivered only within Playwright's calls.
        return not count or any("paginateSamples" in one and listed in one for one in asked)

    wait_for(has_arrived, "the view's first page")
    expect(tiles(page)).to_have_count(count)


def show(page, name, count):
    button(page, name).wait_for()  # A page that is still loading opens a view of its own first.
    with _opening(page, count):
        click(page, name)


def search(page, part, count=1):
    page.get_by_label("Search", exact=True).fill(part)
    with _opening(page, count):
        page.keyboard.press("Enter")


def relabel(page, label):
    page.get_by_label("Class", exact=True).last.fill(label)
    click(page, "Relabel")


def tiles(page):
    return page.locator("[data-cy=looker]")


def select(page, place):
    """The grid may be redrawn meanwhile, which hides the box again."""
    box = tiles(page).nth(place).locator("[data-cy=looker-checkbox-]")

    def is_ticked():
        with suppress(PlaywrightTimeout):
            page.mouse.move(0, 0)
            tiles(page).nth(place).hover(timeout=5000)
            box.click(timeout=2000)
            return True

    wait_for(is_ticked, "a tick")


def logged(site, count):
    wait_for(lambda: len(read_decisions(site.workspace)) >= count, f"decision {count}")
    return read_decisions(site.workspace)[count - 1]
