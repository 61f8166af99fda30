"""Checks all that people edit before any work starts, so that a typo costs no night's work."""

from typing import Any

from pydantic import Field

from pipeline.dataset.devices import Devices
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.params import (
    DatasetParams,
    IngestParams,
    Section,
    TimeZone,
    WorkersParams,
    read_params,
)
from pipeline.releases.export.network import NetworkParams
from pipeline.sources.params import Sources
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import check_format
from quality.gate.params import ValidateParams
from training.finder.params import FinderParams
from training.params import TrainParams


class ScheduleParams(Section):
    """The DAGs read this section themselves, as they cannot import pestline."""

    section = "schedule"
    cron: str = Field(default="0 2 * * *", pattern=r"^(@\w+|\S+( +\S+){4})$")
    timezone: TimeZone = "UTC"
    approve_promotions: bool = False
    task_timeout_hours: float = Field(default=12, gt=0)
    notifiers: dict[str, dict[str, Any]] = Field(default={})  # Arguments, by import path.


_SECTIONS: tuple[type[Section], ...] = (
    Sources,
    WorkersParams,
    IngestParams,
    DatasetParams,
    ValidateParams,
    TrainParams,
    FinderParams,
    ScheduleParams,
    NetworkParams,
)


def check_settings(workspace: Workspace) -> None:
    check_format(workspace)
    sections = {section.section: section for section in _SECTIONS}
    for name, values in read_params(workspace).items():
        if name not in sections:
            raise PestlineError(
                f"params.yaml: `{name}` is not a section; the sections are {', '.join(sections)}."
            )
        sections[name].parse(values or {})
    Taxonomy.load(workspace.taxonomy)
    Devices.load(workspace.devices)
