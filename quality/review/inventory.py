"""What the last night left to decide on: its photos, and the insects that it counted in frames."""

from collections import defaultdict
from functools import cached_property
from typing import Self

import pandas as pd

from pipeline.dataset.manifest import included, one_row_a_photo, read_manifest
from pipeline.dataset.taxonomy import Taxonomy, class_key
from pipeline.formats.columns import among, looked_up
from pipeline.photos.boxes import Box
from pipeline.sightings.individuals import Census
from pipeline.sightings.tables import EDGES, Survey
from pipeline.workspace.paths import Workspace

SIGHTING = "sighting"  # The status of an insect that has no row in the manifest.

_DAYS = pd.Timedelta(days=90)  # Before a device's latest. Older ones can still be decided on by id.


class Inventory:
    """Classes have the names that the taxonomy gives them today."""

    def __init__(
        self, manifest: pd.DataFrame, taxonomy: Taxonomy, survey: Survey | None = None
    ) -> None:
        self.taxonomy = taxonomy
        self.survey = survey
        named = [*manifest.label.dropna().unique(), *manifest.given_label.dropna().unique()]
        self._spellings = {class_key(name): name for name in reversed(named)}
        names = {name: self.class_name(name) for name in named}
        self.files = manifest[manifest.group.notna()].assign(
            label=manifest.label.map(names).astype("str"),
            given_label=manifest.given_label.map(names).astype("str"),
        )
        # Ids are hashes, so this order is at random, but the same each night.
        self.photos = one_row_a_photo(self.files).sort_index().rename_axis(None)
        self.copy_of: dict[str, str] = self.photos.copy_of.dropna().to_dict()
        self.released = set(included(self.files).label.unique())

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        manifest = read_manifest(workspace.manifest)
        return cls(manifest, Taxonomy.load(workspace.taxonomy), Survey(workspace.sightings))

    def class_name(self, label: str) -> str:
        taxon = self.taxonomy.listed(label)
        return (
            taxon.name
            if taxon
            else self._spellings.get(class_key(label), self.taxonomy.taxon(label).name)
        )

    @cached_property
    def given_labels(self) -> dict[str, list[str]]:
        """By photo, what its own files call it."""
        files, labels = self.files.dropna(subset="given_label"), defaultdict(list)
        for photo, label in zip(files.id.tolist(), files.given_label.tolist(), strict=True):
            labels[photo].append(label)
        return dict(labels)

    @cached_property
    def named_by_others(self) -> set[str]:
        """The classes that the taxonomy or a source names, and not curators alone."""
        listed = (taxon.name for taxon in self.taxonomy.taxa)
        return {*listed, *self.files.given_label.dropna().unique()}

    @cached_property
    def sightings(self) -> pd.DataFrame:
        """By crop, the tracks in frames that have given no photo yet, as the survey named them.

        The newest come first, from each device and label in turn.
        """
        if self.survey is None:
            return pd.DataFrame({"is_unsure": pd.Series(dtype=bool)}, pd.Index([], dtype="str"))
        rows = Census(self.survey, (), self.taxonomy).individuals
        rows = rows[rows.is_frame & ~among(rows.crop, self.photos.index)]
        rows = rows.reset_index().drop_duplicates("crop").set_index("crop").rename_axis(None)
        rows = rows.sort_values(["date", "confidence"], ascending=[False, True], kind="stable")
        rows = rows.iloc[rows.groupby(["device", "label"]).cumcount().argsort(kind="stable")]
        is_recent = rows.date > rows.groupby("device").date.transform("max") - _DAYS
        is_known = among(rows.photo, self.photos.index)
        return rows.assign(is_unsure=is_recent & ~rows.sure)[is_known]

    @cached_property
    def with_unsure_sightings(self) -> pd.DataFrame:
        unsure = self.sightings.index[self.sightings.is_unsure]
        return pd.concat([self.photos, self.sightings_as_photos(unsure)])

    def sightings_as_photos(self, ids: pd.Index) -> pd.DataFrame:
        if ids.empty:
            return self.photos[:0]
        rows = looked_up(self.sightings.loc[ids], self.photos[["source", "key"]], "photo")
        places = pd.Series([Box(*box).place for box in rows[EDGES].to_numpy()], rows.index, "str")
        doubt = rows.unknown.map({True: "unknown, ", False: ""}).astype("str")
        return rows[["source", "device"]].assign(
            key=rows.key + "#" + places,
            status=SIGHTING,
            reason=doubt + rows.device + " " + rows.date.dt.strftime("%Y-%m-%d"),
            group=ids,
            crop_of=rows.photo,
            taken=rows.date,
            width=rows.right - rows.left,
            height=rows.bottom - rows.top,
        )
