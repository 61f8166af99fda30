"""Small patches of the training frames, turned, scaled and lit at random."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.photos.boxes import sizes
from pipeline.processes import usable_cores
from training.field.finder import GREY
from training.field.levels import Levels
from training.finder.frames import Frame

SIDE = 128

_MOST_PIXELS = 600 * 10**6  # In memory at once. A training sees about a third as many.
_NEAR_AN_INSECT = 0.65  # The share of patches. Frames are mostly empty, which teaches little.
_NEAR_A_MISTAKE = 0.1
_MISTAKES = 300
_AT_ITS_LEVEL = 0.75  # At the others, the network learns that a wing's spot is no insect.
_NEW_SHARE = 0.4  # At least, for the frames whose boxes the network has not learnt.
_ZOOM, _STRETCH, _LIGHT, _TINT = 0.18, 0.08, 0.25, 0.06  # At most, as logarithms.
_SLACK = 1.5


class Spot(NamedTuple):
    frame: int
    level: int
    centre: np.ndarray  # In that level's pixels.


class Patch(NamedTuple):
    pixels: np.ndarray
    edges: np.ndarray
    is_wanted: np.ndarray  # For each box. One of another level is neither an insect nor a mistake.
    spot: Spot
    turn: np.ndarray  # From the level's pixels to the patch's, about their centres.

    def spot_at(self, point: np.ndarray) -> Spot:
        offset = np.linalg.solve(self.turn, point - SIDE / 2)
        return self.spot._replace(centre=self.spot.centre + offset)


class _Scaled(NamedTuple):
    pixels: np.ndarray
    edges: np.ndarray


class Patches:
    def __init__(
        self, frames: Sequence[Frame], levels: Levels, learnt: Collection[str], seed: int
    ) -> None:
        """`learnt` has the stamps of the frames that the network knows already."""
        self._random = np.random.default_rng(seed)
        self._levels = levels
        self.frames = self._that_fit(frames, learnt)
        with ThreadPoolExecutor(usable_cores()) as threads:
            self._scaled = list(threads.map(partial(_scaled, levels), self.frames))
        # Between equal frames and equal insects, so that one crowded frame does not take over.
        weights = np.sqrt([len(frame.edges) + 1 for frame in self.frames])
        is_new = np.array([frame.stamp not in learnt for frame in self.frames])
        if is_new.any():
            boost = _NEW_SHARE / (1 - _NEW_SHARE) * weights[~is_new].sum() / weights[is_new].sum()
            weights[is_new] *= max(1, boost)
        self._chances = weights / weights.sum()
        self._mistakes: list[Spot] = []

    def draw(self) -> Patch:
        random, spot = self._random, self._spot()
        scaled = self._scaled[spot.frame][spot.level]
        zoom = np.exp(random.uniform(-_ZOOM, _ZOOM) + random.uniform(-_STRETCH, _STRETCH, 2))
        turn = random.permutation(np.diag(zoom * random.choice([-1, 1], 2)))
        shift = SIDE / 2 - turn @ spot.centre
        # OpenCV counts from a pixel's middle, and boxes from its corner.
        warp = np.column_stack([turn, shift + turn.sum(axis=1) / 2 - 0.5])
        pixels = cv2.warpAffine(scaled.pixels, warp, (SIDE, SIDE), borderValue=[GREY] * 3)
        corners = scaled.edges.reshape(-1, 2, 2) @ turn.T + shift
        edges = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        edges = edges[(edges[:, 2:] > 0).all(axis=1) & (edges[:, :2] < SIDE).all(axis=1)]
        is_wanted = self._levels.holds(spot.level, sizes(edges), _SLACK)
        return Patch(self._lit(pixels), edges, is_wanted, spot, turn)

    def remember(self, mistakes: Sequence[Spot]) -> None:
        """Places where the network saw an insect that is none. They are shown to it again."""
        self._mistakes = [*self._mistakes, *mistakes][-_MISTAKES:]

    def _spot(self) -> Spot:
        random, chance = self._random, self._random.random()
        offset = random.uniform(-0.4, 0.4, 2) * SIDE
        if self._mistakes and chance > 1 - _NEAR_A_MISTAKE:
            mistake = self._mistakes[random.integers(len(self._mistakes))]
            return mistake._replace(centre=mistake.centre + offset)
        frame = int(random.choice(len(self.frames), p=self._chances))
        scaled, level = self._scaled[frame], int(random.integers(self._levels.count))
        if chance > _NEAR_AN_INSECT or not len(scaled[0].edges):
            return Spot(frame, level, random.random(2) * scaled[level].pixels.shape[1::-1])
        box = random.integers(len(scaled[0].edges))
        if random.random() < _AT_ITS_LEVEL:
            holds = (self._levels.holds(n, sizes(own.edges[box])) for n, own in enumerate(scaled))
            level = next((n for n, is_held in enumerate(holds) if is_held), level)
        return Spot(frame, level, scaled[level].edges[box].reshape(2, 2).mean(axis=0) + offset)

    def _lit(self, pixels: np.ndarray) -> np.ndarray:
        contrast, light = np.exp(self._random.uniform(-_LIGHT, _LIGHT, 2))
        gains = light * np.exp(self._random.uniform(-_TINT, _TINT, 3))
        lift = pixels.mean() * (1 - contrast)
        return cv2.transform(pixels, np.column_stack([np.diag(gains * contrast), gains * lift]))

    def _that_fit(self, frames: Sequence[Frame], learnt: Collection[str]) -> list[Frame]:
        """New and known ones by turns, each at random, so that nights take different ones."""
        shuffled = [frames[at] for at in self._random.permutation(len(frames)).tolist()]
        kinds = [[f for f in shuffled if (f.stamp in learnt) == known] for known in (False, True)]
        turns = sorted((n, kind) for kind, own in enumerate(kinds) for n in range(len(own)))
        ordered = [kinds[kind][n] for n, kind in turns]
        areas = (f.place.box[2] * f.place.box[3] * self._levels.scale**2 for f in ordered)
        return ordered[: max(1, sum(total <= _MOST_PIXELS for total in accumulate(areas)))]


def _scaled(levels: Levels, frame: Frame) -> list[_Scaled]:
    image = frame.place.load().content()
    return [
        _Scaled(
            levels.pixels(level, image),
            frame.edges * np.tile(np.divide(levels.size_of(level, image), image.size), 2),
        )
        for level in range(levels.count)
    ]
