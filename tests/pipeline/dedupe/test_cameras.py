"""No insect before a fixed camera is in two splits, whatever the camera's clock says."""

import io
import random
from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial
from typing import get_args

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from pestline.demo.insects import as_jpeg, draw_insect
from testbed import cutouts, scenes
from testbed.cameras import Camera, Clock, Kind
from testbed.site import MOTH
from tests.nights import Nights, dropped

EVENING = datetime(2025, 6, 1, 22)


def shot(picture, time, model="Trail camera"):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Model] = model
    exif[ExifTags.Base.DateTime] = f"{time:%Y:%m:%d %H:%M:%S}"
    picture.save(file, "JPEG", exif=exif)
    return file.getvalue()


def check(nights, frames, late=()):
    """The frames at the places `late` are uploaded a run after the others."""
    on_time = {f.key: f.jpeg for n, f in enumerate(frames) if n not in late}
    first = nights.run(on_time)
    nights.pass_the_gate()
    manifest = nights.run({f.key: f.jpeg for f in frames if f.key not in on_time})

    assert dropped(manifest) == {}
    splits = defaultdict(set)
    for frame in frames:
        if manifest.status[frame.key] == "included":
            for insect in frame.insects:
                splits[insect].add(manifest.split[frame.key])
    assert all(len(own) == 1 for own in splits.values())
    assert set(first.split) == {"train", "val", "test"}


@pytest.mark.parametrize("kind", get_args(Kind))
@settings(max_examples=6, phases=[Phase.generate])  # Shrinking a failure would take minutes.
@given(
    clock=st.sampled_from(get_args(Clock)),
    time_in=st.sampled_from(["name", "exif"]),
    seed=st.integers(0, 10**6),
    late=st.sets(st.integers(0, 15), max_size=4),
)
def test_no_insect_is_in_two_splits_and_fresh_ones_fill_all_three(
    tmp_path_factory, workers, kind, clock, time_in, seed, late
):
    frames = list(Camera(kind, clock, time_in, seed).frames())
    check(Nights(tmp_path_factory.mktemp("camera"), workers), frames, late)


@pytest.mark.parametrize("kind", get_args(Kind))
def test_the_same_holds_for_real_insects(nights, real_data, kind):
    def land(insects, picture, rng, length, place):
        return cutouts.put(picture, rng.choice(insects), rng, length, place)

    camera = Camera(kind, "right", "exif", seed=1)
    check(nights, list(camera.frames(partial(land, cutouts.real_insects(real_data)))))


@pytest.mark.parametrize("kind", ["time-lapse", "sticky card"])
def test_the_same_holds_without_a_clock_if_frames_are_numbered(nights, kind):
    check(nights, list(Camera(kind, "right", None, seed=2).frames()))


def test_real_frames_of_one_night_are_one_group_and_those_of_other_traps_are_not(nights, real_data):
    paths = sorted((real_data / "frames" / "light-sheet").glob("*.jpg"))
    manifest = nights.run({path.name: path.read_bytes() for path in paths})
    night = manifest.group[manifest.index.str.startswith("01-")]
    assert (len(night), night.nunique()) == (4, 1)
    assert (manifest.group == night.iloc[0]).sum() == 4
    assert dropped(manifest) == {}


@pytest.mark.parametrize(
    ("start", "step"),
    [(EVENING, timedelta(hours=1)), (datetime(2000, 1, 1), timedelta(seconds=1))],
    ids=["hours apart", "an unset clock"],
)
def test_identical_frames_are_one_group(nights, start, step):
    picture = scenes.frame(scenes.sheet((640, 480)), 0)
    manifest = nights.run({f"{n}.jpg": shot(picture, start + n * step) for n in range(10)})
    assert manifest.group.nunique() == 1


def test_the_frames_of_a_burst_have_no_device_of_their_own(nights):
    manifest = nights.run(
        {
            f"0000{n}IMG_0000{n}_BURST20250601100039.jpg": shot(draw_insect(MOTH, n), EVENING)
            for n in range(1, 4)
        }
    )
    assert manifest.group.nunique() == 1


def test_a_crop_without_exif_joins_its_frame_whose_exif_is_an_hour_off(nights):
    name = "boxA_2025_07_10__21_02_06_HDR0"
    frame = shot(scenes.frame(scenes.sheet((640, 480)), 0), datetime(2025, 7, 10, 22, 2, 6))
    manifest = nights.run({f"{name}.jpg": frame, f"{name}_0_det.jpg": draw_insect(MOTH, 0)})
    assert manifest.group.nunique() == 1


def test_a_copy_that_an_app_named_with_a_new_time_is_a_copy(nights):
    photo, sent = draw_insect(MOTH, 0), "WhatsApp Image 2024-06-03 at 18.00.00.jpeg"
    nights.run({"IMG_20240601_101500.jpg": photo})
    assert dropped(nights.run({sent: as_jpeg(photo, 60)})) == {sent: "IMG_20240601_101500.jpg"}


def test_a_copy_that_its_own_device_named_with_a_new_time_shares_its_group(nights):
    photos = {f"IMG_202406{day:02d}_101500.jpg": draw_insect(MOTH, day) for day in range(1, 7)}
    nights.run(photos)
    groups = nights.run({"IMG_20240720_180000.jpg": as_jpeg(draw_insect(MOTH, 2), 60)}).group
    assert groups["IMG_20240720_180000.jpg"] == groups["IMG_20240602_101500.jpg"]
    assert groups.nunique() == len(photos)


def test_a_trackers_number_on_another_day_is_another_track(nights):
    manifest = nights.run(
        {
            f"moth/june/trap_2025-06-{day:02d}_22-15-30-100000_ID1_crop.jpg": draw_insect(MOTH, day)
            for day in range(1, 11)
        }
    )
    assert manifest.group.is_unique


def test_a_camera_that_never_pauses_has_a_group_for_each_night(nights):
    sheet, times = scenes.sheet((640, 480)), [EVENING + timedelta(hours=4 * n) for n in range(15)]
    frames = {f"cam7-{t:%Y%m%d%H%M%S}.jpg": scenes.frame(sheet, n) for n, t in enumerate(times)}
    groups = nights.run(frames).group.factorize()[0].tolist()
    assert groups == [0, 0, 0, 1, 2, 3, 3, 3, 3, 4, 5, 6, 6, 6, 6]


def test_an_old_catch_that_every_frame_shows_holds_all_nights_together(nights):
    card = scenes.sticky_card((640, 480))
    frames = {f"cam7-202406{day:02d}220000.jpg": scenes.frame(card, day, 16) for day in range(1, 9)}
    assert nights.run(frames).group.nunique() == 1


def test_untimed_frames_of_a_card_that_fills_up_are_one_group(nights):
    card, rng = scenes.empty_card((640, 480)), random.Random(0)
    manifest = nights.run({f"{n}.jpg": scenes.land(card, rng, 30).copy() for n in range(6)})
    assert (dropped(manifest), manifest.group.nunique()) == ({}, 1)
