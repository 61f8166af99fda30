"""Whether two frames of one view show the same insect, or share only a background.

What both show may be an insect, or dirt and print. The camera's other frames, the witnesses, tell
which: an insect has come, or will go. This is the work of one worker.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from pipeline.dedupe.comparison import Matchable, frame
from pipeline.dedupe.scene import Presence, Scene, Thing

_GLANCE_SIDE, _SIDE = 125, 1000
_SCENES_KEPT = 24
_FEWEST_WITNESSES = 2  # With fewer, nothing is taken for the background.
_INSECT_AREA = 0.4  # As a share of that of the things that come and go.
_A_CATCH = 3  # So many things of an insect's size, on a plain sheet, are no stain.
_SHARE_IF_MOVED = 0.3


class Question(NamedTuple):
    a: int  # The earlier frame, where that is known.
    b: int
    before: Sequence[int]  # The witnesses. Those of timed frames are from other nights.
    after: Sequence[int]
    is_timed: bool = False  # One device timed both.
    in_one_night: bool = False


def answer_all(job: tuple[Sequence[Question], Mapping[int, Matchable]]) -> list[bool]:
    """For each question, whether its frames belong in one group."""
    questions, photos = job

    @lru_cache(_SCENES_KEPT)
    def scene(rank: int, side: int, size: tuple[int, int], warp: tuple[float, ...] | None) -> Scene:
        pixels = cv2.resize(photos[rank].pixels(side), size, interpolation=cv2.INTER_AREA)
        if warp:
            matrix = np.diag([*size, 1]) @ np.reshape(warp, (3, 3)) / [*size, 1]
            pixels = cv2.warpAffine(pixels, matrix[:2], size, borderMode=cv2.BORDER_REPLICATE)
        return Scene(pixels)

    def answer(question: Question) -> bool:
        first = photos[question.a]

        def seen(rank: int, side: int = _SIDE) -> Scene:
            warp = None if question.is_timed else _warp(photos[rank], first)
            return scene(rank, side, first.pixels(side).shape[1::-1], warp)

        def has_view(rank: int) -> bool:
            return seen(question.a, _GLANCE_SIDE).has_view_of(seen(rank, _GLANCE_SIDE))

        if not has_view(question.b):
            return False
        if question.in_one_night:  # A moth sits for hours, and may fly up and land again.
            return True
        a, b = seen(question.a), seen(question.b)
        before, after = (
            [seen(rank) for rank in ranks if has_view(rank)] for ranks in question[2:4]
        )
        has_moved = not question.is_timed and _warp(photos[question.b], first) is not None
        if has_moved:
            return _share_a_catch(a, b)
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

    return [answer(question) for question in questions]


def _warp(photo: Matchable, onto: Matchable) -> tuple[float, ...] | None:
    """The map of places, if it is more than a fixed camera's sway."""
    framed = frame(photo.outline, onto.outline)
    return tuple(framed[0].ravel().tolist()) if framed and not framed[1].same_view else None


def _share_a_catch(a: Scene, b: Scene) -> bool:
    """For cards that are photographed by hand. They all have the same print, but lose no insect."""
    shared = _with(Presence.IN_PLACE, a.things, a, b)
    if len(shared) < max(_A_CATCH, _SHARE_IF_MOVED * min(len(a.things), len(b.things))):
        return False
    usual = median(thing.area for thing in shared)
    own = _with(Presence.GONE, a.things, a, b), _with(Presence.GONE, b.things, b, a)
    return not all(any(thing.area > usual for thing in things) for things in own)


def _share_an_insect(a: Scene, b: Scene, before: list[Scene], after: list[Scene]) -> bool:
    witnesses = before + after
    shared = _with(Presence.IN_PLACE, a.things, a, b)
    if not shared:
        return False
    if any(_with(Presence.GONE, shared, a, witness) for witness in witnesses):
        return True

    # All that they share has always been there. Is it an old catch, or a stain?
    departed = [thing for old in (*before, a) for thing in _with(Presence.GONE, old.things, old, b)]
    arrived = [thing for new in (b, *after) for thing in _with(Presence.GONE, new.things, new, a)]
    visitors = [thing.area for thing in departed + arrived]
    least = _INSECT_AREA * median(visitors) if visitors else 0
    large = sum(thing.area >= least for thing in shared)
    is_sticky = not departed
    if is_sticky or len(witnesses) < _FEWEST_WITNESSES:
        return large > 0
    return a.is_plain and large >= _A_CATCH


def _share_a_visitor(a: Scene, b: Scene, witnesses: list[Scene]) -> bool:
    """Among leaves, an insect stands out only from what the witnesses show in its place."""
    if len(witnesses) <= _FEWEST_WITNESSES:
        return False
    behind = np.median([witness.pixels_on(a) for witness in witnesses], axis=0).astype(np.uint8)
    a, b = Scene(a.pixels, behind), Scene(b.pixels_on(a), behind)
    # Sway leaves a frame's rim unknown, and trail cameras write the time there.
    visitors = [thing for thing in a.things if not a.has_in_its_rim(thing)]
    return a.is_plain and bool(_with(Presence.IN_PLACE, visitors, a, b))


def _with(presence: Presence, things: list[Thing], own: Scene, other: Scene) -> list[Thing]:
    """Those `things` of the scene `own` that have this presence in the `other`."""
    found = own.look_for(things, other) if things else []
    return [thing for thing, is_ in zip(things, found, strict=True) if is_ is presence]
