"""Keeps FiftyOne's samples and the log of decisions in step.

Each sample has `logged_label`, the label that we last gave it. Where its `label` differs, someone
has edited it in FiftyOne. This speaks to MongoDB directly, so that a night need not import
FiftyOne, and so that an update can be conditional on nobody having edited the sample meanwhile.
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

from pipeline.decisions import Action, Decision, log_lock, record
from pipeline.errors import PassingError, PestlineError
from pipeline.taxonomy import is_label
from pipeline.workspace import Workspace
from quality.review.ledger import Ledger, Request
from quality.review.mongo import URI_VARIABLE
from quality.review.queues import WORK, Queue, is_closed

Sample = dict[str, Any]

DATABASE_NAME = os.environ.get("FIFTYONE_DATABASE_NAME", "fiftyone")
_EDITED = {
    "$expr": {"$ne": [{"$ifNull": ["$label.label", None]}, {"$ifNull": ["$logged_label", None]}]}
}
_QUEUES = {queue.title: queue for queue in Queue}


def dataset_name(workspace: Workspace) -> str:
    """Several workspaces may share one MongoDB."""
    return "pestline-" + hashlib.sha256(os.fsencode(workspace.root.resolve())).hexdigest()[:6]


def label_in(sample: Sample, field: str) -> str | None:
    return (sample.get(field) or {}).get("label")


def request(sample: Sample, action: Action, label: str | None = None) -> Request:
    return Request(f"'{sample['key']}'", sample["photo"], action, label, sample["queue"])


class Mirror(AbstractContextManager["Mirror"]):
    def __init__(self, workspace: Workspace, uri: str) -> None:
        self._workspace = workspace
        try:
            self._client: MongoClient[Sample] = MongoClient(uri, serverSelectionTimeoutMS=10_000)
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

    def find(self, ids: Iterable[str]) -> list[Sample]:
        return list(self._samples().find({"_id": {"$in": [ObjectId(id_) for id_ in ids]}}))

    def open_cases(self) -> dict[Queue, int]:
        counted = self._samples().aggregate(
            [
                {"$match": {"replaced": None, "closed": False}},
                {"$group": {"_id": "$queue", "cases": {"$addToSet": "$case"}}},
            ]
        )
        counts = {row["_id"]: len(row["cases"]) for row in counted}
        return {queue: counts.get(queue.title, 0) for queue in WORK}

    def collect(self, who: str) -> None:
        """Log each edited label. One that was emptied is no decision, and is put back."""
        if not self._samples().find_one(_EDITED):
            return
        with log_lock(self._workspace):
            edited = list(self._samples().find(_EDITED).sort("last_modified_at"))
            ledger = Ledger.load(self._workspace)
            latest = {
                ledger.kept(sample["photo"]): request(sample, Action.RELABEL, label)
                for sample in edited
                if is_label(label := label_in(sample, "label") or "")
                and sample.get("photo") in ledger.photos.index
            }
            record(self._workspace, ledger.decide(latest.values(), who))
            for sample in edited:
                logged = {"logged_label": label_in(sample, "label")}
                self._samples().update_one({"_id": sample["_id"]}, {"$set": logged})
            self.show_log()

    def show_log(self) -> None:
        """Give each sample the label and the state that the log gives its photo."""
        with log_lock(self._workspace):
            ledger = Ledger.load(self._workspace)
            listed: set[str] = set()
            updates = []
            for sample in self._samples().find({"photo": {"$ne": None}}):
                state = _state(sample, ledger)
                # A photo may be in several queues, but it is listed once among the decided.
                if state["decided_at"] and not sample.get("replaced"):
                    if sample["photo"] in listed:
                        state["decided_at"] = None
                    listed.add(sample["photo"])
                if changes := {k: v for k, v in state.items() if sample.get(k) != v}:
                    updates.append(_update(sample, changes))
            if updates:
                self._samples().bulk_write(updates, ordered=False)

    def _samples(self) -> Collection[Sample]:
        """Empty until the data set is made."""
        database = self._client[DATABASE_NAME]
        dataset = database.datasets.find_one({"name": dataset_name(self._workspace)}) or {}
        return database[dataset.get("sample_collection_name", "none")]


def _state(sample: Sample, ledger: Ledger) -> Sample:
    photo = sample["photo"]
    decision = ledger.latest.get(ledger.kept(photo))
    when = decision.when.timestamp() if decision and decision.id == photo else None
    return {
        "logged_label": ledger.decided_label(photo) or sample.get("first_label"),
        "closed": is_closed(_QUEUES[sample["queue"]], sample["subject"], sample["dropped"], ledger),
        "decision": decision and _describe(decision),
        "decided_at": when,
    }


def _describe(decision: Decision) -> str:
    return f"{decision.action.replace('_', ' ')} ({decision.who})"


def _update(sample: Sample, changes: Sample) -> UpdateOne:
    where = {"_id": sample["_id"]}
    if "logged_label" in changes:
        where["label.label"] = sample.get("logged_label")  # Or else an edit would be lost.
        label = changes["logged_label"]
        changes["label"] = label and {"_id": ObjectId(), "_cls": "Classification", "label": label}
    return UpdateOne(where, {"$set": changes, "$currentDate": {"last_modified_at": True}})
