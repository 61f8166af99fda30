"""Finds candidates: for each new photo, the few earlier ones that look most like it.

Photos are numbered by rank, and those from `first_new` on are new. No search compares all pairs,
and each returns a bounded number for a photo, however many photos look alike.
"""

from array import array
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.spatial import KDTree

from pipeline.photos.fingerprint import SAME_SKETCH, distance
from pipeline.photos.key_points import MIRROR, MOST_POINTS

Hits = tuple[np.ndarray, np.ndarray]  # Packed pairs of photos, and their votes.

SEARCHED_POINTS = 64

_LEADS = (0, 16, 32, 48)  # Each word of a code leads a sort order from these bits.
_WINDOW = 6  # Codes on either side, in each order.
_POINT_BITS = 19  # Of 128, in which two codes of one point may differ.
_PHASH_BITS = 8  # Of 64.
_LEAST_VOTES = 16
_BY_POINTS, _BY_PHASH, _BY_SKETCH = 6, 2, 3
_RANK_BITS, _VOTE_BITS = 28, 5  # Two ranks and a vote share one number.
_CODES_AT_ONCE = 2**15  # Their work fits in a core's cache.


def candidates(fingerprints: np.ndarray, first_new: int) -> np.ndarray:
    """Rows of a new photo and an earlier one, sorted by the first, and the likeliest first."""
    pairs = np.concatenate(
        [
            _by_sketch(fingerprints["sketch"], first_new),
            _by_points(fingerprints, first_new),
            _by_phash(fingerprints["phash"].copy(), first_new),
        ]
    )
    pairs = pairs[np.sort(np.unique(_packed(*pairs.T), return_index=True)[1])]
    return pairs[np.argsort(pairs[:, 0], kind="stable")]


def _by_points(fingerprints: np.ndarray, first_new: int) -> np.ndarray:
    """Key points survive cropping, turning and marks. Each close pair of codes casts votes."""
    counts = fingerprints["count"].clip(max=SEARCHED_POINTS)
    owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    # As one value each, since NumPy picks pairs of words far more slowly.
    codes = fingerprints["codes"].view("V16")[..., 0][np.arange(MOST_POINTS) < counts[:, None]]
    hits = _close_codes(codes.view((np.uint64, 2)), owners, first_new, _POINT_BITS, MIRROR)
    return _best(*_tally(hits, _LEAST_VOTES), _BY_POINTS)


def _by_phash(phashes: np.ndarray, first_new: int) -> np.ndarray:
    """pHash finds plain photos, which have too few key points."""
    owners = np.arange(len(phashes), dtype=np.int32)
    hits = _close_codes(phashes[:, None], owners, first_new, _PHASH_BITS, np.uint64(0))
    return _best(*_tally(hits, 1), _BY_PHASH)


def _by_sketch(sketches: np.ndarray, first_new: int) -> np.ndarray:
    """Among a fixed camera's frames, which the others cannot tell apart, this finds the one."""
    tree = KDTree(sketches, compact_nodes=False, balanced_tree=False)
    asking = tree.indices[tree.indices >= first_new]  # In this order, they visit the same leaves.
    # Approximate, since an exact search in so many dimensions would visit most of the tree.
    distances, found = tree.query(
        sketches[asking], k=2 * _BY_SKETCH, eps=8, distance_upper_bound=SAME_SKETCH
    )
    new = np.broadcast_to(asking[:, None], found.shape)
    close = (distances < SAME_SKETCH) & (found != new)
    pairs = _packed(np.maximum(new, found)[close], np.minimum(new, found)[close])
    pairs, first = np.unique(pairs, return_index=True)
    return _best(pairs, -distances[close][first], _BY_SKETCH)


def _close_codes(
    codes: np.ndarray, owners: np.ndarray, first_new: int, bits: int, flip: np.uint64
) -> Iterator[Hits]:
    """Pairs of photos with codes at most `bits` apart, and by how much they are closer than that.

    One of the codes may have the bits of `flip` flipped. Sorted, close codes tend to be
    neighbours. They are not if they differ in a leading bit, so there are several orders.
    """
    start = np.count_nonzero(owners < first_new)
    order = np.empty(len(codes), np.uint64)
    for words, lead in product(codes.T, _LEADS):
        _sort(words, lead, flip, into=order)
        for at in range(0, len(order), _CODES_AT_ONCE):
            run = order[at : at + _CODES_AT_ONCE + _WINDOW].astype(np.uint32)
            run = run[_is_near(run >= start)]
            near = np.asfortranarray(codes.take(run, axis=0))
            flipped = near ^ flip
            for step in range(1, _WINDOW + 1):
                own = near[:-step]
                apart = np.minimum(distance(own, near[step:]), distance(own, flipped[step:]))
                hit = np.flatnonzero(apart <= bits)
                pair = owners[run[hit]], owners[run[hit + step]]
                earlier, new = np.minimum(*pair), np.maximum(*pair)
                wanted = (earlier < new) & (new >= first_new)
                yield _packed(new, earlier)[wanted], bits + 1 - apart[hit][wanted]


def _sort(words: np.ndarray, lead: int, flip: np.uint64, into: np.ndarray) -> None:
    """32 bits from `lead` on, and below them each word's position: `sort` outruns `argsort`."""
    for at in range(0, len(words), _CODES_AT_ONCE):
        part = words[at : at + _CODES_AT_ONCE]
        keys = part << np.uint64(lead) | part >> np.uint64(64 - lead)
        keys = np.minimum(keys, keys ^ flip)  # A code sorts beside its mirror image.
        positions = np.arange(at, at + len(part), dtype=np.uint64)
        into[at : at + len(part)] = keys & np.uint64(0xFFFF_FFFF_0000_0000) | positions
    into.sort()


def _is_near(is_new: np.ndarray) -> np.ndarray:
    """The codes with a new one in their window. On most nights, the rest is nearly all."""
    return maximum_filter1d(is_new, 2 * _WINDOW + 1)


def _packed(new: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return new.astype(np.int64) << _RANK_BITS | earlier


def _tally(hits: Iterable[Hits], least: int) -> Hits:
    """The pairs with so many votes. Most hits are chance, and fall out here."""
    ballots = array("q")  # Grows in place, where joining arrays would hold everything twice.
    for pairs, votes in hits:
        ballots.frombytes((pairs << _VOTE_BITS | votes).tobytes())
    ordered = np.frombuffer(ballots, np.int64)
    ordered.sort()
    cuts = np.searchsorted(ordered, ordered[::_CODES_AT_ONCE] >> _VOTE_BITS << _VOTE_BITS)
    passed = []
    for part in np.split(ordered, cuts):
        pairs, first = np.unique(part >> _VOTE_BITS, return_index=True)
        votes = np.add.reduceat(part % 2**_VOTE_BITS, first)
        passed.append(np.stack([pairs, votes])[:, votes >= least])
    pairs, votes = np.hstack(passed)
    return pairs, votes


def _best(pairs: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    pairs = pairs[np.lexsort((-scores, pairs >> _RANK_BITS))]
    new, earlier = np.divmod(pairs, 2**_RANK_BITS)
    place = np.arange(len(new)) - np.searchsorted(new, new)
    return np.column_stack([new, earlier])[place < count]
