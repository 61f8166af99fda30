"""An export's folder appears whole, or not at all."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.progress import progress
from pipeline.store.places import Place


@contextmanager
def staged_as(folder: Path) -> Iterator[Path]:
    """Yields a folder to fill."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PestlineError(f"{folder} is not empty: export into a new folder.")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as scratch:
        staged = Path(scratch) / "export"
        staged.mkdir()
        yield staged
        if folder.exists():  # It may be someone's current folder, so it is filled, not replaced.
            for child in staged.iterdir():
                child.rename(folder / child.name)
        else:
            staged.rename(folder)


def copy_photos(places: Sequence[Place], files: Sequence[str], folder: Path) -> None:
    for subfolder in {(folder / file).parent for file in files}:
        subfolder.mkdir(parents=True, exist_ok=True)
    with progress("export", len(files)) as advance:
        for file, place in zip(files, places, strict=True):
            (folder / file).write_bytes(place.read())
            advance(1)
