"""JSON files with a declared schema and a format version."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from pipeline.errors import PestlineError

NOTHING = b"{}\n"  # DVC requires every output of a stage, also of one that has nothing to say.


class JsonFile(BaseModel):
    """A subclass is one file's schema, for its writer and its readers alike."""

    format: Literal[1] = 1

    @classmethod
    def find(cls, path: Path) -> Self | None:
        """None if there is no such file, or it says nothing."""
        try:
            data = path.read_bytes()
            return None if data == NOTHING else cls.model_validate_json(data)
        except FileNotFoundError:
            return None
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("format",):
                raise newer_format(path) from None
            raise PestlineError(
                f"{path} is damaged: restore it from git or DVC, or delete it if neither keeps it."
            ) from None

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode()


def newer_format(file: Path | str) -> PestlineError:
    return PestlineError(f"{file} has a format that this pestline cannot read: upgrade it.")


def rounded(document: BaseModel) -> bytes:
    """For a file in git, whose history should show only changes that mean something."""
    values = json.loads(document.model_dump_json(), parse_float=lambda text: round(float(text), 4))
    return f"{json.dumps(values, indent=1, ensure_ascii=False)}\n".encode()
