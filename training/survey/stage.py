"""Survey the frames and photos that are new or have changed, and renew the alerts."""

from collections.abc import Iterator
from datetime import UTC, datetime

import pandas as pd

from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.devices import Devices
from pipeline.dataset.manifest import read_manifest
from pipeline.formats.prose import count_of
from pipeline.params import WorkersParams
from pipeline.progress import log
from pipeline.sightings.alerts import findings, renewed
from pipeline.sightings.counts import count
from pipeline.sightings.due import dated, in_sequence, is_due, to_be_counted
from pipeline.sightings.individuals import Census
from pipeline.sightings.resurvey import Resurvey
from pipeline.sightings.state import SurveyState
from pipeline.sightings.tables import Part, Survey
from pipeline.store.catalogue import read_catalogue
from pipeline.store.index import Store
from pipeline.store.originals import is_at_hand
from pipeline.workers import Workers
from pipeline.workspace.outputs import OutputWriter, verify_output
from pipeline.workspace.paths import Workspace
from training.survey.frames import FrameSurvey
from training.survey.photos import survey_photos
from training.survey.surveyor import Surveyor

_FRAMES_A_PART, _TRACKS_A_PART = 1000, 20_000  # A killed run goes on from its last part.


def run(workspace: Workspace) -> None:
    output, survey = OutputWriter(workspace, workspace.sightings), Survey(workspace.sightings)
    sources = read_catalogue(workspace.store).sources
    libraries = [name for name, source in sources.items() if source.kind == "ip102"]
    wanted = to_be_counted(read_manifest(workspace.manifest), libraries)
    due, leaving = _changes(workspace, wanted, survey.used_files)
    state = SurveyState()
    if len(due) or len(leaving):
        verify_output(workspace, workspace.store)
        store = Store(workspace.store)
        due = dated(due, wanted, store.index.groupby("id").seen.min())
        is_gone = due.is_frame & ~is_at_hand(store, due.index)
        state.gone = len(due.index[is_gone].difference(survey.used_files.index))
        due, last_part = due[~is_gone], max(survey.parts, default=0)
        with Workers(WorkersParams.load(workspace)) as workers:
            survey = _survey(workspace, store, Surveyor(workspace, workers), output, due, leaving)
        done = survey.used_files[survey.used_files.part > last_part]
        state.unfetched = len(due) - len(done)
        _log(done, state)
    _renew_alerts(workspace, output, survey, state)
    workspace.resurvey.unlink(missing_ok=True)


def _changes(
    workspace: Workspace, wanted: pd.DataFrame, surveyed: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The files to survey, and those that no longer count. A track of photos is done whole."""
    changed = is_due(wanted, surveyed)
    if again := Resurvey.find(workspace.resurvey):
        changed |= wanted.index.isin(again.photos(surveyed))
    leaving = surveyed[~surveyed.index.isin(wanted.index)]
    left = surveyed.track[surveyed.index.isin(wanted.index[changed])]
    tracks = pd.concat([wanted.track[changed], leaving.track, left]).dropna()
    return wanted[changed | wanted.track.isin(tracks)], leaving


def _survey(
    workspace: Workspace,
    store: Store,
    surveyor: Surveyor,
    output: OutputWriter,
    due: pd.DataFrame,
    leaving: pd.DataFrame,
) -> Survey:
    survey = Survey(workspace.sightings)
    photos, frames = due[~due.is_frame], in_sequence(due[due.is_frame])
    for _, some in photos.groupby(pd.factorize(photos.track)[0] // _TRACKS_A_PART):
        survey = survey.extended(output, survey_photos(some, store, surveyor))
    of_frames = FrameSurvey(workspace, store, surveyor, read_decisions(workspace), due.index)
    for some, waiting in _in_parts(frames.sort_values("device", kind="stable")):
        part = of_frames.part(survey, some, leaving.index, waiting)
        files = pd.concat([part.files, leaving.assign(is_used=False).reset_index()])
        if len(files):
            survey = survey.extended(output, Part(part.sightings, part.tracks, files))
        leaving = leaving[:0]
    return survey


def _in_parts(frames: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.Index]]:
    """At least one, each with the frames that follow it."""
    for start in range(0, max(len(frames), 1), _FRAMES_A_PART):
        end = start + _FRAMES_A_PART
        yield frames[start:end], frames.index[end:]


def _renew_alerts(
    workspace: Workspace, output: OutputWriter, survey: Survey, state: SurveyState
) -> None:
    """Also on a quiet night, since a threshold or a curator's label may be new."""
    census, devices = Census.load(workspace, survey), Devices.load(workspace.devices)
    earlier = SurveyState.load(workspace)
    found = findings(count(census, survey.used_files), census.taxonomy, devices)
    now = datetime.now(UTC).replace(microsecond=0)
    state.alerts = renewed(earlier.alerts, found, census.taxonomy, devices, now)
    if state != earlier or not workspace.survey_state.exists():
        output.write(workspace.survey_state.name, state.to_bytes())
    known = {alert.id for alert in earlier.alerts}
    for alert in state.alerts:
        if alert.id not in known:
            log.warning("Alert: %s", alert.sentence)


def _log(done: pd.DataFrame, state: SurveyState) -> None:
    frames = int(done.is_frame.sum())
    log.info("survey: %s and %s", count_of(frames, "frame"), count_of(len(done) - frames, "photo"))
    for warning in state.warnings:
        log.warning("Warning: %s", warning)
