"""A new workspace, from the files that the package ships."""

import io
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from pipeline.dataset.predictions import Predictions
from pipeline.errors import PassingError, PestlineError
from pipeline.releases import dvc, git
from pipeline.releases.backup import check_unused
from pipeline.releases.depot import Depot
from pipeline.releases.lines import MODEL
from pipeline.releases.upgrade import record_empty_outputs
from pipeline.sources.params import Source
from pipeline.workspace.paths import TEMPLATE, Workspace

_SHIPPED = ("stages", "params", "versions", "taxonomy", "accepted", "rollback", "finder_rollback")


def create_workspace(root: Path, sources: dict[str, Source], remote: str | None) -> Workspace:
    """The paths of local sources and of a local remote count from the current folder."""
    workspace, template = Workspace(root.resolve()), Workspace(TEMPLATE)
    files = {getattr(workspace, name): getattr(template, name).read_bytes() for name in _SHIPPED}
    files[workspace.dvc_config] = (TEMPLATE / "dvc-config").read_bytes()
    if root.is_file() or any(path.exists() for path in files):
        raise PestlineError(
            f"{root} already holds a workspace or its files: choose another folder."
        )
    if remote := remote and absolute(remote):
        with suppress(PassingError):  # Each release asks again.
            check_unused(Depot.at(remote))
    sources = {name: _placed(source, workspace, remote) for name, source in sources.items()}
    files[workspace.params] = _with_sources(files[workspace.params], sources)
    for path, name in ((workspace.git_ignore, "gitignore"), (workspace.dvc_ignore, "dvcignore")):
        own = path.read_bytes() + b"\n" if path.exists() else b""
        files[path] = own + (TEMPLATE / name).read_bytes()

    workspace.root.mkdir(parents=True, exist_ok=True)
    git.start(workspace)
    for path, data in files.items():
        workspace.write(path, data)
    workspace.write(workspace.dvc_config.with_name(".gitignore"), b"/config.local\n/tmp\n/cache\n")
    if remote:
        dvc.add_remote(workspace, remote)
    _record_no_model(workspace)
    record_empty_outputs(workspace)
    git.commit(workspace, "Start a pestline workspace")
    return workspace


def _record_no_model(workspace: Workspace) -> None:
    """`dvc pull` fails on an output that `dvc.lock` lacks, as a tag from before any model would."""
    folders = [workspace.candidate, workspace.current, workspace.plots]
    for folder in folders:
        folder.mkdir(parents=True)
    workspace.write(workspace.predictions, Predictions.empty().to_bytes())
    dvc.record_outputs(workspace, MODEL.stages)
    workspace.predictions.unlink()
    for folder in folders:
        folder.rmdir()


def absolute(uri: str) -> str:
    return uri if "://" in uri else str(Path(uri).expanduser().resolve())


def _placed(source: Source, workspace: Workspace, remote: str | None) -> Source:
    """A folder inside the workspace gets a relative path, so that the two can move together."""
    uri = absolute(source.uri)
    for name, other in (("workspace", str(workspace.root)), ("remote", remote)):
        if other and f"{other}/".startswith(uri.rstrip("/") + "/"):
            raise PestlineError(
                f"The {name} would lie inside the source {uri}, and be read as uploads: "
                "put it elsewhere."
            )
    if "://" not in uri and Path(uri).is_relative_to(workspace.root):
        uri = workspace.relative(Path(uri))
    return source.model_copy(update={"uri": uri})


def _with_sources(params: bytes, sources: dict[str, Source]) -> bytes:
    yaml, text = YAML(), io.BytesIO()
    yaml.width = 4096
    shown = {"uploads": {"layout"}, "frames": {"kind", "layout"}, "ip102": {"kind"}}
    section = {
        name: source.model_dump(include={"uri", "licence", *shown[source.kind]})
        for name, source in sources.items()
    }
    yaml.dump({"sources": section}, text)
    # Spliced as text, which keeps the comments and spacing of the other sections.
    start = params.index(b"sources:")
    return params[:start] + text.getvalue() + params[params.index(b"\n\n", start) + 1 :]
