"""Releasing: push, then commit, then tag, so that every tag can be restored; then back up.

Each step can be repeated, so a run finishes the release that an earlier one left unfinished.
"""

import io
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import Status, included, manifest_hash, validated
from pipeline.dataset.model_summary import RECORD, ModelSummary
from pipeline.errors import PassingError, PestlineError
from pipeline.progress import log
from pipeline.releases import dvc, git
from pipeline.releases.backup import back_up, check_may_release
from pipeline.releases.changes import data_release_of
from pipeline.releases.history import Release, ReleaseKind, latest
from pipeline.releases.lines import Line
from pipeline.releases.losses import loss_warning, lost_releases
from pipeline.workspace.dvc_state import check_remote, has_remote, locked_hash
from pipeline.workspace.outputs import verify_output
from pipeline.workspace.paths import Workspace

DATA_STAGES = ["ingest", "dedupe", "assemble", "validate"]
SURVEY = "survey"


def release_data(workspace: Workspace) -> Release | None:
    """The new release, if the data set has changed."""
    facts = data_facts(validated(workspace))
    same = data_release_of(workspace, workspace.manifest, newest_only=True)
    hash_ = same.hash if same else manifest_hash(workspace.manifest)
    return _release(workspace, "data", hash_, DATA_STAGES, facts)


def data_facts(manifest: pd.DataFrame) -> dict[str, Any]:
    photos, frames = included(manifest), int((manifest.status == Status.FRAME).sum())
    return {"photos": len(photos), "classes": photos.label.nunique(), "frames": frames or None}


def release_trained(workspace: Workspace, line: Line) -> Release | None:
    """The new release, if the current model or finder has changed."""
    current = line.current(workspace)
    verify_output(workspace, current)
    model, hash_ = ModelSummary.find(current / RECORD), locked_hash(workspace, current)
    if model is None or hash_ is None:
        raise PestlineError(
            f"No {line.kind} has been promoted, so none is released: run `pestline run`."
        )
    data = latest(workspace, "data")
    facts = {
        "model": model.id,
        "classes": len(model.classes),
        "metrics": model.metrics,
        "data": data and data.tag,
        "learnt_from": model.data_release,
    }
    return _release(workspace, line.kind, hash_, line.stages, facts)


def record_survey(workspace: Workspace) -> None:
    """Sightings get no tag of their own: each commit's `dvc.lock` names their version."""
    if not workspace.is_source_checkout and git.has_changes(workspace):
        push(workspace, [SURVEY])
        git.commit(workspace, "Record a survey")


def keep(workspace: Workspace) -> list[str]:
    """At a run's end, has the remote hold all that there is, released or not. Returns warnings.

    The gate may fail for a week, in which photos arrive and curators go on working.
    """
    if workspace.is_source_checkout or not (workspace.root / ".git").exists():
        return []
    try:
        if git.has_changes(workspace):
            push(workspace, ["ingest"] if locked_hash(workspace, workspace.store) else [])
            git.commit(workspace, "Record a run that released nothing more")
        lost = lost_releases(workspace)
        back_up(workspace)
    except PestlineError as error:
        return [f"The latest work is on this disk only. {error}"]
    return [loss_warning(lost)] if lost else []


def check_up_to_date(workspace: Workspace) -> None:
    """Building on an earlier release would assign new splits to photos that later ones hold."""
    newest = latest(workspace, "data")
    if newest and not _is_in_history(workspace, newest):
        raise PestlineError(
            f"This checkout is older than {newest.tag}, so a night cannot build on it: "
            "go back with `git switch main && dvc checkout`."
        )
    if (workspace.root / ".git").exists() and not workspace.is_source_checkout:
        git.check_can_commit(workspace)
        check_remote(workspace)
        with suppress(PassingError):  # A night can do much without its remote.
            check_may_release(workspace)


def check_may_rewrite(workspace: Workspace) -> None:
    """Before work that changes earlier releases."""
    if workspace.is_source_checkout or not (workspace.root / ".git").exists():
        raise PestlineError(
            f"{workspace.root} has no releases of its own: work in a folder from `pestline init`."
        )
    check_up_to_date(workspace)


def _is_in_history(workspace: Workspace, release: Release) -> bool:
    """A rebase leaves the tag behind, but keeps what its commit did to `dvc.lock`."""
    if git.succeeds(workspace, "merge-base", "--is-ancestor", release.tag, "HEAD"):
        return True
    return bool(
        git.git(workspace, "log", "-1", "--format=%h", f"-S{release.hash}", "--", "dvc.lock")
    )


def pin(workspace: Workspace, release: Release) -> bool:
    """Make `release` the workspace's data set. False if a newer one has passed the gate since."""
    verify_output(workspace, workspace.gate)
    same = data_release_of(workspace, workspace.passed_manifest)
    if same is None or same.hash != release.hash:
        return False
    gate, passed = GateResult.load(workspace), manifest_hash(workspace.passed_manifest)
    if manifest_hash(workspace.manifest) != passed or not (gate and gate.passed):
        # A later night failed. What it fetched stays in the store, which only ever grows.
        stages = ["assemble", "validate"]
        yaml, text = YAML(), io.BytesIO()
        tagged = yaml.load(git.git(workspace, "show", f"{release.tag}:dvc.lock"))["stages"]
        lock = yaml.load(workspace.stage_lock)
        lock["stages"].update({stage: tagged[stage] for stage in stages})
        yaml.dump(lock, text)
        workspace.write(workspace.stage_lock, text.getvalue())
        dvc.checkout(workspace, stages)
    return True


def _release(
    workspace: Workspace, kind: ReleaseKind, hash_: str, stages: list[str], facts: dict[str, Any]
) -> Release | None:
    if workspace.is_source_checkout:
        log.warning("Not releasing the %s: this is pestline's checkout, not a workspace.", kind)
        return None
    previous = latest(workspace, kind)
    is_new = previous is None or previous.hash != hash_
    if not is_new and not git.has_changes(workspace):
        return None
    push(workspace, stages)
    if not is_new:
        git.commit(workspace, f"Record a run that left the {kind} as it was")
        return None
    tag = f"{kind}-v{previous.number + 1 if previous else 1}"
    release = Release(tag=tag, made=datetime.now(UTC).replace(microsecond=0), hash=hash_, **facts)
    git.commit(workspace, f"Release {tag}: {release.summary}")
    git.tag(workspace, tag, release.message)
    back_up(workspace)
    log.info("Released %s: %s", tag, release.summary)
    return release


def push(workspace: Workspace, stages: list[str]) -> None:
    if has_remote(workspace):
        check_remote(workspace)
        check_may_release(workspace)
        dvc.push(workspace, stages)
