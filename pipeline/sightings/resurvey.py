"""`.pestline/resurvey.json`: the wish to survey files again. It outlasts a run that is killed."""

from datetime import date

import pandas as pd

from pipeline.errors import PestlineError
from pipeline.formats.json_file import JsonFile
from pipeline.sightings.counts import chosen
from pipeline.sightings.tables import Survey
from pipeline.workspace.paths import Workspace


class Resurvey(JsonFile):
    last_part: int  # The files of later parts have been done.
    since: date | None
    device: str | None

    def photos(self, files: pd.DataFrame) -> pd.Index:
        own = chosen(files[files.part <= self.last_part], self.since, None)
        return own.index[own.device == self.device] if self.device else own.index


def request_resurvey(workspace: Workspace, since: date | None, device: str | None) -> None:
    survey = Survey.load(workspace)
    request = Resurvey(last_part=max(survey.parts, default=0), since=since, device=device)
    if chosen(survey.used_files, since, device).empty:
        raise PestlineError("No such files have been surveyed: `pestline counts` shows which have.")
    workspace.write(workspace.resurvey, request.to_bytes())
