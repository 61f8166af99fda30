import colorsys
import io
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

from pipeline.photos.stored import StoredPhoto
from training.data.augment import add_noise, augment, blur, mix_up, random_crop, rotate, scale_hsv
from training.data.decoding import _nvjpeg, decode
from training.model.hardware import device

seeds = st.integers(0, 2**32).map(np.random.default_rng)


def each(*values):
    return torch.tensor(values).view(-1, 1, 1, 1)


@given(st.integers(1, 600), st.integers(1, 600), seeds)
def test_a_crop_stays_in_the_papers_ranges(width, height, random):
    _, rows, columns = random_crop(torch.empty(3, height, width), random).shape

    assert min(rows, columns) > 0
    if min(width, height) > 200:
        assert 0.09 < rows * columns / (width * height) <= 0.95
        assert 0.73 < columns / rows < 1.36


@given(seeds)
def test_the_model_never_sees_padding(random):
    canvas = Image.new("RGB", (64, 64))
    canvas.paste((200, 200, 200), box := (0, 16, 64, 48))
    canvas.save(jpeg := io.BytesIO(), "JPEG")
    photos = decode([StoredPhoto(jpeg.getvalue(), box)] * 4, device())
    pixels = augment(photos, 32, ["crop", "rotate"], random)

    torch.testing.assert_close(pixels.cpu(), torch.full((4, 3, 32, 32), 200.0), atol=1, rtol=0)


def test_a_gpu_without_torchcodec_is_told_why_it_is_slow(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "torchcodec.decoders", None)

    assert _nvjpeg.__wrapped__() is None
    assert "torchcodec does not load" in caplog.text


def test_half_of_the_photos_are_flipped_left_to_right():
    photo = torch.arange(12.0).view(3, 2, 2)
    pixels = augment([photo] * 400, 2, ["flip"], np.random.default_rng(0))
    flipped, same = ((pixels == view).flatten(1).all(1) for view in (photo.flip(2), photo))

    assert (flipped | same).all()
    assert flipped.float().mean() == pytest.approx(0.5, abs=0.1)


def test_a_quarter_turn_moves_pixels_exactly():
    pixels = torch.arange(48.0).view(1, 3, 4, 4)

    torch.testing.assert_close(rotate(pixels, np.array([90])), pixels.rot90(1, (2, 3)))


@given(st.tuples(*[st.integers(0, 255)] * 3), st.floats(0.5, 1.5), st.floats(0.3, 1.7))
def test_saturation_and_brightness_change_as_in_hsv(colour, saturation, brightness):
    h, s, v = colorsys.rgb_to_hsv(*colour)
    expected = colorsys.hsv_to_rgb(h, min(1, s * saturation), min(255, v * brightness))
    found = scale_hsv(
        torch.tensor(colour).view(1, 3, 1, 1).float(), each(saturation), each(brightness)
    )

    assert found.flatten().tolist() == pytest.approx(expected, abs=0.01)


def test_each_photo_gets_its_own_gaussian_blur():
    pixels = torch.arange(2 * 3 * 81.0).view(2, 3, 9, 9).sin()
    for photo, found, sigma in zip(pixels, blur(pixels, each(0.5, 1.5)), (0.5, 1.5), strict=True):
        expected = gaussian_filter(photo, sigma, mode="nearest", radius=3, axes=(1, 2))
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_noise_is_gaussian_with_salt_and_pepper():
    grey = torch.full((1, 3, 200, 200), 128.0)
    noisy = add_noise(grey, each(5.0), each(0.1), torch.Generator().manual_seed(0))

    assert (noisy == 0).float().mean() == pytest.approx(0.05, abs=0.01)
    assert (noisy == 255).float().mean() == pytest.approx(0.05, abs=0.01)
    assert noisy[(noisy > 0) & (noisy < 255)].std() == pytest.approx(5, abs=0.1)


@given(seeds)
def test_mixup_blends_labels_as_it_blends_photos(random):
    labels = torch.eye(3)
    photos, mixed = mix_up(labels.view(3, 3, 1, 1) * 255, labels, random)

    torch.testing.assert_close(photos.flatten(1) / 255, mixed)
    assert ((mixed > 0).sum(1) == 2).all()
