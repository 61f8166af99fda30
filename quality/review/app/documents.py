"""The only code that reads or writes FiftyOne's documents in MongoDB itself.

FiftyOne adds 2,000 samples a second, has no way to change a label only if nobody has edited it
meanwhile, and takes seconds to import. This is why `pyproject.toml` caps its version.
"""

import hashlib
import os
import random
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any

from bson import ObjectId
from pymongo import MongoClient, UpdateOne, collection
from pymongo.errors import PyMongoError

from pipeline.errors import PassingError, PestlineError
from pipeline.workspace.paths import Workspace
from quality.review.app.detections import Detections
from quality.review.app.mongo import URI_VARIABLE

Document = dict[str, Any]

# The `logged_` fields have what we last gave a sample. Where they differ, someone has edited it.
_BOXES = {
    "$map": {
        "input": {"$ifNull": ["$boxes.detections", []]},
        "in": ["$$this.label", "$$this.bounding_box"],
    }
}
_NEW_LABEL = {"$ne": [{"$ifNull": ["$label.label", None]}, {"$ifNull": ["$logged_label", None]}]}
_NEW_BOXES = {"$ne": [_BOXES, {"$ifNull": ["$logged_boxes", []]}]}
# A new sample's time of change. That field has an index, so edits are found without a full scan.
_UNTOUCHED = datetime(2000, 1, 1)
_EDITED = {"last_modified_at": {"$gt": _UNTOUCHED}, "$expr": {"$or": [_NEW_LABEL, _NEW_BOXES]}}


def dataset_name(workspace: Workspace) -> str:
    """Also that of its database, since FiftyOne migrates all the data sets in one."""
    return "pestline-" + hashlib.sha256(os.fsencode(workspace.root.resolve())).hexdigest()[:6]


def sample_id(photo: str) -> str:
    """The same every night, so that an open page's ticks stay on their photos."""
    return photo[:24]


def label_document(kind: str, label: str, **fields: Any) -> Document:
    return {"_id": ObjectId(), "_cls": kind, "label": label, **fields}


class SampleDocuments(AbstractContextManager["SampleDocuments"]):
    """Samples are named by their photos' ids."""

    def __init__(self, workspace: Workspace, uri: str) -> None:
        self._name = dataset_name(workspace)
        try:
            self._client: MongoClient[Any] = MongoClient(uri, serverSelectionTimeoutMS=10_000)
        except ValueError, PyMongoError:  # The message may quote a password.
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

    def drop_database(self) -> None:
        self._client.drop_database(self._name)

    def find(self, photos: Iterable[str] | None, fields: Collection[str] = ()) -> list[Document]:
        """By default of all photos, and whole."""
        which = {} if photos is None else {"_id": {"$in": list(map(_key, photos))}}
        return list(self._samples().find(which, list(fields) or None))

    def edited(self) -> list[Document]:
        """The earliest edit first."""
        return list(self._samples().find(_EDITED).sort("last_modified_at"))

    def changed_after(self, time: float, most: int) -> list[Document]:
        return list(self._samples().find({"changed": {"$gt": time}}, limit=most))

    def add(self, samples: Iterable[Document]) -> None:
        common = dict.fromkeys(["created_at", "last_modified_at"], _UNTOUCHED)
        common_too = {"_media_type": "image", "_dataset_id": self._dataset()["_id"], "tags": []}
        documents = [
            {
                "_id": _key(sample["photo"]),
                "_rand": random.random(),
                **common,
                **common_too,
                **sample,
            }
            for sample in samples
        ]
        if documents:
            self._samples().insert_many(documents, ordered=False)

    def delete(self, documents: Iterable[Document]) -> None:
        self._samples().delete_many({"_id": {"$in": [one["_id"] for one in documents]}})

    def keep_books(self, changes: Mapping[str, Document]) -> None:
        """Sets fields, but not the time by which an open editor knows its version.

        FiftyOne's own setters change that time, and its editor then loses the next deletion.
        """
        self._write([UpdateOne({"_id": _key(one)}, {"$set": own}) for one, own in changes.items()])

    def replace_labels(self, changes: Iterable[tuple[str, str | None, str | None]]) -> None:
        """Each is a photo, its old label and its new one. An edited sample is left alone."""
        self._replace(
            (
                photo,
                {"label.label": old},
                {"label": new and label_document("Classification", new), "logged_label": new},
            )
            for photo, old, new in changes
        )

    def replace_boxes(self, changes: Iterable[tuple[str, Detections, Detections]]) -> None:
        """As `replace_labels`."""

        def fields(boxes: Detections) -> Document:
            own = [label_document("Detection", label, bounding_box=box) for label, box in boxes]
            return {"boxes": {"_cls": "Detections", "detections": own}, "logged_boxes": boxes}

        self._replace(
            (photo, {"$expr": {"$eq": [_BOXES, {"$literal": old}]}}, fields(new))
            for photo, old, new in changes
        )

    def _replace(self, changes: Iterable[tuple[str, Document, Document]]) -> None:
        updates = [
            UpdateOne(
                {"_id": _key(photo), **unedited},
                {"$set": fields, "$currentDate": {"last_modified_at": True}},
            )
            for photo, unedited, fields in changes
        ]
        self._write(updates)

    def _write(self, updates: list[UpdateOne]) -> None:
        if updates:
            self._samples().bulk_write(updates, ordered=False)

    def _dataset(self) -> Document:
        """Empty until it is made."""
        return (
            self._client[self._name].datasets.find_one(
                {"name": self._name}, ["sample_collection_name"]
            )
            or {}
        )

    def _samples(self) -> collection.Collection[Any]:
        return self._client[self._name][self._dataset().get("sample_collection_name", "none")]


def _key(photo: str) -> ObjectId:
    return ObjectId(sample_id(photo))
