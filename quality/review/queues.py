"""The queues, as functions of the photos as they stand. Each is a list of ids, in order."""

from collections.abc import Collection, Sequence
from enum import Enum

import numpy as np
import pandas as pd

from pipeline.dataset.decisions import Action
from pipeline.dataset.manifest import Status
from pipeline.formats.columns import among
from quality.review.curated import Curated
from quality.review.inventory import SIGHTING
from quality.review.requests import awaits_confirming

_SPOT_CHECKS = 50
_SPOT_CHECK_SHARE = 0.2  # At most, since a spot check hides a photo from the other queues.
_NEEDED = ["status", "split", "label", "group", "crop_of"]
_SAID = ["predicted", "confidence", "unknown", "doubt", "worth"]


class Queue(Enum):
    """The most useful first."""

    FRAMES = (
        "Frames",
        "Open a frame, and under Annotate move, add and delete boxes until each insect has one. "
        "Then tick it, and click Boxes are right.",
    )
    SIGHTINGS = (
        "Unsure sightings",
        "A crop of each counted insect that the model is unsure of, or does not know. Your label "
        "corrects the count and trains the model. Reject what is no insect.",
    )
    MISCLASSIFIED = (
        "Misclassified",
        "Validation and test photos on which the model disagrees, its most confident first.",
    )
    WRONG_LABELS = (
        "Likely wrong labels",
        "Training photos that look like another class to a model that never saw them.",
    )
    CONFLICTS = (
        "Label conflicts",
        "One photograph under several labels. Say which is right.",
    )
    UNLABELLED = (
        "Unlabelled",
        "Uploads without a label: first those from which the model would learn most.",
    )
    NEW_SPECIES = (
        "Possible new species",
        "Unlabelled uploads that look like no class that the model knows.",
    )
    WAITING = (
        "Waiting classes",
        "Classes with too few photos, the smallest first. Some are misspellings.",
    )
    COPIES = (
        "Dropped copies",
        "Each kept photo beside the one dropped for it, the doubtful first.",
    )
    REJECTED = (
        "Rejected photos",
        "Photos left out as blank or tiny. Restore any that is usable.",
    )
    SPOT_CHECK = (
        "Spot check",
        "Random test photos, without predictions. Decide on each: they measure label noise.",
    )
    DECIDED = (
        "Decided",
        "The latest decisions first. Tick a photo to change one, or to take it back.",
    )

    def __init__(self, title: str, advice: str) -> None:
        self.title = title
        self.advice = advice


WORK = [queue for queue in Queue if queue != Queue.DECIDED]


def build_queues(
    curated: Curated, photos: pd.DataFrame, checks: pd.Index, frames: Sequence[str]
) -> dict[Queue, pd.Index]:
    """`photos` are the curated ones with the model's opinions, and `frames` have proposed boxes."""
    is_done = _is_in(photos, curated.done)
    undecided = photos.loc[~is_done, _NEEDED + _SAID]

    def of(status: str) -> pd.DataFrame:
        return undecided[undecided.status == status]

    included, rejected = of(Status.INCLUDED), of(Status.REJECTED)
    scored = included[(included.split != "train") & included.predicted.notna()]
    wrong = scored[scored.predicted != scored.label]
    unlabelled = of(Status.UNLABELLED).sort_values("worth", kind="stable")
    decided = pd.Index(
        [curated.subject(d) for d in reversed(curated.standing)], dtype="str"
    ).unique()
    return {
        Queue.FRAMES: pd.Index([one for one in frames if _is_open(curated, one)], dtype="str"),
        Queue.SIGHTINGS: _unsure(of(SIGHTING), curated),
        Queue.MISCLASSIFIED: _one_a_group(
            wrong.sort_values("confidence", ascending=False, kind="stable")
        ),
        Queue.WRONG_LABELS: _one_a_group(included.dropna(subset="doubt").sort_values("doubt")),
        Queue.CONFLICTS: _conflicts(of(Status.CONFLICT), curated),
        Queue.UNLABELLED: _one_a_group(unlabelled[~unlabelled.unknown]),
        Queue.NEW_SPECIES: _one_a_group(unlabelled[unlabelled.unknown]),
        Queue.WAITING: _waiting(photos, is_done, curated),
        Queue.COPIES: _copies(photos, curated),
        Queue.REJECTED: _one_a_group(rejected[~_is_in(rejected, curated.settled.decided)]),
        Queue.SPOT_CHECK: checks,
        Queue.DECIDED: decided[among(decided, photos.index)],
    }


