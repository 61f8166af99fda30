"""The stages of `dvc.yaml`: as its commands run them, and as a night does."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager, nullcontext, suppress
from importlib import import_module

from ruamel.yaml import YAML, YAMLError

from pestline.night import experiments, relay
from pestline.night.runner import CrashError, Runner
from pestline.process import own_path
from pipeline.errors import PassingError
from pipeline.releases import dvc
from pipeline.releases.upgrade import upgrade
from pipeline.workspace.lock import hold_for_stage
from pipeline.workspace.paths import Workspace

MODULES = {
    "ingest": "pipeline.ingest.stage",
    "dedupe": "pipeline.dedupe.stage",
    "assemble": "pipeline.assemble.stage",
    "validate": "quality.gate.stage",
    "train": "training.train",
    "evaluate": "training.evaluate",
    "promote": "training.promote",
    "train-finder": "training.finder.train",
    "evaluate-finder": "training.finder.evaluate",
    "promote-finder": "training.finder.promote",
    "survey": "training.survey.stage",
}
_WITHIN_RUN = "PESTLINE_WITHIN_RUN"


def run_stage(workspace: Workspace, stage: str, within_run: bool = False) -> None:
    within_run = within_run or _WITHIN_RUN in os.environ
    with hold_for_stage(workspace, within_run), chdir(workspace.root):
        if stage == "ingest" and not within_run:  # It comes first under a bare `dvc repro`.
            from pestline.night.settings import check_settings

            check_settings(workspace)
        if experiments.stands_still(stage):
            experiments.stand_still(workspace, stage)
            return
        if stage == "ingest":
            upgrade(workspace)
            experiments.end_experiments(workspace)
        import_module(MODULES[stage]).run(workspace)


def reproduce(workspace: Workspace, stage: str, runner: Runner, force: bool = False) -> bool:
    """Have DVC run one stage if it is out of date. True if it ran."""

    def run() -> None:
        runner.call(run_stage, workspace, stage, True)
        if stage == "ingest":  # It is idle while DVC copies the new shards.
            runner.preload(MODULES["dedupe"])

    # A command that has been edited may set variables or choose a machine, so it does its own work.
    is_edited = _command(workspace, stage) != f"pestline stage {stage}"
    try:
        with (
            _environment({"PATH": own_path(), _WITHIN_RUN: "1"}),
            nullcontext() if is_edited else _relayed(run),
        ):
            return dvc.reproduce(workspace, stage, force)
    except CrashError, dvc.StageFailedError:
        raise PassingError(
            f"`{stage}` was stopped or crashed, perhaps for lack of memory or disk space "
            "(see the log above): run again, and it resumes."
        ) from None


def _command(workspace: Workspace, stage: str) -> object:
    with suppress(YAMLError, KeyError, TypeError):  # DVC will say what is wrong.
        return YAML(typ="safe").load(workspace.stages)["stages"][stage]["cmd"]
    return None


@contextmanager
def _relayed(work: Callable[[], None]) -> Iterator[None]:
    """A `pestline` started meanwhile has `work` done in its place. Raises what `work` raises."""
    with (
        tempfile.TemporaryDirectory(prefix="pestline-") as folder,
        socket.create_server(f"{folder}/relay", family=socket.AF_UNIX) as listener,
        ThreadPoolExecutor(1) as thread,
        _environment({relay.ADDRESS: listener.getsockname()}),
    ):
        answered = thread.submit(relay.answer, listener, work)
        try:
            yield
        finally:
            relay.hang_up(listener)
            answered.result()


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """DVC gives a stage's command this process's own."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
