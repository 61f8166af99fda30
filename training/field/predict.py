"""`pestline predict`: the field model on files and folders."""

import json
import mimetypes
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.limits import MAX_FILE_BYTES, too_many_bytes
from pipeline.photos.decode import UnreadablePhotoError
from pipeline.progress import log
from pipeline.sources.folder import Folder
from pipeline.sources.layout import litter
from training.field.classifier import FieldModel, Prediction


def prediction_lines(model_file: Path, paths: Sequence[Path], as_json: bool) -> Iterator[str]:
    """A line for each photo. One that cannot be read is logged, and fails the call at the end."""
    files = [file for path in paths for file in _files(path)]
    # Many photos are faster side by side, and one alone on all cores.
    model = FieldModel(model_file, threads=1 if len(files) > 1 else 0)
    named = set(paths)
    answered = unreadable = 0
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for file, result in zip(files, pool.map(partial(_predict, model), files), strict=True):
            if isinstance(result, Prediction):
                answered += 1
                yield _as_json(file, result) if as_json else _in_words(file, result)
            elif file in named or _looks_like_a_photo(file):
                unreadable += 1
                log.warning("%s: %s", _shown(file), result)
    finally:
        pool.shutdown(cancel_futures=True)
    if unreadable:
        total = unreadable + answered
        raise PestlineError(
            f"{unreadable:,} of {total:,} photos could not be read, as listed above."
        )
    if not answered:
        raise PestlineError("There are no photos there: name photos, or folders that hold some.")


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return [path / entry.key for entry in Folder(path).entries() if not litter(entry.key)]
    if not path.exists():
        raise PestlineError(f"{path} does not exist: correct the path.")
    return [path]


def _predict(model: FieldModel, file: Path) -> Prediction | str:
    """Or why there is none."""
    try:
        if (size := file.stat().st_size) > MAX_FILE_BYTES:
            return too_many_bytes(size)
        return model.predict(file.read_bytes())
    except (UnreadablePhotoError, OSError) as error:
        return str(error)


def _looks_like_a_photo(file: Path) -> bool:
    """Folders also hold tables, videos and notes, which are no failure."""
    return (mimetypes.guess_type(f"photo{file.suffix}", strict=False)[0] or "").startswith("image/")


def _as_json(file: Path, prediction: Prediction) -> str:
    return json.dumps({"path": str(file)} | prediction.model_dump())


def _in_words(file: Path, prediction: Prediction) -> str:
    guess = f"{prediction.label} ({prediction.confidence:.0%})"
    return f"{_shown(file)}: {f'unknown; nearest is {guess}' if prediction.unknown else guess}"


def _shown(file: Path) -> str:
    return str(file) if str(file).isprintable() else ascii(str(file))
