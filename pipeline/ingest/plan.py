"""Which files of a source still need reading, in batches for the workers."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pipeline.dataset.erased import Erased
from pipeline.errors import PestlineError
from pipeline.ingest.reader import Fetched, Item, Reader
from pipeline.limits import MAX_ARCHIVE_BYTES, MAX_FILE_BYTES, too_many_bytes
from pipeline.progress import log
from pipeline.sources.archives import ArchiveError, Member, MemberError, members
from pipeline.sources.entries import ChangedError, Entry, UnavailableError
from pipeline.sources.layout import archive_of, is_archive, litter
from pipeline.store.index import Store
from pipeline.store.records import FileRecord, Kind, printable
from pipeline.workers import Workers

# A worker holds a batch in memory, and waits for the network once for each.
BATCH_FILES = 256
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 800_000, 48 * 10**6
_FILES_TO_TRY = 8


class Plan:
    """Lists one source. Files are told apart by key, ETag and size, never by date."""

    def __init__(self, reader: Reader, store: Store, erased: Erased) -> None:
        self.reader, self._erased = reader, erased
        rows = store.index[(store.index.source == reader.name) & ~store.index.redone]
        latest = store.latest[store.latest.source == reader.name]
        self._present = set(latest.key[latest.kind != Kind.GONE].tolist())
        self._unavailable = (
            latest[latest.kind == Kind.UNAVAILABLE].set_index("key").reason.to_dict()
        )
        columns = (rows[name].tolist() for name in ("key", "etag", "size", "recipe"))
        self._read = {key: row for key, *row in zip(*columns, strict=True) if key in self._present}
        self._entries = list(reader.location.entries())
        self._unpacked: dict[str, set[str]] = {}  # The keys in each archive that was read whole.
        self._is_open = False  # Known to let some file be read.
        self.is_empty = all(litter(entry.key) for entry in self._entries)
        if self.is_empty:
            self._complain_of_emptiness(had_files=bool(rows.id.notna().any()))
        self.pending = [entry for entry in self._entries if not self._is_read(entry)]

    def batches(self, scratch: Path, workers: Workers) -> Iterator[tuple[Reader, list[Item]]]:
        """Ever smaller towards the end, so that all workers have work, and finish together."""
        batch: list[Item] = []
        size, left = 0, sum(entry.size for entry in self.pending)
        for item in self._items(scratch):
            batch.append(item)
            size += item.size if isinstance(item, Entry) else item.entry.size
            share = min(max(left / (2 * workers.count), _LEAST_BATCH_BYTES), _MOST_BATCH_BYTES)
            if len(batch) == BATCH_FILES or size >= share:
                yield self.reader, batch
                batch, size, left = [], 0, left - size
        if batch:
            yield self.reader, batch

    def is_news(self, record: FileRecord) -> bool:
        """False for an unavailable file that is known as such, or whose bytes were read before,
        and for one that has been erased. That is noted, so that it is not fetched again.

        Raises if the whole source is closed to us, for which no file is to blame.
        """
        key, entry = printable(record.entry.key), record.entry
        if self._erased.has_contents(record.source, key, record.id):
            self._erased.add_entries([(record.source, key, entry.etag, entry.size)])
            return False
        if record.kind != Kind.UNAVAILABLE:
            return True
        if record.denied and not self._is_open:
            self._check_access(record)
        was_read = self._read.get(key, [])[:2] == [entry.etag, entry.size]
        return not was_read and self._unavailable.get(key) != record.reason

    def departed(self) -> list[str]:
        """The keys that have left the source since the last night. Ask once all is read."""
        listed = {printable(entry.key) for entry in self._entries}

        def is_in_an_archive(key: str) -> bool:
            archive = archive_of(key) or ""
            return archive in listed and key in self._unpacked.get(archive, (key,))

        return sorted(key for key in self._present - listed if not is_in_an_archive(key))

    def _check_access(self, denied: FileRecord) -> None:
        others = [entry for entry in self._entries if entry.size and entry != denied.entry]
        known = [entry for entry in others if printable(entry.key) in self._read]
        for entries in (known, others):
            for entry in entries[:: max(1, len(entries) // _FILES_TO_TRY)]:
                with (
                    suppress(ChangedError, UnavailableError),
                    self.reader.location.peek(entry) as file,
                ):
                    self._is_open = bool(file.read(1))
                    return
        raise PestlineError(
            f"No file of the source `{self.reader.name}` ({self.reader.source.uri}) can be read. "
            f"As for {printable(denied.entry.key)}, {denied.reason}."
        )

    def _complain_of_emptiness(self, had_files: bool) -> None:
        name, source = self.reader.name, self.reader.source
        if had_files:
            raise PestlineError(
                f"The source `{name}` ({source.uri}) had files and is suddenly empty: restore it, "
                "or remove it from params.yaml, which keeps its photos in the data set."
            )
        if source.kind == "ip102":
            raise PestlineError(
                f"The source `{name}` ({source.uri}) is empty: "
                "its `uri` should be the folder that holds IP102's classes.txt."
            )
        log.warning("The source `%s` (%s) has no files yet.", name, source.uri)

    def _is_read(self, entry: Entry) -> bool:
        key, facts = printable(entry.key), (entry.etag, entry.size)
        is_stored = self._read.get(key) == [*facts, self.reader.recipe(entry.key)]
        return is_stored or self._erased.has_entry(self.reader.name, key, *facts)

    def _items(self, scratch: Path) -> Iterator[Item]:
        for entry in self.pending:
            if reason := litter(entry.key):
                yield self.reader.record(entry, Kind.IGNORED, reason)
            elif is_archive(entry.key):
                yield from self._unpack(entry, scratch)
            elif entry.size > MAX_FILE_BYTES:
                yield self.reader.record(entry, Kind.UNREADABLE, too_many_bytes(entry.size))
            else:
                yield entry

    def _unpack(self, archive: Entry, scratch: Path) -> Iterator[Item]:
        """The archive's own record comes last, so it marks the archive as finished."""
        if archive.size > MAX_ARCHIVE_BYTES:
            reason = f"past the limit of {MAX_ARCHIVE_BYTES // 10**9} GB an archive"
            yield self.reader.record(archive, Kind.UNREADABLE, reason)
            return
        try:
            with self.reader.location.open(archive, scratch) as file:
                id_ = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
                file.seek(0)
                record = self.reader.record(
                    archive, Kind.IGNORED, "an archive; its files have rows"
                )
                try:
                    yield from self._members(archive, members(file, archive.size))
                except ArchiveError as error:
                    record = self.reader.record(archive, Kind.UNREADABLE, str(error))
        except ChangedError:
            return
        except UnavailableError as error:
            yield self.reader.unavailable(archive, error)
            return
        yield replace(record, id=id_)

    def _members(self, archive: Entry, found: Iterable[Member]) -> Iterator[Item]:
        keys = set()
        for member in found:
            try:
                data, fault = member.read(), None
            except MemberError as error:
                data, fault = b"", str(error)
            # By content, so that an archive sent again with one more photo costs one decode.
            etag = hashlib.sha256(data).hexdigest()[:32]
            entry = Entry(f"{archive.key}/{member.name}", etag, member.size)
            keys.add(printable(entry.key))
            if self._is_read(entry):
                continue
            if reason := litter(member.name):
                yield self.reader.record(entry, Kind.IGNORED, reason)
            elif fault:
                yield self.reader.record(entry, Kind.UNREADABLE, fault)
            elif is_archive(member.name):
                yield self.reader.record(entry, Kind.UNREADABLE, "an archive inside an archive")
            else:
                yield Fetched(entry, data)
        self._unpacked[printable(archive.key)] = keys
