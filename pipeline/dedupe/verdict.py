"""What one pair of photos is. A wrong `COPY` loses an insect, so every doubt speaks against it."""

from enum import Enum, auto

from pipeline.dedupe.changes import Change
from pipeline.dedupe.comparison import Comparison, Framing, Matchable, Outline, compare, frame
from pipeline.dedupe.marks import is_logo, is_watermarked, is_writing, may_be_a_mark, unexplained

# How many times photos are shrunk. The first look still shows an insect of 30 pixels.
_FIRST_LOOK = 3.2
_CLOSE_LOOK = 1.3

_COPY_LIKENESS = 0.9
_WATERMARKED_LIKENESS = 0.85  # Much of a watermark is too faint to count as a change.
_RELATIVE_LIKENESS = 0.75
_SEE_THROUGH_LIKENESS = 0.92  # The detail goes on under a change, so it is a faint mark.

# How much of each photo the two must share.
_COPY_SHARE_OF_DROPPED = 0.65
_COPY_SHARE_OF_KEPT = 0.5
_RELATIVE_SHARE = 0.3
_WHOLE = 0.9

_SUBJECT_AREA = 0.02  # A central change this large is no blemish, but what the photo is of.
_SHARPER = 1.4
_BORDER = 0.02


class Verdict(Enum):
    COPY = auto()
    BETTER_COPY = auto()  # The later photo is far sharper, or lacks the earlier's border.
    MARKED_COPY = auto()  # But for what seems a logo.
    RELATIVE = auto()
    MARKED = auto()  # Alike but for what may be marks, or insects at a frame's edge.
    DOUBT = auto()  # Alike but for something small: an insect before a fixed camera, or a logo.
    BACKGROUND = auto()  # Different insects in the same setting.
    UNRELATED = auto()


COPIES = (Verdict.COPY, Verdict.BETTER_COPY, Verdict.MARKED_COPY)
LINKED = (*COPIES, Verdict.RELATIVE)


class Screening(Enum):
    UNRELATED = auto()
    TIMED_FRAMES = auto()  # Of a fixed camera. They are no copies, but an insect may have stayed.
    TAKEN_APART = auto()  # No copies either, but they may be relatives.
    TO_JUDGE = auto()


def screen(earlier: Outline, later: Outline) -> Screening:
    """Rules most candidates out without a pixel, which is far cheaper than `judge`."""
    if (framed := frame(earlier, later)) is None:
        return Screening.UNRELATED
    if _are_timed_frames(framed[1]):
        return Screening.TIMED_FRAMES
    return Screening.TAKEN_APART if framed[1].taken_apart else Screening.TO_JUDGE


def judge(earlier: Matchable, later: Matchable) -> Verdict:
    """A copy is `later`, which would be dropped for `earlier`."""
    framed = frame(earlier.outline, later.outline)
    if framed is None or _are_timed_frames(framed[1]):
        return Verdict.UNRELATED
    transform, framing = framed

    def look(shrinking: float, is_close: bool) -> Verdict:
        comparison = compare(earlier, later, transform, framing, shrinking, is_close)
        return decide(comparison) if comparison else Verdict.UNRELATED

    verdict = look(_FIRST_LOOK, is_close=False)
    # Among a thousand frames, two will have their insects in nearly the same place.
    if verdict in COPIES and framing.same_view and framing.same_size:
        return verdict if look(_CLOSE_LOOK, is_close=True) in COPIES else Verdict.DOUBT
    return verdict


def decide(pair: Comparison) -> Verdict:
    framing = pair.framing
    if min(pair.share_of_earlier, pair.share_of_later) < _RELATIVE_SHARE:
        return Verdict.UNRELATED
    if pair.likeness < _RELATIVE_LIKENESS:
        return Verdict.BACKGROUND if framing.same_view else Verdict.UNRELATED
    objects = unexplained(pair)
    if _show_other_insects(pair, [change for change in objects if not is_writing(change)]):
        return Verdict.BACKGROUND
    is_explained = all(is_logo(change, pair) for change in objects)
    if is_explained and _adds_nothing(pair):
        if objects:
            return Verdict.MARKED_COPY
        return Verdict.BETTER_COPY if _is_better(pair) else Verdict.COPY
    one_setting = framing.same_view or framing.same_size or framing.same_scale
    if not pair.has_subject:
        return Verdict.DOUBT
    if one_setting and not is_explained:
        return Verdict.MARKED if all(map(may_be_a_mark, objects)) else Verdict.DOUBT
    return Verdict.RELATIVE


def _show_other_insects(pair: Comparison, objects: list[Change]) -> bool:
    central = sum(change.body for change in objects if not change.is_marginal)
    another_subject = central > _SUBJECT_AREA and pair.likeness < _SEE_THROUGH_LIKENESS
    one_left_one_came = not pair.has_subject and sum(change.body > 0 for change in objects) >= 2
    return another_subject or one_left_one_came


def _adds_nothing(pair: Comparison) -> bool:
    """If what they share is only a ruler, the insect is in the rest: then there must be no rest."""
    if pair.framing.same_size and not pair.is_contained:
        return False  # A camera has moved, or a card's grid fits in another place too.
    least = _COPY_SHARE_OF_DROPPED if pair.has_subject else _WHOLE
    return (
        not pair.framing.taken_apart
        and pair.likeness >= (_WATERMARKED_LIKENESS if is_watermarked(pair) else _COPY_LIKENESS)
        and pair.share_of_later >= least
        and pair.share_of_earlier >= _COPY_SHARE_OF_KEPT
    )


def _is_better(pair: Comparison) -> bool:
    """Whether the later photo has pixels that the earlier lacks, and no mark of its own."""
    earlier, later = pair.borders
    lost_a_border = pair.framing.same_scale and earlier > later + _BORDER
    has_more = pair.framing.scale >= _SHARPER or lost_a_border
    return has_more and all(change.leaning < 0 for change in pair.changes)


def _are_timed_frames(framing: Framing) -> bool:
    return framing.taken_apart and framing.same_view and framing.same_size
