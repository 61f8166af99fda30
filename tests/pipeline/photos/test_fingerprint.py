"""Fingerprints are stored, so how they are made may not change."""

import cv2
import imagehash
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pestline.demo.insects import SPECIES, draw_insect
from pipeline.photos.fingerprint import fingerprint


@settings(max_examples=20)
@given(st.sampled_from(list(SPECIES)), st.integers(0, 1000))
def test_the_phash_is_that_of_imagehash(species, seed):
    photo = draw_insect(species, seed, (256, 192))
    grey = np.asarray(photo.convert("L"))
    for side in (64, 32):
        grey = cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA)
    expected = np.packbits(imagehash.phash(Image.fromarray(grey)).hash)
    assert fingerprint(photo)["phash"].tobytes() == expected.tobytes()
