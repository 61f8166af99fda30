"""Crops join the photos: each is a file of its frame's source, in its frame's group."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from pipeline.dataset.frames import boxes_as_text
from pipeline.dataset.manifest import Status
from pipeline.formats.prose import and_more
from pipeline.photos.boxes import Box, as_edges, crop_id, overlapping
from pipeline.store.boxed import Boxed

_SAME_PLACE = 0.3  # The overlap of a small insect's boxes, after a few pixels of sway.
_SAME_VIEW = 0.1  # The share of boxes in the same places. Chance gives a twentieth of that.
_FRAMES_BACK = 3  # An insect may go unboxed in a frame or two.
_FAULTS_TO_NAME = 3


def counted_boxes(boxed: Boxed, photos: pd.DataFrame) -> dict[str, list[Box]]:
    """Of a photo and its copies, one has the boxes that count: a curator's, or else the most.

    It need not be the `kept` one, since labelling tools send back their own copy of each frame.
    """
    kept = photos.kept[photos.index.isin(boxed.boxes)].to_dict()
    ranked = sorted(
        kept, key=lambda id_: (id_ in boxed.curated, len(boxed.boxes[id_]), kept[id_] == id_, id_)
    )
    return {id_: boxed.boxes[id_] for id_ in sorted({kept[id_]: id_ for id_ in ranked}.values())}


def crop_files(
    files: pd.DataFrame, frames: Collection[str], boxed: Boxed, stored: pd.Index
) -> pd.DataFrame:
    """A file for each crop of these `frames` that is `stored`, made after its frame's first."""
    firsts, boxes = files[files.is_first].set_index("id"), boxed.to_crop(frames)
    crops = [(frame, box, crop_id(frame, box)) for frame in boxes for box in boxes[frame]]
    crops = [crop for crop in crops if crop[2] in stored and crop[0] in firsts.index]
    rows = firsts.loc[[frame for frame, _, _ in crops]].rename_axis("crop_of").reset_index()
    return rows.assign(
        id=pd.Series([id_ for _, _, id_ in crops], dtype="str"),
        key=rows.key + pd.Series([f"#{box.place}" for _, box, _ in crops], dtype="str"),
        labels=pd.Series([(box.label,) for _, box, _ in crops], dtype="object"),
        doubt=rows.doubt.mask(rows.doubt.notna()),
    ).drop_duplicates("id")


def repeated_crops(
    frames: pd.DataFrame,
    boxes: Mapping[str, Sequence[Box]],
    crops: pd.DataFrame,
    stays: Collection[str],
) -> dict[str, str]:
    """For each crop of an insect that stayed in its place, the crop that stands for that insect.

    `frames` are files in the order of their times, each with its `view`: equal where two may show
    the same insects. `crops` have their `label` by id. One that `stays` is never a repeat.
    """
    labels = crops.label.to_dict()
    first: dict[str, str] = {}
    recent: dict[object, deque[str]] = defaultdict(lambda: deque(maxlen=_FRAMES_BACK))
    for frame, view in zip(frames.id.tolist(), frames["view"].tolist(), strict=True):
        for earlier in reversed(recent[view]):
            for box, before in _in_the_same_places(boxes[frame], boxes[earlier]):
                new, old = crop_id(frame, box), crop_id(earlier, before)
                if new in labels and labels[new] == labels.get(old):
                    first.setdefault(new, first.get(old, old))
        recent[view].append(frame)
    # A late frame may come before the one whose crop has been released.
    released = {first[id_]: id_ for id_ in sorted(first, reverse=True) if id_ in stays}
    standing = {id_: id_ if id_ in stays else released.get(id_, id_) for id_ in first.values()}
    same = standing | {id_: standing[old] for id_, old in first.items()}
    return {id_: kept for id_, kept in same.items() if id_ != kept and id_ not in stays}


def final_boxes(
    boxes: Mapping[str, Sequence[Box]], photos: pd.DataFrame, names: Mapping[str, str]
) -> pd.Series:
    """As text, each under its crop's label, in which curators and the taxonomy have a say."""
    crops = photos[photos.crop_of.notna()]
    is_rejected = (crops.status == Status.REJECTED).reindex(crops.kept).set_axis(crops.index)
    labels = crops.label.astype(object).where(crops.label.notna() & ~is_rejected, None).to_dict()
    texts = {
        frame: boxes_as_text(
            box._replace(label=box.label and labels.get(crop_id(frame, box), names[box.label]))
            for box in own
        )
        for frame, own in boxes.items()
    }
    return pd.Series(texts, dtype="str")


def with_faults(others: pd.DataFrame, boxed: Boxed) -> pd.DataFrame:
    """The rows of annotations, with a doubt that names the boxes that were skipped."""
    found = defaultdict(list)
    for source, key, text in boxed.faults:
        found[source, key].append(text)
    doubts = {}
    for at, source, key in others.loc[others.is_present, ["source", "key"]].itertuples():
        if texts := sorted(found.get((source, key), ())):
            named = and_more(texts[:_FAULTS_TO_NAME], len(texts))
            doubts[at] = "boxes not used: " + "; ".join(named)
    doubt = others.doubt.fillna(pd.Series(doubts, dtype="str"))
    return others.assign(doubt=doubt, reason=doubt.fillna(others.reason))


def _in_the_same_places(boxes: Sequence[Box], others: Sequence[Box]) -> list[tuple[Box, Box]]:
    """The closest first, each box once. None if so few are that the frames show different views."""
    pairs, taken, used = [], set(), set()
    found = overlapping(as_edges(boxes), as_edges(others), _SAME_PLACE)
    for a, b, _ in sorted(found, key=lambda pair: -pair[2]):
        if a not in taken and b not in used:
            pairs.append((boxes[a], others[b]))
            taken.add(a)
            used.add(b)
    return pairs if len(pairs) >= _SAME_VIEW * min(len(boxes), len(others)) else []
