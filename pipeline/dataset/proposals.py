"""`.pestline/review/proposals.json`: the frames most worth correcting, with boxes to start from."""

from pydantic import BaseModel, Field

from pipeline.formats.json_file import JsonFile
from pipeline.photos.boxes import Box


class Proposal(BaseModel):
    id: str  # The frame's. Its picture is at `Workspace.review_frame`.
    stamp: str  # Of the finder and the frame's own boxes: while it holds, so does this proposal.
    boxes: list[Box]
    doubts: int  # Places at which the finder is unsure, or disagrees with the frame's own boxes.
    note: str


class Proposals(JsonFile):
    frames: list[Proposal] = Field(default=[])  # The most useful first.
