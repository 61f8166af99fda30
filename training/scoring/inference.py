"""Running a model on unaugmented photos."""

import statistics
import timeit

import pandas as pd
import torch

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.photos.stored import StoredPhoto
from pipeline.workspace.paths import Workspace
from training.data.examples import examples
from training.field import pixels
from training.model.fpnt import Answers, Fpnt
from training.scoring.scores import Guesses


@torch.no_grad()
def predict(workspace: Workspace, model: Fpnt, photos: pd.DataFrame) -> Answers:
    batches = examples(workspace, model.eval(), photos).features()
    return Answers.joined(model.head.answer(model.head.describe(batch)) for batch in batches)


def guess(workspace: Workspace, model: Fpnt, photos: pd.DataFrame) -> Guesses:
    """A model of any age on today's photos, in the class names of today."""
    guesses = Guesses(model.classes, predict(workspace, model, photos).probabilities.numpy())
    return guesses.in_todays_names(Taxonomy.load(workspace.taxonomy), list(photos.label.unique()))


@torch.no_grad()
def milliseconds_a_photo(model: Fpnt, photo: StoredPhoto) -> float:
    """The median time in eager PyTorch, one photo at a time, without decoding."""
    square = torch.tensor(pixels.from_store(photo, model.design.size))
    inputs = square.to(model.backbone.device).permute(2, 0, 1)[None].float()
    times = timeit.repeat(lambda: model.answer(inputs).probabilities.cpu(), number=1, repeat=5)
    return round(1000 * statistics.median(times), 1)
