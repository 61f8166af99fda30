"""The folder of a finder, and the `model.json` that describes it."""

from pathlib import Path
from typing import Any, Self

from pipeline.dataset.model_summary import RECORD, ModelSummary
from pipeline.workspace.outputs import OutputWriter
from training.field.levels import Levels
from training.files import FIELD_FINDER, FINDER_WEIGHTS

FILES = [
    FINDER_WEIGHTS,
    FIELD_FINDER,
    RECORD,
]  # Until the last is written, the work is still to do.


class FinderRecord(ModelSummary):
    params: dict[str, Any]
    version: int  # Of the `train-finder` stage. Only a finder of the same one is trained on from.
    levels: Levels
    threshold: float
    steps: int
    started_from: str | None  # The id of an earlier finder.
    boxes: int
    learnt: list[str]  # The stamps of the frames that it and those before it were trained on.
    erased: int = 0  # The boxed frames that had been erased before the first of them.

    @classmethod
    def in_folder(cls, folder: Path) -> Self | None:
        return cls.find(folder / RECORD)


def copy_finder(folder: Path, output: OutputWriter, record: FinderRecord | None = None) -> None:
    for name in FILES:
        own = record.to_bytes() if record and name == RECORD else (folder / name).read_bytes()
        output.write(name, own)
