"""No photo of a different insect is dropped, however much else it shares."""

import io
import random

import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps

from pestline.demo.insects import SPECIES, draw_insect
from testbed import cutouts, scenes
from testbed.edits import recompressed
from tests.nights import dropped

FRAME = (1600, 1200)
EMPTY = [scenes.sheet, scenes.empty_card, scenes.leaves, scenes.plain]
SETTINGS = [
    scenes.specimen,
    scenes.above_a_caption,
    scenes.beside_a_ruler,
    scenes.under_a_watermark,
    scenes.in_a_frame,
]


@pytest.mark.parametrize("background", [*EMPTY, scenes.sticky_card])
def test_one_small_insect_keeps_a_frame_that_has_no_time(nights, background):
    """In pairs, since more frames would give the fixed camera away."""
    empty = scenes.land(background(FRAME), random.Random(0), 60)
    with_insect = scenes.land(empty.copy(), random.Random(1), 30)
    assert dropped(nights.run({"a.jpg": empty, "b.jpg": with_insect})) == {}


def test_an_insect_that_moved_or_one_of_another_colour_keeps_its_frame(nights):
    def frame(x, colour):
        picture = scenes.sticky_card(FRAME)
        ImageDraw.Draw(picture).ellipse((x, 700, x + 30, 714), colour)
        return picture

    frames = {"a.jpg": frame(700, "maroon"), "b.jpg": frame(712, "maroon")}
    assert dropped(nights.run(frames | {"c.jpg": frame(700, "darkgreen")})) == {}


def test_another_insect_in_the_very_same_place_keeps_its_frame(nights):
    card = scenes.sticky_card(FRAME)
    frames = {
        f"{seed}.jpg": scenes.land(card.copy(), random.Random(seed), 30, (700, 550))
        for seed in range(4)
    }
    assert dropped(nights.run(frames)) == {}


def test_a_smaller_frame_is_no_copy_of_another_frame(nights):
    card = scenes.sticky_card(FRAME)
    frames = {"a.jpg": scenes.frame(card, 1), "b.jpg": scenes.frame(card, 2).reduce(2)}
    assert dropped(nights.run(frames)) == {}


@pytest.mark.parametrize("background", EMPTY)
def test_a_background_relates_no_frames_and_hides_no_copy(nights, background):
    empty = background(FRAME)
    frames = {f"{n}.jpg": scenes.frame(empty, n, sway=8) for n in range(8)}
    manifest = nights.run(frames | {"again.jpg": frames["5.jpg"].reduce(2)})
    assert dropped(manifest) == {"again.jpg": "5.jpg"}
    assert manifest.group.nunique() == len(frames)


@pytest.mark.parametrize("setting", SETTINGS)
def test_photos_that_share_only_a_setting_are_all_kept(nights, setting):
    manifest = nights.run({f"{seed}.jpg": setting(seed) for seed in range(12)})
    assert dropped(manifest) == {}
    assert manifest.group.value_counts().max() <= 3


def test_the_demos_insects_are_all_distinct(nights):
    manifest = nights.run(
        {f"{name}/{seed}.jpg": draw_insect(name, seed) for name in SPECIES for seed in range(20)}
    )
    assert manifest.group.is_unique


def test_a_fixed_camera_over_many_nights_fills_all_three_splits(nights):
    card = scenes.empty_card((640, 480))
    frames = {
        f"moth/cam7-202406{day:02d}22{minute:02d}00.jpg": scenes.frame(card, 10 * day + minute, 20)
        for day in range(1, 13)
        for minute in range(2)
    }
    manifest = nights.run(frames)
    assert manifest.group.nunique() == 12
    assert set(manifest.split) == {"train", "val", "test"}


def test_frames_that_a_clock_tells_apart_are_kept_even_if_nothing_moved(nights):
    def shot(second):
        exif = Image.Exif()
        exif[ExifTags.Base.Model] = "Trail camera"
        exif[ExifTags.Base.DateTime] = f"2024:06:01 22:00:{second}"
        jpeg = io.BytesIO()
        scenes.leaves((640, 480)).save(jpeg, "JPEG", exif=exif)
        return jpeg.getvalue()

    manifest = nights.run({"a.jpg": shot(10), "b.jpg": shot(12)})
    assert dropped(manifest) == {}
    assert manifest.group.nunique() == 1


def test_crops_of_one_track_within_a_second_are_all_kept(nights):
    photo = scenes.leaves((400, 400))
    crops = {
        f"insect/trap_2025-06-01_10-15-30-{n}00000_ID7_crop.jpg": photo.crop((n, n, 390, 390))
        for n in range(1, 4)
    }
    assert dropped(nights.run(crops)) == {}


@pytest.mark.parametrize("timed", [True, False])
def test_all_real_trap_frames_are_kept_and_a_half_size_copy_is_not(nights, real_data, timed):
    paths = sorted((real_data / "trap").iterdir())
    keys = [path.name if timed else f"{number}.jpg" for number, path in enumerate(paths)]
    frames = {key: path.read_bytes() for key, path in zip(keys, paths, strict=True)}
    copy = recompressed(Image.open(paths[4]).reduce(2), random.Random(0))
    assert dropped(nights.run(frames | {"copy.jpg": copy})) == {"copy.jpg": keys[4]}


def larva(size):
    picture = Image.new("RGBA", size)
    ImageDraw.Draw(picture).rounded_rectangle((0, 0, *size), size[1] / 2, (210, 190, 60))
    for x in range(size[1] // 2, size[0] - size[1] // 2, size[1] // 2):
        ImageDraw.Draw(picture).line((x, 0, x, size[1]), (30, 25, 20), size[1] // 4)
    return picture


@pytest.mark.parametrize("background", EMPTY)
def test_a_banded_larva_is_no_writing(nights, background):
    before = scenes.land(background((800, 600)), random.Random(0), 60)
    after = cutouts.put(before, larva((400, 56)), random.Random(0), 200, (400, 300))
    assert dropped(nights.run({"a.jpg": before, "b.jpg": after})) == {}


def test_a_real_frame_with_a_new_insect_is_kept_whatever_its_shape_or_place(nights, real_data):
    rng, insects = random.Random(0), cutouts.real_insects(real_data)
    frame = Image.open(min((real_data / "trap").iterdir())).convert("RGB")
    nights.run({"before.jpg": frame})
    middle, edge = (frame.width / 2, frame.height / 2), (frame.width / 2, 80)
    arrivals = [(larva((400, 56)), 400, middle), (larva((400, 56)), 200, edge)]
    arrivals += [(insect, rng.randint(50, 300), None) for insect in rng.sample(insects, 8)]
    frames = {
        f"{n}.jpg": cutouts.put(frame, insect, rng, length, place)
        for n, (insect, length, place) in enumerate(arrivals)
    }
    assert dropped(nights.run(frames)) == {}


def test_a_like_insect_in_the_very_same_place_keeps_its_frame(nights, real_data):
    """The same moth, mirrored, is as like as another of its species can be."""
    sheet, frames = scenes.sheet(FRAME), {}
    for n, insect in enumerate(cutouts.real_insects(real_data)[:6]):
        for name, own in (("a", insect), ("b", ImageOps.mirror(insect))):
            frames[f"{n}{name}.jpg"] = cutouts.put(sheet, own, random.Random(n), 60)
    assert dropped(nights.run(frames)) == {}
