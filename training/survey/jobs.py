"""What workers do for the survey. A job carries its ONNX file, so they need no shared disk."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from pipeline.photos.boxes import Box, as_edges, cut, overlapping
from pipeline.photos.decode import UnreadablePhotoError, at_most, decode
from pipeline.photos.looks import looks_of
from pipeline.photos.pixels import encode_whole
from pipeline.photos.stored import StoredPhoto
from training.field import pixels
from training.field.classifier import FieldModel, is_sure
from training.field.found import Finder
from training.field.insects import load_finder
from training.field.onnx_file import OnnxFile

SAME_INSECT = 0.3  # The overlap of two boxes.

_FAINT = 0.6  # Of the finder's threshold.
_CROP_SIDE = 448  # At least what any model sees.


class FrameToSurvey(NamedTuple):
    id: str
    data: bytes
    marked: Sequence[Box]  # By people.
    is_complete: bool  # Then they are all that it has.


class Sighted(NamedTuple):
    """The marked boxes first."""

    edges: np.ndarray
    scores: np.ndarray  # NaN where marked.
    looks: np.ndarray
    crops: list[StoredPhoto | None]  # None where faint.


class Name(NamedTuple):
    label: str
    confidence: float
    sure: bool
    unknown: bool


FramesJob = tuple[OnnxFile | None, list[FrameToSurvey]]


def sight(job: FramesJob) -> dict[str, Sighted]:
    """Less any that cannot be decoded at full size."""
    finder, frames = job
    sighted = {}
    for frame in frames:
        try:
            image = decode(frame.data).image
        except UnreadablePhotoError:
            continue
        sighted[frame.id] = _sighted(image, frame, _finder(finder))
    return sighted


def name(job: tuple[OnnxFile, list[list[StoredPhoto]]]) -> list[Name]:
    model, insects = job
    return [_name(_model(model), pictures) for pictures in insects]


@lru_cache(maxsize=1)
def _finder(file: OnnxFile | None) -> Finder:
    return load_finder(file, threads=1)


@lru_cache(maxsize=1)
def _model(file: OnnxFile) -> FieldModel:
    return FieldModel(file, threads=1)


def _sighted(image: Image.Image, frame: FrameToSurvey, finder: Finder) -> Sighted:
    edges = as_edges(frame.marked)
    scores = np.full(len(edges), np.nan)
    if not frame.is_complete:
        found = finder.find(image, _FAINT * finder.threshold)
        marked = [at for at, _, _ in overlapping(found.edges, edges, SAME_INSECT)]
        edges = np.vstack([edges, np.delete(found.edges, marked, axis=0).round(1)])
        scores = np.concatenate([scores, np.delete(found.scores, marked)])
    crops = [
        None if score < finder.threshold else _packed(cut(image, Box(*box)))
        for box, score in zip(edges.tolist(), scores.tolist(), strict=True)
    ]
    return Sighted(edges, scores, looks_of(image, edges), crops)


def _packed(crop: Image.Image) -> StoredPhoto:
    crop = at_most(crop, _CROP_SIDE)
    return StoredPhoto(encode_whole(crop), (0, 0, *crop.size))


def _name(model: FieldModel, pictures: Sequence[StoredPhoto]) -> Name:
    """From the first of one insect's pictures and, while that is not sure, from the others too."""
    answers = []
    for picture in pictures:
        answers.append(model.run(pixels.from_store(picture, model.size)))
        shares, unknown = (np.mean(column, axis=0) for column in zip(*answers, strict=True))
        is_unknown = bool(unknown > 0.5)
        if sure := bool(is_sure(shares, is_unknown, model.sure_from)):
            break
    return Name(model.classes[shares.argmax()], float(shares.max()), sure, is_unknown)
