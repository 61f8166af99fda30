"""A night, as steps. `pestline run` takes them in one go, and Airflow takes one a task."""

from collections.abc import Callable
from datetime import date
from functools import partial

from pestline.night.owed import note_approval, to_retrain_on, training_fault
from pestline.night.runner import Runner
from pestline.night.settings import check_settings
from pestline.night.stages import MODULES, reproduce
from pipeline.dataset.frames import has_frames
from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.model_summary import RECORD
from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.releases import release
from pipeline.releases.history import Release, find_release, latest
from pipeline.releases.lines import FINDER, LINES, MODEL
from pipeline.releases.release import SURVEY
from pipeline.releases.upgrade import record_empty_outputs, upgrade
from pipeline.store.catalogue import read_catalogue
from pipeline.workspace.dvc_state import has_remote
from pipeline.workspace.lock import end_reservation, hold, sweep_staging
from pipeline.workspace.outputs import verify_output
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from training.preflight import check_backbone

# A data set is released as soon as it passes the gate, so that a failed training cannot lose it.
STEPS = [
    *("collect", *release.DATA_STAGES, "release-data", *MODEL.steps, *FINDER.steps),
    *(SURVEY, "record-survey"),
]
_REVIEW = "review"  # The last step of every run that is not killed.
_FIRST_SURVEY = "first-survey"
_WAIT_SECONDS = 600  # Then Airflow frees the task's slot, and tries again later.
_RELEASES: dict[str, Callable[[Workspace], Release | None]] = {
    "release-data": release.release_data,
    "release-model": partial(release.release_trained, line=MODEL),
    "release-finder": partial(release.release_trained, line=FINDER),
    "record-survey": release.record_survey,
}


def run_night(workspace: Workspace, runner: Runner, until: str | None = None) -> Run:
    until = until or SURVEY
    if until not in MODULES:
        raise PestlineError(f"`{until}` is not a stage; the stages are {', '.join(MODULES)}.")
    following = STEPS[STEPS.index(until) + 1]
    steps = STEPS[: STEPS.index(following if following in _RELEASES else until) + 1]
    with hold(workspace):
        try:
            for step in steps:
                run = _take_step(workspace, step, runner, will_train="train" in steps)
        except PestlineError:
            # A failed gate or training must not hide an outbreak.
            if SURVEY in steps[steps.index(step) + 1 :] and _has_manifest(workspace):
                _trying("survey", lambda: _take_step(workspace, SURVEY, runner))
            raise
        finally:
            finish(workspace, runner)
    return run


def survey_again(workspace: Workspace, since: date | None, device: str | None) -> None:
    from pipeline.sightings.resurvey import request_resurvey

    with hold(workspace), Runner() as runner:
        check_settings(workspace)
        release.check_up_to_date(workspace)
        request_resurvey(workspace, since, device)
        try:
            for step in STEPS[STEPS.index(SURVEY) :]:
                _take_step(workspace, step, runner)
        finally:
            finish(workspace, runner)


def scheduled_step(workspace: Workspace, name: str, owner: str, data: str | None) -> str | None:
    """One task of the DAG run `owner`. Returns its last line, or None to skip what follows."""
    with hold(workspace, owner, wait=_WAIT_SECONDS), Runner() as runner:
        if name in ("ask", "finish"):
            note_approval(workspace, owner, data if name == "ask" else None)
            finish(workspace, runner)
            return f"The report: {workspace.latest_report}"
        if data:
            with (Run.load(workspace) or Run()).step(workspace, "pin"):
                if not release.pin(workspace, find_release(workspace, data)):
                    log.info("A newer data set has passed the gate, so %s is passed over.", data)
                    return None
        if name in (SURVEY, _FIRST_SURVEY):
            if not (_has_manifest(workspace) and _is_turn_of(name, workspace)):
                return None
            name = SURVEY
        run = _take_step(workspace, name, runner)
        return to_retrain_on(workspace, run) if name == "release-data" else f"{name}: done"


