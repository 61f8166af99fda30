"""The boxes of each photo: a curator's, or else those of its annotations."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from pipeline.dataset.decisions import Decision, decided_boxes, decided_sightings
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.photos.boxes import Box, crop_area
from pipeline.sources.boxes.placing import Annotation, Fault, Shape, place_boxes
from pipeline.store.index import Store

_MOST_OF_A_PHOTO = 0.5  # A crop with more of its area would be that photo again.
_NO_ORIGINAL = (
    "could not be fetched again, and its boxes need it at full size: "
    "if it has left the source, upload it again"
)


@dataclass(frozen=True)
class Boxed:
    boxes: dict[str, list[Box]] = field(default_factory=dict)  # By the photo's id.
    labelled: dict[str, list[Box]] = field(default_factory=dict)  # Those that get a crop.
    sighted: dict[str, list[Box]] = field(default_factory=dict)  # Labelled sightings, which do too.
    curated: frozenset[str] = frozenset()
    faults: list[Fault] = field(default_factory=list)

    def to_crop(self, photos: Iterable[str]) -> dict[str, list[Box]]:
        """Those among the boxes of these `photos`, and all labelled sightings."""
        own = {id_: self.labelled[id_] for id_ in photos}
        return own | {id_: [*own.get(id_, ()), *more] for id_, more in self.sighted.items()}


def may_have_boxes(store: Store, decisions: Sequence[Decision]) -> bool:
    """Quick, so that a workspace without boxes pays nothing for them."""
    return bool(store.index.has_boxes.any() or decided_boxes(decisions) or _sighted(decisions))


def boxed_ids(files: pd.DataFrame, decisions: Sequence[Decision]) -> set[str]:
    """The photos that are to be kept at full size. `files` are as `describe_files` gives them."""
    return {*_annotations(files), *decided_boxes(decisions), *_sighted(decisions)}


def read_boxes(
    store: Store, files: pd.DataFrame, decisions: Sequence[Decision], taxonomy: Taxonomy
) -> Boxed:
    if not may_have_boxes(store, decisions):
        return Boxed()
    facts = store.originals[["width", "height", "orientation"]].fillna(1).astype(int)
    shapes = {id_: Shape(*shape) for id_, *shape in facts.itertuples()}
    keys = files.drop_duplicates("id").set_index("id").key
    boxes = {id_: own for id_, own in decided_boxes(decisions).items() if id_ in shapes}
    curated, faults = frozenset(boxes), []
    for id_, annotations in _annotations(files).items():
        if id_ in curated:
            continue
        placed, found = None, [Fault(one.source, one.key, _NO_ORIGINAL) for one in annotations]
        if id_ in shapes:
            placed, found = place_boxes(annotations, shapes[id_], taxonomy)
        if placed is not None:
            boxes[id_] = placed
        faults += [fault._replace(text=f"{keys[id_]} {fault.text}") for fault in found]
    frames = set(files.id[files.is_frame])
    labelled = {
        id_: [box for box in own if box.label and (id_ in frames or _is_part(box, shapes[id_]))]
        for id_, own in boxes.items()
    }
    sighted = {id_: own for id_, own in _sighted(decisions).items() if id_ in shapes}
    return Boxed(boxes, labelled, sighted, curated, faults)


def _sighted(decisions: Sequence[Decision]) -> dict[str, list[Box]]:
    return {
        frame: labelled
        for frame, boxes in decided_sightings(decisions).items()
        if (labelled := [box for box in boxes if box.label])
    }


def _annotations(files: pd.DataFrame) -> Mapping[str, list[Annotation]]:
    """A file that has left its source speaks only if none that is there has boxes."""
    files = files.dropna(subset="annotations")
    files = files[files.is_present | ~files.id.isin(files.id[files.is_present])]
    found: dict[str, list[Annotation]] = defaultdict(list)
    for id_, annotations in zip(files.id.tolist(), files.annotations, strict=True):
        found[id_] += annotations
    return found


def _is_part(box: Box, photo: Shape) -> bool:
    left, top, right, bottom = crop_area(box, photo[:2])
    return (right - left) * (bottom - top) < _MOST_OF_A_PHOTO * photo.width * photo.height
