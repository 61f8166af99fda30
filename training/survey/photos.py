"""Surveys photos that are no frames: each is one sighting, and a burst or a track one insect."""

import pandas as pd

from pipeline.sightings.due import in_sequence
from pipeline.sightings.revision import TRIES
from pipeline.sightings.tables import CURATOR, SOURCE, Part, given_names
from pipeline.store.index import Store
from training.survey.surveyor import Surveyor


def survey_photos(photos: pd.DataFrame, store: Store, surveyor: Surveyor) -> Part:
    """`photos` hold whole tracks. The model is asked only where nobody has given a label."""
    rows = in_sequence(photos).assign(found=1).reset_index()
    ranked = rows.assign(is_labelled=rows.label.notna())
    ranked = ranked.sort_values(["is_labelled", "decided"], ascending=False, kind="stable")
    best = ranked.drop_duplicates("track").set_index("track")
    given = best[best.is_labelled]

    shown = rows[~rows.track.isin(given.index)].groupby("track").head(TRIES)
    places = shown.assign(place=store.locate(shown.photo)).groupby("track").place.agg(list)
    names = pd.concat(
        [
            given_names(given.label, given.decided.map({True: CURATOR, False: SOURCE})),
            surveyor.name(places.index, ([place.load() for place in own] for own in places)),
        ]
    )
    first = rows.groupby("track").photo.first()
    tracks = names.assign(is_counted=True, first=first, photo=best.photo, crop=best.photo)
    sightings = rows.drop(columns="label").join(names, on="track").assign(is_faint=False)
    return Part(sightings, tracks.reset_index(names="track"), rows)