def _take_step(workspace: Workspace, name: str, runner: Runner, will_train: bool = True) -> Run:
    run = Run.load(workspace) or Run()
    if name == "collect":
        run = Run(
            # A killed run wrote no report, so what it fetched counts among this one's arrivals.
            nights_before=None if _REVIEW in run.steps else run.nights_before,
            training_fault=training_fault(run),
            approval=run.approval,
        )
    if not _has_work(workspace, name):
        return run
    if name in (line.stages[-1] for line in LINES):
        run.approval = None
    with run.step(workspace, name) as step:
        if name == "collect":
            _prepare(workspace, run)
            if will_train:
                runner.call(check_backbone, workspace)
        elif name in _RELEASES:
            if made := _RELEASES[name](workspace):
                run.released.append(made.tag)
        else:
            if name == SURVEY:  # DVC wants its inputs to exist, though there may be no model yet.
                for line in LINES:
                    line.current(workspace).mkdir(parents=True, exist_ok=True)
            force = name == "validate" and not GateResult.is_in_data_docs(workspace)
            step.ran = reproduce(workspace, name, runner, force)
            if not step.ran:
                log.info("%s: up to date", name)
    return run


def _has_work(workspace: Workspace, step: str) -> bool:
    """Asking DVC would take a moment for each stage, in which it would only find the same."""
    if step == FINDER.steps[-1]:
        return (workspace.finder / RECORD).exists()
    return all(line.has_work(workspace) for line in LINES if step in line.steps)


def _has_manifest(workspace: Workspace) -> bool:
    """The latest night has got as far as that."""
    assembled = (Run.load(workspace) or Run()).steps.get("assemble")
    return assembled is not None and not assembled.error


def _is_turn_of(survey: str, workspace: Workspace) -> bool:
    """Airflow surveys before it retrains, but the first time after, as there is no model before."""
    if survey == _FIRST_SURVEY:
        return not workspace.survey_state.exists()
    gate = GateResult.load(workspace)
    return bool(latest(workspace, "data")) or not (gate and gate.passed)


def _trying(doing: str, work: Callable[[], object]) -> None:
    try:
        work()
    except PestlineError as error:
        log.warning("Could not %s: %s", doing, error)


def finish(workspace: Workspace, runner: Runner) -> None:
    """Refresh the queues and write the report. Neither may hide how the night itself ended."""
    closing = {
        "refresh the review queues": lambda: runner.call(_refresh, workspace),
        "keep the run's work": lambda: _keep(workspace),
        "record the run's end": lambda: _close(workspace),
        # DVC's settings are read here, where it is loaded already.
        "write the report": lambda: runner.call(_report, workspace, has_remote(workspace)),
    }
    for doing, work in closing.items():
        _trying(doing, work)
    end_reservation(workspace)


def _keep(workspace: Workspace) -> None:
    """Not after a run that was refused, or that has just failed to release."""
    run = Run.load(workspace) or Run()
    if not any(run.steps[name].error for name in ("collect", *_RELEASES) if name in run.steps):
        run.upkeep = release.keep(workspace)
        run.save(workspace)
        for warning in run.upkeep:
            log.warning("Warning: %s", warning)


def _close(workspace: Workspace) -> None:
    run = Run.load(workspace) or Run()
    run.is_open = False
    run.save(workspace)


def _refresh(workspace: Workspace) -> None:
    from quality.review.nightly import refresh

    with (Run.load(workspace) or Run()).step(workspace, _REVIEW):
        propose_boxes(workspace)
        refresh(workspace)


def propose_boxes(workspace: Workspace) -> None:
    if has_frames(workspace):
        from training.field.proposing import propose

        propose(workspace)


def _report(workspace: Workspace, remote: bool) -> None:
    from quality.report.page import write_report

    write_report(workspace, remote)


def _prepare(workspace: Workspace, run: Run) -> None:
    from quality.review.app.collecting import collect

    check_settings(workspace)
    release.check_up_to_date(workspace)
    sweep_staging(workspace)
    upgrade(workspace)
    record_empty_outputs(workspace)
    verify_output(workspace, workspace.store)
    if run.nights_before is None:
        run.nights_before = read_catalogue(workspace.store).nights
    collect(workspace)
