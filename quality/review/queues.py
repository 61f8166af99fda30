"""The queues, as functions from the manifest and the predictions to tables of tiles.

A tile is a row of the manifest, with what the model says of it. A `case` is one thing to decide:
one tile, or several side by side. It is closed by a decision on its `subject`.
"""

from collections.abc import Iterable, Sequence
from enum import Enum
from importlib.util import find_spec

import numpy as np
import pandas as pd

from pipeline.dataset.decisions import Action
from pipeline.dataset.manifest import Status
from pipeline.dataset.predictions import Predictions
from pipeline.dataset.proposals import Proposal, Proposals
from pipeline.workspace.paths import Workspace
from quality.review import ranking
from quality.review.curated import Curated
from quality.review.sightings import sighting_tiles

SHOWN_CASES = 500  # Of each queue: more than a sitting, and the rest move up each night.
_SPOT_CHECKS = 50
_SPOT_CHECK_SHARE = 0.2  # At most, since a spot check hides a photo from the other queues.
_SCORED_PHOTOS = 2000
_SIMILAR_PHOTOS = 30
_MODEL_COLUMNS = ["predicted", "confidence", "unknown", "top5", "top5_confidence"]


class Queue(Enum):
    """The most useful first."""

    FRAMES = (
        "Frames",
        "Open a frame, and under Annotate move, add and delete boxes until each insect has one. "
        "Then select it, and click Boxes are right.",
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
        "One photograph under several labels, side by side. Confirm the right one.",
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
        "Each kept photo, then the one dropped for it. Mark any that is not a copy.",
    )
    REJECTED = (
        "Rejected photos",
        "Photos left out as blank or tiny. Restore any that is usable.",
    )
    SPOT_CHECK = (
        "Spot check",
        "Random test photos, without predictions. Decide on each: they measure label noise.",
    )
    # These hold no work, so they have no size.
    DECIDED = ("Decided", "The latest decisions. Select a photo to undo or change one.")
    SCORED = ("Scored", "The validation and test photos behind the confusion matrix.")
    SIMILAR = ("Similar", "The photos of the whole data set that look most like the first.")

    def __init__(self, title: str, advice: str) -> None:
        self.title = title
        self.advice = advice


WORK = [queue for queue in Queue if queue not in (Queue.DECIDED, Queue.SCORED, Queue.SIMILAR)]


def read_predictions(workspace: Workspace) -> Predictions | None:
    """None before the first model."""
    predictions = (
        Predictions.read(workspace.predictions) if workspace.predictions.exists() else None
    )
    return predictions if predictions and predictions.classes else None


def read_proposals(workspace: Workspace) -> list[Proposal]:
    frames = (Proposals.find(workspace.proposals) or Proposals()).frames
    return [one for one in frames if workspace.review_frame(one.id).exists()]


def build_queues(
    curated: Curated, predictions: Predictions | None, proposals: Sequence[Proposal] = ()
) -> dict[Queue, pd.DataFrame]:
    """Whole and in order. `predictions` may be older than the manifest, whose labels count."""
    photos, spot_checks = _photos(curated, predictions)
    undecided = photos[~photos.kept.isin(curated.done)]
    by_status = {status: undecided[undecided.status == status] for status in Status}
    unlabelled, included = by_status[Status.UNLABELLED], by_status[Status.INCLUDED]
    held_out = photos[(photos.status == Status.INCLUDED) & (photos.split != "train")]
    scored = held_out.dropna(subset="predicted")
    rejected = by_status[Status.REJECTED]
    train = included[included.split == "train"]
    sightings = sighting_tiles(curated).reindex(columns=photos.columns.union(["track"]))
    unsure = sightings[~sightings.index.isin(curated.done)]
    decided = [decision.id for decision in reversed(curated.standing)]
    return {
        Queue.FRAMES: _frames(photos, proposals, curated),
        Queue.SIGHTINGS: unsure.assign(case=range(len(unsure))),
        Queue.MISCLASSIFIED: _misclassified(scored[~scored.kept.isin(curated.done)]),
        Queue.WRONG_LABELS: _one_a_group(_wrong_labels(train, predictions)),
        Queue.CONFLICTS: _conflicts(by_status[Status.CONFLICT], curated.manifest, photos),
        Queue.UNLABELLED: _worth_labelling(unlabelled[~unlabelled.unknown], predictions),
        Queue.NEW_SPECIES: _worth_labelling(unlabelled[unlabelled.unknown], predictions),
        Queue.WAITING: _waiting(by_status[Status.WAITING]),
        Queue.COPIES: _copies(by_status[Status.COPY], photos),
        Queue.REJECTED: _one_a_group(rejected[~rejected.kept.isin(curated.settled.restored)]),
        Queue.SPOT_CHECK: _one_a_group(photos.loc[spot_checks]),
        Queue.DECIDED: _each(pd.concat([photos, sightings]), decided),
        Queue.SCORED: _each(photos, scored.index[:_SCORED_PHOTOS]).assign(case=0),
    }