def spot_checks(curated: Curated) -> pd.Index:
    """The open ones. Those that are done keep their places, or the sample would refill for ever."""
    photos = curated.photos[_NEEDED]
    checked = {d.id for d in curated.standing if d.queue == Queue.SPOT_CHECK.title}
    test = photos[photos.split == "test"]
    is_open = (test.status == Status.INCLUDED) & ~_is_in(test, curated.done)
    test = test[is_open | _is_in(test, checked)].drop_duplicates("group")
    sample = test[: min(_SPOT_CHECKS, int(np.ceil(len(test) * _SPOT_CHECK_SHARE)))]
    return sample.index[~_is_in(sample, curated.done)]


def _is_open(curated: Curated, frame: str) -> bool:
    last = curated.boxings.get(frame)
    return curated.kept(frame) not in curated.done and not (
        last and last.action == Action.CONFIRM_BOXES
    )


def _unsure(sightings: pd.DataFrame, curated: Curated) -> pd.Index:
    """A sure one is among the photos if a decision on it was undone."""
    return sightings.index[curated.inventory.sightings.is_unsure[sightings.index].to_numpy()]


def _conflicts(kept: pd.DataFrame, curated: Curated) -> pd.Index:
    """Those with the most copies first."""
    copies = [-len(curated.copies.get(photo, ())) for photo in kept.index.tolist()]
    return kept.index[np.argsort(copies, kind="stable")]


def _waiting(photos: pd.DataFrame, is_done: np.ndarray, curated: Curated) -> pd.Index:
    is_waiting = (photos.status == Status.WAITING).to_numpy()
    waiting = photos.loc[is_waiting, _NEEDED]
    waiting = waiting.assign(in_class=waiting.label.map(waiting.label.value_counts()))
    decided = photos.index[is_waiting & is_done].tolist()
    settled = [photo for photo in decided if not awaits_confirming(curated, photo)]
    waiting = waiting[~_is_in(waiting, settled)]
    return _one_a_group(waiting.sort_values(["in_class", "label"], kind="stable"))


def _copies(photos: pd.DataFrame, curated: Curated) -> pd.Index:
    """First those taken at another time than the kept photo, then those of another shape."""
    photos = photos[["status", "taken", "original_width", "original_height"]]
    copies = photos[(photos.status == Status.COPY)]
    copies = copies[_is_in(copies, curated.copy_of) & ~_is_in(copies, curated.latest)]
    kept = photos.reindex(list(map(curated.kept, copies.index.tolist()))).set_axis(copies.index)
    shape = copies.original_width / copies.original_height
    copies = copies.assign(
        other_time=(copies.taken - kept.taken).abs() > pd.Timedelta(0),
        other_shape=np.log(shape * kept.original_height / kept.original_width).abs(),
    )
    return copies.sort_values(["other_time", "other_shape"], ascending=False).index


def _one_a_group(photos: pd.DataFrame) -> pd.Index:
    """A frame's crops share its group, but each is another insect."""
    return photos.index[~photos.group.duplicated() | photos.crop_of.notna()]


def _is_in(photos: pd.DataFrame, ids: Collection[str]) -> np.ndarray:
    return among(photos.index, pd.Index(list(ids), dtype="str"))
