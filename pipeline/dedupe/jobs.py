"""The work of one worker. A job carries its photos, and a result never depends on its batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.dedupe.comparison import Facts, Photo
from pipeline.dedupe.verdict import Verdict, judge, may_be_linked

# So many different photos of one view are the work of a fixed camera, not of logos.
CROWD = 4

COPIES = (Verdict.COPY, Verdict.MARKED_COPY)
SHARING_A_VIEW = (Verdict.DOUBT, Verdict.BACKGROUND)
_LINKED = (*COPIES, Verdict.RELATIVE)
_MOST_KEPT_RIVALS, _MOST_DROPPED_RIVALS = 5, 2

Verdicts = dict[int, dict[int, Verdict]]  # By the later photo, then the earlier one.


class Trial(NamedTuple):
    """Some new photos to judge, in order, since each may be dropped for one before it."""

    resembles: Mapping[int, Sequence[int]]  # The earlier photos that each may be linked to.
    kept_for: Mapping[int, int]  # For those earlier ones that are dropped already.
    photos: Mapping[int, Photo]


class _Rival(NamedTuple):
    """An earlier photo to compare with."""

    rank: int
    kept: int  # The same, or the photo that it is dropped for.


def screen_all(job: tuple[Sequence[list[int]], Mapping[int, Facts]]) -> list[bool]:
    pairs, facts = job
    return [may_be_linked(facts[earlier], facts[later]) for later, earlier in pairs]


def judge_all(trial: Trial) -> tuple[Verdicts, dict[int, int]]:
    """The verdicts, and `kept_for` with the photos that they drop."""
    verdicts, kept_for = {}, dict(trial.kept_for)
    for rank, resembled in trial.resembles.items():
        found = _judge_one(trial.photos[rank], _rivals(resembled, kept_for), trial.photos)
        verdicts[rank] = found = _without_false_logos(found)
        if originals := [r for r in found if found[r] in COPIES and r not in kept_for]:
            kept_for[rank] = min(originals)
    return verdicts, kept_for


def _rivals(resembled: Sequence[int], kept_for: Mapping[int, int]) -> list[_Rival]:
    """A kept photo stands in for its copies, so that fifty copies take fifty comparisons."""
    rivals = [_Rival(rank, kept_for.get(rank, rank)) for rank in resembled]
    kept = list(dict.fromkeys(_Rival(rival.kept, rival.kept) for rival in rivals))
    dropped = [rival for rival in rivals if rival.rank != rival.kept]
    return kept[:_MOST_KEPT_RIVALS] + dropped[:_MOST_DROPPED_RIVALS]


def _judge_one(
    photo: Photo, rivals: Sequence[_Rival], photos: Mapping[int, Photo]
) -> dict[int, Verdict]:
    verdicts: dict[int, Verdict] = {}
    for rival in rivals:
        if verdicts.get(rival.kept) not in _LINKED:
            verdicts[rival.rank] = judge(photos[rival.rank], photo)
        if sum(verdict in SHARING_A_VIEW for verdict in verdicts.values()) >= CROWD - 1:
            break
    return verdicts


def _without_false_logos(found: dict[int, Verdict]) -> dict[int, Verdict]:
    """What seems a logo may be a moth, if another photo matches better or many share the view."""
    verdicts = found.values()
    if Verdict.COPY in verdicts or sum(v in SHARING_A_VIEW for v in verdicts) >= 2:
        return {r: Verdict.DOUBT if v is Verdict.MARKED_COPY else v for r, v in found.items()}
    return found
