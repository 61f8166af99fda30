import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from torchvision.datasets import ImageFolder

from pipeline.dataset.frames import boxed_frames
from pipeline.errors import PestlineError
from pipeline.releases.changes import class_changes
from pipeline.releases.export.folders import export_folders, folder_name
from testbed.site import insect

LABELS = ["../a/b", "=SUM(A1)", "<b>", "001"]


def test_an_export_loads_as_an_image_folder_and_labels_stay_text(site, tmp_path):
    site.set_params(dataset={"min_per_class": 3})
    for number in range(12):
        site.upload(f"{number}.jpg", insect(number))
    site.upload(
        "labels.csv", "file,label\n" + "".join(f"{n}.jpg,{LABELS[n % 4]}\n" for n in range(12))
    )
    manifest, folder = site.assemble().reset_index(), tmp_path / "out"

    assert export_folders(site.workspace, manifest, "data-v1", folder, official_splits=False) == 12

    train = ImageFolder(folder / "train")
    labels = json.loads((folder / "classes.json").read_text())
    assert sorted(labels[name] for name in train.classes) == sorted(LABELS)
    assert train[0][0].size == (256, 256)
    row = manifest[manifest.label == "001"].iloc[0]
    assert (folder / row.split / "001" / f"{row.id}.jpg").exists()
    assert ",'=SUM(A1)," in (folder / "photos.csv").read_text()
    assert r"| \<b\> | 1 | 1 | 1 |" in (folder / "README.md").read_text()
    with pytest.raises(PestlineError, match="not empty"):
        export_folders(site.workspace, manifest, "data-v1", folder, official_splits=False)


def test_official_splits_keep_ip102_as_published(site, tmp_path):
    site.set_params(sources={"uploads": {"uri": "uploads", "kind": "ip102", "licence": "academic"}})
    files = {"classes.txt": "1 moth\n2 fly\n", "train.txt": "a.jpg 0\n", "test.txt": "b.jpg 1\n"}
    for key, data in (files | {"a.jpg": insect(1), "b.jpg": insect(1)}).items():
        site.upload(key, data)
    folder = tmp_path / "out"

    export_folders(
        site.workspace, site.assemble().reset_index(), "data-v1", folder, official_splits=True
    )

    found = {path.parent.relative_to(folder).as_posix() for path in folder.rglob("*.jpg")}
    assert found == {"train/moth", "test/fly"}
    assert "| uploads | 2 | academic |" in (folder / "README.md").read_text()


@given(st.text(min_size=1, max_size=150), st.text(min_size=1, max_size=150))
def test_each_label_gets_a_plain_folder_of_its_own(a, b):
    name = folder_name(a)
    assert not name.startswith(".")
    assert not set(name) & set("/\\\0")
    assert len(name.encode()) < 255
    assert (name == folder_name(b)) == (a == b)


def test_changes_are_counted_by_class():
    def manifest(labels):
        return pd.DataFrame(
            {"id": list(labels), "label": list(labels.values()), "status": "included"}
        )

    before = manifest({"a": "moth", "b": "moth", "c": "fly", "d": "bee"})
    after = manifest({"a": "moth", "b": "fly", "d": "bee", "e": "wasp"})
    assert class_changes(before, after).T.to_dict("list") == {
        "fly": [1, 0, 1, 1, 0, 1],
        "moth": [2, 0, 0, 0, 1, 1],
        "wasp": [0, 1, 0, 0, 0, 1],
    }


def test_a_coco_export_loads_in_pycocotools_and_reads_back_unchanged(trap_night, trap, tmp_path):
    trap_night.pestline("export", tmp_path / "coco", "--format", "coco")

    def by_split(site):
        frames = boxed_frames(site.manifest())
        return sorted(zip(frames.split, frames.boxes, strict=True))

    loaded = [COCO(path) for path in (tmp_path / "coco").glob("*/*.json")]
    assert (len(loaded), sum(len(coco.anns) for coco in loaded)) == (3, 50)
    trap.set_params(sources={"uploads": {"uri": str(tmp_path / "coco"), "kind": "frames"}})
    trap.assemble()
    assert by_split(trap) == by_split(trap_night)


def test_a_release_without_boxes_has_no_coco_export(first_night, tmp_path):
    refused = first_night.pestline("export", tmp_path / "coco", "--format", "coco", fails=True)
    assert "data-v1 has no boxes" in refused.stderr
