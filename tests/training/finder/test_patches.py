"""What the finder is taught: boxes that follow their pixels, at the level of their size."""

import zlib

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pipeline.photos.boxes import sizes
from pipeline.photos.pixels import encode_whole
from pipeline.store.places import PhotoPlace
from training.field.levels import _LARGEST_SIZE, Levels
from training.finder.frames import Frame
from training.finder.loss import Targets
from training.finder.patches import SIDE, Patches


def frame_with(folder, box, name="frame"):
    picture = Image.new("RGB", (1500, 1200))
    picture.paste("white", box)
    (folder / name).write_bytes(data := encode_whole(picture))
    place = PhotoPlace(folder / name, 0, len(data), zlib.crc32(data), (0, 0, *picture.size))
    return Frame(name, name, np.array([box], float), place)


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), width=st.sampled_from([30, 60, 250]))
def test_a_patchs_boxes_and_targets_lie_on_its_insects(tmp_path, seed, width):
    frame = frame_with(tmp_path, (600, 500, 600 + width, 500 + width // 2))
    patches = Patches([frame], Levels(scale=0.8, count=2), (), seed)
    drawn = (patches.draw() for _ in range(200))
    patch = next(p for p in drawn if p.is_wanted.any() and 0 < p.edges.min() < p.edges.max() < SIDE)

    rows, columns = np.nonzero(patch.pixels.min(axis=2) > 0.85 * patch.pixels.min(axis=2).max())
    seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert np.abs(patch.edges[0] - seen).max() < 2
    targets = Targets.of([patch], torch.device("cpu"))
    [(row, column)] = torch.nonzero(targets.heat[0] == 1).tolist()
    centre = np.array([column, row] * 2) * 4 + 2
    taught = centre + targets.reaches[0, row, column].numpy() * [-1, -1, 1, 1]
    assert np.allclose(taught, patch.edges[0], atol=1e-3)


def test_one_corrected_frame_among_many_known_ones_is_shown_often(tmp_path):
    frames = [frame_with(tmp_path, (100, 100, 130, 130), str(n)) for n in range(20)]
    patches = Patches(frames, Levels(scale=0.2, count=1), {f.stamp for f in frames[1:]}, 0)
    shown = [patches.frames[patches.draw().spot.frame].id for _ in range(300)]
    assert 0.3 < shown.count("0") / len(shown) < 0.5


@given(st.lists(st.floats(8, 900), min_size=1, max_size=20))
def test_each_frames_insects_have_one_level(typical):
    frames = [sizes(np.array([[0, 0, size, size]] * 10)) for size in typical]
    levels = Levels.fitting(frames)
    for own in frames:
        assert sum(levels.holds(n, own[0] * levels.scale_of(n)) for n in range(levels.count)) == 1
    assert np.quantile(typical, 0.9) * levels.scale_of(levels.count - 1) <= _LARGEST_SIZE + 0.1
    assert Levels.fitting([own * 1.1 for own in frames], levels).scale == levels.scale
