"""The work of one worker. A job carries its photos, and a result never depends on its batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipeline.dedupe.comparison import Facts, Photo
from pipeline.dedupe.verdict import Verdict, judge, may_be_linked

# So many different photos of one view are the work of a fixed camera, not of logos.
CROWD = 4

LINKED = (Verdict.COPY, Verdict.MARKED_COPY, Verdict.RELATIVE)
SHARING_A_VIEW = (Verdict.DOUBT, Verdict.BACKGROUND)


class Rival(NamedTuple):
    """An earlier photo to compare with."""

    rank: int
    kept: int  # The same, or the photo that it is dropped for.


def screen_all(job: tuple[Sequence[list[int]], Mapping[int, Facts]]) -> list[bool]:
    pairs, facts = job
    return [may_be_linked(facts[earlier], facts[later]) for later, earlier in pairs]


def judge_all(
    job: tuple[Mapping[int, Sequence[Rival]], Mapping[int, Photo]],
) -> dict[int, dict[int, Verdict]]:
    rivals, photos = job
    return {rank: _judge_one(photos[rank], rivals[rank], photos) for rank in rivals}


def _judge_one(
    photo: Photo, rivals: Sequence[Rival], photos: Mapping[int, Photo]
) -> dict[int, Verdict]:
    verdicts: dict[int, Verdict] = {}
    for rival in rivals:
        if verdicts.get(rival.kept) not in LINKED:
            verdicts[rival.rank] = judge(photos[rival.rank], photo)
        if sum(verdict in SHARING_A_VIEW for verdict in verdicts.values()) >= CROWD - 1:
            break
    return verdicts
