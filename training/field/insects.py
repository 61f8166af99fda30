"""The insects in a frame: a finder gives the boxes, and the model names each one's crop."""

from pathlib import Path

from PIL import Image
from pydantic import BaseModel, Field

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.photos.boxes import Box, cut
from pipeline.releases.history import ReleaseKind, latest
from pipeline.workspace.paths import Workspace
from training.field import pixels
from training.field.classifier import FieldModel
from training.field.contrast import ContrastFinder
from training.field.finder import TrainedFinder
from training.field.found import Finder
from training.field.onnx_file import OnnxFile
from training.files import FIELD_FINDER, FIELD_MODEL


class Insect(BaseModel):
    box: tuple[float, float, float, float] = Field(
        description="Left, top, right and bottom, in the pixels of the upright frame."
    )
    score: float = Field(description="How sure the finder is that this is an insect.")
    label: str | None = Field(default=None, description="Null if not identified.")
    confidence: float | None = Field(default=None, description="The label's probability.")
    unknown: bool = Field(default=False, description="It is unlike all that the model knows.")


class Insects(BaseModel):
    insects: list[Insect] = Field(description="The surest first.")
    finder: str = Field(description="The id of the trained finder, or `contrast`.")
    model: str | None = Field(description="The id of the model that named them, if there is one.")


def insects_in(
    frame: Image.Image,
    finder: Finder,
    model: FieldModel | None,
    taxonomy: Taxonomy,
    least_score: float | None = None,
) -> Insects:
    found = finder.find(frame, finder.threshold if least_score is None else least_score)
    insects = []
    for edges, score in zip(found.edges.round(1).tolist(), found.scores.tolist(), strict=True):
        insect = Insect(box=edges, score=round(score, 4))
        if model:
            square = pixels.square(cut(frame, Box(*edges)), model.size)
            named = model.predict_square(square, taxonomy)
            insect.unknown = named.unknown
            if not named.unknown:
                insect.label, insect.confidence = named.label, named.confidence
        insects.append(insect)
    return Insects(insects=insects, finder=finder.id, model=model.id if model else None)


def load_finder(file: Path | OnnxFile | None, threads: int = 0) -> Finder:
    return TrainedFinder(file, threads) if file else ContrastFinder()


def current_finder(workspace: Workspace) -> Path | None:
    return _unless_lost(workspace, workspace.finder / FIELD_FINDER, "finder")


def current_model(workspace: Workspace) -> Path | None:
    return _unless_lost(workspace, workspace.current / FIELD_MODEL, "model")


def _unless_lost(workspace: Workspace, path: Path, kind: ReleaseKind) -> Path | None:
    """None if there has never been one. A fresh clone must not quietly count by contrast."""
    if path.exists():
        return path
    if release := latest(workspace, kind):
        raise PestlineError(
            f"{workspace.relative(path)} of {release.tag} is missing: restore it with `dvc pull`."
        )
    return None
