"""What one pair of photos is. A wrong `COPY` loses an insect, so every doubt speaks against it."""

from enum import Enum, auto

from pipeline.dedupe.changes import Change
from pipeline.dedupe.comparison import Comparison, Framing, Matchable, Outline, compare, frame

# How many times photos are shrunk. The first look still shows an insect of 30 pixels.
_FIRST_LOOK = 3.2
_CLOSE_LOOK = 1.3

_COPY_LIKENESS = 0.9
_RELATIVE_LIKENESS = 0.75
_SEE_THROUGH_LIKENESS = 0.92  # The detail goes on under a change, so it is a faint mark.

# How much of each photo the two must share.
_COPY_SHARE_OF_DROPPED = 0.65
_COPY_SHARE_OF_KEPT = 0.5
_RELATIVE_SHARE = 0.3
_WHOLE = 0.9

_SUBJECT_AREA = 0.02  # A central change this large is no blemish, but what the photo is of.
_WRITING_LENGTH = 2.5
_WRITING_STROKES = 4.5
_LOGO_STROKES = 2.0


class Verdict(Enum):
    COPY = auto()
    MARKED_COPY = auto()  # But for what seems a logo.
    RELATIVE = auto()
    DOUBT = auto()  # Alike but for something small: a logo, or an insect before a fixed camera.
    BACKGROUND = auto()  # Different insects in the same setting.
    UNRELATED = auto()


def may_be_linked(earlier: Outline, later: Outline) -> bool:
    """Rules most candidates out without a pixel, which is far cheaper than `judge`."""
    framed = frame(earlier, later)
    return framed is not None and not _are_timed_frames(framed[1])


def judge(earlier: Matchable, later: Matchable) -> Verdict:
    """A copy is `later`, which would be dropped for `earlier`."""
    framed = frame(earlier.outline, later.outline)
    if framed is None or _are_timed_frames(framed[1]):
        return Verdict.UNRELATED
    transform, framing = framed

    def look(shrinking: float) -> Verdict:
        comparison = compare(earlier, later, transform, framing, shrinking)
        return decide(comparison) if comparison else Verdict.UNRELATED

    verdict = look(_FIRST_LOOK)
    # Among a thousand frames, two will have their insects in nearly the same place.
    if verdict is Verdict.COPY and framing.same_view and framing.same_size:
        return verdict if look(_CLOSE_LOOK) is Verdict.COPY else Verdict.DOUBT
    return verdict


def decide(pair: Comparison) -> Verdict:
    framing = pair.framing
    if min(pair.share_of_earlier, pair.share_of_later) < _RELATIVE_SHARE:
        return Verdict.UNRELATED
    if pair.likeness < _RELATIVE_LIKENESS:
        return Verdict.BACKGROUND if framing.same_view else Verdict.UNRELATED
    objects = [change for change in pair.changes if not _is_writing(change)]
    if _show_other_insects(pair, objects):
        return Verdict.BACKGROUND
    is_explained = all(_is_logo(change, pair) for change in objects)
    if is_explained and _adds_nothing(pair):
        return Verdict.MARKED_COPY if objects else Verdict.COPY
    one_setting = framing.same_view or framing.same_size or framing.same_scale
    if not pair.has_subject or (one_setting and not is_explained):
        return Verdict.DOUBT
    return Verdict.RELATIVE


def _show_other_insects(pair: Comparison, objects: list[Change]) -> bool:
    central = sum(change.body for change in objects if not change.is_marginal)
    another_subject = central > _SUBJECT_AREA and pair.likeness < _SEE_THROUGH_LIKENESS
    one_left_one_came = not pair.has_subject and sum(change.body > 0 for change in objects) >= 2
    return another_subject or one_left_one_came or (bool(objects) and pair.framing.taken_apart)


def _adds_nothing(pair: Comparison) -> bool:
    """If what they share is only a ruler, the insect is in the rest: then there must be no rest."""
    least = _COPY_SHARE_OF_DROPPED if pair.has_subject else _WHOLE
    return (
        not pair.framing.taken_apart
        and pair.likeness >= _COPY_LIKENESS
        and pair.share_of_later >= least
        and pair.share_of_earlier >= _COPY_SHARE_OF_KEPT
    )


def _are_timed_frames(framing: Framing) -> bool:
    """Of a fixed camera. If they show the same insect, they are in one visit and need no link."""
    return framing.taken_apart and framing.same_view and framing.same_size


def _is_writing(change: Change) -> bool:
    return change.length >= _WRITING_LENGTH and change.strokes >= _WRITING_STROKES


def _is_logo(change: Change, pair: Comparison) -> bool:
    """The more the framing is a camera's own, the less is put down to an edit."""
    framing = pair.framing
    if not change.is_marginal or not pair.has_subject or framing.same_size:
        return False
    return change.strokes >= _LOGO_STROKES or not (framing.same_view or framing.same_scale)