def similar(photo: str, curated: Curated, predictions: Predictions) -> pd.DataFrame:
    """The photo and its look-alikes. Empty if the model has not seen it."""
    photos, _ = _photos(curated, predictions)
    rows = np.flatnonzero(predictions.rows.id == curated.kept(photo))
    if not len(rows):
        return _each(photos, [])
    embeddings = predictions.matrix("embedding")
    nearest = np.argsort(-(embeddings @ embeddings[rows[0]]), kind="stable")[:_SIMILAR_PHOTOS]
    return _each(photos, [photo, *predictions.rows.id.iloc[nearest]])


def size(tiles: pd.DataFrame) -> int:
    return int(tiles.case.nunique())


def is_closed(queue: Queue, subject: str, dropped: bool, curated: Curated) -> bool:
    """Whether a decision made since the queues were built has dealt with a tile."""
    kept = curated.kept(subject)
    if queue == Queue.FRAMES:
        last = curated.boxings.get(subject)
        return kept in curated.done or bool(last and last.action == Action.CONFIRM_BOXES)
    if queue == Queue.REJECTED:
        return kept in curated.settled.decided
    return kept in curated.done or (dropped and subject in curated.apart)


def _photos(curated: Curated, predictions: Predictions | None) -> tuple[pd.DataFrame, pd.Index]:
    """A tile for each photo, and the open spot checks, of which the model says nothing here.

    They are in the order of their ids, which are hashes: at random, but the same each night.
    """
    photos = curated.photos.sort_index().rename_axis(None)
    kept = pd.Series([curated.kept(photo) for photo in photos.index.tolist()], photos.index, "str")
    photos = photos.assign(
        id=photos.index, subject=photos.index, kept=kept, dropped=kept != photos.index
    )
    spot_checks = _spot_checks(photos, curated)
    said = pd.DataFrame(columns=["row", *_MODEL_COLUMNS])
    if predictions is not None:
        said = predictions.rows[_MODEL_COLUMNS].assign(row=range(len(predictions.rows)))
        names = {name: curated.class_name(name) for name in predictions.classes}
        said = said.assign(predicted=said.predicted.map(names)).set_axis(predictions.rows.id)
    hidden = photos.index[photos.group.isin(photos.group[spot_checks])]
    photos = photos.join(said.drop(hidden, errors="ignore"))
    return photos.assign(unknown=photos.unknown.eq(True)), spot_checks


def _spot_checks(photos: pd.DataFrame, curated: Curated) -> pd.Index:
    """Those that are done keep their places, so that the sample does not refill for ever."""
    checked = {d.id for d in curated.standing if d.queue == Queue.SPOT_CHECK.title}
    test = photos[(photos.status == Status.INCLUDED) & (photos.split == "test")]
    test = test[~test.index.isin(curated.done - checked)].drop_duplicates("group")
    sample = test.index[: min(_SPOT_CHECKS, int(np.ceil(len(test) * _SPOT_CHECK_SHARE)))]
    return sample[~sample.isin(curated.done)]


def _frames(photos: pd.DataFrame, proposals: Sequence[Proposal], curated: Curated) -> pd.DataFrame:
    open_ = {
        one.id: one for one in proposals if not is_closed(Queue.FRAMES, one.id, False, curated)
    }
    tiles = _each(photos, open_)
    shown = [open_[frame] for frame in tiles.index]
    return tiles.assign(
        proposed=pd.Series([one.boxes for one in shown], tiles.index, "object"),
        reason=pd.Series([one.note for one in shown], tiles.index, "str"),
    )


