"""How many edited copies of real photos are linked to their original, by kind of edit."""

import random
from pathlib import Path

import imagehash
from PIL import Image

from benchmarks.figures import Figure
from pipeline.sources.params import Source
from testbed import rice
from testbed.edits import EDITS

_PHOTOS_AN_EDIT = 100
_PHASH_BITS = 10


def run(data: Path, scratch: Path) -> list[Figure]:
    """Each photo gets one edit, so that no copy is found by way of another."""
    rng = random.Random(0)
    paths = iter(rice.lone_photos(data))
    folder = scratch / "photos"
    folder.mkdir(parents=True)
    pairs: dict[str, list[tuple[str, str]]] = {edit.__name__: [] for edit in EDITS}
    for edit in EDITS * _PHOTOS_AN_EDIT:
        path = next(paths)
        (folder / path.name).write_bytes(path.read_bytes())
        edit(Image.open(path).convert("RGB"), rng).save(folder / f"e{path.name}", quality=90)
        pairs[edit.__name__].append((path.name, f"e{path.name}"))

    rows = rice.deduplicated(Source(uri=str(folder)), scratch / "workspace")
    photograph = rows.copy_of.fillna(rows.id)
    hashes = {name: imagehash.phash(Image.open(folder / name)) for name in rows.index}
    figures = []
    for kind, own in pairs.items():
        linked = sum(rows.group[a] == rows.group[b] for a, b in own) / len(own)
        dropped = sum(photograph[a] == photograph[b] for a, b in own) / len(own)
        by_phash = sum(hashes[a] - hashes[b] <= _PHASH_BITS for a, b in own) / len(own)
        figures.append(
            Figure(
                kind.capitalize(),
                f"{linked:.0%} linked, {dropped:.0%} dropped",
                f"pHash links {by_phash:.0%}",
                "95% linked",
                linked >= 0.95,
            )
        )
    return figures
