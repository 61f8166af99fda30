"""How a source's first files will be read, so that a wrong layout shows before any night."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.sources.archives import ArchiveError, members
from pipeline.sources.boxes.annotations import may_be_annotation
from pipeline.sources.capture.stamps import Stamp, read_stamps
from pipeline.sources.entries import ChangedError, Location
from pipeline.sources.label_tables import is_label_table
from pipeline.sources.labelling import Said, SourceFile, read_source
from pipeline.sources.layout import is_archive, litter
from pipeline.sources.locations import locate
from pipeline.sources.params import Source
from pipeline.workspace.paths import Workspace

_KEYS_TO_SHOW = 5
_KEYS_TO_LIST = 10_000
_ARCHIVES_TO_OPEN = 3
_TAR_BYTES = 10**8  # A tar has no list of its files, so it must be read to be listed.


def preview(workspace: Workspace, source: Source) -> list[tuple[str, str]]:
    """A few keys, from different folders, and how they will be read."""
    readings: dict[str, str] = {}
    photos = []
    for key, fault in _keys(locate(source.uri, workspace.root)):
        if fault:
            readings[key] = fault
        elif is_label_table(key) or may_be_annotation(key):
            readings[key] = "read for any labels or boxes in it"
        elif not litter(key):
            photos.append(key)
    if source.kind == "ip102":
        readings |= dict.fromkeys(photos, "labelled by IP102's lists")
    else:
        files = [SourceFile(key, 0, ()) for key in photos]
        said = read_source(files, source.layout, Taxonomy.load(workspace.taxonomy))
        in_words = partial(_in_words, is_frame=source.kind == "frames")
        readings |= zip(photos, map(in_words, said, read_stamps(photos), strict=True), strict=True)
    by_folder = defaultdict(list)
    for key in readings:
        if not litter(key):
            by_folder[posixpath.dirname(key)].append(key)
    ranked = sorted((n, key) for keys in by_folder.values() for n, key in enumerate(keys))
    return [(key, readings[key]) for _, key in ranked[:_KEYS_TO_SHOW]]


def _keys(location: Location) -> Iterator[tuple[str, str | None]]:
    """Each with why it cannot be read, if that shows."""
    opened = 0
    for entry in islice(location.entries(), _KEYS_TO_LIST):
        if not is_archive(entry.key):
            yield entry.key, None
        elif not litter(entry.key) and (opened := opened + 1) <= _ARCHIVES_TO_OPEN:
            budget = entry.size if entry.key.lower().endswith(".zip") else _TAR_BYTES
            try:
                with location.peek(entry) as file:
                    for member in islice(members(file, entry.size), _KEYS_TO_LIST):
                        yield f"{entry.key}/{member.name}", None
                        if file.tell() > budget:
                            break
            except (ArchiveError, ChangedError, PestlineError) as error:
                yield entry.key, f"unreadable: {error}"


def _in_words(said: Said, stamp: Stamp | None, is_frame: bool) -> str:
    device = said.device or (stamp and stamp.device)
    label = f"label '{said.labels[0]}'" if said.labels else "unlabelled"
    facts = ["a frame" if is_frame else label]
    facts += [f"in {said.split}"] if said.split else []
    facts += [f"device '{device}'"] if device else []
    facts += [f"taken {stamp.time}"] if stamp else []
    return ", ".join(facts) + (f" ({said.doubt})" if said.doubt and not is_frame else "")
