import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.photos.looks import SIDE
from pipeline.sightings.tracks import Seen, follow

HOUR = 3600


class Card:
    """Insects of 20 to 30 pixels, each with its own look, no two of them close."""

    def __init__(self, seed, count):
        self.rng = np.random.default_rng(seed)
        cells = self.rng.choice(20 * 15, count, replace=False)
        self.centres = np.column_stack(divmod(cells, 15)) * 100.0 + self.rng.uniform(
            0, 50, (count, 2)
        )
        self.halves = self.rng.uniform(10, 15, (count, 1))
        self.looks = self.rng.uniform(40, 200, (count, SIDE * SIDE))

    def seen(self, shown, seconds, centres=None, sway=4):
        centres = self.centres if centres is None else centres
        centres = centres + self.rng.uniform(-sway, sway, 2) + self.rng.normal(0, 1, centres.shape)
        looks = self.looks * self.rng.uniform(0.5, 1.2) + self.rng.normal(0, 4, self.looks.shape)
        edges = np.hstack([centres - self.halves, centres + self.halves])
        shown = list(shown)
        return Seen(
            edges[shown], looks[shown].astype(np.uint8), np.zeros(len(shown), bool), seconds
        )


def individuals(frames):
    return len(set(np.concatenate(follow(frames))))


@given(st.integers(0, 99), st.lists(st.sets(st.integers(0, 29)), min_size=1, max_size=12))
def test_each_insect_has_one_track_whichever_frames_show_it(seed, shown):
    card = Card(seed, 30)
    tracks = follow(card.seen(own, n * HOUR) for n, own in enumerate(shown))
    pairs = {
        pair
        for own, found in zip(shown, tracks, strict=True)
        for pair in zip(own, found, strict=True)
    }
    assert len(pairs) == len({insect for insect, _ in pairs}) == len({track for _, track in pairs})


@given(st.integers(0, 20), st.floats(0, 6.28), st.floats(0.7, 1.4), st.floats(-5e-5, 5e-5))
def test_a_card_is_known_again_however_it_is_held(seed, angle, zoom, tilt):
    card = Card(seed, 60)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    moved = zoom * card.centres @ turn / (1 + tilt * card.centres[:, :1]) + 300
    before = card.seen(range(45), 0)
    card.looks = card.rng.permuted(card.looks, axis=1)
    assert individuals([before, card.seen(range(3, 60), 24 * HOUR, moved)]) == pytest.approx(
        60, abs=1
    )


@given(st.integers(0, 50), st.integers(12, 200))
def test_another_card_has_other_insects(seed, count):
    frames = [Card(seed + n, count).seen(range(count), n * HOUR) for n in range(2)]
    assert individuals(frames) == 2 * count


def test_two_parts_are_one_insect_until_one_of_them_walks_away():
    card = Card(0, 11)
    whole = card.seen(range(10), 0, sway=0)
    card.centres[10], card.looks[0] = card.centres[0] + 12, card.looks[0, ::-1]
    frames = [whole, card.seen(range(11), 5, sway=0)]
    assert individuals(frames) == 10
    for step in range(2, 5):
        card.centres[10] += (20, 0)
        frames.append(card.seen(range(11), 5 * step, sway=0))
    assert individuals(frames) == 11


def test_a_catch_outlasts_a_night_of_dark_frames_with_a_few_specks():
    card = Card(0, 60)
    dark = [Card(n, 2).seen(range(2), n * 300) for n in range(1, 200)]
    dusk, *_, dawn = follow([card.seen(range(60), 0), *dark, card.seen(range(60), 17 * HOUR)])
    assert dusk.tolist() == dawn.tolist()


@pytest.mark.parametrize(("pause", "expected"), [(5, 10), (HOUR, 11)])
def test_an_insect_that_walks_and_turns_is_followed_only_over_a_short_pause(pause, expected):
    card = Card(0, 10)
    before = card.seen(range(10), 0)
    card.centres[0] += 25
    card.looks[0] = card.looks[0, ::-1]
    assert individuals([before, card.seen(range(10), pause)]) == expected
