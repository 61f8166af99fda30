"""The `sources` section of `params.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from pipeline.params import Section, Settings
from pipeline.sources.layout import check_layout


class Source(Settings):
    uri: str = Field(min_length=1)
    kind: Literal["uploads", "frames", "ip102"] = "uploads"
    layout: Annotated[str, AfterValidator(check_layout)] = "{label}"
    # The headers of label tables, where they are not the usual ones.
    columns: dict[Literal["file", "label", "device", "time", "track"], str] = Field(default={})
    licence: str = "not stated"
    # What boxes were drawn on, where EXIF turns a frame and its annotation does not tell.
    boxes: Literal["upright", "stored"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _frames_have_no_label(cls, values: Any) -> Any:
        is_frames = isinstance(values, dict) and values.get("kind") == "frames"
        return {"layout": "*"} | values if is_frames else values


class Sources(Section):
    section = "sources"
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Source]

    @property
    def named(self) -> dict[str, Source]:
        return dict(sorted(self.__pydantic_extra__.items()))
