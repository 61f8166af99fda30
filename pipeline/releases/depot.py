"""DVC's cache or its remote, as a place that holds files. DVC itself only ever adds to them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

from pipeline.errors import PassingError, PestlineError
from pipeline.releases import dvc, dvc_internals
from pipeline.workspace.dvc_state import cache_folder, settings
from pipeline.workspace.paths import Workspace

OWN_FOLDER = "pestline"  # For what is ours, and not DVC's.
_BY_HASH = "files/md5"


class Depot:
    """Files are named by their paths below it."""

    def __init__(self, title: str, settings: Any, **which: str) -> None:
        self.title = title
        with self._reached():
            self._files, self._root = dvc_internals.file_system(settings, **which)

    @classmethod
    def cache(cls, workspace: Workspace) -> Self:
        return cls("DVC's cache", None, url=str(cache_folder(workspace)))

    @classmethod
    def remote(cls, workspace: Workspace) -> Self | None:
        own = settings(workspace)
        name = own["core"].get("remote")
        return cls(f"The DVC remote '{name}'", own, name=name) if name else None

    @classmethod
    def at(cls, uri: str) -> Self:
        return cls(f"The DVC remote {uri}", None, url=uri)

    @property
    def uri(self) -> str:
        is_local = self._files.protocol == "local"
        return str(self._root if is_local else self._files.unstrip_protocol(self._root))

    def names(self, folder: str = _BY_HASH) -> list[str]:
        with self._reached():
            self._files.fs.invalidate_cache()
            found = self._files.find(self._path(folder))
            return [self._files.relpath(path, self._root) for path in found]

    def hashes(self) -> set[str]:
        return {name.removeprefix(_BY_HASH).replace("/", "") for name in self.names()}

    def size(self, hashes: Collection[str]) -> int:
        """In bytes, of those that it has."""
        paths = [self._path(name_of(hash_)) for hash_ in self.hashes().intersection(hashes)]
        with self._reached():
            return sum(self._files.sizes(paths)) if paths else 0

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes] | None]:
        """None if there is no such file. Only what is read is fetched."""
        with self._reached():
            try:
                file = self._files.open(self._path(name), "rb", block_size=2**18)
            except FileNotFoundError:
                yield None
            else:
                with file:
                    yield file

    def read(self, name: str) -> bytes | None:
        with self.open(name) as file:
            return file.read() if file else None

    def write(self, name: str, file: Path) -> None:
        """Whole or not at all."""
        with self._reached():
            self._files.makedirs(self._files.parent(self._path(name)))
            self._files.put_file(str(file), self._path(name))

    def remove(self, names: Collection[str]) -> None:
        """S3 answers a request to delete many files with success, even if it refuses each."""
        with self._reached():
            if names:
                self._files.rm([self._path(name) for name in names])
        for folder in {name.partition("/")[0] for name in names}:
            if left := set(names).intersection(self.names(folder)):
                raise PestlineError(
                    f"{self.title} did not delete {min(left)}: allow deleting there, and run again."
                )

    def remove_halves(self) -> None:
        """What transfers that were killed have left."""
        names = *self.names(), *self.names(OWN_FOLDER)
        self.remove([name for name in names if name.endswith(".tmp")])

    def _path(self, name: str) -> str:
        return str(self._files.join(self._root, *name.split("/")))

    @contextmanager
    def _reached(self) -> Iterator[None]:
        try:
            yield
        except PestlineError:
            raise
        except Exception as error:  # noqa: BLE001 - each kind of remote has errors of its own
            raise PassingError(
                f"{self.title} cannot be used ({dvc.cause(error)}): "
                "make it reachable, and run again."
            ) from None


def name_of(hash_: str) -> str:
    return f"{_BY_HASH}/{hash_[:2]}/{hash_[2:]}"
