"""`pestline review` and its MongoDB: what it starts, keeps and leaves behind."""

import shutil
import signal

import psutil
import pytest

from pestline.night.local_airflow import is_listening
from pipeline.workspace.paths import Workspace
from quality.review.app import documents, mongo
from quality.review.app.collecting import collect
from testbed.site import BEETLE, HOPPER, MOTH
from tests.quality.review.reviewing import edit, logged, reviewing, samples

pytestmark = pytest.mark.usefixtures("own_mongod")


def test_nothing_is_lost_and_nothing_is_left_running(site):
    site.upload_insects(BEETLE, range(3), folder="unlabelled")
    site.upload_insects(BEETLE, [3])
    site.assemble()
    workspace = site.workspace

    with reviewing(site, "first") as first, reviewing(site, "second") as second:
        (server,) = psutil.Process(first.process.pid).children()
        for process in (server, psutil.Process(first.process.pid)):
            assert {connection.laddr.ip for connection in process.net_connections()} == {
                "127.0.0.1"
            }
        assert first.status(Host="elsewhere.example") == 400
        assert first.status(Origin="http://elsewhere.example") == 403
        assert first.status(f"/media?filepath={workspace.params}") == 404

        first.process.send_signal(signal.SIGINT)
        assert first.process.wait() == 0
        assert second.status() == 200
        with samples(site) as collection:
            edit(collection, {"key": "unlabelled/1.jpg"}, MOTH)
            assert logged(site, 1).who == "second"
            port = collection.database.client.address[1]
        second.process.kill()
        second.process.wait()

    # The review was killed just after an edit, so the night has to collect it.
    with documents.MongoClient("127.0.0.1", port) as client:
        edit(client[collection.database.name][collection.name], {"key": "unlabelled/2.jpg"}, MOTH)
    collect(workspace)
    assert logged(site, 2).label == MOTH
    assert not is_listening(port)

    shutil.rmtree(workspace.review)
    with reviewing(site, "third") as third, samples(site) as collection:
        port = collection.database.client.address[1]
        assert collection.count_documents({"status": "unlabelled"}) == 1
        assert collection.count_documents({"decision": {"$ne": None}, "label.label": MOTH}) == 2
        assert third.status(f"/media?filepath={collection.find_one()['filepath']}") == 200
        assert not list(workspace.review.rglob("*.jpg"))
    assert third.process.returncode == 0
    assert not is_listening(port)


def test_the_users_own_mongodb_serves_and_a_night_collects_from_it(site, tmp_path, monkeypatch):
    site.upload_insects(BEETLE, [0])
    site.assemble()
    with mongo.database(Workspace(tmp_path / "elsewhere")) as uri:
        monkeypatch.setenv(mongo.URI_VARIABLE, f"{uri}/theirs")
        monkeypatch.setenv("FIFTYONE_DATABASE_NAME", "theirs")
        with reviewing(site, "first") as review:
            assert review.status() == 200
        name = documents.dataset_name(site.workspace)
        with documents.MongoClient(uri) as client:
            assert set(client.list_database_names()) - {"admin", "config", "local"} == {name}
        script = """
import fiftyone as fo
sample = fo.load_dataset(fo.list_datasets()[0]).first()
sample.label.label = "$moth"
sample.save()
"""
        ours = f"{mongo.URI_VARIABLE}={uri}", f"FIFTYONE_DATABASE_NAME={name}"
        site.command("env", *ours, "python", "-c", script)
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
        photos = collection.distinct("photo")
        assert not own.edited()
        edit(collection, {"photo": photos[0]}, HOPPER)
        own.replace_labels((photo, BEETLE, MOTH) for photo in photos)
        assert [own.find([photo])[0]["label"]["label"] for photo in photos] == [HOPPER, MOTH]
        assert [one["photo"] for one in own.edited()] == photos[:1]
