"""What others would lose with the erased photos, and is passed on before they go."""

import pandas as pd

from pipeline.dataset.decisions import LABELLING, Action, read_decisions, record, standing
from pipeline.dataset.manifest import one_row_a_photo, read_manifest
from pipeline.erasure.manifests import heirs
from pipeline.erasure.plan import ErasurePlan
from pipeline.sightings.individuals import Census
from pipeline.sightings.revision import crop_ids
from pipeline.sightings.tables import EDGES, NAME, Part, Survey
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace

_SHARED_BY_COPIES = (*LABELLING, Action.REJECT, Action.RESTORE)


def pass_on_decisions(workspace: Workspace, plan: ErasurePlan) -> None:
    """One on any of a photo's copies holds for all. The latest counts, so all are made again."""
    if not workspace.manifest.exists():
        return
    photos = one_row_a_photo(read_manifest(workspace.manifest)).reset_index()
    kept = photos.copy_of.fillna(photos.id).set_axis(photos.id).to_dict()
    heir_of = heirs(photos[photos.copy_of.isin(plan.gone) & ~photos.id.isin(plan.gone)]).to_dict()
    own = [one for one in standing(read_decisions(workspace)) if one.action in _SHARED_BY_COPIES]
    bereft = {kept[one.id] for one in own if one.id in plan.gone and one.id in kept}
    keepers = {photo: heir_of.get(photo, photo) for photo in bereft}
    again = [
        one.model_copy(update={"id": keeper, "crop_of": None, "boxes": None})
        for one in own
        if (keeper := keepers.get(kept.get(one.id, ""))) and keeper not in plan.gone
    ]
    record(workspace, again)


def pass_on_tracks(workspace: Workspace, plan: ErasurePlan) -> None:
    """An insect that other frames show goes on counting, though they have left their source."""
    survey = Survey(workspace.sightings)
    tracks = survey.tracks[~survey.tracks.is_void]
    loses_best = tracks.photo.isin(plan.unsurveyed)
    tracks = tracks[loses_best | tracks["first"].isin(plan.unsurveyed)]
    files = survey.used_files
    devices = files.device.reindex(tracks["first"])
    near = files.index[files.device.isin(devices) & ~files.index.isin(plan.unsurveyed)]
    columns = ["photo", "track", "date", "taken", "score", *EDGES]
    found = [rows[rows.track.isin(tracks.index)] for rows in survey.sightings(near, columns)]
    if not sum(map(len, found)):
        return
    seen = pd.concat(found, ignore_index=True).sort_values(["date", "taken"])
    first = seen.groupby("track").photo.first()
    tracks = tracks.loc[first.index].assign(
        first=lambda rows: rows["first"].mask(rows["first"].isin(plan.unsurveyed), first)
    )
    best = seen[seen.track.isin(tracks.index[loses_best[tracks.index]])]
    best = best.sort_values("score", ascending=False).drop_duplicates("track")
    pictures = survey.pictures(tracks.index.difference(best.track))
    tracks = _shown_by(tracks, best, Census.load(workspace, survey))
    rows = tracks.assign(picture=pd.Series(pictures, dtype=object)).reset_index()
    survey.extended(
        OutputWriter(workspace, workspace.sightings), Part(pd.DataFrame(), rows, pd.DataFrame())
    )


def _shown_by(tracks: pd.DataFrame, best: pd.DataFrame, census: Census) -> pd.DataFrame:
    """Curators' decisions name the crop that goes, so what they settled becomes the track's own."""
    best = best.assign(crop=crop_ids(best.fillna(dict.fromkeys(EDGES, 0)))).set_index("track")
    best["crop"] = best.crop.where(best.left.notna(), best.photo)
    tracks.loc[best.index, ["photo", "crop", *EDGES]] = best
    counted = census.individuals.index.intersection(best.index)
    tracks.loc[counted, NAME] = census.individuals.loc[counted].assign(
        label=lambda rows: rows.likeliest
    )
    tracks.loc[best.index.difference(counted), "is_counted"] = False
    return tracks
