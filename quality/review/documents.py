"""The only code that reads or writes FiftyOne's documents in MongoDB itself.

FiftyOne has no way to change a label only if nobody has edited it meanwhile, and none to look for
edits without seconds of importing. This is why `pyproject.toml` caps its version.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from bson import ObjectId
from pymongo import MongoClient, UpdateOne
from pymongo.collection import Collection
from pymongo.errors import PyMongoError

from pipeline.errors import PassingError, PestlineError
from pipeline.workspace.paths import Workspace
from quality.review.mongo import URI_VARIABLE

DATABASE_NAME = os.environ.get("FIFTYONE_DATABASE_NAME", "fiftyone")
# `logged_label` is the label that we last gave a sample. Where they differ, someone has edited it.
EDITED = {
    "$expr": {"$ne": [{"$ifNull": ["$label.label", None]}, {"$ifNull": ["$logged_label", None]}]}
}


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

    def replace_labels(self, changes: Iterable[tuple[str, str | None, str | None]]) -> None:
        """Each is a sample's id, its old label and its new one. An edited sample is left alone."""
        updates = []
        for id_, old, new in changes:
            label = new and {"_id": ObjectId(), "_cls": "Classification", "label": new}
            change = {
                "$set": {"label": label, "logged_label": new},
                "$currentDate": {"last_modified_at": True},
            }
            updates.append(UpdateOne({"_id": ObjectId(id_), "label.label": old}, change))
        if updates:
            self._samples().bulk_write(updates, ordered=False)

    def _samples(self) -> Collection[Any]:
        """Empty until the data set is made."""
        database = self._client[DATABASE_NAME]
        dataset = database.datasets.find_one({"name": self._dataset}) or {}
        return database[dataset.get("sample_collection_name", "none")]
