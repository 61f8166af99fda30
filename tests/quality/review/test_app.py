"""`pestline review`, with the real MongoDB, FiftyOne and Chromium."""

import re
import shutil
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from pestline.night.local_airflow import is_listening
from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.manifest import last_passed
from pipeline.errors import PestlineError
from pipeline.workspace.paths import Workspace
from quality.review.nightly import collect
from testbed.machine import free_port, wait_for
from testbed.site import BEETLE, HOPPER, MOTH, WEEVIL

mongo = pytest.importorskip("quality.review.mongo")
documents = pytest.importorskip("quality.review.documents")

QUIET = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 90_000


@pytest.fixture(autouse=True)
def own_mongod(monkeypatch):
    monkeypatch.delenv(mongo.URI_VARIABLE, raising=False)
    try:
        mongo.find_mongod()
    except PestlineError as error:
        pytest.skip(str(error))


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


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


def test_a_relabelled_mistake_reaches_the_next_release(trained, browser):
    with reviewing(trained, "first") as review, samples(trained) as collection:
        page, other = review.page(browser), review.page(browser)
        page.reload()  # The panel must survive it.
        mistakes = list(collection.find({"queue": "Misclassified"}).sort("place"))
        expect(page.get_by_role("button", name=f"Misclassified ({len(mistakes)})")).to_be_visible()
        mistake = mistakes[0]
        shown = {mistake["label"]["label"], mistake["prediction"]["label"]}
        (third,) = {BEETLE, HOPPER, MOTH} - shown

        # Another curator works on the same server, without disturbing this page's selection.
        select(page, 0)
        click(other, "Waiting classes (4)")
        expect(other.get_by_title("label: " + WEEVIL)).to_have_count(4)
        other.locator("input[value=first]").fill("second")
        select(other, 1)
        click(other, "Reject")
        rejection = logged(trained, 1)
        assert (rejection.action, rejection.who) == ("reject", "second")
        expect(tiles(other)).to_have_count(3)

        page.get_by_placeholder("Type or select a value").fill(third)
        page.get_by_role("option", name=third).click()
        click(page, "Relabel")
        decision = logged(trained, 2)
        assert (decision.id, decision.label, decision.who) == (mistake["photo"], third, "first")
        assert decision.earlier == mistake["label"]["label"]
        expect(tiles(page)).to_have_count(len(mistakes) - 1)

        # A night comes while the pages are open, and a selection from before it still counts.
        select(other, 0)
        trained.pestline("run", "--until", "validate")
        wait_for(lambda: collection.find_one({"replaced": {"$ne": None}}), "the new queues")
        click(other, "Confirm label")
        assert logged(trained, 3).label == WEEVIL
        click(other, "Undo")
        assert logged(trained, 4).action == "undo"
        assert not collection.find_one(
            {"photo": decision.id, "replaced": None, "queue": "Misclassified"}
        )

        click(page, "Waiting classes (3)")
        page.get_by_title("label: " + WEEVIL).first.wait_for()
        tiles(page).first.click()
        page.get_by_text("Annotate", exact=True).click()
        page.locator("#modal").get_by_text(WEEVIL, exact=True).last.click()
        page.get_by_role("combobox").last.click()
        page.get_by_role("option", name=MOTH).click()
        assert (logged(trained, 5).label, logged(trained, 5).earlier) == (MOTH, WEEVIL)

    assert review.outside_requests == []
    assert "data-v2" in trained.tags()
    assert last_passed(trained.workspace).set_index("id").label[decision.id] == third
    assert decision.id in trained.command("git", "show", "data-v2:curation/decisions.jsonl").stdout


def test_nothing_is_lost_and_nothing_is_left_running(site):
    site.upload_insects(BEETLE, range(3), folder="unlabelled")
    site.upload_insects(BEETLE, [3])
    site.assemble()
    workspace = site.workspace

    def edit(collection, number):
        label = {"_cls": "Classification", "label": MOTH}
        collection.update_one({"key": f"unlabelled/{number}.jpg"}, {"$set": {"label": label}})

    with reviewing(site, "first") as first, reviewing(site, "second") as second:
        (server,) = psutil.Process(first.process.pid).children()
        for process in (server, psutil.Process(first.process.pid)):
            assert {connection.laddr.ip for connection in process.net_connections()} == {
                "127.0.0.1"
            }
        assert first.status(Host="elsewhere.example") == 400
        assert first.status(Origin="http://elsewhere.example") == 403

        first.process.send_signal(signal.SIGINT)
        assert first.process.wait() == 0
        assert second.status() == 200
        with samples(site) as collection:
            edit(collection, 1)
            assert logged(site, 1).who == "second"
            port = collection.database.client.address[1]
        second.process.kill()
        second.process.wait()

    # The review was killed just after an edit, so the night has to collect it.
    with documents.MongoClient("127.0.0.1", port) as client:
        edit(client.fiftyone[collection.name], 2)
    collect(workspace)
    assert logged(site, 2).label == MOTH
    assert not is_listening(port)

    shutil.rmtree(workspace.review)
    with reviewing(site, "third") as third, samples(site) as collection:
        port = collection.database.client.address[1]
        assert collection.count_documents({"queue": "Unlabelled"}) == 1
        assert collection.count_documents({"queue": "Decided", "label.label": MOTH}) == 2
        assert {str(path) for path in workspace.review_photos.iterdir()} == set(
            collection.distinct("filepath")
        )
    assert third.process.returncode == 0
    assert not is_listening(port)


def test_the_users_own_mongodb_serves_and_a_night_collects_from_it(site, tmp_path, monkeypatch):
    site.upload_insects(BEETLE, [0])
    site.assemble()
    with mongo.database(Workspace(tmp_path / "elsewhere")) as uri:
        monkeypatch.setenv(mongo.URI_VARIABLE, uri)
        with reviewing(site, "first") as review:
            assert review.status() == 200
        edit = """
import fiftyone as fo
sample = fo.load_dataset(fo.list_datasets()[0]).first()
sample.label.label = "$moth"
sample.save()
"""
        site.command("python", "-c", edit)
        collect(site.workspace)
    assert site.assemble().label.tolist() == ["$moth"]
    assert not site.workspace.review_database.exists()


def test_a_label_is_replaced_only_where_nobody_has_edited_it(site):
    site.upload_insects(BEETLE, range(2))
    site.assemble()
    with reviewing(site, "first"):
        pass
    with (
        samples(site) as collection,
        mongo.database(site.workspace) as uri,
        documents.SampleDocuments(site.workspace, uri) as own,
    ):
        ids = collection.distinct("_id")
        assert not own.has_edits()
        collection.update_one({"_id": ids[0]}, {"$set": {"label.label": HOPPER}})
        own.replace_labels((str(id_), BEETLE, MOTH) for id_ in ids)
        assert [collection.find_one(id_)["label"]["label"] for id_ in ids] == [HOPPER, MOTH]
        assert own.has_edits()
