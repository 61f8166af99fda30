"""Which changes between two photos an editor made, as opposed to an insect.

A banded larva looks like a word, and a moth at the edge like a logo. So a change is put down to an
editor only as far as the pair shows other signs of editing, and never between a camera's frames.
"""

from pipeline.dedupe.changes import Change
from pipeline.dedupe.comparison import Comparison

_WRITING_LENGTH, _WRITING_STROKES = 2.5, 4.5
_WRITING_SOLID = 0.85
_LOGO_STROKES = 2.0
_HAIRLINE_SOLID, _HAIRLINE_STROKES = 0.3, 1.5
_IN_THE_KEPT = -0.25  # A `leaning`.
_SMALL = 0.01  # As a share of what the photos share.
_TILES = 8


def unexplained(pair: Comparison) -> list[Change]:
    """The changes that are not plainly writing or a watermark."""
    if _may_be_frames(pair):
        return pair.changes
    left = [change for change in pair.changes if not _is_writing(change)]
    if not pair.has_subject:
        return left
    left = [change for change in left if not _marks_the_kept(change)]
    if not _is_edited_picture(pair):
        return left
    if sum(not change.body for change in pair.changes) >= _TILES:
        return [change for change in left if change.body]
    return [change for change in left if not _is_hairline(change)]


def is_watermarked(pair: Comparison) -> bool:
    """And so that little can hide: the marks are slight, or the later photo adds no ground."""
    are_slight = all(change.body < _SMALL for change in pair.changes)
    return bool(pair.changes) and (are_slight or pair.is_contained) and _is_edited_picture(pair)


def is_logo(change: Change, pair: Comparison) -> bool:
    """The more the framing is a camera's own, the less is put down to an edit."""
    framing = pair.framing
    if not (change.is_marginal and _is_edited_picture(pair)):
        return False
    return change.strokes >= _LOGO_STROKES or not (framing.same_view or framing.same_scale)


def may_be_a_mark(change: Change) -> bool:
    """Too little to drop a photo for, but enough to keep two together."""
    return change.is_marginal or _is_writing(change) or _is_hairline(change)


def _is_edited_picture(pair: Comparison) -> bool:
    """A picture as web pages have them, which somebody has given another size."""
    framing = pair.framing
    may_be_a_frame = framing.large + (framing.same_view or framing.same_scale) >= 2
    return pair.has_subject and not (framing.same_size or may_be_a_frame)


def _may_be_frames(pair: Comparison) -> bool:
    framing = pair.framing
    return framing.same_size or (framing.large > 0 and not pair.has_subject)


def _is_writing(change: Change) -> bool:
    is_a_line = change.length >= _WRITING_LENGTH and change.strokes >= _WRITING_STROKES
    return is_a_line and change.solid < _WRITING_SOLID


def _is_hairline(change: Change) -> bool:
    is_thin = not change.body and change.solid < _HAIRLINE_SOLID
    return is_thin and change.strokes >= _HAIRLINE_STROKES


def _marks_the_kept(change: Change) -> bool:
    """Whatever it is, dropping the later photo does not lose it."""
    return change.leaning < _IN_THE_KEPT and (change.is_marginal or change.body < _SMALL)
