"""Whether every release can still be restored. `dvc gc`, or a bucket's own rules, may end that."""

from collections.abc import Iterable

from pydantic import Field

from pipeline.formats.json_file import JsonFile
from pipeline.formats.prose import and_more
from pipeline.progress import log
from pipeline.releases.depot import Depot, name_of
from pipeline.releases.history import Release, all_releases
from pipeline.releases.lines import trained_outputs
from pipeline.releases.objects import FOLDER, Objects
from pipeline.releases.repository import Repository
from pipeline.workspace.dvc_state import outputs_in
from pipeline.workspace.paths import Workspace

_TAGS_TO_NAME = 6


class _Needed(JsonFile):
    """What the releases that were last found whole need. Reading all their lists takes long."""

    commits: set[str] = Field(default=set())
    hashes: set[str] = Field(default=set())


def lost_releases(workspace: Workspace) -> list[Release]:
    """Those that lack a file, and are not known to be gone. The remote gets what the cache has."""
    repository, objects = Repository(workspace), Objects(workspace)
    commits = {
        one.tag: repository.commit_of(one.tag) for one in all_releases(workspace) if not one.gone
    }
    depot = objects.remote or objects.cache
    held = depot.hashes()
    whole = _Needed.find(workspace.needed_objects) or _Needed()
    if not (whole.commits <= set(commits.values()) and whole.hashes <= held):
        whole = _Needed()
    lost, before = set(), len(whole.commits)
    for tag, commit in commits.items():
        if commit not in whole.commits:
            lock = repository.file(commit, workspace.stage_lock) or b""
            outputs = set(
                outputs_in(workspace, lock, workspace.data + trained_outputs(workspace)).values()
            )
            needed = objects.within(outputs - whole.hashes)
            held |= _copied_from_cache(objects, needed - held, depot)
            if needed <= held:
                whole.commits.add(commit)
                whole.hashes |= needed
            else:
                lost.add(tag)
    if len(whole.commits) != before:
        workspace.write(workspace.needed_objects, whole.to_bytes())
    return [release for release in all_releases(workspace) if release.tag in lost]


def loss_warning(lost: list[Release]) -> str:
    tags = and_more([release.tag for release in lost[:_TAGS_TO_NAME]], len(lost))
    return (
        f"Releases can no longer be restored, as files of theirs have been deleted: "
        f"{', '.join(tags)}. If a clone or a backup has them, run `dvc push --all-tags` there. "
        "If not, note the loss with `pestline prune --lost`, and never use `dvc gc` here."
    )


def _copied_from_cache(objects: Objects, hashes: Iterable[str], depot: Depot) -> set[str]:
    """Folders go last, since DVC takes one that it finds for whole."""
    copied = set()
    for hash_ in sorted(hashes, key=lambda hash_: hash_.endswith(FOLDER)):
        if (data := objects.cache.read(name_of(hash_))) is not None:
            copied.add(objects.write(data, [depot], FOLDER if hash_.endswith(FOLDER) else ""))
    if copied:
        log.info("The remote lacked %s files of a release, and has them now.", f"{len(copied):,}")
    return copied
