"""A workspace of each earlier format opens, whole.

`format-1.tar.xz` was written by commit 683a704: synthetic insects, one copy, one decision and two
releases. Its uploads have since left their source.
"""

import tarfile
from pathlib import Path

import pytest

from pestline.insects import as_jpeg, draw_insect
from pipeline.store import Store
from tests.site import BEETLE, MOTH, Site


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path / "old", filter="data")
    return Site(tmp_path / "old")


def test_its_releases_can_be_read_before_any_run(old):
    assert "data-v2: 19 photos" in old.pestline("status").stdout
    assert "1 removed" in old.pestline("diff", "data-v1", "data-v2").stdout
    assert "Wrote 20 photos" in old.pestline("export", "out", "--version", "data-v1").stdout


def test_its_photos_keep_their_pixels_and_fates_and_are_matched_with_new_ones(old):
    before, shards = old.manifest().drop(columns="group"), old.files("data/store")
    old.upload(f"{BEETLE}/again.jpg", as_jpeg(draw_insect(BEETLE, 3, (320, 240)), quality=60))
    old.upload_insects(MOTH, [50])

    old.pestline("run", "--until", "validate")

    after = old.manifest().set_index("key")
    assert after.loc[before.key].reset_index()[before.columns].equals(before)
    assert after.copy_of[f"{BEETLE}/again.jpg"] == after.id[f"{BEETLE}/3.jpg"]
    assert Store(old.workspace.store).photos.fingerprinted.all()
    del shards["data/store/catalogue.json"]
    assert shards.items() <= old.files("data/store").items()
    assert "Nothing was released" in old.pestline("run", "--until", "validate").stdout
    assert old.tags() == ["data-v1", "data-v2", "data-v3"]
