"""Making a workspace and running its nights."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

SKIPPED = 99  # The exit code by which a step tells Airflow that there is nothing to pass on.


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("pestline-demo"),
) -> None:
    """Run a whole night on synthetic insects, in a new workspace."""
    from pestline.demo.uploads import next_steps, prepare_demo
    from pestline.night.runner import Runner
    from pestline.night.steps import run_night
    from pestline.status import describe, read_status

    workspace = prepare_demo(folder)
    with Runner.for_a_night() as runner:
        run_night(workspace, runner)
    typer.echo(f"\n{describe(read_status(workspace))}\n\n{next_steps(workspace)}")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    uploads: Annotated[
        str | None, typer.Option(metavar="URI", help="s3://bucket/prefix, or a folder.")
    ] = None,
    frames: Annotated[
        str | None, typer.Option(metavar="URI", help="The same, for traps' frames and their boxes.")
    ] = None,
    ip102: Annotated[
        str | None, typer.Option(metavar="URI", help="Where IP102 lies, packed or not.")
    ] = None,
    layout: Annotated[
        str | None,
        typer.Option(
            metavar="TEMPLATE",
            help="A file's leading folders, as {device}/{label}. By default {label} for uploads.",
        ),
    ] = None,
    remote: Annotated[
        str | None, typer.Option(metavar="URI", help="Where DVC keeps every release.")
    ] = None,
) -> None:
    """Make a workspace. With no source named, photos go into DIR/uploads."""
    from pipeline.errors import PestlineError
    from pipeline.releases.create import create_workspace
    from pipeline.sources.ip102 import LICENCE
    from pipeline.sources.params import Sources
    from pipeline.sources.preview import preview

    named = {"ip102": {"uri": ip102, "kind": "ip102", "licence": LICENCE}} if ip102 else {}
    laid_out = {"layout": layout} if layout else {}
    if frames:
        named["frames"] = {"uri": frames, "kind": "frames", **laid_out}
    is_bare = not (uploads or named)
    if uploads or is_bare:
        named["uploads"] = {"uri": uploads or str(folder / "uploads"), **laid_out}
    workspace = create_workspace(folder, Sources.parse(named).named, remote)
    if is_bare:
        (folder / "uploads").mkdir(exist_ok=True)

    typer.echo(f"Made a workspace in {workspace.root}.")
    for name, source in Sources.load(workspace).named.items():
        typer.echo(f"\nSource `{name}`, {source.uri}:")
        try:
            lines = [f"{key}  ->  {reading}" for key, reading in preview(workspace, source)]
        except PestlineError as error:
            lines = [f"Warning: {error}"]
        for line in lines or ["no files yet"]:
            typer.echo(f"  {line}")
    if not remote:
        typer.echo("\nThere is no remote, so releases will be kept on this disk only.")
    typer.echo("\nIf a key is read wrongly, change `layout` in params.yaml.")
    typer.echo("Then, in the workspace: pestline run")


@app.command()
def run(
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Stop after this stage.")
    ] = None,
) -> None:
    """Run the night: build and release the data set, retrain, and survey what is new."""
    from pestline.night.runner import Runner
    from pipeline.formats.prose import in_a_row
    from pipeline.workspace.paths import Workspace

    workspace = Workspace.find()
    with Runner.for_a_night() as runner:
        from pestline.night.steps import run_night

        released = run_night(workspace, runner, until).released
    outcome = f"Released {in_a_row(released)}." if released else "Nothing was released."
    typer.echo(f"{outcome} The report: {workspace.latest_report}")


@app.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show alerts, the last run, the releases, and the photos by status and class."""
    import json

    from pestline.status import describe, read_status
    from pipeline.workspace.paths import Workspace

    facts = read_status(Workspace.find())
    typer.echo(json.dumps(facts, indent=2) if as_json else describe(facts))


@app.command()
def accept() -> None:
    """Accept the files that are unreadable now, so that they no longer fail the gate."""
    from pipeline.dataset.accepted import accept_unreadable
    from pipeline.workspace.paths import Workspace

    count = accept_unreadable(Workspace.find())
    typer.echo(f"Accepted {count:,} unreadable files. Go on with `pestline run`.")


@app.command()
def airflow(
    port: Annotated[int, typer.Option(help="The port on 127.0.0.1.")] = 8080,
    copy_dags: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only copy the DAGs, for another Airflow.")
    ] = None,
) -> None:
    """Start a local Airflow that runs this workspace every night. Ctrl-C stops it."""
    from pestline.night import local_airflow
    from pipeline.workspace.paths import Workspace

    if copy_dags:
        typer.echo(f"Wrote {local_airflow.copy_dags(copy_dags)}.")
    else:
        local_airflow.serve(Workspace.find(), port)


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage. This is what dvc.yaml calls."""
    from pestline.night.stages import run_stage
    from pipeline.workspace.paths import Workspace

    run_stage(Workspace(Path.cwd()), name)  # DVC's own folder, which may be an experiment's.


@app.command(hidden=True)
def step(name: str, owner: Annotated[str, typer.Option()], data: str | None = None) -> None:
    """Take one step of a night, on the release --data if given. This is what Airflow calls."""
    from pestline.night.steps import scheduled_step
    from pipeline.workspace.paths import Workspace

    outcome = scheduled_step(Workspace.find(), name, owner, data)
    if outcome is None:
        raise typer.Exit(SKIPPED)
    typer.echo(outcome)
