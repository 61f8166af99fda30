"""Whether two frames of one view show the same insect, or share only a background.

What both show may be an insect, or dirt and print. The camera's other frames, the witnesses, tell
which: an insect has come, or will go. This is the work of one worker.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.dedupe.comparison import Matchable, frame
from pipeline.dedupe.scene import Scene, Thing

_GLANCE_SIDE, _SIDE = 125, 1000
_SCENES_KEPT = 24
_FEWEST_WITNESSES = 2  # With fewer, nothing is taken for the background.
_INSECT_WEIGHT = 0.25  # As a share of that of the things that come and go.
_A_CATCH = 3  # So many things of an insect's size, on a plain sheet, are no stain.
_SHARE_IF_MOVED = 0.3
_STUCK = 0.5  # The share of a sticky card's catch that must be in its place in a later frame.

_Warp = tuple[float, ...] | None


class Question(NamedTuple):
    a: int  # The earlier frame, where that is known.
    b: int
    before: Sequence[int]  # The witnesses. Those of timed frames are from other nights.
    after: Sequence[int]
    is_timed: bool = False  # One device timed both.
    in_one_night: bool = False


def answer_all(job: tuple[Sequence[Question], Mapping[int, Matchable]]) -> list[bool]:
    """For each question, whether its frames need a link, so that they share a group."""
    questions, photos = job

    @lru_cache(_SCENES_KEPT)
    def scene(rank: int, side: int, size: tuple[int, int], moved: _Warp) -> Scene:
        pixels = cv2.resize(photos[rank].pixels(side), size, interpolation=cv2.INTER_AREA)
        if moved:
            matrix = np.diag([*size, 1]) @ np.reshape(moved, (3, 3)) / [*size, 1]
            pixels = cv2.warpAffine(pixels, matrix[:2], size, borderMode=cv2.BORDER_REPLICATE)
        return Scene(pixels)

    @cache
    def warp(rank: int, onto: int) -> _Warp:
        """The map of places, if it is more than a fixed camera's sway."""
        framed = frame(photos[rank].outline, photos[onto].outline)
        return tuple(framed[0].ravel().tolist()) if framed and not framed[1].same_view else None

    def answer(question: Question) -> bool:
        first = photos[question.a]

        def seen(rank: int, side: int = _SIDE) -> Scene:
            moved = None if question.is_timed else warp(rank, question.a)
            return scene(rank, side, first.pixels(side).shape[1::-1], moved)

        def has_view(rank: int) -> bool:
            return seen(question.a, _GLANCE_SIDE).has_view_of(seen(rank, _GLANCE_SIDE))

        if not has_view(question.b):
            return False
        if question.in_one_night:  # A moth sits for hours, and may fly up and land again.
            return True
        a, b = seen(question.a), seen(question.b)
        if not question.is_timed and warp(question.b, question.a):
            return _share_a_catch(a, b)
        if not question.is_timed and a.has_another_subject_than(b):
            return False
        if a.is_plain and not a.in_place(b):  # Which spares decoding the witnesses.
            return False
        before, after = (
            [seen(rank) for rank in ranks if has_view(rank)] for ranks in question[2:4]
        )
        if not a.is_plain and _share_a_visitor(a, b, before + after):
            return True
        # Without a clock, these may as well be two photos under one watermark, or in one frame.
        if not (a.is_plain or question.is_timed):
            return False
        if not question.is_timed:  # If this is a card that fills up, the fuller frame is the later.
            a, b = sorted((a, b), key=lambda scene: len(scene.things))
            after = [witness for witness in before if len(witness.things) > len(b.things)]
            before = [witness for witness in before if witness not in after]
        return _share_an_insect(a, b, before, after)

    # Loading SciPy's `DisjointSet` would take a worker longer than a few questions do.
    answers, groups = [], {rank: rank for rank in photos}
    for question in questions:
        kept, joining = groups[question.a], groups[question.b]
        answers.append(kept != joining and answer(question))
        if answers[-1]:
            groups |= {rank: kept for rank, group in groups.items() if group == joining}
    return answers


def _share_a_catch(a: Scene, b: Scene) -> bool:
    """For cards that are photographed by hand. They all have the same print, but lose no insect."""
    shared = a.in_place(b)
    if len(shared) < max(_A_CATCH, _SHARE_IF_MOVED * min(len(a.things), len(b.things))):
        return False
    usual = median(thing.weight for thing in shared)
    own = a.gone(b), b.gone(a)
    return not all(any(thing.weight > usual for thing in things) for things in own)


def _share_an_insect(a: Scene, b: Scene, before: list[Scene], after: list[Scene]) -> bool:
    witnesses = before + after
    shared = a.in_place(b)
    if not shared:
        return False
    if any(a.gone(witness, shared) for witness in witnesses):
        return True

    # All that they share has always been there. Is it an old catch, or a stain?
    departed = [thing for old in (*before, a) for thing in old.gone(b)]
    arrived = [thing for new in (b, *after) for thing in new.gone(a)]
    kept = sum(thing.weight for thing in shared)
    if kept < _STUCK * sum(thing.weight for thing in a.things):  # As one specimen follows another.
        departed += [thing for thing in a.things if not any(thing is own for own in shared)][:1]
    visitors = [thing.weight for thing in departed + arrived]
    is_sticky = not departed
    if is_sticky or len(witnesses) < _FEWEST_WITNESSES:
        return not visitors or _as_heavy(shared, median(visitors)) > 0
    usual = np.average(visitors, weights=visitors)  # In which loose legs count for little.
    return a.is_plain and _as_heavy(shared, float(usual)) >= _A_CATCH


def _as_heavy(things: list[Thing], insect: float) -> int:
    return sum(thing.weight >= _INSECT_WEIGHT * insect for thing in things)


def _share_a_visitor(a: Scene, b: Scene, witnesses: list[Scene]) -> bool:
    """Among leaves, an insect stands out only from what the witnesses show in its place."""
    if len(witnesses) <= _FEWEST_WITNESSES:
        return False
    behind = np.median([witness.pixels_on(a) for witness in witnesses], axis=0).astype(np.uint8)
    a, b = Scene(a.pixels, behind), Scene(b.pixels_on(a), behind)
    # Sway leaves a frame's rim unknown, and trail cameras write the time there.
    visitors = [thing for thing in a.things if not a.has_in_its_rim(thing)]
    return a.is_plain and bool(a.in_place(b, visitors))
