"""The `sources` section of `params.yaml`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from pipeline.params import Section, Settings
from pipeline.sources.layout import check_layout


class Source(Settings):
    uri: str = Field(min_length=1)
    kind: Literal["uploads", "ip102"] = "uploads"
    layout: Annotated[str, AfterValidator(check_layout)] = "{label}"
    # The headers of label tables, where they are not the usual ones.
    columns: dict[Literal["file", "label", "device", "time", "track"], str] = Field(default={})
    licence: str = "not stated"


class Sources(Section):
    section = "sources"
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Source]

    @property
    def named(self) -> dict[str, Source]:
        return dict(sorted(self.__pydantic_extra__.items()))