def _misclassified(scored: pd.DataFrame) -> pd.DataFrame:
    wrong = scored[scored.predicted != scored.label]
    return _one_a_group(wrong.sort_values("confidence", ascending=False, kind="stable"))


def _wrong_labels(train: pd.DataFrame, predictions: Predictions | None) -> pd.DataFrame:
    if predictions is None or not find_spec("cleanlab"):
        return train[:0]
    train = train[train.row.notna() & train.label.isin(predictions.classes)]
    doubted = ranking.likely_wrong(
        pd.Index(predictions.classes).get_indexer(train.label),
        vectors(train, predictions, "probabilities"),
        vectors(train, predictions, "embedding"),
        pd.factorize(train.group)[0],
    )
    return train.iloc[doubted]


def _conflicts(kept: pd.DataFrame, manifest: pd.DataFrame, photos: pd.DataFrame) -> pd.DataFrame:
    """A tile for each label, taken from a file that has it. Those with the most files first."""
    files = manifest[["id", "source", "key", "device", "given_label"]]
    files = files.merge(photos.drop(columns=files.columns[1:]), on="id")
    files = files[files.kept.isin(kept.index)]
    counts = files.groupby("kept").size()
    cases = _one_a_group(kept.loc[counts.sort_values(ascending=False, kind="stable").index])
    files = files[files.given_label.notna() | ~files.dropped]
    tiles = files.drop(columns="reason").join(cases[["case", "reason"]], on="kept", how="inner")
    tiles = tiles.sort_values(["case", "dropped"], kind="stable")
    return tiles.drop_duplicates(["case", "given_label"])


def _worth_labelling(photos: pd.DataFrame, predictions: Predictions | None) -> pd.DataFrame:
    """Photos that came after the last model follow the rest."""
    photos = photos.sort_values("confidence", kind="stable").drop_duplicates("group")
    seen, unseen = photos[photos.row.notna()], photos[photos.row.isna()]
    if predictions is not None:
        embeddings = vectors(seen, predictions, "embedding")
        confidence = seen.confidence.to_numpy("float32")
        seen = seen.iloc[ranking.uncertain_and_diverse(confidence, embeddings, SHOWN_CASES)]
    return _one_a_group(pd.concat([seen, unseen]))


def _waiting(photos: pd.DataFrame) -> pd.DataFrame:
    sized = photos.assign(in_class=photos.groupby("label").id.transform("size"))
    return _one_a_group(sized.sort_values(["in_class", "label"], kind="stable"))


def _copies(copies: pd.DataFrame, photos: pd.DataFrame) -> pd.DataFrame:
    """First those taken at another time than the kept photo, then those of another shape."""
    in_conflict = photos.index[photos.status == Status.CONFLICT]  # Those have their own queue.
    copies = copies[copies.dropped & ~copies.kept.isin(in_conflict)]
    kept = photos.loc[copies.kept].set_axis(copies.index)
    shape = copies.original_width / copies.original_height
    copies = copies.assign(
        other_time=(copies.taken - kept.taken).abs() > pd.Timedelta(0),
        other_shape=np.log(shape * kept.original_height / kept.original_width).abs(),
    )
    copies = _one_a_group(copies.sort_values(["other_time", "other_shape"], ascending=False))
    kept = kept.loc[copies.index].assign(
        case=copies.case, subject=copies.id, dropped=True, reason="kept"
    )
    return pd.concat([kept, copies.assign(reason="dropped")]).sort_values("case", kind="stable")


def _one_a_group(photos: pd.DataFrame) -> pd.DataFrame:
    """A frame's crops share its group, but each is another insect."""
    photos = photos[~photos.group.duplicated() | photos.crop_of.notna()]
    return photos.assign(case=range(len(photos)))


def _each(photos: pd.DataFrame, ids: Iterable[str]) -> pd.DataFrame:
    chosen = pd.Index(list(ids), dtype="str").unique().intersection(photos.index, sort=False)
    return photos.loc[chosen].assign(case=range(len(chosen)))


def vectors(photos: pd.DataFrame, predictions: Predictions, column: str) -> np.ndarray:
    """The `embedding` or the `probabilities` of photos that the model has seen."""
    rows = predictions.rows[column].iloc[photos.row.astype("int64")]
    return np.array(rows.tolist(), dtype="float32")
