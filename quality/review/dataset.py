"""The queues as a FiftyOne data set: a sample for each tile, and a saved view for each queue."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import fiftyone as fo
import fiftyone.brain as brain
import pandas as pd

from pipeline.dataset.predictions import Predictions
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.photos.stored import StoredPhoto
from pipeline.sightings.tables import Survey
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace
from quality.review.curated import Curated
from quality.review.detections import as_detections
from quality.review.documents import dataset_name
from quality.review.queues import SHOWN_CASES, WORK, Queue, size, vectors
from quality.review.ranking import plane
from quality.review.sightings import SIGHTING

LAYOUT = "Review"
PANEL = "review"
_EVALUATION = "evaluation"
_PLOT = "embeddings"
_FEWEST_TO_PLOT = 10
_MOST_EDITOR_CLASSES = 1000  # FiftyOne refuses more.
# A page that was open during the night still shows the old samples, and may yet decide on them.
_KEEP_REPLACED = timedelta(days=1)

_ON_TILES = {
    "label": "#1a7f37",
    "prediction": "#bc4c00",
    "note": "#57606a",
    "decision": "#0969da",
    "boxes": "#e000b0",
}
_ABOUT = ["top5", "note", "source", "device", "key", "split", "status", "decision", "photo"]
_BOOKKEEPING = {
    "queue": fo.StringField,
    "case": fo.IntField,
    "place": fo.IntField,
    "subject": fo.StringField,
    "dropped": fo.BooleanField,
    "closed": fo.BooleanField,
    "first_label": fo.StringField,
    "logged_label": fo.StringField,
    "first_boxes": fo.ListField,
    "logged_boxes": fo.ListField,
    "decided_at": fo.FloatField,
    "replaced": fo.DateTimeField,
}


def open_dataset(workspace: Workspace) -> fo.Dataset:
    """Made, with nothing in it, if it is not there."""
    name = dataset_name(workspace)
    if fo.dataset_exists(name):
        dataset = fo.load_dataset(name, reload=True)
        # The layout is saved last, so with it the data set is whole.
        if dataset.has_workspace(LAYOUT) and all(dataset.has_saved_view(q.title) for q in Queue):
            return dataset
    dataset = fo.Dataset(name, persistent=True, overwrite=True)
    dataset.media_type = "image"
    for field in ("label", "prediction"):
        dataset.add_sample_field(
            field, fo.EmbeddedDocumentField, embedded_doc_type=fo.Classification
        )
    dataset.add_sample_field("boxes", fo.EmbeddedDocumentField, embedded_doc_type=fo.Detections)
    for field, kind in (dict.fromkeys(_ABOUT, fo.StringField) | _BOOKKEEPING).items():
        dataset.add_sample_field(field, kind)
    dataset.app_config.sidebar_groups = [
        fo.SidebarGroupDocument(name="labels", paths=["label", "prediction", "boxes"]),
        fo.SidebarGroupDocument(name="about", paths=_ABOUT),
        fo.SidebarGroupDocument(name="tags", paths=["tags", "_label_tags"], expanded=False),
        fo.SidebarGroupDocument(name="metadata", expanded=False),
        fo.SidebarGroupDocument(name="bookkeeping", paths=list(_BOOKKEEPING), expanded=False),
    ]
    dataset.app_config.active_fields = fo.ActiveFields(paths=list(_ON_TILES))
    dataset.app_config.color_scheme = fo.ColorScheme(
        fields=[{"path": field, "fieldColor": colour} for field, colour in _ON_TILES.items()]
    )
    dataset.save()
    for queue in Queue:
        dataset.save_view(queue.title, _view(dataset, queue), queue.advice, overwrite=True)
    dataset.save_workspace(LAYOUT, _layout())
    return dataset


def publish(
    workspace: Workspace,
    dataset: fo.Dataset,
    curated: Curated,
    queues: dict[Queue, pd.DataFrame],
    predictions: Predictions | None,
) -> None:
    """Show these queues in place of the earlier ones."""
    dataset.delete_samples(dataset.match({"replaced": {"$lt": datetime.now(UTC) - _KEEP_REPLACED}}))
    shown = {queue: tiles[tiles.case < SHOWN_CASES] for queue, tiles in queues.items()}
    added = replace_tiles(workspace, dataset, shown, Queue)
    needed = set(dataset.values("filepath"))
    for path in workspace.review_photos.glob("*.jpg"):
        if str(path) not in needed:
            path.unlink()
    for queue in WORK:
        description = f"{size(queues[queue]):,} to review. {queue.advice}"
        dataset.update_saved_view_info(queue.title, {"description": description})
    dataset.default_classes = curated.classes
    dataset.info["sizes"] = {queue.title: size(queues[queue]) for queue in WORK}
    dataset.save()
    _offer_editor(dataset)
    _evaluate(dataset)
    _plot(dataset, added, predictions)


def replace_tiles(
    workspace: Workspace,
    dataset: fo.Dataset,
    queues: dict[Queue, pd.DataFrame],
    replaced: Iterable[Queue],
) -> pd.DataFrame:
    """Returns the tiles, with the id of each one's `sample`."""
    tiles = pd.concat(
        [tiles.assign(queue=queue.title) for queue, tiles in queues.items()], ignore_index=True
    )
    is_sighting = tiles.status == SIGHTING
    is_stored = ~is_sighting & (tiles.queue != Queue.FRAMES.title)
    tiles["filepath"] = [str(workspace.review_frame(id_)) for id_ in tiles.id]
    tiles.loc[is_stored, "filepath"] = _unpack(workspace, tiles[is_stored])
    if is_sighting.any():
        shown = _unpack_sightings(workspace, tiles[is_sighting])
        tiles.loc[is_sighting, ["filepath", "width", "height"]] = shown
    old = _current(dataset).match({"queue": {"$in": [queue.title for queue in replaced]}})
    old = dataset.select(old.values("id"))  # Or it would take in the new ones.
    records = tiles.astype(object).where(tiles.notna(), None).to_dict("records")
    ids = dataset.add_samples([_sample(tile, place) for place, tile in enumerate(records)])
    old.set_field("replaced", datetime.now(UTC)).save("replaced")
    return tiles.assign(sample=ids)


