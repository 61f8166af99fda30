"""`curation/erased.json`: what has been erased and must stay out. It holds hashes, and no name."""

import hashlib
import json
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, PlainSerializer

from pipeline.formats.json_file import JsonFile
from pipeline.workspace.paths import Workspace

Hashes = Annotated[set[str], PlainSerializer(sorted)]


class Erased(JsonFile):
    count: int = 0  # Of erasures.
    requests: Hashes = Field(default=set())  # The `digest` of each.
    photos: Hashes = Field(default=set())  # Their ids. They stay out under any name.
    files: Hashes = Field(default=set())  # By `digest` of source, key, and id or ETag and size.
    boxed: int = 0  # How many of the photos had boxes.

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        return cls.find(workspace.erased) or cls()

    def save(self, workspace: Workspace) -> None:
        workspace.write(workspace.erased, self.to_bytes())

    def has_entry(self, source: str, key: str, etag: str, size: int) -> bool:
        """Known from a listing alone, so the file is never fetched."""
        return bool(self.files) and digest(source, key, etag, size) in self.files

    def has_contents(self, source: str, key: str, id_: str | None) -> bool:
        return id_ in self.photos or (bool(self.files) and digest(source, key, id_) in self.files)

    def add_entries(self, entries: Iterable[tuple[str, str, str, int]]) -> None:
        self.files |= {digest(*entry) for entry in entries}


def digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
