import io

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pestline.demo.insects import draw_insect
from pipeline.params import IngestParams
from pipeline.photos import lanczos
from pipeline.photos.pixels import encode
from pipeline.photos.stored import StoredPhoto
from testbed.site import BEETLE

PICTURE = draw_insect(BEETLE, 1, (400, 400))
SIDES = st.integers(1, 299)


def error(picture, truth):
    return np.sqrt(np.mean((np.asarray(picture, float) - np.asarray(truth, float)) ** 2))


@settings(max_examples=80)
@given(SIDES, SIDES, st.sampled_from([299, 300]), st.sampled_from(["pad", "fit"]))
def test_any_shape_fills_its_box_in_a_frame_of_the_right_size(width, height, size, resize):
    params = IngestParams(size=size, resize=resize)
    jpeg, frame, (left, top, right, bottom) = encode(PICTURE.resize((width, height)), params)

    assert Image.open(io.BytesIO(jpeg)).size == frame
    assert frame == ((size, size) if resize == "pad" else (width, height))
    assert max(right - left, bottom - top) == max(frame)
    assert abs((right - left) * height - (bottom - top) * width) <= max(width, height)
    assert max(abs(left - (frame[0] - right)), abs(top - (frame[1] - bottom))) <= 3


@settings(max_examples=30)
@given(st.integers(100, 400), st.integers(100, 400))
def test_a_stored_photo_is_as_true_as_one_that_pillow_enlarges_and_saves(width, height):
    truth = PICTURE.crop((0, 0, width, height))
    jpeg, _, box = encode(truth, IngestParams(size=400))
    stored = StoredPhoto(jpeg, box).content()
    canvas, saved = Image.new("RGB", (400, 400), "grey"), io.BytesIO()
    canvas.paste(truth.resize(stored.size, Image.Resampling.LANCZOS), box)
    canvas.save(saved, "JPEG", quality=90)

    own, pillows = (
        error(picture.resize(truth.size, Image.Resampling.LANCZOS), truth)
        for picture in (stored, Image.open(saved).crop(box))
    )
    assert own < pillows + 0.3  # Levels, of 255.


def test_a_photo_is_shrunk_alike_on_arm(monkeypatch):
    here = lanczos.shrunk(PICTURE, (150, 130))
    monkeypatch.setattr(lanczos, "fast", None)
    assert error(lanczos.shrunk(PICTURE, (150, 130)), here) < 1
