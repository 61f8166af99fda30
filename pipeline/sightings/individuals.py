"""The individuals and their sightings as they stand now, with curators' labels and today's names.

These are applied on reading, so a decision or its undoing corrects a count at once.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Self

import pandas as pd

from pipeline.dataset.decisions import Decision, read_decisions, settle
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.formats.columns import looked_up
from pipeline.photos.boxes import UNIDENTIFIED
from pipeline.sightings.tables import CURATOR, EDGES, FILE, NAME, Survey
from pipeline.workspace.paths import Workspace


class Census:
    def __init__(self, survey: Survey, decisions: Sequence[Decision], taxonomy: Taxonomy) -> None:
        self.survey = survey
        self.taxonomy = taxonomy
        settled = settle(decisions, {}, lambda _: ())
        tracks = survey.tracks[survey.tracks.is_counted & ~survey.tracks.is_void]
        tracks = looked_up(tracks, survey.files[["device", "date", "is_frame"]], "first")
        decided = tracks.crop.map(pd.Series(settled.labels, dtype="str")).astype("str")
        labels, is_decided = decided.fillna(tracks.label), decided.notna()
        tracks = tracks.assign(
            confidence=tracks.confidence.mask(is_decided),
            sure=tracks.sure.eq(True) | is_decided,
            unknown=tracks.unknown.eq(True) & ~is_decided,
            labelled_by=tracks.labelled_by.mask(is_decided, CURATOR),
        )
        names = {label: taxonomy.taxon(label).name for label in labels.dropna().unique()}
        tracks = tracks.assign(likeliest=labels.map(names).astype("str"))
        # By track. `label` is what each is counted as.
        tracks = tracks.assign(label=tracks.likeliest.mask(tracks.unknown).fillna(UNIDENTIFIED))
        self.individuals = tracks[~tracks.crop.isin(list(settled.rejected_by))]

    @classmethod
    def load(cls, workspace: Workspace, survey: Survey | None = None) -> Self:
        taxonomy = Taxonomy.load(workspace.taxonomy)
        return cls(survey or Survey.load(workspace), read_decisions(workspace), taxonomy)

    def sightings(self, photos: Collection[str]) -> Iterator[pd.DataFrame]:
        """Those of individuals, some at a time, each with its track's `crop` and name."""
        for rows in self.survey.sightings(photos, ["photo", *FILE, *EDGES, "score", "track"]):
            rows = rows[self.individuals.index.get_indexer(rows.track) >= 0]
            yield looked_up(rows, self.individuals[["crop", *NAME]], "track")
