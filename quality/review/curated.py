"""The photos as they stand: the last night's, with every decision and undoing since."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import pandas as pd

from pipeline.dataset.decisions import (
    BOXING,
    LABELLING,
    ON_A_COPY,
    Action,
    Decision,
    read_decisions,
    set_apart,
    settle,
    standing,
)
from pipeline.dataset.manifest import Status
from pipeline.dataset.taxonomy import class_key, is_label
from pipeline.formats.columns import among
from pipeline.workspace.paths import Workspace
from quality.review.inventory import SIGHTING, Inventory

_STATE = ["label", "status", "reason"]
_REJECTED_BY = "rejected by "


class Curated:
    def __init__(
        self, inventory: Inventory, log: Sequence[Decision] = (), all_undone: bool = False
    ) -> None:
        self.inventory = inventory
        self.log = log
        self.standing = [] if all_undone else standing(log)
        self.apart = set_apart(self.standing)
        # A night that has applied "not a copy" no longer says of what.
        parted = {
            decision.id: decision.copy_of
            for decision in log
            if decision.action == Action.NOT_A_COPY
            and decision.copy_of is not None
            and decision.copy_of in inventory.photos.index
            and inventory.photos.decided.get(decision.id)
        }
        self._parted = parted.keys() | parted.values() | self.apart
        self.copy_of = parted | inventory.copy_of
        for photo in self.apart:
            self._parted.add(self.copy_of.pop(photo, photo))
        self.settled = settle(self.standing, self.copy_of, self._given_labels)

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        return cls(Inventory.load(workspace), read_decisions(workspace))

    @cached_property
    def photos(self) -> pd.DataFrame:
        """By id, with the `label`, `status` and `reason` that the next night will most likely give.

        It has the sightings that are unsure or have been decided on too.
        """
        inventory, logged = self.inventory, pd.Index([d.id for d in self.log], dtype="str")
        sightings = inventory.sightings
        others = sightings.index[~sightings.is_unsure & among(sightings.index, logged)]
        photos = pd.concat([inventory.with_unsure_sightings, inventory.sightings_as_photos(others)])
        touched = among(
            photos.index, pd.Index(self.with_copies([*logged, *self._parted]), dtype="str")
        )
        if touched.any():
            rows = photos.loc[touched, _STATE].astype(object)
            states = map(self._state, rows.where(rows.notna(), None).itertuples())
            photos.loc[touched, _STATE] = pd.DataFrame(states, rows.index, _STATE, "str")
        return photos

    @cached_property
    def classes(self) -> list[str]:
        """The active ones that the taxonomy lists, or that some photo has or may have."""
        photos, taxonomy = self.photos, self.inventory.taxonomy
        in_conflict = photos.index[photos.status == Status.CONFLICT].tolist()
        names = {
            *(taxon.name for taxon in taxonomy.taxa),
            *photos.label[photos.status != Status.REJECTED].dropna().unique(),
            *(label for photo in in_conflict for label in self._claimed(photo)),
        }
        return sorted((name for name in names if taxonomy.taxon(name).active), key=str.casefold)

    @cached_property
    def done(self) -> set[str]:
        """Kept photos whose label needs no more looking at."""
        return self.settled.labels.keys() | self.settled.rejected_by.keys()

    @cached_property
    def latest(self) -> dict[str, Decision]:
        """For each photo, the latest decision that is about it."""
        return {self.subject(decision): decision for decision in self.standing}

    @cached_property
    def boxings(self) -> dict[str, Decision]:
        """For each frame, the latest decision on its boxes."""
        return {decision.id: decision for decision in self.standing if decision.action in BOXING}

    @cached_property
    def copies(self) -> dict[str, list[str]]:
        """By kept photo, those dropped for it."""
        copies = defaultdict(list)
        for photo, kept in self.copy_of.items():
            copies[kept].append(photo)
        return dict(copies)

    def kept(self, photo: str) -> str:
        return self.copy_of.get(photo, photo)

    def with_copies(self, photos: Sequence[str]) -> list[str]:
        kept = dict.fromkeys(map(self.kept, photos))
        return [*kept, *(copy for photo in kept for copy in self.copies.get(photo, ()))]

    def subject(self, decision: Decision) -> str:
        return decision.id if decision.action in ON_A_COPY else self.kept(decision.id)

    def knows(self, photo: str) -> bool:
        return photo in self.inventory.photos.index or photo in self.inventory.sightings.index

    def is_class(self, label: str) -> bool:
        return is_label(label) or self.inventory.taxonomy.listed(label) is not None

    def class_name(self, label: str) -> str:
        """As its first user spelt it."""
        name = self.inventory.class_name(label)
        return self._spellings.get(class_key(name), name)

    def decided_label(self, photo: str) -> str | None:
        label = self.settled.labels.get(self.kept(photo))
        return label and self._names[label]

    def label(self, photo: str) -> str | None:
        label = self._columns["label"].get(photo)
        return label if isinstance(label, str) else None

    def status(self, photo: str) -> str:
        return str(self._columns["status"].get(photo, SIGHTING))

    def name(self, photo: str) -> str:
        """For a message."""
        if photo not in self.photos.index:
            return "a sighting"
        return f"'{self._columns['key'][photo]}' in {self._columns['source'][photo]}"

    @cached_property
    def _columns(self) -> dict[Any, pd.Series]:
        """For looking up one photo at a time, where pandas would make each column anew."""
        return dict(self.photos.items())

    @cached_property
    def _names(self) -> dict[str, str]:
        return {label: self.class_name(label) for label in set(self.settled.labels.values())}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        names = map(self.inventory.class_name, dict.fromkeys(self.settled.labels.values()))
        return {class_key(name): name for name in reversed(list(names))}

    @cached_property
    def _relabelled(self) -> set[str]:
        """Those whose label in the manifest may be a decision's, and so may have been undone."""
        return {self.kept(d.id) for d in self.log if d.action in LABELLING} | self._parted

    @cached_property
    def _first_status(self) -> dict[str, str | None]:
        """What each photo was before anybody rejected or restored it."""
        on_use = (d for d in reversed(self.log) if d.action in (Action.REJECT, Action.RESTORE))
        return {self.kept(decision.id): decision.earlier for decision in on_use}

    def _given_labels(self, photo: str) -> list[str]:
        return self.inventory.given_labels.get(photo, [])

    def _claimed(self, kept: str) -> set[str]:
        return {label for one in self.with_copies([kept]) for label in self._given_labels(one)}

    def _state(self, row: Any) -> tuple[str | None, str, str | None]:
        """The rules of `assemble`, as far as a decision or its undoing can change their outcome."""
        photo = row.Index
        label, status = self._labelled(row, self._status_before_use(row))
        if self.kept(photo) != photo:
            return label, Status.COPY.value, row.reason
        if who := self.settled.rejected_by.get(photo):
            return label, Status.REJECTED.value, _REJECTED_BY + who
        is_back = status == Status.REJECTED and photo in self.settled.restored
        if is_back or status in (Status.COPY, Status.CONFLICT, Status.UNLABELLED):
            if label:
                status = Status.INCLUDED if label in self.inventory.released else Status.WAITING
            elif status != Status.CONFLICT:
                status = Status.UNLABELLED
        is_as_before = (label, status) == (row.label, row.status)
        return label, str(status), row.reason if is_as_before else None

    def _status_before_use(self, row: Any) -> str:
        """As if nobody had rejected or restored it."""
        first = self._first_status.get(self.kept(row.Index))
        if (row.reason or "").startswith(_REJECTED_BY):
            return first or Status.UNLABELLED
        return Status.REJECTED if first == Status.REJECTED else row.status

    def _labelled(self, row: Any, status: str) -> tuple[str | None, str]:
        """Its label. Where that has changed, its status is worked out anew."""
        kept = self.kept(row.Index)
        if kept not in self._relabelled or status == Status.FRAME:
            return row.label, status
        decided = self.decided_label(kept)
        claimed = {decided} if decided else self._claimed(kept)
        label = min(claimed) if len(claimed) == 1 else None
        has_changed = status == Status.CONFLICT or label != row.label or len(claimed) > 1
        if has_changed and status not in (Status.REJECTED, Status.RETIRED, SIGHTING):
            status = Status.CONFLICT if claimed else Status.UNLABELLED
        return label, status
