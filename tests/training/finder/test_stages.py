"""The finder through whole nights: trained, released, trained on, refused and rolled back."""

import json

import boto3

from pipeline.dataset.decisions import Action, Decision, record
from pipeline.dataset.frames import boxed_frames
from pipeline.dataset.promotion import Promotion
from testbed.annotations import voc
from testbed.site import FRAME_SIZE, Site, trap_frame
from training.finder.record import FinderRecord


def test_a_first_night_releases_a_finder_and_a_model_of_the_crops(trap_night):
    status = json.loads(trap_night.pestline("status", "--json").stdout)
    assert trap_night.tags() == ["data-v1", "finder-v1", "model-v1"]
    assert status["finder"]["metrics"]["ap50"] > 0.7
    assert (status["data"]["frames"], status["data"]["photos"]) == (12, 50)
    assert "Of 12 frames, 10 have boxes" in trap_night.workspace.latest_report.read_text()
    assert trap_night.command("git", "status", "--porcelain").stdout == ""


def test_it_trains_on_only_when_boxes_change_and_can_be_rolled_back(trap_night, tmp_path):
    site = trap_night.copy(tmp_path / "site")
    first, files = FinderRecord.in_folder(site.workspace.finder), site.files("models/finder")
    site.upload_frames([52], boxed=False)
    site.pestline("run", "--until", "validate")
    assert (
        "not trained again" in site.command("dvc", "repro", "--single-item", "train-finder").stderr
    )

    frame = site.manifest().set_index("key").id["images/50.jpg"]
    boxes = tuple(box._replace(label=None) for box in trap_frame(50)[1])
    record(site.workspace, [Decision(id=frame, action=Action.BOXES, boxes=boxes, who="curator")])
    site.upload_frames([60, 61])
    site.pestline("run")
    second = FinderRecord.in_folder(site.workspace.finder)
    assert (second.started_from, "finder-v2" in site.tags()) == (first.id, True)
    assert second.steps < first.steps
    assert set(first.learnt) < set(second.learnt)

    site.pestline("rollback", "--finder")
    assert site.files("models/finder") == files
    site.pestline("run")
    assert site.files("models/finder") == files
    assert "rollback --finder --lift" in site.workspace.latest_report.read_text()
    site.pestline("rollback", "--finder", "--lift")

    train = boxed_frames(site.manifest()).query("split == 'train'")
    for frame, own in train.boxes.items():
        wrong = tuple(box._replace(right=box.left + 20, bottom=box.top + 20) for box in own)
        record(
            site.workspace, [Decision(id=frame, action=Action.BOXES, boxes=wrong, who="curator")]
        )
    site.set_params(dataset={"min_per_class": 3})
    site.pestline("run")
    assert Promotion.find(site.workspace.finder_promotion).is_refusal
    assert site.files("models/finder") == files


def test_frames_in_a_bucket_make_a_good_night_with_no_class_and_no_boxes(bucket, tmp_path):
    def upload(files):
        for key, data in files.items():
            boto3.client("s3").put_object(Bucket=bucket.name, Key=f"traps/{key}", Body=data)

    upload({f"north/{seed}.jpg": trap_frame(seed)[0] for seed in range(2)})
    uri, remote = f"s3://{bucket.name}/traps", tmp_path / "remote"
    made = Site(tmp_path).pestline(
        "init", "site", "--frames", uri, "--layout", "{device}", "--remote", remote
    )
    assert "north/0.jpg  ->  a frame, device 'north'" in made.stdout
    site = Site(tmp_path / "site")

    site.command("dvc", "repro")
    assert "Released data-v1." in site.pestline("run").stdout
    status = site.pestline("status").stdout
    assert ("by their contrast" in status, "2 Frames" in status) == (True, True)

    site.set_params(finder={"steps": 2, "pretrained": False})
    upload({"north/0.xml": voc("0", FRAME_SIZE, trap_frame(0)[1])["Annotations/0.xml"]})
    assert "Released data-v2 and finder-v1." in site.pestline("run").stdout

    clone = site.clone(tmp_path / "clone")
    (clone.root / "frame.jpg").write_bytes(trap_frame(1)[0])
    assert "dvc pull" in clone.pestline("detect", "frame.jpg", fails=True).stderr
    clone.command("dvc", "pull")
    assert clone.files("models") == site.files("models")
