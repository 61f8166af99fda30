"""Finds candidates: for each new photo, the few earlier ones that look most like it.

Photos are numbered by rank, and those from `first_new` on are new. No search compares all pairs,
and each returns a bounded number for a photo, however many photos look alike.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from pipeline.dedupe.fingerprint import FINGERPRINT, MIRROR, SAME_SKETCH, distance

SEARCHED_POINTS = 64

_TURNS = (0, 32)  # Each word of a code leads a sort order from these bits.
_WINDOW = np.arange(-3, 3)
_POINT_BITS = 22  # Of 128, in which two codes of one point may differ.
_PHASH_BITS = 8  # Of 64.
_LEAST_VOTES = 16
_BY_POINTS, _BY_PHASH, _BY_SKETCH = 6, 2, 3
_QUERIES_AT_ONCE = 2**15


@dataclass(frozen=True)
class Index:
    """The searched parts of all fingerprints."""

    phashes: np.ndarray
    sketches: np.ndarray
    codes: np.ndarray  # Of all photos, end to end.
    counts: np.ndarray  # How many of the codes each photo has.

    @classmethod
    def of(cls, fingerprints: Iterable[np.void], count: int) -> Self:
        phashes, counts = np.empty(count, np.uint64), np.empty(count, np.int64)
        sketches = np.empty(count, FINGERPRINT["sketch"])
        codes = np.empty((count * SEARCHED_POINTS, 2), np.uint64)
        end = 0
        for rank, one in enumerate(fingerprints):
            phashes[rank], sketches[rank] = one["phash"], one["sketch"]
            counts[rank] = searched = min(int(one["count"]), SEARCHED_POINTS)
            codes[end : end + searched] = one["codes"][:searched]
            end += searched
        return cls(phashes, sketches, codes[:end], counts)


def candidates(index: Index, first_new: int) -> np.ndarray:
    """Rows of a new photo and an earlier one, sorted by the first, and the likeliest first."""
    pairs = np.concatenate(
        [
            _by_sketch(index.sketches, first_new),
            _by_points(index, first_new),
            _by_phash(index.phashes, first_new),
        ]
    )
    pairs = pairs[np.sort(np.unique(_packed(*pairs.T), return_index=True)[1])]
    return pairs[np.argsort(pairs[:, 0], kind="stable")]


def _by_points(index: Index, first_new: int) -> np.ndarray:
    """Key points survive cropping, turning and marks. Each close pair of codes casts votes."""
    owners = np.repeat(np.arange(len(index.counts), dtype=np.int32), index.counts)
    hits = _close_codes(index.codes, owners, first_new, _POINT_BITS, (np.uint64(0), MIRROR))
    pairs, votes = _tally(hits)
    return _best(pairs[votes >= _LEAST_VOTES], votes[votes >= _LEAST_VOTES], _BY_POINTS)


def _by_phash(phashes: np.ndarray, first_new: int) -> np.ndarray:
    """pHash finds plain photos, which have too few key points."""
    owners = np.arange(len(phashes), dtype=np.int32)
    hits = _close_codes(phashes[:, None], owners, first_new, _PHASH_BITS, (np.uint64(0),))
    return _best(*_tally(hits), _BY_PHASH)


def _by_sketch(sketches: np.ndarray, first_new: int) -> np.ndarray:
    """Among a fixed camera's frames, which the others cannot tell apart, this finds the one."""
    # Approximate, since an exact search in so many dimensions would visit most of the tree.
    distances, found = KDTree(sketches, balanced_tree=False).query(
        sketches[first_new:], k=2 * _BY_SKETCH, eps=4, distance_upper_bound=SAME_SKETCH
    )
    new = np.broadcast_to(np.arange(first_new, len(sketches))[:, None], found.shape)
    close = (distances < SAME_SKETCH) & (found != new)
    pairs = _packed(np.maximum(new, found)[close], np.minimum(new, found)[close])
    pairs, first = np.unique(pairs, return_index=True)
    return _best(pairs, -distances[close][first], _BY_SKETCH)


def _close_codes(
    codes: np.ndarray, owners: np.ndarray, first_new: int, bits: int, flips: tuple[np.uint64, ...]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of photos with codes at most `bits` apart, and by how much they are closer than that.

    Sorted, close codes tend to be neighbours. They are not if they differ in a leading bit, so
    there are several orders, led by different bits.
    """
    start = int(np.searchsorted(owners, first_new))
    for word in range(codes.shape[1]):
        for turn in _TURNS:
            keys, order = _sorted(codes[:, word], turn)
            table, table_owners = codes.take(order, axis=0), owners[order]
            for flip in flips:
                wanted, queries = _sorted(codes[start:, word] ^ flip, turn)
                for at in range(0, len(queries), _QUERIES_AT_ONCE):
                    part = slice(at, at + _QUERIES_AT_ONCE)
                    asking = start + queries[part]
                    near = np.searchsorted(keys, wanted[part]) + _WINDOW[:, None]
                    near = near.clip(0, len(keys) - 1)
                    apart = distance(table.take(near, axis=0), codes.take(asking, axis=0) ^ flip)
                    new, other = np.broadcast_arrays(owners[asking], table_owners[near])
                    hit = (apart <= bits) & (other < new)
                    yield _packed(new[hit], other[hit]), bits + 1 - apart[hit]


def _sorted(words: np.ndarray, turn: int) -> tuple[np.ndarray, np.ndarray]:
    """32 bits of each word in order, and whose they are. Packed, since `sort` outruns `argsort`."""
    packed = words << np.uint64(turn) & np.uint64(0xFFFF_FFFF_0000_0000)
    packed |= np.arange(len(words), dtype=np.uint32)
    packed.sort()
    return packed, packed.astype(np.uint32)


def _packed(new: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return new.astype(np.int64) << 32 | earlier


def _tally(hits: Iterator[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    nothing = np.zeros(0, np.int64), np.zeros(0, np.uint8)
    pairs, votes = map(np.concatenate, zip(nothing, *hits, strict=True))
    pairs, which = np.unique(pairs, return_inverse=True)
    return pairs, np.bincount(which, votes)


def _best(pairs: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    pairs = pairs[np.lexsort((-scores, pairs >> 32))]
    new, earlier = np.divmod(pairs, 2**32)
    place = np.arange(len(new)) - np.searchsorted(new, new)
    return np.column_stack([new, earlier])[place < count]
