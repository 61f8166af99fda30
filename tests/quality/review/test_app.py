"""`pestline review`, with the real MongoDB, FiftyOne and Chromium."""

import shutil
import signal

import psutil
import pytest
from playwright.sync_api import expect

from pestline.night.local_airflow import is_listening
from pipeline.dataset.manifest import last_passed
from pipeline.workspace.paths import Workspace
from quality.review import documents, mongo
from quality.review.nightly import collect
from testbed.machine import wait_for
from testbed.site import BEETLE, HOPPER, MOTH, WEEVIL
from tests.quality.review.reviewing import click, logged, reviewing, samples, select, tiles

pytestmark = pytest.mark.usefixtures("own_mongod")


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
