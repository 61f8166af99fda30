"""`.pestline/review/queues.json`: what `status` and the report say of the review."""

from pydantic import BaseModel, Field

from pipeline.formats.json_file import JsonFile


class LabelNoise(BaseModel):
    reviewed: int
    wrong: int
    low: float  # The 95% interval of the share that is wrong.
    high: float


class QueueSizes(JsonFile):
    queues: dict[str, int] = Field(default={})  # Open cases, by the queue's title.
    label_noise: LabelNoise | None = None
