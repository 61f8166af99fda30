from collections import Counter

import pytest

from pipeline.errors import PassingError, PestlineError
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
    [(403, PestlineError, "Access to .*b.jpg was denied"), ("cut", PassingError, "did not answer")],
)
def test_a_lasting_fault_stops_the_run_and_blames_no_photo(site, bucket, fault, error, cause):
    bucket.upload("moth/a.jpg", insect(1))
    bucket.upload("moth/b.jpg", insect(2))
    bucket.proxy.fault = lambda method, path: fault if path.endswith("b.jpg") else None
    with pytest.raises(error, match=cause):
        site.assemble()
    bucket.proxy.heal()
    assert site.assemble().status.tolist() == ["waiting", "waiting"]


def test_a_missing_bucket_is_named(site):
    site.set_params(sources={"uploads": {"uri": "s3://no-such-bucket/uploads"}})
    with pytest.raises(
        PestlineError, match="bucket of s3://no-such-bucket/uploads/ does not exist"
    ):
        site.assemble()
