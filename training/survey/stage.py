"""Survey the frames and photos that are new or have changed, and renew the alerts."""

from datetime import UTC, datetime

import pandas as pd

from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.devices import Devices
from pipeline.dataset.manifest import read_manifest
from pipeline.formats.columns import among
from pipeline.formats.prose import count_of
from pipeline.params import WorkersParams
from pipeline.progress import log
from pipeline.sightings.alerts import findings, renewed, slips
from pipeline.sightings.counts import count
from pipeline.sightings.due import dated, in_sequence, is_due, to_be_counted
from pipeline.sightings.individuals import Census
from pipeline.sightings.resurvey import Resurvey
from pipeline.sightings.state import SurveyState
from pipeline.sightings.tables import Survey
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
    manifest = read_manifest(workspace.manifest)
    wanted = to_be_counted(manifest, libraries)
    # A retraining may have put an earlier manifest back, which says nothing of later files.
    surveyed = survey.used_files[among(survey.used_files.index, manifest.id)]
    due, leaving = _changes(workspace, wanted, surveyed)
    state = SurveyState()
    if len(due) or len(leaving):
        verify_output(workspace, workspace.store)
        store = Store(workspace.store)
        arrivals = store.index[among(store.index.id, due.index)].groupby("id").seen.min()
        due = dated(due, wanted, arrivals)
        is_gone = due.is_frame & ~is_at_hand(store, due.index)
        state.gone = int((is_gone & ~among(due.index, survey.used_files.index)).sum())
        due, last_part = due[~is_gone], max(survey.parts, default=0)
        with Workers(WorkersParams.load(workspace)) as workers:
            surveyor, decisions = Surveyor(workspace, workers), read_decisions(workspace)
            survey = _survey_photos(survey, due[~due.is_frame], store, surveyor, output)
            frames = FrameSurvey(workspace, store, surveyor, decisions, due.index)
            survey = _survey_frames(survey, due[due.is_frame], leaving, frames, output)
        done = survey.used_files[survey.used_files.part > last_part]
        state.unfetched = len(due) - len(done)
        _log(done)
    _renew_alerts(workspace, output, survey, state)
    workspace.resurvey.unlink(missing_ok=True)


def _changes(
    workspace: Workspace, wanted: pd.DataFrame, surveyed: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The files to survey, and those that no longer count. A track of photos is done whole."""
    changed = is_due(wanted, surveyed)
    if again := Resurvey.find(workspace.resurvey):
        changed |= among(wanted.index, again.photos(surveyed))
    leaving = surveyed[~among(surveyed.index, wanted.index)]
    left = surveyed.track[among(surveyed.index, wanted.index[changed])]
    tracks = pd.concat([wanted.track[changed], leaving.track, left]).dropna()
    return wanted[changed | among(wanted.track, tracks)], leaving


def _survey_photos(
    survey: Survey, photos: pd.DataFrame, store: Store, surveyor: Surveyor, output: OutputWriter
) -> Survey:
    for _, some in photos.groupby(pd.factorize(photos.track)[0] // _TRACKS_A_PART):
        survey = survey.extended(output, survey_photos(some, store, surveyor))
    return survey


def _survey_frames(
    survey: Survey,
    due: pd.DataFrame,
    leaving: pd.DataFrame,
    frames: FrameSurvey,
    output: OutputWriter,
) -> Survey:
    """The first part also says which files are `leaving`."""
    due = in_sequence(due).sort_values("device", kind="stable")
    for start in range(0, max(len(due), 1), _FRAMES_A_PART):
        end = start + _FRAMES_A_PART
        part = frames.part(survey, due[start:end], leaving.index, due.index[end:])
        files = pd.concat([part.files, leaving.assign(is_used=False).reset_index()])
        if len(files):
            survey = survey.extended(output, part._replace(files=files))
        leaving = leaving[:0]
    return survey


def _renew_alerts(
    workspace: Workspace, output: OutputWriter, survey: Survey, state: SurveyState
) -> None:
    """Also on a quiet night, since a threshold or a curator's label may be new."""
    census, devices = Census.load(workspace, survey), Devices.load(workspace.devices)
    earlier, counts = SurveyState.load(workspace), count(census, survey.used_files)
    found = findings(counts, census.taxonomy, devices)
    state.slips = list(slips(counts, census.taxonomy, devices))
    now = datetime.now(UTC).replace(microsecond=0)
    state.alerts = renewed(earlier.alerts, found, census.taxonomy, devices, now)
    if state != earlier or not workspace.survey_state.exists():
        output.write(workspace.survey_state.name, state.to_bytes())
    for warning in state.warnings:
        log.warning("Warning: %s", warning)
    known = {alert.id for alert in earlier.alerts}
    for alert in state.alerts:
        if alert.id not in known:
            log.warning("Alert: %s", alert.sentence)


def _log(done: pd.DataFrame) -> None:
    frames = int(done.is_frame.sum())
    log.info("survey: %s and %s", count_of(frames, "frame"), count_of(len(done) - frames, "photo"))
