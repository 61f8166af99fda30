"""What a photo's folders say, under its source's layout: a label, a device and a split.

A name is a label only if somebody plainly meant it as one. Where that is unsure, the photo has
none, and a `doubt` says what was seen and which setting would settle it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pipeline.dataset.taxonomy import Taxonomy, class_key
from pipeline.sources.layout import archive_of, is_archive
from pipeline.sources.words import Meaning, is_life_stage, meaning, split_named

LIST_IT = "if it is one, list it in taxonomy.csv"
_PASSED_OVER = (Meaning.SPLIT, Meaning.HOLDER)


class Reading(NamedTuple):
    label: str | None = None
    device: str | None = None
    split: str | None = None
    doubt: str | None = None


def read_folders(
    folders: Iterable[str], layout: str, taxonomy: Taxonomy, tabled: Collection[str] = ()
) -> dict[str, Reading]:
    """For each folder that holds photos of one source. `tabled` are the labels of its tables."""
    reader = _Reader(layout, taxonomy, {class_key(label) for label in tabled})
    paths = {folder: _path(folder) for folder in folders}
    in_archive = defaultdict(list)
    for folder in paths:
        in_archive[archive_of(f"{folder}/")].append(folder)
    loose = in_archive.pop(None, [])

    # A name that is a plain label somewhere settles the places where it is unsure.
    if len({paths[folder][:1] for folder in loose}) > 1:
        plain = [reader.read(paths[folder]).label for folder in loose]
        reader.known |= {class_key(label) for label in plain if label}
    readings = reader.read_together({f: paths[f] for f in loose}, top=0, is_archive=False)
    for archive, own in in_archive.items():
        top = len(_path(archive or ""))
        readings |= reader.read_together({f: paths[f] for f in own}, top, is_archive=True)
    return readings


def _path(folder: str) -> tuple[str, ...]:
    return tuple(name for name in folder.split("/") if name and not is_archive(name))


class _Reader:
    def __init__(self, layout: str, taxonomy: Taxonomy, known: set[str]) -> None:
        self._parts = layout.strip("/").split("/")
        self._taxonomy = taxonomy
        self.known = known

    def read_together(
        self, paths: dict[str, tuple[str, ...]], top: int, is_archive: bool
    ) -> dict[str, Reading]:
        """The folders of one archive, or of a whole source, which may all lie in one at `top`.

        Packing a folder puts that folder in the archive, and its name is then no class.
        """
        readings = {folder: self.read(path) for folder, path in paths.items()}
        tops = {path[top : top + 1] for path in paths.values()}
        if len(tops) != 1 or top >= len(self._parts) or not (only := tops.pop()):
            return readings
        is_named = self._parts[top] not in ("{label}", "{device}")
        is_device = self._parts[top] == "{device}" and not (is_archive and _may_wrap(only[0]))
        if is_named or is_device or self._is_known(only[0]):
            return readings
        inner = {folder: self.read(path[:top] + path[top + 1 :]) for folder, path in paths.items()}
        below = {one.label for one in inner.values() if one.label and not is_life_stage(one.label)}
        if not below or below <= {one.label for one in readings.values()}:
            return readings
        if any(map(self._is_known, below)) or (is_archive and len(below) > 1):
            return inner
        if is_archive or len(below) > 1:
            doubt = (
                f"all lie in the one folder '{only[0]}', which may be their class or only hold "
                "their folders: list the classes in taxonomy.csv"
            )
            return {f: one._replace(label=None, doubt=doubt) for f, one in readings.items()}
        return readings

    def read(self, path: Sequence[str]) -> Reading:
        splits = [name for name in path if self._meaning(name) == Meaning.SPLIT]
        reading, at = Reading(split=split_named(splits[0]) if splits else None), 0
        for part in self._parts:
            while part == "{device}" and path[at : at + 1] and path[at] in splits:
                at += 1
            if at >= len(path):
                break
            if part == "{label}":
                reading, at = self._with_label(reading, path, at)
            elif part == "{device}":
                reading = reading._replace(device=path[at])
            elif part == "{split}" and not split_named(path[at]):
                doubt = "its {split} folder is none of train, val and test: rename that folder"
                return Reading(doubt=doubt)
            elif part != "*" and not part.startswith("{") and part != path[at]:
                return Reading()
            at += 1
        return reading

    def _with_label(self, reading: Reading, path: Sequence[str], at: int) -> tuple[Reading, int]:
        """The label from `at` on, and the place of the last folder that it took."""
        meanings = [self._meaning(name) for name in path]
        start = at
        if Meaning.SPLIT in meanings[at:]:  # As in a data set's own folder, above its splits.
            split = meanings.index(Meaning.SPLIT, at)
            if Meaning.CLASS in meanings[split:] and not self._is_known(path[at]):
                start = split
        for place in range(start, len(path)):
            if meanings[place] == Meaning.NO_LABEL:
                return reading, place
            if meanings[place] != Meaning.CLASS:
                continue
            above = next((m for m in meanings[start:place] if m not in _PASSED_OVER), None)
            if above is None or self._is_known(path[place]):
                return reading._replace(label=path[place]), place
            stars = ["*"] * (place - at)
            layout = "/".join([*self._parts[: self._parts.index("{label}")], *stars, "{label}"])
            doubt = (
                f"where the layout has its class, it has a folder that reads as {above.value}: "
                f'if the class is further down, set the source\'s `layout` to "{layout}"'
            )
            return reading._replace(doubt=doubt), at
        return reading._replace(doubt=_no_class(meanings[-1])), at

    def _meaning(self, name: str) -> Meaning:
        return Meaning.CLASS if self._taxonomy.listed(name) else meaning(name)

    def _is_known(self, name: str) -> bool:
        return bool(self._taxonomy.listed(name)) or class_key(name) in self.known


def _may_wrap(name: str) -> bool:
    """Where the layout has a device. Those are numbered; a folder that was packed seldom is."""
    return meaning(name) == Meaning.HOLDER or not any(sign.isdigit() for sign in name)


def _no_class(read_as: Meaning) -> str:
    return (
        f"its folder reads as {read_as.value}, not as a class: {LIST_IT}; "
        "if not, label its photos in a table or in the review"
    )
