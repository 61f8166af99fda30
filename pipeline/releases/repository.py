"""The workspace's git objects, for work on thousands of commits, which commands make too slow."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import pygit2
from pygit2.enums import FileMode, ObjectType, SortMode

from pipeline.releases import git
from pipeline.releases.history import Release
from pipeline.workspace.paths import Workspace

Files = Mapping[Path, bytes]


class Repository:
    """Commits and tags are named by their ids."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._git = pygit2.Repository(str(workspace.root))

    def refs(self) -> dict[str, str]:
        """What each branch, tag, stash and experiment points at."""
        targets = {name: self._git.references[name].target for name in self._git.references}
        return {name: str(id_) for name, id_ in targets.items() if isinstance(id_, pygit2.Oid)}

    def commit_of(self, name: str) -> str:
        return str(self._commit(name).id)

    def commits(self) -> Iterator[str]:
        """All that a ref leads to, each after its parents."""
        walk = self._git.walk(None, SortMode.TOPOLOGICAL | SortMode.REVERSE)
        for id_ in self.refs().values():
            walk.push(self._commit(id_).id)
        return (str(commit.id) for commit in walk)

    def file(self, commit: str, path: Path) -> bytes | None:
        tree, name = self._commit(commit).tree, self._workspace.relative(path)
        return tree[name].peel(pygit2.Blob).data if name in tree else None

    def versions(self, path: Path, commits: Iterable[str]) -> set[bytes]:
        return set(filter(None, (self.file(commit, path) for commit in commits)))

    def child(self, commit: str, files: Files, message: str) -> str:
        """A commit on no branch. It is the same each time that it is made."""
        old = self._commit(commit)
        tree = self._tree(old.tree, files)
        return str(
            self._git.create_commit(None, old.author, old.committer, message, tree, [old.id])
        )

    def rewritten(self, changes: Callable[[str], Files]) -> dict[str, str]:
        """For every commit, the one that has its `changes`, and those of all before it."""
        new: dict[str, str] = {}
        for id_ in list(self.commits()):
            old = self._commit(id_)
            tree, before = self._tree(old.tree, changes(id_)), list(map(str, old.parent_ids))
            parents = [new[parent] for parent in before]
            new[id_] = id_
            if (tree, parents) != (old.tree_id, before):
                facts = old.author, old.committer, old.message, tree
                new[id_] = str(self._git.create_commit(None, *facts, list(parents)))
        return new

    def moved(self, ref: str, commit: str, release: Release | None = None) -> str:
        """What `ref` must point at to name `commit`, and any `release` as it is now."""
        old = self._git.revparse_single(ref)
        if not isinstance(old, pygit2.Tag):
            return commit
        if release is None and self.commit_of(ref) == commit:
            return str(old.id)
        header, _, message = old.read_raw().partition(b"\n\n")
        lines = [f"object {commit}\ntype commit".encode(), *header.split(b"\n")[2:], b""]
        data = b"\n".join([*lines, f"{release.message}\n".encode() if release else message])
        return str(self._git.write(ObjectType.TAG, data))

    def point(self, refs: Mapping[str, str]) -> None:
        before = self.refs()
        git.update_refs(self._workspace, {r: id_ for r, id_ in refs.items() if before[r] != id_})

    def _commit(self, name: str) -> pygit2.Commit:
        return self._git.revparse_single(name).peel(pygit2.Commit)

    def _tree(self, tree: pygit2.Tree, files: Files) -> pygit2.Oid:
        if not files:
            return tree.id
        index = pygit2.Index()
        index.read_tree(tree)
        for path, data in files.items():
            blob = self._git.create_blob(data)
            index.add(pygit2.IndexEntry(self._workspace.relative(path), blob, FileMode.BLOB))
        return index.write_tree(self._git)
