"""Boxes in each format, from the source to the manifest."""

import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.formats.spreadsheet import TableError
from pipeline.photos.boxes import Box
from pipeline.sources.boxes.annotations import read_annotation
from pipeline.sources.boxes.placing import Annotation, Shape, place_boxes
from pipeline.sources.claims import Claim, NotALabelTableError
from pipeline.sources.label_tables import read_label_table
from testbed.annotations import FORMATS, coco, labelme, table, voc, yolo
from testbed.site import BEETLE, FRAME_SIZE, MOTH, Site, insect, trap_frame

FRAME, BOXES = trap_frame(0)
BOXES[0] = BOXES[0]._replace(label=None)


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for key, contents in files.items():
            archive.writestr(key, contents)
    return data.getvalue()


@pytest.mark.parametrize("write", FORMATS)
def test_each_format_gives_the_same_boxes_whether_they_come_before_or_after(trap, write):
    other, _ = trap_frame(1)
    trap.upload_all(write("early", FRAME_SIZE, BOXES) | {"images/late.jpg": other})
    assert trap.assemble().status["images/late.jpg"] == "frame"
    assert trap.boxes() == {}

    trap.upload_all(write("late", FRAME_SIZE, []) | write("early", FRAME_SIZE, BOXES))
    trap.upload("images/early.jpg", FRAME)
    manifest = trap.assemble()

    # A table without any box may be a form that nobody has filled in yet.
    empty = {} if write is table else {"images/late.jpg": []}
    assert trap.boxes() == {"images/early.jpg": BOXES} | empty
    assert manifest.label.dropna().to_dict() == {
        f"images/early.jpg#{box.place}": box.label for box in BOXES[1:]
    }
    assert not manifest["flags"].str.contains("unclear").any()


def test_a_frame_in_every_format_at_once_has_each_box_once(trap):
    for write in FORMATS:
        trap.upload_all(write("a", FRAME_SIZE, BOXES) | {"images/a.jpg": FRAME})
    trap.assemble()
    assert trap.boxes() == {"images/a.jpg": BOXES}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (table("a", FRAME_SIZE, [*BOXES, Box(900, 10, 950, 60)]), "a box outside it, at 900,10"),
        (coco("a", FRAME_SIZE, [*BOXES, Box(10, 10, 10, 60)]), "a box of no area"),
        (voc("a", FRAME_SIZE, [*BOXES, Box(10, "ten", 50, 60)]), "lacks a number"),
    ],
)
def test_a_bad_box_is_named_and_the_others_are_used(trap, files, said):
    trap.upload_all(files | {"images/a.jpg": FRAME})
    row = trap.assemble().loc[min(files)]
    assert (said in row.reason, "images/a.jpg" in row.reason, row["flags"]) == (
        True,
        True,
        "unclear",
    )
    assert trap.boxes() == {"images/a.jpg": BOXES}


def test_broken_annotations_are_warned_of_and_the_night_goes_on(trap):
    trap.upload_frames([1, 2], boxed=False)
    broken = {f"labels/{n}.txt": "0 0.5 0.5 0.1 0.1\n0 0.5 oops" for n in range(3, 9)}
    broken |= {key: text[:-20] for key, text in coco("1", FRAME_SIZE, BOXES).items()}
    trap.upload_all(broken | voc("2", (416, 416), BOXES) | {"notes.txt": "Changed the lamp."})

    said = trap.pestline("run").stderr

    manifest = trap.manifest().set_index("key")
    assert set(manifest.status[list(broken)]) == {"unreadable"}
    assert manifest.status["notes.txt"] == "ignored"
    for words in ("labels/3.txt and 5 more", "line 2", "annotations/1.json", "are for 416×416"):
        assert words in said
    assert (trap.boxes(), trap.tags()) == ({}, ["data-v1"])


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("a_botdetection.json", labelme("a", FRAME_SIZE, BOXES)["images/a.json"]),
        ("a.txt", "0 0.5 0.5 0.1 0.1 0.93"),
        ("a.json", '{"shapes": [{"label": "moth", "score": 0.9, "points": [[1, 1], [9, 9]]}]}'),
    ],
)
def test_a_devices_own_detections_are_no_boxes(key, text):
    with pytest.raises(NotALabelTableError, match="guesses"):
        read_annotation(key, text.encode())


def test_polygons_and_circles_give_the_box_around_them():
    [polygon] = read_annotation("a.txt", b"0 0.1 0.2 0.5 0.1 0.3 0.6")
    circle = {"label": "moth", "shape_type": "circle", "points": [[10, 20], [13, 24]]}
    [drawn] = read_annotation("a.json", json.dumps({"shapes": [circle]}).encode())
    assert (polygon.boxes, drawn.boxes) == ([(0.1, 0.1, 0.5, 0.6)], [(5, 15, 15, 25)])


@given(st.sampled_from(FORMATS[:4]), st.data())
def test_an_annotation_that_is_damaged_anywhere_is_read_or_refused_with_a_reason(write, data):
    key, text = next(iter(write("a", FRAME_SIZE, BOXES).items()))
    start = data.draw(st.integers(0, len(text)))
    put = data.draw(st.sampled_from(["", "-", "null", '"', "[]", "1e999", "9" * 400, "\0"]))
    try:
        claims = read_annotation(key, (text[:start] + put + text[start + 3 :]).encode())
    except TableError as error:
        reason = str(error)
        assert reason
        return
    shape = Shape(*FRAME_SIZE, 1)
    boxes, faults = place_boxes([Annotation("", key, claims, None)], shape, Taxonomy())
    assert boxes is not None or faults
    assert all(0 <= box.left < box.right <= FRAME_SIZE[0] for box in boxes or ())


