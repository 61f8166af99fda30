"""Neighbour search at 75,000 and 750,000 photos: its time, memory and recall.

Real photos and their edited copies are hidden among generated fingerprints. These are made of key
points from other real photos, with one bit in eight flipped, so they cluster as real ones do.
"""

import multiprocessing
import random
import resource
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.figures import Figure
from pipeline.dedupe.search import SEARCHED_POINTS, candidates
from pipeline.photos.fingerprint import fingerprint
from pipeline.photos.pixels import preview
from testbed.edits import EDITS
from testbed.rice import lone_photos

_SIZES = (75_000, 750_000)
_PAIRS = 400


def run(data: Path, scratch: Path) -> list[Figure]:
    rng = random.Random(0)
    paths = lone_photos(data)
    photos = [Image.open(path).convert("RGB") for path in paths[:_PAIRS]]
    copies = [EDITS[number % len(EDITS)](photo, rng) for number, photo in enumerate(photos)]
    planted = _fingerprints(photos + copies)
    others = _fingerprints(map(Image.open, paths[_PAIRS:]))
    pool = np.concatenate([one["codes"][: min(one["count"], SEARCHED_POINTS)] for one in others])

    results = []
    for size in _SIZES:  # Each in a new process, whose peak memory is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results.append(process.submit(_search, planted, pool, size).result())
    (small, _, small_recall), (large, memory, large_recall) = results
    return [
        Figure(
            "Neighbour search, 750,000 photos against 75,000",
            f"{large / small:.1f} times ({large:.0f} s, {small:.1f} s)",
            target="at most 15 times",
            met=large / small <= 15,
        ),
        Figure("Neighbour search, memory", f"{memory:.1f} GB", target="under 8 GB", met=memory < 8),
        Figure(
            "Neighbour search, recall of edited copies",
            f"{small_recall:.1%} at 75,000, {large_recall:.1%} at 750,000",
        ),
    ]


def _fingerprints(photos: Iterable[Image.Image]) -> np.ndarray:
    return np.array([fingerprint(preview(photo.convert("RGB"))) for photo in photos])


def _search(planted: np.ndarray, pool: np.ndarray, size: int) -> tuple[float, float, float]:
    """Seconds of its one core, gigabytes and recall."""
    generated = size - 2 * _PAIRS
    fingerprints = _hidden_among(planted, pool, generated)
    start = time.process_time()
    later, earlier = candidates(fingerprints, first_new=0).T
    seconds = time.process_time() - start
    found = (earlier >= generated) & (later == earlier + _PAIRS)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return seconds, peak / 1e9, found.sum() / _PAIRS


def _hidden_among(planted: np.ndarray, pool: np.ndarray, count: int) -> np.ndarray:
    rng = np.random.default_rng(0)

    def bits(*shape: int) -> np.ndarray:
        return rng.integers(2**64, size=shape, dtype=np.uint64)

    made = np.zeros(count + len(planted), planted.dtype)
    made[count:] = planted
    for part in np.array_split(made[:count], 100):
        codes = pool[rng.integers(len(pool), size=(len(part), SEARCHED_POINTS))]
        flipped = bits(*codes.shape) & bits(*codes.shape) & bits(*codes.shape)
        part["codes"][:, :SEARCHED_POINTS], part["count"] = codes ^ flipped, SEARCHED_POINTS
        part["sketch"] = rng.normal(0, planted["sketch"].std(), part["sketch"].shape)
        part["phash"] = bits(len(part))
    return made
