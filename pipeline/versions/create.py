"""A new workspace, from the files that the package ships."""

import io
from itertools import islice
from pathlib import Path

from ruamel.yaml import YAML

from pipeline.errors import PestlineError
from pipeline.params import Source
from pipeline.predictions import Predictions
from pipeline.sources.layout import is_archive, litter, read_key
from pipeline.sources.locations import locate
from pipeline.taxonomy import is_label
from pipeline.versions import dvc, git
from pipeline.versions.release import MODEL_STAGES
from pipeline.workspace import TEMPLATE, Workspace

_KEYS_TO_SHOW = 5
_KEYS_TO_LIST = 1000


def create_workspace(root: Path, sources: dict[str, Source], remote: str | None) -> Workspace:
    """The paths of local sources and of a local remote count from the current folder."""
    workspace, template = Workspace(root.resolve()), Workspace(TEMPLATE)
    shipped = ("stages", "params", "versions", "taxonomy", "accepted", "rollback")
    files = {getattr(workspace, name): getattr(template, name).read_bytes() for name in shipped}
    files[workspace.dvc_config] = (TEMPLATE / "dvc-config").read_bytes()
    if root.is_file() or any(path.exists() for path in files):
        raise PestlineError(
            f"{root} already holds a workspace or its files: choose another folder."
        )
    remote = remote and _absolute(remote)
    sources = {name: _placed(source, workspace, remote) for name, source in sources.items()}
    files[workspace.params] = _with_sources(files[workspace.params], sources)
    for path, name in ((workspace.git_ignore, "gitignore"), (workspace.dvc_ignore, "dvcignore")):
        own = path.read_bytes() + b"\n" if path.exists() else b""
        files[path] = own + (TEMPLATE / name).read_bytes()

    workspace.root.mkdir(parents=True, exist_ok=True)
    if not (workspace.root / ".git").exists():
        git.git(workspace, "init", "--quiet", "--initial-branch=main")
    for path, data in files.items():
        workspace.write(path, data)
    workspace.write(workspace.dvc_config.with_name(".gitignore"), b"/config.local\n/tmp\n/cache\n")
    if remote:
        dvc.add_remote(workspace, remote)
    _record_no_model(workspace)
    git.commit(workspace, "Start a pestline workspace")
    return workspace


def preview(workspace: Workspace, source: Source) -> list[tuple[str, str]]:
    """A few keys, from different folders, and how they will be read."""
    entries = islice(locate(source.uri, workspace.root).entries(), _KEYS_TO_LIST)
    by_folder: dict[str, list[str]] = {}
    for entry in entries:
        if not litter(entry.key):
            by_folder.setdefault(entry.key.rpartition("/")[0], []).append(entry.key)
    ranked = sorted((n, key) for keys in by_folder.values() for n, key in enumerate(keys))
    return [(key, _reading(key, source)) for _, key in ranked[:_KEYS_TO_SHOW]]


def _record_no_model(workspace: Workspace) -> None:
    """`dvc pull` fails on an output that `dvc.lock` lacks, as a tag from before any model would."""
    folders = [workspace.candidate, workspace.current, workspace.plots]
    for folder in folders:
        folder.mkdir(parents=True)
    workspace.write(workspace.predictions, Predictions.empty().to_bytes())
    dvc.record_outputs(workspace, MODEL_STAGES)
    workspace.predictions.unlink()
    for folder in folders:
        folder.rmdir()


def _reading(key: str, source: Source) -> str:
    if is_archive(key):
        return "an archive, read file by file"
    if key.lower().endswith((".csv", ".tsv", ".txt")):
        return "a table"
    if source.kind == "ip102":
        return "labelled by IP102's lists"
    label, device, taken, _ = read_key(key, source.layout)
    facts = [f"label '{label}'" if label and is_label(label) else "unlabelled"]
    facts += [f"device '{device}'"] if device else []
    facts += [f"taken {taken}"] if taken else []
    return ", ".join(facts)


def _absolute(uri: str) -> str:
    return uri if "://" in uri else str(Path(uri).expanduser().resolve())


def _placed(source: Source, workspace: Workspace, remote: str | None) -> Source:
    """A folder inside the workspace gets a relative path, so that the two can move together."""
    uri = _absolute(source.uri)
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
    shown = {"uploads": {"uri", "layout", "licence"}, "ip102": {"uri", "kind", "licence"}}
    section = {
        name: source.model_dump(include=shown[source.kind]) for name, source in sources.items()
    }
    yaml.dump({"sources": section}, text)
    # Spliced as text, which keeps the comments and spacing of the other sections.
    start = params.index(b"sources:")
    return params[:start] + text.getvalue() + params[params.index(b"\n\n", start) + 1 :]
