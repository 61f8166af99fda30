"""The FiftyOne data set: its fields, its look, its editor and its plot."""

import fiftyone as fo
import fiftyone.brain as brain

from pipeline.errors import PestlineError
from pipeline.formats.columns import among
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.workspace.paths import Workspace
from quality.review.app.documents import dataset_name, sample_id
from quality.review.desk import Desk
from quality.review.ranking import plane

LAYOUT = "Review"

_VERSION = 1  # Of the fields below. A data set of another is made anew, as it is only a view.
_PANEL = "review"
_PLOT = "embeddings"
_FEWEST_TO_PLOT = 10
_MOST_EDITOR_CLASSES = 1000  # FiftyOne refuses more.
_ON_TILES = {
    "label": "#1a7f37",
    "prediction": "#bc4c00",
    "left_out": "#57606a",
    "decision": "#0969da",
    "boxes": "#e000b0",
}
_ABOUT = dict.fromkeys(["status", "device", "source"], fo.StringField) | {"taken": fo.DateTimeField}
_ABOUT |= dict.fromkeys(["split", "key", "note", "decision", "left_out"], fo.StringField)
_BOOKKEEPING = {
    "photo": fo.StringField,
    "is_whole": fo.BooleanField,
    "logged_label": fo.StringField,
    "logged_boxes": fo.ListField,
    "stamp": fo.IntField,
    "shown": fo.IntField,
    "changed": fo.FloatField,
}


def open_dataset(workspace: Workspace) -> fo.Dataset:
    """Made, with nothing in it, if it is not there."""
    name = dataset_name(workspace)
    if fo.dataset_exists(name):
        dataset = fo.load_dataset(name, reload=True)
        if dataset.info.get("version") == _VERSION:
            return dataset
    dataset = fo.Dataset(name, persistent=True, overwrite=True)
    dataset.media_type = "image"
    labels = {"label": fo.Classification, "prediction": fo.Classification, "boxes": fo.Detections}
    for field, label in labels.items():
        dataset.add_sample_field(field, fo.EmbeddedDocumentField, embedded_doc_type=label)
    for field, kind in (_ABOUT | _BOOKKEEPING).items():
        dataset.add_sample_field(field, kind)
    dataset.create_index("changed")
    dataset.save_workspace(LAYOUT, _layout())
    dataset.app_config.sidebar_groups = [
        fo.SidebarGroupDocument(name="labels", paths=list(labels)),
        fo.SidebarGroupDocument(name="about", paths=list(_ABOUT)),
        fo.SidebarGroupDocument(name="tags", paths=["tags", "_label_tags"], expanded=False),
        fo.SidebarGroupDocument(name="metadata", expanded=False),
        fo.SidebarGroupDocument(name="bookkeeping", paths=list(_BOOKKEEPING), expanded=False),
    ]
    dataset.app_config.active_fields = fo.ActiveFields(paths=list(_ON_TILES))
    dataset.app_config.color_scheme = fo.ColorScheme(
        fields=[{"path": field, "fieldColor": colour} for field, colour in _ON_TILES.items()]
    )
    dataset.info["version"] = _VERSION  # Saved last, so with it the data set is whole.
    dataset.save()
    return dataset


def offer_editor(dataset: fo.Dataset, classes: list[str]) -> None:
    """FiftyOne's Annotate tab edits only the fields that have a schema."""
    classes = classes[: _MOST_EDITOR_CLASSES - 1]
    editor = {"component": "dropdown", "attributes": []}
    for_boxes = list(dict.fromkeys([UNIDENTIFIED, *classes]))
    schemas = {"boxes": editor | {"type": "detections", "classes": for_boxes}}
    if classes:
        schemas["label"] = editor | {"type": "classification", "classes": classes}
    dataset.set_label_schemas(schemas)
    dataset.active_label_schemas = list(schemas)


def plot(dataset: fo.Dataset, desk: Desk) -> None:
    """For FiftyOne's Embeddings panel, unless it has been made since `forget_plot`."""
    if dataset.has_brain_run(_PLOT):
        return
    embeddings = desk.opinions.embeddings
    embeddings = embeddings[among(embeddings.index, desk.photos.index)]
    if len(embeddings) < _FEWEST_TO_PLOT:
        raise PestlineError("the model has looked at too few photos to plot them")
    points = zip(map(sample_id, embeddings.index), plane(embeddings.to_numpy()), strict=True)
    brain.compute_visualization(dataset, points=dict(points), brain_key=_PLOT)


def forget_plot(dataset: fo.Dataset) -> None:
    if dataset.has_brain_run(_PLOT):
        dataset.delete_brain_run(_PLOT)


def _layout() -> fo.Space:
    panels = [fo.Panel(type="Samples", pinned=True), fo.Panel(type=_PANEL, pinned=True)]
    sides = [fo.Space(children=[panel], active_child=panel.component_id) for panel in panels]
    return fo.Space(children=sides, orientation="horizontal", sizes=[0.64, 0.36])
