"""The only code that reads or writes FiftyOne's documents in MongoDB itself.

FiftyOne has no way to change a label only if nobody has edited it meanwhile, and none to look for
edits without seconds of importing. This is why `pyproject.toml` caps its version.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from bson import ObjectId
from pymongo import MongoClient, UpdateOne
from pymongo.collection import Collection
from pymongo.errors import PyMongoError

from pipeline.errors import PassingError, PestlineError
from pipeline.workspace.paths import Workspace
from quality.review.detections import Detections
from quality.review.mongo import URI_VARIABLE

DATABASE_NAME = os.environ.get("FIFTYONE_DATABASE_NAME", "fiftyone")
# The `logged_` fields have what we last gave a sample. Where they differ, someone has edited it.
_BOXES = {
    "$map": {
        "input": {"$ifNull": ["$boxes.detections", []]},
        "in": ["$$this.label", "$$this.bounding_box"],
    }
}
_NEW_LABEL = {"$ne": [{"$ifNull": ["$label.label", None]}, {"$ifNull": ["$logged_label", None]}]}
_NEW_BOXES = {"$ne": [_BOXES, {"$ifNull": ["$logged_boxes", []]}]}
EDITED = {"$expr": {"$or": [_NEW_LABEL, _NEW_BOXES]}}


def dataset_name(workspace: Workspace) -> str:
    """Several workspaces may share one MongoDB."""
    return "pestline-" + hashlib.sha256(os.fsencode(workspace.root.resolve())).hexdigest()[:6]


class SampleDocuments(AbstractContextManager["SampleDocuments"]):
    def __init__(self, workspace: Workspace, uri: str) -> None:
        self._dataset = dataset_name(workspace)
        try:
            self._client: MongoClient[Any] = MongoClient(uri, serverSelectionTimeoutMS=10_000)
        except (ValueError, PyMongoError):  # The message may quote a password.
            raise PestlineError(
                f"{URI_VARIABLE} is not a MongoDB address: correct or unset it."
            ) from None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._client.close()
        if isinstance(error, PyMongoError):
            raise PassingError(
                f"MongoDB failed ({str(error).partition(' (configured')[0]}): "
                "see that it runs, and try again."
            ) from None

    def check_connection(self) -> None:
        self._client.admin.command("ping")

    def has_edits(self) -> bool:
        return self._samples().find_one(EDITED) is not None

    def keep_books(self, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """Sets fields by sample, but not the time by which an open editor knows its version.

        FiftyOne's own setters change that time, and its editor then loses the next deletion.
        """
        self._write(
            [UpdateOne({"_id": ObjectId(id_)}, {"$set": own}) for id_, own in changes.items()]
        )

    def replace_labels(self, changes: Iterable[tuple[str, str | None, str | None]]) -> None:
        """Each is a sample's id, its old label and its new one. An edited sample is left alone."""
        self._replace(
            (
                id_,
                {"label.label": old},
                {"label": new and _label("Classification", new), "logged_label": new},
            )
            for id_, old, new in changes
        )

    def replace_boxes(self, changes: Iterable[tuple[str, Detections, Detections]]) -> None:
        """As `replace_labels`."""

        def fields(boxes: Detections) -> dict[str, Any]:
            own = [_label("Detection", label, bounding_box=shares) for label, shares in boxes]
            return {"boxes": {"_cls": "Detections", "detections": own}, "logged_boxes": boxes}

        self._replace(
            (id_, {"$expr": {"$eq": [_BOXES, {"$literal": old}]}}, fields(new))
            for id_, old, new in changes
        )

    def _replace(self, changes: Iterable[tuple[str, dict[str, Any], dict[str, Any]]]) -> None:
        updates = [
            UpdateOne(
                {"_id": ObjectId(id_), **unedited},
                {"$set": fields, "$currentDate": {"last_modified_at": True}},
            )
            for id_, unedited, fields in changes
        ]
        self._write(updates)

    def _write(self, updates: list[UpdateOne]) -> None:
        if updates:
            self._samples().bulk_write(updates, ordered=False)

    def _samples(self) -> Collection[Any]:
        """Empty until the data set is made."""
        database = self._client[DATABASE_NAME]
        dataset = database.datasets.find_one({"name": self._dataset}) or {}
        return database[dataset.get("sample_collection_name", "none")]


def _label(kind: str, label: str, **fields: Any) -> dict[str, Any]:
    return {"_id": ObjectId(), "_cls": kind, "label": label, **fields}
