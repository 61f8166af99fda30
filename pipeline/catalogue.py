"""`data/store/catalogue.json`: the one file of the store that changes."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from pipeline.params import Source

CATALOGUE = "catalogue.json"


class Catalogue(BaseModel):
    format: Literal[1] = 1
    # Runs that brought something and finished. A run that resumes a killed one shares its night.
    nights: int = 0
    # Also the sources that have left `params.yaml`, since their photos stay.
    sources: dict[str, Source] = {}


def read_catalogue(store: Path) -> Catalogue:
    path = store / CATALOGUE
    return Catalogue.model_validate_json(path.read_bytes()) if path.exists() else Catalogue()
