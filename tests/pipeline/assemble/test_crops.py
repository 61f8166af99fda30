"""Crops are photos like any other, and follow their frames."""

import io

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from pestline.demo.insects import as_jpeg
from pestline.demo.trap import draw_frame
from pipeline.assemble.crops import repeated_crops
from pipeline.dataset.decisions import Action, Decision, record
from pipeline.photos.boxes import Box, crop_id
from pipeline.store.index import Store
from testbed.annotations import table, voc
from testbed.site import BEETLE, FRAME_SIZE, HOPPER, MOTH, trap_frame


def crops(manifest):
    return manifest[manifest.crop_of.notna()]


def test_a_tiny_crop_has_the_originals_pixels_and_only_a_boxed_frame_is_kept_whole(trap):
    trap.set_params(ingest={"resize": "fit"})
    frame, _ = draw_frame(0, [MOTH], size=(3000, 2000))
    stripes = np.tile(np.array([0, 255], np.uint8), (10, 5))
    frame.paste(Image.fromarray(stripes), (1501, 701))
    frame.save(trap.uploads / "a.png")
    trap.upload_all(voc("a", frame.size, [Box(1501, 701, 1511, 711, MOTH)]))
    trap.upload_frames([1], boxed=False)

    manifest = trap.assemble()

    [crop], store = crops(manifest).itertuples(), Store(trap.workspace.store)
    assert (crop.status, crop.group) == ("waiting", manifest.group["a.png"])
    pixels = np.asarray(store.locate([crop.id])[0].load().content().convert("L"), int)
    assert np.abs(pixels[4:14, 4:14] - stripes).mean() < 10
    assert store.originals.index.tolist() == [manifest.id["a.png"]]


def test_frames_and_their_crops_share_a_split_and_keep_it(trap):
    trap.upload_frames(range(10))
    trap.pestline("run", "--until", "validate")
    before = trap.manifest().set_index("key")
    assert trap.assemble().equals(before)
    trap.upload_frames(range(10, 14))

    after = trap.assemble()

    assert after.split[before.index].equals(before.split)
    frames = after[after.status == "frame"].set_index("id")
    assert set(frames.split) == {"train", "val", "test"}
    assert set(crops(after).status) == {"included"}
    assert crops(after).crop_of.map(frames.split).equals(crops(after).split)


def test_a_copy_adds_no_crops_unless_it_alone_has_boxes(trap):
    (first, boxes), (second, others) = trap_frame(0), trap_frame(1)
    trap.upload_all({"images/a.jpg": first, "images/b.jpg": second} | voc("a", FRAME_SIZE, boxes))
    trap.pestline("run", "--until", "validate")
    for stem, frame, own in (("a-flipped", first, boxes), ("b-flipped", second, others)):
        trap.upload(f"images/{stem}.jpg", as_jpeg(ImageOps.mirror(Image.open(io.BytesIO(frame)))))
        mirrored = [
            Box(FRAME_SIZE[0] - r, y, FRAME_SIZE[0] - x, b, name) for x, y, r, b, name in own
        ]
        trap.upload_all(voc(stem, FRAME_SIZE, mirrored))

    manifest = trap.assemble()

    assert set(manifest.status.filter(regex="flipped.jpg$")) == {"copy"}
    assert trap.boxes().keys() == {"images/a.jpg", "images/b-flipped.jpg"}
    assert len(crops(manifest)) == len(boxes) + len(others)


def test_curators_decide_on_frames_boxes_and_crops(trap):
    trap.upload_frames(range(3))
    ids, boxes = trap.assemble().id, trap.boxes()
    kept, relabelled = boxes["images/1.jpg"][0], boxes["images/2.jpg"][0]
    drawn = (kept, Box(3, 3, 60, 60), Box(700, 560, 790, 630, HOPPER))
    for frame in trap.uploads.glob("images/*"):
        frame.unlink()
    decisions = [
        {"id": ids["images/0.jpg"], "action": Action.REJECT},
        {"id": ids["images/1.jpg"], "action": Action.BOXES, "boxes": drawn},
        {"id": ids[f"images/2.jpg#{relabelled.place}"], "action": Action.RELABEL, "label": HOPPER},
    ]
    record(trap.workspace, [Decision(who="curator", **decision) for decision in decisions])

    manifest = trap.assemble()

    assert set(manifest.status.filter(like="images/0.jpg")) == {"rejected"}
    assert manifest.label.filter(like="images/1.jpg#").tolist() == [kept.label, HOPPER]
    assert trap.boxes()["images/1.jpg"] == sorted(drawn)
    assert trap.boxes()["images/2.jpg"][0].label == HOPPER


def test_boxes_for_a_frame_that_has_left_its_source_ask_for_it(trap):
    trap.upload_frames([0, 1], boxed=False)
    trap.assemble()
    (trap.uploads / "images/0.jpg").unlink()
    trap.upload_all(voc("0", FRAME_SIZE, trap_frame(0)[1]))
    assert "upload it again" in trap.assemble().reason["Annotations/0.xml"]
    trap.upload_frames([0])
    assert len(crops(trap.assemble())) == 5


def test_insects_that_stay_on_a_card_count_once(trap):
    frame, boxes = draw_frame(0, [BEETLE], 5, FRAME_SIZE)
    for minute in range(15):
        sway, stem = minute % 3, f"trap7-2024060122{minute:02d}00"
        moved = frame.rotate(0, translate=(sway, 0), fillcolor=frame.getpixel((0, 0)))
        own = [box._replace(left=box.left + sway, right=box.right + sway) for box in boxes]
        trap.upload(f"{stem}.jpg", as_jpeg(moved, quality=80 + minute))
        trap.upload_all(table(stem, FRAME_SIZE, own))

    found = crops(trap.assemble())

    assert found.status.value_counts().to_dict() == {"copy": 70, "waiting": 5}
    assert set(found.reason[found.status == "waiting"]) == {"5/12"}


def test_crops_follow_a_new_size_without_their_source(trap):
    trap.upload_frames([0])
    trap.assemble()
    (trap.uploads / "images/0.jpg").unlink()
    trap.set_params(ingest={"size": 128})
    assert crops(trap.assemble()).width.tolist() == [128] * 5


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(1, 8)), min_size=1, max_size=12), st.data()
)
def test_each_insect_of_a_time_lapse_has_one_kept_crop_and_a_released_one_stays(stays, data):
    """Each insect has a place of its own, and the frames in which it comes and goes."""
    boxes, insect_of = {str(frame): [] for frame in range(8)}, {}
    for insect, (first, length) in enumerate(stays):
        for frame in map(str, range(first, min(8, first + length))):
            left = 50 * insect + data.draw(st.integers(0, 4))
            boxes[frame].append(box := Box(left, 0, left + 20, 20, MOTH))
            insect_of[crop_id(frame, box)] = insect
    released = data.draw(st.sampled_from(sorted(insect_of)))
    frames = pd.DataFrame({"id": list(boxes), "view": "one"})

    repeats = repeated_crops(
        frames, boxes, pd.DataFrame({"label": MOTH}, list(insect_of)), {released}
    )

    assert all(insect_of[crop] == insect_of[kept] for crop, kept in repeats.items())
    assert not repeats.keys() & {released, *repeats.values()}
    assert len(insect_of) - len(repeats) == len(stays)
