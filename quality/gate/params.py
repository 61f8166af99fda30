"""The gate's section of `params.yaml`."""

from pydantic import Field

from pipeline.params import Section


class ValidateParams(Section):
    section = "validate"
    max_unreadable_rise: float = Field(default=0.2, ge=0, le=1)
    silent_days: float = Field(default=3, gt=0)
    max_class_shift: float = Field(default=0.1, ge=0, le=1)
