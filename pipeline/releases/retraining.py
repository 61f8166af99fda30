"""Whether the model or the finder is behind the data, as `dvc.lock` and the tags tell."""

from pipeline.dataset.manifest import manifest_hash
from pipeline.dataset.model_summary import RECORD
from pipeline.releases.history import latest
from pipeline.releases.lines import Line
from pipeline.workspace.dvc_state import locked_hash, locked_hashes, locked_inputs
from pipeline.workspace.paths import Workspace


def is_behind(workspace: Workspace, line: Line) -> bool:
    """One of its steps has yet to see the data set. A candidate that was refused has seen it."""
    passed = workspace.passed_manifest
    if not (passed.exists() and line.has_work(workspace)):
        return False
    if not line.promotion(workspace).exists():
        return True
    now = {
        **locked_hashes(workspace.stage_lock.read_bytes()),
        workspace.relative(passed): manifest_hash(passed),
    }
    for stage in line.stages:
        inputs = locked_inputs(workspace, stage)
        if not inputs or any(now.get(path, then) != then for path, then in inputs.items()):
            return True
    current, release = line.current(workspace), latest(workspace, line.kind)
    is_released = release is not None and release.hash == locked_hash(workspace, current)
    return (current / RECORD).exists() and not is_released
