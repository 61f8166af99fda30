"""`versions.yaml`: the workspace's format, and a version for each stage's results."""

from pathlib import Path

from ruamel.yaml import YAML

from pipeline.errors import PestlineError
from pipeline.workspace.paths import TEMPLATE, Workspace

_INSTALLED = Workspace(TEMPLATE).versions


def stage_version(stage: str) -> int:
    return _read(_INSTALLED)[stage]


def workspace_format(workspace: Workspace) -> int:
    return _read(workspace.versions)["workspace"]


def check_format(workspace: Workspace) -> None:
    if workspace_format(workspace) > _read(_INSTALLED)["workspace"]:
        raise PestlineError("A newer pestline wrote this workspace: upgrade pestline to open it.")


def adopt_installed_versions(workspace: Workspace) -> None:
    """DVC cannot see installed code, but it sees this file, and reruns a stage that has changed."""
    check_format(workspace)
    if workspace.versions.read_bytes() != _INSTALLED.read_bytes():
        workspace.write(workspace.versions, _INSTALLED.read_bytes())


def _read(path: Path) -> dict[str, int]:
    return dict(YAML(typ="safe").load(path))
