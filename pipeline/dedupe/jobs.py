"""The work of one worker. A job carries its photos, and a result never depends on its batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.dedupe.comparison import Matchable, Outline
from pipeline.dedupe.verdict import COPIES, LINKED, Screening, Verdict, judge, screen

# So many different photos of one view are the work of a fixed camera, not of logos.
CROWD = 4

SHARING_A_VIEW = (Verdict.MARKED, Verdict.DOUBT, Verdict.BACKGROUND)
_MOST_KEPT, _MOST_DROPPED = 5, 2  # Of the earlier photos that a new one is compared with.

Verdicts = dict[int, dict[int, Verdict]]  # By the later photo, then the earlier one.


class Trial(NamedTuple):
    """Some new photos to judge, in order, since each may be dropped for one before it."""

    resembles: Mapping[int, Sequence[int]]  # The earlier photos that each may be linked to.
    kept_for: Mapping[int, int]  # For those earlier ones that are dropped already.
    apart: frozenset[int]  # Those that a curator has called no copy.
    photos: Mapping[int, Matchable]


class _Earlier(NamedTuple):
    """An earlier photo to compare with."""

    rank: int
    kept: int  # The same, or the photo that it is dropped for.


def screen_all(job: tuple[Sequence[list[int]], Mapping[int, Outline]]) -> list[Screening]:
    pairs, outlines = job
    return [screen(outlines[earlier], outlines[later]) for later, earlier in pairs]


def judge_all(trial: Trial) -> tuple[Verdicts, dict[int, int]]:
    """The verdicts, and `kept_for` with the photos that they drop."""
    verdicts, kept_for = {}, dict(trial.kept_for)
    for rank, resembled in trial.resembles.items():
        found = _judge_one(trial.photos[rank], _to_compare(resembled, kept_for), trial.photos)
        verdicts[rank] = found = _without_false_logos(found)
        originals = [r for r in found if found[r] in COPIES and r not in kept_for]
        if trial.apart.intersection(originals):
            # A curator has told these apart, so it is a copy only of the one most like it.
            found |= dict.fromkeys(originals[1:], Verdict.RELATIVE)
            del originals[1:]
        if originals:
            kept_for[rank] = min(originals)
    return verdicts, kept_for


def are_copies(photos: list[Matchable]) -> list[bool]:
    """Whether each of the others may be dropped for the first."""
    first, *others = photos
    return [judge(first, other) in COPIES for other in others]


def _to_compare(resembled: Sequence[int], kept_for: Mapping[int, int]) -> list[_Earlier]:
    """A kept photo stands in for its copies, so that fifty copies take fifty comparisons."""
    others = [_Earlier(rank, kept_for.get(rank, rank)) for rank in resembled]
    kept = list(dict.fromkeys(_Earlier(other.kept, other.kept) for other in others))
    dropped = [other for other in others if other.rank != other.kept]
    return kept[:_MOST_KEPT] + dropped[:_MOST_DROPPED]


def _judge_one(
    photo: Matchable, others: Sequence[_Earlier], photos: Mapping[int, Matchable]
) -> dict[int, Verdict]:
    verdicts: dict[int, Verdict] = {}
    for other in others:
        if verdicts.get(other.kept) not in LINKED:
            verdicts[other.rank] = judge(photos[other.rank], photo)
        if sum(verdict in SHARING_A_VIEW for verdict in verdicts.values()) >= CROWD - 1:
            break
    return verdicts


def _without_false_logos(found: dict[int, Verdict]) -> dict[int, Verdict]:
    """What seems a logo may be a moth, if another photo matches better or many share the view."""
    verdicts = found.values()
    is_matched = Verdict.COPY in verdicts or Verdict.BETTER_COPY in verdicts
    if is_matched or sum(v in SHARING_A_VIEW for v in verdicts) >= 2:
        return {r: Verdict.MARKED if v is Verdict.MARKED_COPY else v for r, v in found.items()}
    return found
