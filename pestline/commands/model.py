"""The commands that use a model, or change which one is used."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

ModelFile = Annotated[
    Path | None,
    typer.Option(help="An ONNX file from models/current. By default, this workspace's model."),
]


@app.command()
def predict(
    paths: Annotated[list[Path], typer.Argument(help="Photos, and folders of photos.")],
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each photo.")] = False,
    model: ModelFile = None,
) -> None:
    """Name the pest in each photo."""
    from pipeline.workspace.paths import Workspace
    from training.field.predict import prediction_lines
    from training.files import FIELD_MODEL

    for line in prediction_lines(model or Workspace.find().current / FIELD_MODEL, paths, as_json):
        typer.echo(line)


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a token in PESTLINE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
) -> None:
    """Answer photos over HTTP with the current model, until Ctrl-C."""
    from pestline.service.app import run_service
    from pipeline.workspace.paths import Workspace

    run_service(Workspace.find(), host, port)


@app.command()
def rollback(
    version: Annotated[
        str | None, typer.Argument(help="Such as model-v3. By default, the model before this one.")
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Let new models be promoted again.")] = False,
) -> None:
    """Go back to an earlier model, and keep it until the rollback is lifted."""
    from pestline.night.runner import Runner
    from pestline.night.stages import reproduce
    from pipeline.releases.release import release_model
    from pipeline.workspace.lock import hold
    from pipeline.workspace.paths import Workspace
    from training.registry.rollback import Rollback, roll_back

    if lift and version:
        raise typer.BadParameter("give a version or --lift, not both")
    workspace = Workspace.find()
    with hold(workspace), Runner() as runner:
        if lift:
            Rollback().save(workspace)
            typer.echo("No rollback holds now, so the next run may promote its candidate.")
        else:
            roll_back(workspace, version)
            reproduce(workspace, "promote", runner)
            release_model(workspace)


@app.command()
def compare(
    backbone: Annotated[
        list[str] | None,
        typer.Option(help="A timm network to compare with, in place of the paper's. Repeatable."),
    ] = None,
) -> None:
    """Train other networks, and FPNT without its parts, and compare them on your test photos."""
    from pipeline.workspace.lock import hold
    from pipeline.workspace.paths import Workspace
    from training.scoring.compare import PEERS, compare_models

    workspace = Workspace.find()
    with hold(workspace):
        typer.echo(compare_models(workspace, backbone or PEERS))
