"""The part of a model's `model.json` that a release records. `training` adds the rest."""

from pydantic import Field

from pipeline.formats.json_file import JsonFile

RECORD = "model.json"


class ModelSummary(JsonFile):
    id: str  # A hash of all that the model was trained from.
    classes: list[str]
    metrics: dict[str, float] = Field(default={})  # Added on promotion.
    data_release: str | None = None  # So is this, in a model: the data that it learnt from.
