import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.dedupe.search import candidates
from pipeline.photos.fingerprint import FINGERPRINT
from pipeline.photos.key_points import MIRROR


def random_fingerprints(count, seed):
    rng = np.random.default_rng(seed)
    made = np.zeros(count, FINGERPRINT)
    for name in ("phash", "codes"):
        made[name] = rng.integers(2**64, size=made[name].shape, dtype=np.uint64)
    made["sketch"] = rng.normal(size=made["sketch"].shape)
    made["count"] = rng.integers(0, 60, count)
    return made


def search(fingerprints, first_new=0):
    return candidates(fingerprints, first_new).tolist()


@settings(max_examples=60)
@given(st.integers(2, 200), st.sampled_from(["phash", "sketch", "codes", "mirrored"]), st.data())
def test_any_one_part_of_a_fingerprint_finds_the_earlier_photo(count, part, data):
    made = random_fingerprints(count, data.draw(st.integers(0, 99)))
    later = data.draw(st.integers(1, count - 1))
    earlier = data.draw(st.integers(0, later - 1))
    made["count"][[earlier, later]] = 20
    if part == "mirrored":
        made["codes"][later] = made["codes"][earlier] ^ MIRROR
    else:
        made[part][later] = made[part][earlier]
    assert search(made, first_new=data.draw(st.integers(0, later))) == [[later, earlier]]


def test_old_photos_are_not_searched_for_again():
    made = random_fingerprints(10, 0)
    made[1] = made[0]
    assert search(made, first_new=2) == []


def test_thousands_of_identical_frames_have_a_few_candidates_each():
    made = np.repeat(random_fingerprints(1, 0), 5000)
    later = np.array(search(made))[:, 0]
    assert len(set(later)) == len(made) - 1
    assert np.bincount(later).max() <= 11


def test_photos_without_key_points_can_be_searched():
    made = random_fingerprints(3, 0)
    made["count"] = 0
    assert search(made) == []
