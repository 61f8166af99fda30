"""`data/store/catalogue.json`: the one file of the store that changes."""

from pathlib import Path

from pydantic import Field

from pipeline.formats.json_file import JsonFile
from pipeline.sources.params import Source

CATALOGUE = "catalogue.json"


class Catalogue(JsonFile):
    # Runs that brought something and finished. A run that resumes a killed one shares its night.
    nights: int = 0
    # Also the sources that have left `params.yaml`, since their photos stay.
    sources: dict[str, Source] = Field(default={})


def read_catalogue(store: Path) -> Catalogue:
    return Catalogue.find(store / CATALOGUE) or Catalogue()
