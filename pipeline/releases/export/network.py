"""The `network` section of `params.yaml`: what Camtrap DP asks for, and no photo tells."""

from typing import Literal

from pipeline.params import Section, TimeZone

SamplingDesign = Literal[
    "simpleRandom",
    "systematicRandom",
    "clusteredRandom",
    "experimental",
    "targeted",
    "opportunistic",
]
CaptureMethod = Literal["timeLapse", "activityDetection"]


class NetworkParams(Section):
    section = "network"
    title: str | None = None
    contact: str | None = None  # A person or an organisation.
    sampling_design: SamplingDesign | None = None
    capture_method: CaptureMethod | list[CaptureMethod] | None = None
    timezone: TimeZone | None = None  # Of the devices' clocks, where devices.csv gives none.
