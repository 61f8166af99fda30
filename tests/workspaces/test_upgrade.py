"""A workspace of each earlier release opens, whole.

Each archive was written by the release that it is named after, and its uploads have since left
their source. Two hold synthetic insects, one copy, one decision and two data releases, and that of
0.2.0 also a label table and a model on a tiny backbone. The third has what 0.2.0 read wrongly.
"""

import json
import re
import tarfile
from difflib import ndiff
from pathlib import Path

import pytest

from pestline.demo.insects import as_jpeg, draw_insect
from pipeline.dataset.evaluation import Evaluation
from pipeline.dataset.promotion import Promotion
from pipeline.store.index import Store
from quality.review.sizes import QueueSizes
from testbed.site import BEETLE, HOPPER, MOTH, Site, insect
from testbed.traces import files_in, likenesses, traces


def unpacked(release, folder):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return Site(folder)


@pytest.fixture
def old(tmp_path):
    return unpacked("0.1.0", tmp_path / "old")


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


def test_one_with_a_model_runs_a_night_predicts_exports_and_rolls_back(tmp_path):
    site = unpacked("0.2.0", tmp_path / "old")
    (site.root / "moth.jpg").write_bytes(insect(2, MOTH))
    before, old_model = site.manifest().set_index("key"), site.files("models/current")

    def predict():
        return json.loads(site.pestline("predict", "--json", "moth.jpg").stdout)

    answer = predict()
    assert (answer["label"], answer["confidence"]) == (MOTH, pytest.approx(0.637, abs=0.02))
    assert Evaluation.find(site.workspace.evaluation).photos == 3
    assert Promotion.find(site.workspace.promotion).promoted
    assert QueueSizes.find(site.workspace.queue_sizes).queues["Dropped copies"] == 1

    site.upload_insects(HOPPER, range(10))
    site.pestline("run")
    assert site.tags() == ["data-v1", "data-v2", "data-v3", "model-v1", "model-v2"]
    assert site.manifest().set_index("key").loc[before.index, before.columns].equals(before)
    assert Evaluation.find(site.workspace.evaluation).current.by_class.keys() >= {BEETLE, MOTH}
    assert len(predict()["top5"]) == 3

    assert "Wrote 20 photos" in site.pestline("export", "out", "--version", "data-v1").stdout

    site.pestline("rollback")
    assert site.files("models/current") == old_model
    assert predict() == answer


def test_classes_and_groups_that_were_read_wrongly_are_put_right_and_the_gate_passes(tmp_path):
    site = unpacked("0.2.0-misread", tmp_path / "old")
    before = site.manifest().set_index("key")
    assert {"images", "NA", "Chilo (Zincken, 1817)"} < set(before.label)
    site.upload_insects(MOTH, [500], folder="Chilo")

    run = site.pestline("run", "--until", "validate")

    after = site.manifest().set_index("key").loc[before.index]
    assert site.tags() == ["data-v1", "data-v2"]
    assert re.search(r"read as no class.*NA.*images", run.stdout + run.stderr)
    assert after.label[after.status == "included"].nunique() == 2
    assert after.split.equals(before.split)
    night = after[after.device.notna()]
    assert (night.group.nunique(), before.split[night.index].nunique()) == (1, 3)
    assert ((night.status == "retired") == (night.split != "train")).all()

    site.workspace.taxonomy.write_text("class\nimages\n")
    site.pestline("run", "--until", "validate")
    assert (site.manifest().query("label == 'images'").status == "included").sum() == 8


def test_it_gains_the_finder_and_the_survey_and_keeps_its_owners_edits(tmp_path):
    site = unpacked("0.2.0", tmp_path / "old")
    own = (
        "  # Ours.\n  notify:\n    cmd: 'echo \"done\" > done.txt'\n    deps: [models/current]\n\n"
    )
    site.edit(site.workspace.stages, "  train:\n", f"{own}  train:\n")
    site.edit(
        site.workspace.stages, "cmd: pestline stage dedupe", "cmd: nice pestline stage dedupe"
    )
    stages, params = site.workspace.stages.read_text(), site.workspace.params.read_text()
    site.upload_insects(MOTH, [50])

    site.pestline("run", "--until", "validate")

    changes = ndiff(stages.splitlines(), site.workspace.stages.read_text().splitlines())
    assert not [line for line in changes if line.startswith("-")]
    assert site.workspace.params.read_text().startswith(params)
    assert site.command("git", "status", "--porcelain").stdout == ""
    site.command("dvc", "checkout", "promote-finder", "survey")

    site.set_params(finder={"steps": 2, "pretrained": False})
    site.upload_frames([900, 901])
    assert "finder-v1" in site.pestline("run").stdout
    assert sum(n for (_, device, _), n in site.counts().items() if device == "uploads") == 10


def test_photos_are_erased_from_its_releases_before_any_run(tmp_path):
    site = unpacked("0.2.0", tmp_path / "old")
    before = site.manifest()
    key = before.key[before.status == "included"].iloc[0]
    needles = {key.encode(), *likenesses(site, [key])}

    site.pestline("erase", key, "--yes")

    assert traces(needles, files_in(site.root)) == {}
    assert len(site.manifest()) == len(before) - 1
    assert "of data-v1" in site.pestline("export", "out", "--version", "data-v1").stdout
