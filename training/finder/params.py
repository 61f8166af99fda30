"""The `finder` section of `params.yaml`."""

from pydantic import Field

from pipeline.params import Section


class FinderParams(Section):
    section = "finder"
    steps: int = Field(default=3600, ge=1)  # Of a first training. A later one takes fewer.
    batch_size: int = Field(default=8, ge=2)
    pretrained: bool = True
    seed: int = Field(default=0, ge=0, lt=2**32)
