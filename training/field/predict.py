"""`pestline predict`: the field model on files and folders."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipeline.dataset.taxonomy import Taxonomy
from pipeline.formats.prose import shown
from training.field.classifier import FieldModel, Prediction
from training.field.files import Files


def prediction_lines(
    model_file: Path, taxonomy: Taxonomy, paths: Sequence[str], as_json: bool
) -> Iterator[str]:
    files, line = Files(paths), _as_json if as_json else _in_words
    model = FieldModel(model_file, files.threads)
    return files.each(lambda file, data: line(file, model.predict(data, taxonomy)))


def _as_json(file: str, prediction: Prediction) -> str:
    return json.dumps({"path": file} | prediction.model_dump())


def _in_words(file: str, prediction: Prediction) -> str:
    guess = f"{prediction.label} ({prediction.confidence:.0%})"
    return f"{shown(file)}: {f'unknown; nearest is {guess}' if prediction.unknown else guess}"
