"""What a benchmark reports. Each benchmark module has `run(data, scratch) -> list[Figure]`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    work: str
    pestline: str
    peer: str = ""
    target: str = ""
    met: bool | None = None  # None where there is no target, or it could not be measured.
