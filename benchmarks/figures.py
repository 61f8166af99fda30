"""What a benchmark reports. Each benchmark module has `run(data, scratch) -> list[Figure]`."""

from collections.abc import Sequence
from dataclasses import dataclass

_HEADER = ("Benchmark", "Work", "pestline", "Beside")


@dataclass(frozen=True)
class Figure:
    work: str
    pestline: str
    peer: str = ""
    target: str = ""
    met: bool | None = None  # None where there is no target, or it could not be measured.


def table(figures: Sequence[tuple[str, Figure]]) -> str:
    """Markdown, from figures with their benchmarks' names, without any column that is empty."""
    rows = [(f"`{name}`", one.work, one.pestline, one.peer) for name, one in figures]
    columns = [column for column in zip(_HEADER, *rows, strict=True) if any(column[1:])]
    header, *lines = (f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
    return "\n".join([header, "|---" * len(columns) + "|", *lines])
