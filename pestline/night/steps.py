"""A night, as steps. `pestline run` takes them in one go, and Airflow takes one a task."""

from collections.abc import Callable

from pestline.night.runner import Runner
from pestline.night.settings import check_settings
from pestline.night.stages import MODULES, reproduce
from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.releases import release
from pipeline.releases.history import Release, find_release
from pipeline.store.catalogue import read_catalogue
from pipeline.workspace.dvc_state import has_remote
from pipeline.workspace.lock import end_reservation, hold, sweep_staging
from pipeline.workspace.outputs import verify_output
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run

# A data set is released as soon as it passes the gate, so that a failed training cannot lose it.
STEPS = ["collect", *release.DATA_STAGES, "release-data", *release.MODEL_STAGES, "release-model"]
_REVIEW = "review"  # The last step of every run that is not killed.
_WAIT_SECONDS = 600  # Then Airflow frees the task's slot, and tries again later.
_RELEASES: dict[str, Callable[[Workspace], Release | None]] = {
    "release-data": release.release_data,
    "release-model": release.release_model,
}


def run_night(workspace: Workspace, until: str = "promote") -> Run:
    if until not in MODULES:
        raise PestlineError(f"`{until}` is not a stage; the stages are {', '.join(MODULES)}.")
    last = {"validate": "release-data", "promote": "release-model"}.get(until, until)
    with hold(workspace), Runner() as runner:
        runner.preload(MODULES["ingest"])
        try:
            for step in STEPS[: STEPS.index(last) + 1]:
                run = _take_step(workspace, step, runner)
        finally:
            _finish(workspace, runner)
    return run


def scheduled_step(workspace: Workspace, name: str, owner: str, data: str | None) -> str | None:
    """One task of the DAG run `owner`. Returns its last line, or None to skip what follows."""
    with hold(workspace, owner, wait=_WAIT_SECONDS), Runner() as runner:
        if name == "finish":
            _finish(workspace, runner)
            return f"The report: {workspace.latest_report}"
        if data:
            with (Run.load(workspace) or Run()).step(workspace, "pin"):
                if not release.pin(workspace, find_release(workspace, data)):
                    log.info("A newer data set has passed the gate, so %s is passed over.", data)
                    return None
        released = _take_step(workspace, name, runner).released
    if name == "release-data":
        return next((tag for tag in released if tag.startswith("data")), None)
    return f"{name}: done"


def _take_step(workspace: Workspace, name: str, runner: Runner) -> Run:
    run = Run.load(workspace) or Run()
    if name == "collect":
        # A killed run wrote no report, so what it fetched counts among this one's arrivals.
        run = Run(nights_before=None if _REVIEW in run.steps else run.nights_before)
    with run.step(workspace, name) as step:
        if name == "collect":
            _prepare(workspace, run)
        elif name in _RELEASES:
            if made := _RELEASES[name](workspace):
                run.released.append(made.tag)
        else:
            step.ran = reproduce(workspace, name, runner)
            if not step.ran:
                log.info("%s: up to date", name)
    return run


def _finish(workspace: Workspace, runner: Runner) -> None:
    """Refresh the queues and write the report. Neither may hide how the night itself ended."""
    closing = {
        "refresh the review queues": lambda: runner.call(_refresh, workspace),
        # DVC's settings are read here, where it is loaded already.
        "write the report": lambda: runner.call(_report, workspace, has_remote(workspace)),
    }
    for doing, work in closing.items():
        try:
            work()
        except PestlineError as error:
            log.warning("Could not %s: %s", doing, error)
    end_reservation(workspace)


def _refresh(workspace: Workspace) -> None:
    from quality.review.nightly import refresh

    with (Run.load(workspace) or Run()).step(workspace, _REVIEW):
        refresh(workspace)


def _report(workspace: Workspace, remote: bool) -> None:
    from quality.report.page import write_report

    write_report(workspace, remote)


def _prepare(workspace: Workspace, run: Run) -> None:
    from quality.review.nightly import collect

    check_settings(workspace)
    release.check_up_to_date(workspace)
    sweep_staging(workspace)
    verify_output(workspace, workspace.store)
    if run.nights_before is None:
        run.nights_before = read_catalogue(workspace.store).nights
    collect(workspace)
