"""Which changes between two photos an editor made, as opposed to an insect.

A banded larva looks like a word, and a moth at the edge like a logo. So a change is put down to an
editor only as far as the pair shows other signs of editing, and never between a camera's frames.
"""

from pipeline.dedupe.changes import Change
from pipeline.dedupe.comparison import Comparison

_WRITING_LENGTH, _WRITING_STROKES = 2.5, 4.5
_WRITING_SOLID = 0.85
_LETTERS_LENGTH, _LETTERS_STROKES = 4, 7
_LETTERS_SOLID, _LETTERS_FILLED, _LETTERS_BANDED = 0.4, 0.1, 0.6
_LOGO_STROKES = 2.0
_HAIRLINE_SOLID, _HAIRLINE_STROKES = 0.3, 1.5
_IN_THE_KEPT = -0.25  # A `leaning`.
_SMALL = 0.01  # As a share of what the photos share.
_TILES = 8


def unexplained(pair: Comparison) -> list[Change]:
    """The changes that are not plainly writing or a watermark."""
    if _may_be_frames(pair):
        return pair.changes
    if pair.framing.same_size:  # It may still be a small frame, so a close look must agree.
        is_mark = _is_lettering if pair.is_close else is_writing
        return [change for change in pair.changes if not is_mark(change)]
    left = [change for change in pair.changes if not is_writing(change)]
    if not pair.has_subject:
        return left
    left = [change for change in left if not _marks_the_kept(change)]
    if not _is_edited_picture(pair):
        return left
    if sum(not change.body for change in pair.changes) >= _TILES:
        return [change for change in left if change.body]
    return [change for change in left if not _is_hairline(change)]


def is_watermarked(pair: Comparison) -> bool:
    """Marked where little can hide: the marks are slight, or the later photo adds no ground."""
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
    return change.is_marginal or is_writing(change) or _is_hairline(change)


def _is_edited_picture(pair: Comparison) -> bool:
    """A picture as web pages have them, which somebody has given another size."""
    framing = pair.framing
    may_be_a_frame = framing.large + (framing.same_view or framing.same_scale) >= 2
    return pair.has_subject and not (framing.same_size or may_be_a_frame)


def _may_be_frames(pair: Comparison) -> bool:
    framing = pair.framing
    if framing.same_size:
        return framing.large > 0 or not (pair.has_subject and framing.same_view)
    return framing.large > 0 and not pair.has_subject


def is_writing(change: Change) -> bool:
    is_a_line = change.length >= _WRITING_LENGTH and change.strokes >= _WRITING_STROKES
    return is_a_line and change.solid < _WRITING_SOLID


def _is_lettering(change: Change) -> bool:
    """Thin strokes, with the photo unchanged between them, as on no larva."""
    is_a_line = change.length >= _LETTERS_LENGTH and change.strokes >= _LETTERS_STROKES
    is_open = change.solid < _LETTERS_SOLID and change.filled < _LETTERS_FILLED
    return is_a_line and is_open and change.banded < _LETTERS_BANDED


def _is_hairline(change: Change) -> bool:
    is_thin = not change.body and change.solid < _HAIRLINE_SOLID
    return is_thin and change.strokes >= _HAIRLINE_STROKES


def _marks_the_kept(change: Change) -> bool:
    """Whatever it is, dropping the later photo does not lose it."""
    return (change.is_marginal or change.body < _SMALL) and change.leaning < _IN_THE_KEPT
