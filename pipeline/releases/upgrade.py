"""Gives an earlier workspace the stages that it lacks, and keeps its owners' edits."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from pipeline.errors import PestlineError
from pipeline.formats.json_file import NOTHING
from pipeline.progress import log
from pipeline.releases import dvc
from pipeline.releases.lines import FINDER
from pipeline.releases.release import SURVEY
from pipeline.workspace.dvc_state import locked_hash
from pipeline.workspace.paths import TEMPLATE, Workspace
from pipeline.workspace.stage_versions import adopt_installed_versions, workspace_format

_WITH_FINDER, _WITH_SURVEY = 4, 5


def upgrade(workspace: Workspace) -> None:
    """The format is raised last, and each step before that can be repeated."""
    if workspace_format(workspace) < _WITH_FINDER:
        template = Workspace(TEMPLATE)
        _add_stages(workspace, FINDER.stages)
        if "finder" not in _load(workspace.params):
            shipped = template.params.read_bytes()
            section = shipped[shipped.index(b"\nfinder:") :].partition(b"\n\n")[0]
            own = workspace.params.read_bytes().rstrip(b"\n")
            workspace.write(workspace.params, b"%b\n%b\n" % (own, section))
        workspace.write(workspace.finder_rollback, template.finder_rollback.read_bytes())
        log.info("Added the finder's stages to dvc.yaml, and its section to params.yaml.")
    if workspace_format(workspace) < _WITH_SURVEY:
        _add_stages(workspace, [SURVEY])
        log.info("Added the survey's stage to dvc.yaml.")
    adopt_installed_versions(workspace)


def record_empty_outputs(workspace: Workspace) -> None:
    """DVC's commands fail on an output that is missing. No stage may call this: DVC is busy."""

    def lacks(output: Path, stages: list[str]) -> bool:
        return not locked_hash(workspace, output) and set(stages) <= set(
            _load(workspace.stages)["stages"]
        )

    if lacks(workspace.finder, FINDER.stages):
        for folder in (workspace.finder_candidate, workspace.finder):
            folder.mkdir(parents=True, exist_ok=True)
        for report in (workspace.finder_metrics, workspace.finder_promotion):
            workspace.write(report, NOTHING)
        dvc.record_outputs(workspace, FINDER.stages)
    if lacks(workspace.sightings, [SURVEY]):
        workspace.sightings.mkdir(parents=True, exist_ok=True)
        dvc.record_outputs(workspace, [SURVEY])


def _add_stages(workspace: Workspace, names: list[str]) -> None:
    document, shipped = _load(workspace.stages), _load(Workspace(TEMPLATE).stages)["stages"]
    stages = document["stages"]
    for name in names:
        if name not in stages:
            stages[name] = shipped[name]
        elif stages[name] != shipped[name]:
            raise PestlineError(
                f"dvc.yaml has a stage `{name}`, a name that pestline now needs: rename yours."
            )
    text = io.BytesIO()
    _yaml().dump(document, text)
    workspace.write(workspace.stages, text.getvalue())


def _load(path: Path) -> Any:
    try:
        document = _yaml().load(path)
    except YAMLError as error:
        raise PestlineError(f"{path.name} cannot be read: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise PestlineError(f"{path.name} is empty or damaged: restore it with `git checkout`.")
    return document


def _yaml() -> YAML:
    """It keeps comments, anchors, order and quotes."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
