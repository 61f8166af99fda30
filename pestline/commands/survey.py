"""What the network saw: counts, surveying again, and alerts on their way to Airflow."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

Since = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="From this date on, as 2025-06-01."),
]
OneDevice = Annotated[str | None, typer.Option(metavar="D", help="Only this device.")]


@app.command()
def counts(
    since: Since = None,
    device: OneDevice = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each.")] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write counts.csv and sightings.csv there.")
    ] = None,
) -> None:
    """Show how many individuals first appeared, by date, device and label."""
    from pipeline.releases.export.spreadsheets import export_counts
    from pipeline.sightings.counts import chosen, count, json_lines, table_lines
    from pipeline.sightings.individuals import Census
    from pipeline.workspace.paths import Workspace

    workspace, first = Workspace.find(), since.date() if since else None
    census = Census.load(workspace)
    files = chosen(census.survey.used_files, first, device)
    table = count(census, files)
    if csv:
        typer.echo(export_counts(workspace, census, files, table, csv), err=as_json)
    if as_json or not csv:
        typer.echo("".join(json_lines(table) if as_json else table_lines(table)), nl=False)


@app.command()
def resurvey(since: Since = None, device: OneDevice = None) -> None:
    """Count again with today's finder and model. Curators' labels stay."""
    from pestline.night.steps import survey_again
    from pipeline.workspace.paths import Workspace

    workspace = Workspace.find()
    survey_again(workspace, since.date() if since else None, device)
    typer.echo(f"The counts are renewed. The report: {workspace.latest_report}")


@app.command(hidden=True)
def unsent(notifier: str) -> None:
    """Print the alerts that a notifier has not had, as one message. Airflow calls this."""
    import json

    from pipeline.workspace.paths import Workspace
    from quality.report.notice import notice_for

    typer.echo(json.dumps(notice_for(Workspace.find(), notifier)))


@app.command(hidden=True)
def sent(notifier: str, ids: list[str]) -> None:
    """Note that a notifier has had these alerts. Airflow calls this."""
    from pipeline.sightings.notices import mark_sent
    from pipeline.workspace.paths import Workspace

    mark_sent(Workspace.find(), notifier, ids)
