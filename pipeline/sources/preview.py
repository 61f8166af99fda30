"""How a source's first files will be read, so that a wrong layout shows before any night."""

from itertools import islice

from pipeline.dataset.taxonomy import is_label
from pipeline.sources.layout import is_archive, litter, read_key
from pipeline.sources.locations import locate
from pipeline.sources.params import Source
from pipeline.workspace.paths import Workspace

_KEYS_TO_SHOW = 5
_KEYS_TO_LIST = 1000


def preview(workspace: Workspace, source: Source) -> list[tuple[str, str]]:
    """A few keys, from different folders, and how they will be read."""
    entries = islice(locate(source.uri, workspace.root).entries(), _KEYS_TO_LIST)
    by_folder: dict[str, list[str]] = {}
    for entry in entries:
        if not litter(entry.key):
            by_folder.setdefault(entry.key.rpartition("/")[0], []).append(entry.key)
    ranked = sorted((n, key) for keys in by_folder.values() for n, key in enumerate(keys))
    return [(key, _reading(key, source)) for _, key in ranked[:_KEYS_TO_SHOW]]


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