def _unpack(workspace: Workspace, tiles: pd.DataFrame) -> list[str]:
    """Copies the stored JPEGs of just these tiles out of their shards."""
    folder = workspace.review_photos
    folder.mkdir(parents=True, exist_ok=True)
    names = zip(tiles.id, tiles.checksum.astype("int64"), strict=True)
    paths = [folder / f"{photo}-{checksum:08x}.jpg" for photo, checksum in names]
    lacking = [not path.exists() for path in paths]
    missing = tiles.assign(path=paths).loc[lacking].drop_duplicates("path")
    places = Store(workspace.store).locate_released(missing)
    with workspace.scratch() as scratch:
        for path, place in zip(missing.path, places, strict=True):
            # No fsync, as thousands of them would take longer than all the rest.
            Path(scratch, path.name).write_bytes(place.read())
            Path(scratch, path.name).replace(path)
    return [str(path) for path in paths]


def _unpack_sightings(workspace: Workspace, tiles: pd.DataFrame) -> list[tuple[str, int, int]]:
    """The path, width and height of each one's picture."""
    pictures, shown = Survey(workspace.sightings).pictures(tiles.track.unique()), []
    for crop, track in zip(tiles.id, tiles.track, strict=True):
        path = workspace.review_photos / f"{crop}.jpg"
        path.write_bytes(pictures[track])
        shown.append((str(path), *StoredPhoto.whole(pictures[track]).box[2:]))
    return shown


def _sample(tile: dict[str, Any], place: int) -> fo.Sample:
    label = tile["label"] or tile["given_label"]
    sample = {name: tile[name] for name in ("source", "device", "key", "split", "status", "queue")}
    if tile["predicted"]:
        top5 = zip(tile["top5"], tile["top5_confidence"], strict=True)
        sample["top5"] = ", ".join(f"{name} {confidence:.0%}" for name, confidence in top5)
        sample["prediction"] = fo.Classification(
            label=tile["predicted"], confidence=round(tile["confidence"], 3)
        )
    size = int(tile["width"]), int(tile["height"])
    if tile["queue"] == Queue.FRAMES.title:
        size, label = (int(tile["original_width"]), int(tile["original_height"])), None
        sample["first_boxes"] = [list(box) for box in as_detections(tile["proposed"], size)]
    return fo.Sample(
        tile["filepath"],
        metadata=fo.ImageMetadata(width=size[0], height=size[1]),
        label=fo.Classification(label=label) if label else None,
        first_label=label,
        logged_label=label,
        note=tile["reason"],
        photo=tile["id"],
        subject=tile["subject"],
        dropped=tile["dropped"],
        case=tile["case"],
        place=place,
        closed=False,
        **sample,
    )


def _current(dataset: fo.Dataset) -> fo.DatasetView:
    return dataset.exists("replaced", False)


def _view(dataset: fo.Dataset, queue: Queue) -> fo.DatasetView:
    if queue == Queue.DECIDED:
        return _current(dataset).exists("decided_at").sort_by("decided_at", reverse=True)
    is_open = {"closed": False} if queue in WORK else {}
    return dataset.match({"queue": queue.title, "replaced": None, **is_open}).sort_by("place")


def _layout() -> fo.Space:
    panels = [fo.Panel(type="Samples", pinned=True), fo.Panel(type=PANEL, pinned=True)]
    sides = [fo.Space(children=[panel], active_child=panel.component_id) for panel in panels]
    return fo.Space(children=sides, orientation="horizontal", sizes=[0.7, 0.3])


def _offer_editor(dataset: fo.Dataset) -> None:
    """FiftyOne's Annotate tab edits only the fields that have a schema."""
    classes = dataset.default_classes[: _MOST_EDITOR_CLASSES - 1]
    editor = {"component": "dropdown", "attributes": []}
    for_boxes = list(dict.fromkeys([UNIDENTIFIED, *classes]))
    schemas = {"boxes": editor | {"type": "detections", "classes": for_boxes}}
    if classes:
        schemas["label"] = editor | {"type": "classification", "classes": classes}
    dataset.set_label_schemas(schemas)
    dataset.active_label_schemas = list(schemas)


def _evaluate(dataset: fo.Dataset) -> None:
    scored = dataset.load_saved_view(Queue.SCORED.title)
    if dataset.has_evaluation(_EVALUATION):
        dataset.delete_evaluation(_EVALUATION)
    if len(scored):
        scored.evaluate_classifications("prediction", gt_field="label", eval_key=_EVALUATION)


def _plot(dataset: fo.Dataset, tiles: pd.DataFrame, predictions: Predictions | None) -> None:
    if dataset.has_brain_run(_PLOT):
        dataset.delete_brain_run(_PLOT)
    tiles = tiles.dropna(subset="row")
    photos = tiles.drop_duplicates("id")
    if predictions is None or len(photos) < _FEWEST_TO_PLOT:
        return
    points = dict(zip(photos.id, plane(vectors(photos, predictions, "embedding")), strict=True))
    by_sample = dict(zip(tiles["sample"], map(points.get, tiles.id), strict=True))
    brain.compute_visualization(dataset, points=by_sample, brain_key=_PLOT)
