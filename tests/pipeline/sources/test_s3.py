from collections import Counter

import pytest

from pipeline.errors import PassingError, PestlineError
from pipeline.sources.params import Source
from pipeline.sources.preview import preview
from testbed.files import zipped
from testbed.site import insect


@pytest.fixture(autouse=True)
def source_in_the_bucket(site, bucket):
    site.set_params(sources={"uploads": {"uri": bucket.uri("uploads")}})


def test_keys_stay_verbatim_and_only_what_is_new_is_fetched(site, bucket):
    keys = ["moth/a b+c%20&.jpg", "fly/a b+c%20&.jpg", "蛾/写真 #1?.jpg", "moth/x\\y:*.jpg"]
    for seed, key in enumerate(keys):
        bucket.upload(key, insect(seed))
    bucket.upload("empty/", b"")
    bucket.client.put_object(Bucket=bucket.name, Key="uploads-old/moth/a.jpg", Body=insect(9))

    manifest = site.assemble()
    assert manifest.label.dropna().to_dict() == {key: key.split("/")[0] for key in keys}
    assert (manifest.status["empty/"], len(manifest)) == ("ignored", 5)
    assert bucket.fetched() == sorted(keys)

    site.assemble()
    assert bucket.fetched() == []

    bucket.upload("aphid/sorts first.jpg", insect(20))
    bucket.upload(keys[0], insect(21))
    bucket.upload("labels.csv", f"file,label\n{keys[1]},wasp\n")
    manifest = site.assemble()
    assert bucket.fetched() == ["aphid/sorts first.jpg", "labels.csv", keys[0]]
    assert manifest.label[keys[1]] == "wasp"

    bucket.upload("labels.csv", f"file,label\n{keys[1]},bee\n")
    assert site.assemble().label[keys[1]] == "bee"
    assert bucket.fetched() == ["labels.csv"]


def test_throttling_and_dropped_connections_are_retried(site, bucket):
    faults = {"slow.jpg": 503, "cut.jpg": "cut", "gone.jpg": 404}
    for seed, name in enumerate(faults):
        bucket.upload(f"moth/{name}", insect(seed))
    tries = Counter()

    def fail_once(method, path):
        name = path.rpartition("/")[2]
        tries[name] += 1
        return faults.get(name) if tries[name] == 1 else None

    bucket.proxy.fault = fail_once
    assert site.assemble().status.to_dict() == {
        "moth/cut.jpg": "waiting",
        "moth/slow.jpg": "waiting",
    }
    assert site.assemble().status["moth/gone.jpg"] == "waiting"


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        ((400, "ExpiredToken"), PestlineError, "credentials .* have expired"),
        ((403, "RequestTimeTooSkewed"), PestlineError, "clock is too far"),
        ((403, "InvalidAccessKeyId"), PestlineError, "does not know the access key"),
        ((403, "SignatureDoesNotMatch"), PestlineError, "secret key"),
        ((408, "Timeout"), PassingError, "keeps timing out"),
        ("cut", PassingError, "did not answer"),
    ],
)
def test_a_lasting_fault_stops_the_run_and_blames_no_photo(site, bucket, fault, error, cause):
    bucket.upload("moth/a.jpg", insect(1))
    bucket.upload("moth/b.jpg", insect(2))
    bucket.proxy.fault = lambda method, path: fault if path.endswith("b.jpg") else None
    with pytest.raises(error, match=cause) as raised:
        site.assemble()
    assert raised.type is error
    bucket.proxy.heal()
    assert site.assemble().status.tolist() == ["waiting", "waiting"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((403, "InvalidObjectState"), "Glacier"),
        (403, "access was denied"),
        ((412, "PreconditionFailed"), "412"),
    ],
)
def test_one_object_that_cannot_be_fetched_has_a_row_until_it_can(site, bucket, fault, cause):
    bucket.upload("moth/a.jpg", insect(1))
    bucket.upload("moth/b.jpg", insect(2))
    bucket.proxy.fault = lambda method, path: fault if path.endswith("b.jpg") else None
    row = site.assemble().loc["moth/b.jpg"]
    assert (row.status, row["flags"]) == ("unreadable", "unfetched")
    assert cause in row.reason

    stored = site.files("data/store")
    site.assemble()
    assert site.files("data/store") == stored
    bucket.proxy.heal()
    assert site.assemble().status.tolist() == ["waiting", "waiting"]


def test_a_source_of_which_no_object_may_be_fetched_stops_the_run(site, bucket):
    bucket.upload("moth/a.jpg", insect(1))
    bucket.upload("moth/b.jpg", insect(2))
    bucket.proxy.fault = lambda method, path: 403 if path.endswith(".jpg") else None
    with pytest.raises(PestlineError, match=r"No file of the source .* s3:GetObject"):
        site.assemble()


def test_the_preview_looks_into_an_archive(site, bucket):
    photos = {f"export/{name}/a.jpg": b"" for name in ("train/aphid", "test/aphid", "DCIM")}
    bucket.upload("a.zip", zipped(photos))
    readings = dict(preview(site.workspace, Source(uri=bucket.uri("uploads"))))
    assert readings["a.zip/export/test/aphid/a.jpg"] == "label 'aphid', in test"
    assert readings["a.zip/export/DCIM/a.jpg"].startswith("unlabelled (its folder reads as")


def test_a_missing_bucket_is_named(site):
    site.set_params(sources={"uploads": {"uri": "s3://no-such-bucket/uploads"}})
    with pytest.raises(
        PestlineError, match="bucket of s3://no-such-bucket/uploads/ does not exist"
    ):
        site.assemble()
