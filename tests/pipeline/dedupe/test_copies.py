"""The same photograph again is found, whatever was done to it."""

import random

import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from pestline.demo.insects import as_jpeg, draw_insect
from pipeline.dataset.decisions import Action, Decision, record
from pipeline.dataset.links import read_links
from testbed import rice, scenes
from testbed.edits import EDITS, recompressed
from testbed.site import BEETLE, HOPPER, MOTH
from tests.nights import dropped


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.__name__)
def test_an_edited_copy_shares_a_group_with_its_original_and_with_no_other(nights, edit):
    rng = random.Random(0)
    photos = [draw_insect(species, seed) for species in (BEETLE, MOTH) for seed in range(3)]
    manifest = nights.run(
        {f"{n}.jpg": photo for n, photo in enumerate(photos)}
        | {f"{n}-edited.jpg": edit(photo, rng) for n, photo in enumerate(photos)}
    )
    groups = {frozenset(rows.index) for _, rows in manifest.groupby("group")}
    assert groups == {frozenset([f"{n}.jpg", f"{n}-edited.jpg"]) for n in range(len(photos))}


def test_the_largest_is_kept_and_each_copy_was_compared_with_that_very_photo(nights):
    photo = draw_insect(HOPPER, 1, (800, 600))
    small = photo.reduce(2)
    written_on = small.copy()
    font = ImageFont.load_default(22)
    ImageDraw.Draw(written_on).text((150, 20), "www.pests.example", "white", font)
    copies = {
        "small.jpg": small,
        "cropped.jpg": photo.crop((60, 40, 720, 560)),
        "mirrored.jpg": ImageOps.mirror(small),
        "turned.jpg": small.rotate(37, Image.Resampling.BICUBIC, expand=True),
        "bordered.jpg": ImageOps.expand(small, 60, "white"),
        "grey.jpg": small.convert("L"),
        "written-on.jpg": written_on,
    }
    manifest = nights.run(copies | {"original.jpg": photo})
    assert dropped(manifest) == dict.fromkeys(copies, "original.jpg")
    assert set(read_links(nights.workspace.links).a) == {manifest.id["original.jpg"]}


def test_a_far_larger_copy_on_a_later_night_is_kept_but_a_slightly_larger_one_is_not(nights):
    photo = draw_insect(BEETLE, 1, (800, 600))
    nights.run({"first.jpg": photo.reduce(2), "second.jpg": photo.reduce(3)})
    manifest = nights.run({"third.jpg": photo.resize((440, 330))})
    assert dropped(manifest) == {"second.jpg": "first.jpg", "third.jpg": "first.jpg"}

    manifest = nights.run({"late.jpg": photo}, source="partner")
    assert dropped(manifest) == dict.fromkeys(["first.jpg", "second.jpg", "third.jpg"], "late.jpg")


@pytest.mark.parametrize("seed", range(3))
def test_the_original_is_kept_rather_than_its_mirrored_and_turned_versions(nights, seed):
    photo = draw_insect(BEETLE, seed)
    edits = {
        "a_flipped.jpg": ImageOps.mirror(photo),
        "a_1.jpg": photo.transpose(Image.Transpose.ROTATE_90),
        "b.jpg": photo.rotate(25, Image.Resampling.BICUBIC, expand=True),
    }
    assert dropped(nights.run(edits | {"a.jpg": photo})) == dict.fromkeys(edits, "a.jpg")


@pytest.mark.parametrize(("size", "copies"), [((640, 480), 1), ((2000, 1500), 0)])
def test_a_caption_at_the_same_size_makes_a_copy_of_a_picture_and_a_relative_of_a_frame(
    nights, size, copies
):
    photo = draw_insect(MOTH, 1, size)
    marked, font = photo.copy(), ImageFont.load_default(size[0] // 14)
    ImageDraw.Draw(marked).text((size[0] // 6, size[1] // 2), "www.pests.example", "white", font)
    manifest = nights.run({"a.jpg": photo, "marked.jpg": marked})
    assert (len(dropped(manifest)), manifest.group.nunique()) == (copies, 1)


def test_many_watermarked_versions_of_one_size_are_one_group(nights):
    photo = draw_insect(MOTH, 1, (640, 480))
    versions = {}
    for n, corner in enumerate([(20, 20), (540, 20), (20, 400), (540, 400), (280, 410)]):
        versions[f"{n}.jpg"] = marked = photo.copy()
        ImageDraw.Draw(marked).ellipse((*corner, corner[0] + 70, corner[1] + 55), "red", "white", 5)
    assert nights.run(versions).group.nunique() == 1


@pytest.mark.parametrize("box", [(0, 0, 800, 600), (100, 0, 800, 600)], ids=["whole", "cropped"])
def test_a_copy_of_a_photo_that_a_curator_called_no_copy_is_dropped_for_that_photo(nights, box):
    photo = draw_insect(BEETLE, 1, (900, 600))
    apart = photo.crop(box).reduce(2)
    manifest = nights.run({"first.jpg": photo, "apart.jpg": apart})
    assert dropped(manifest) == {"apart.jpg": "first.jpg"}
    decision = Decision(id=manifest.id["apart.jpg"], action=Action.NOT_A_COPY, who="a curator")
    record(nights.workspace, [decision])

    assert dropped(nights.run({"again.jpg": as_jpeg(apart, 70)})) == {"again.jpg": "apart.jpg"}


def test_overlapping_crops_are_both_kept_in_one_group(nights):
    photo = draw_insect(MOTH, 2, (900, 500))
    manifest = nights.run(
        {"left.jpg": photo.crop((0, 0, 600, 500)), "right.jpg": photo.crop((300, 0, 900, 500))}
    )
    assert dropped(manifest) == {}
    assert manifest.group.nunique() == 1


def test_a_photo_with_next_to_no_key_points_still_has_its_copy_found(nights):
    photo = scenes.land(scenes.plain((800, 600)), random.Random(0), 30)
    manifest = nights.run(
        {"a.jpg": photo, "b.jpg": recompressed(photo.reduce(2), random.Random(0))}
    )
    assert dropped(manifest) == {"b.jpg": "a.jpg"}


def test_blank_photos_link_to_nothing(nights):
    nights.run({f"{side}.jpg": Image.new("RGB", (side, side), "white") for side in (200, 300)})
    assert read_links(nights.workspace.links).empty


@pytest.mark.parametrize("resize", ["pad", "fit"])
def test_photos_of_any_shape_are_matched_without_failing(nights, resize):
    photo = draw_insect(BEETLE, 3)
    sizes = [(2, 2), (3, 1), (9, 7), (1, 900), (3000, 2), (3000, 40), (20, 700), (40, 30)]
    pictures = {
        f"{width}x{height}-{colours}.jpg": photo.resize((width, height)).convert(colours)
        for width, height in sizes
        for colours in ("RGB", "L")
    }
    manifest = nights.run(pictures | {"photo.jpg": photo}, resize=resize)
    assert manifest.group.notna().all()
    assert "photo.jpg" not in dropped(manifest)


def test_real_ip102_photos_meet_every_target(real_data, tmp_path):
    scores = rice.score(rice.own_result(real_data, tmp_path), rice.reference(real_data))
    assert all(rice.meets_target(*score) for score in scores.items()), scores
