"""`params.yaml`: how a section is read, and the sections that several stages share."""

from typing import Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError

from pipeline.errors import PestlineError
from pipeline.workspace.paths import Workspace


def read_params(workspace: Workspace) -> dict[str, Any]:
    """The file as DVC reads it: YAML 1.2."""
    try:
        document = YAML(typ="safe", pure=True).load(workspace.params.read_bytes())
    except MarkedYAMLError as error:
        raise PestlineError(
            f"params.yaml: line {error.problem_mark.line + 1} is not YAML ({error.problem}); "
            "indent with spaces, and put quotes around text that starts with `{` or `*`."
        ) from None
    except (OSError, YAMLError) as error:
        raise PestlineError(f"params.yaml cannot be read: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise PestlineError("params.yaml must hold named sections, such as `sources:`.")
    return document


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError("it must be a time zone such as Europe/Copenhagen") from None
    return name


TimeZone = Annotated[str, AfterValidator(known_zone)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Section(Settings):
    """One top-level section of `params.yaml`."""

    section: ClassVar[str]

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        return cls.parse(read_params(workspace).get(cls.section) or {})

    @classmethod
    def parse(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise PestlineError(f"params.yaml: {_explain(cls.section, error)}.") from None


def _explain(section: str, error: ValidationError) -> str:
    fault = error.errors()[0]
    name = ".".join([section, *map(str, fault["loc"])])
    if fault["type"] == "extra_forbidden":
        return f"`{name}` is not a parameter; correct or remove it"
    if fault["type"] == "missing":
        return f"`{name}` is missing; add it"
    message = fault["msg"].removeprefix("Value error, ")
    return f"`{name}` cannot be {fault['input']!r}: {message[0].lower()}{message[1:]}"


class WorkersParams(Section):
    """Where work runs. No result depends on it."""

    section = "workers"
    processes: int | None = Field(default=None, ge=1)
    dask_scheduler: str | None = None


class IngestParams(Section):
    section = "ingest"
    size: int = Field(default=1000, ge=32, le=8000)
    resize: Literal["pad", "fit"] = "pad"
    jpeg_quality: int = Field(default=90, ge=50, le=100)


def _as_names(value: Any) -> Any:
    """One name needs no brackets, and YAML reads the device `07` as a number."""
    names = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [str(name) if type(name) in (int, float) else name for name in names]


class DatasetParams(Section):
    section = "dataset"
    min_per_class: int = Field(default=100, ge=3)
    below_minimum: Literal["wait", "fail"] = "wait"
    visit_gap_minutes: float = Field(default=30, ge=0)
    test_devices: Annotated[tuple[str, ...], BeforeValidator(_as_names)] = ()