@given(st.integers(2, 8), st.integers(0, 40), st.integers(0, 20))
def test_a_box_on_the_stored_pixels_is_turned_as_they_are(orientation, left, top):
    stored, edges = Image.new("L", (60, 30)), (left, top, left + 12, top + 7)
    stored.paste(255, edges)
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(stored)
    annotation = Annotation("", "", [Claim(0, "", "", boxes=[edges])], "stored")

    boxes, _ = place_boxes([annotation], Shape(*upright.size, orientation), Taxonomy())

    assert boxes == [Box(*upright.getbbox())]


def test_the_stated_size_tells_how_a_turned_frame_was_boxed_or_else_the_source_must(trap):
    def turned(seed):
        frame, boxes = trap_frame(seed)
        exif, data = Image.Exif(), io.BytesIO()
        exif[ExifTags.Base.Orientation] = 6
        exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "a secret place"
        Image.open(io.BytesIO(frame)).rotate(90, expand=True).save(data, "JPEG", exif=exif)
        trap.upload(f"images/{seed}.jpg", data.getvalue())
        return boxes

    upright, stored, untold = map(turned, range(3))
    width, height = FRAME_SIZE
    on_stored = [Box(y, width - r, b, width - x, label) for x, y, r, b, label in stored]
    trap.upload_all(voc("0", FRAME_SIZE, upright) | coco("1", (height, width), on_stored))
    trap.upload_all(yolo("2", FRAME_SIZE, untold))

    assert "set the source's `boxes`" in trap.assemble().reason["labels/2.txt"]
    assert trap.boxes() == {"images/0.jpg": upright, "images/1.jpg": stored}
    assert not any(b"secret place" in data for data in trap.files("data").values())

    trap.set_params(sources={"uploads": {"uri": "uploads", "kind": "frames", "boxes": "upright"}})
    trap.assemble()
    assert trap.boxes()["images/2.jpg"] == untold


def test_boxes_among_uploads_make_a_frame_of_all_but_a_close_up(site):
    site.upload_all(voc("a", FRAME_SIZE, BOXES) | {"images/a.jpg": FRAME})
    site.upload_all(
        voc("b", (320, 240), [Box(90, 60, 200, 170, BEETLE)]) | {"images/b.jpg": insect(1)}
    )
    site.upload_all(
        voc("c", (320, 240), [Box(5, 5, 315, 235, BEETLE)]) | {"images/c.jpg": insect(2)}
    )

    manifest = site.assemble()

    assert manifest.status["images/a.jpg"] == "frame"
    assert manifest.label.filter(regex="[bc].jpg").to_dict() == dict.fromkeys(
        ["images/b.jpg", "images/b.jpg#90,60,200,170", "images/c.jpg"], BEETLE
    )
    individuals = 2 + sum(box.label == BEETLE for box in BOXES)
    assert manifest.reason["images/c.jpg"] == f"{individuals}/12"


def test_ip102s_detection_set_is_read_from_its_archives(tmp_path):
    site = Site.create(tmp_path / "site", kind="ip102")
    box = Box(90, 60, 200, 170, "1")
    site.upload_all(
        {
            "Classification/classes.txt": f"1 {BEETLE}\n2 {MOTH}\n",
            "Detection/VOC2007/ImageSets/Main/test.txt": "IP001000000\n",
            "Detection/VOC2007/Annotations.zip": zipped(voc("IP001000000", (320, 240), [box])),
            "Detection/VOC2007/JPEGImages.zip": zipped({"JPEGImages/IP001000000.jpg": insect(1)}),
        }
    )
    assert site.assemble().label.dropna().tolist() == [MOTH, MOTH]
    assert list(site.boxes().values()) == [[box._replace(label=MOTH)]]


def test_the_real_cards_keep_every_box_of_each_distinct_frame(trap, real_data):
    folder = real_data / "frames/cards/train"
    trap.set_params(sources={"uploads": {"uri": str(folder), "kind": "frames"}})
    manifest = trap.assemble()
    document = json.loads((folder / "_annotations.coco.json").read_bytes())
    counts = np.bincount([box["image_id"] for box in document["annotations"]])
    given = {image["file_name"]: counts[image["id"]] for image in document["images"]}
    assert manifest.status.value_counts().to_dict() == {"frame": 75, "copy": 4, "ignored": 1}
    assert {key: len(boxes) for key, boxes in trap.boxes().items()}.items() <= given.items()
    assert len(trap.boxes()) == 75


@pytest.mark.parametrize(
    "cells",
    ["1210;20.5;1260.25;70", "1,210;20.5;1,260.25;70", "1.210;20,5;1.260,25;70",
     "1\u00a0210;20,5;1 260,25;70", "1210.000;20.500;1260.250;70.000"],
)  # fmt: skip
def test_a_tables_numbers_are_read_as_a_spreadsheet_formats_them(cells):
    (claim,) = read_label_table(f"file;xmin;ymin;xmax;ymax\na.jpg;{cells}".encode(), {})
    assert claim.boxes == [[1210, 20.5, 1260.25, 70]]
