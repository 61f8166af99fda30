"""The commands that use a model, or change which one is used."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

ModelFile = Annotated[
    Path | None,
    typer.Option(help="An exported model.onnx. By default, this workspace's model."),
]
FinderFile = Annotated[
    Path | None,
    typer.Option(help="The ONNX file from models/finder. By default, this workspace's finder."),
]


@app.command()
def predict(
    paths: Annotated[list[str], typer.Argument(help="Photos and folders of them, also in s3://.")],
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each photo.")] = False,
    model: ModelFile = None,
) -> None:
    """Name the pest in each photo."""
    from pipeline.dataset.taxonomy import Taxonomy
    from pipeline.workspace.paths import Workspace
    from training.field.predict import prediction_lines
    from training.files import FIELD_MODEL

    model = model or Workspace.find().current / FIELD_MODEL
    workspace = Workspace.here()
    taxonomy = Taxonomy.load(workspace.taxonomy) if workspace else Taxonomy()
    for line in prediction_lines(model, taxonomy, paths, as_json):
        typer.echo(line)


@app.command()
def detect(
    paths: Annotated[list[str], typer.Argument(help="Frames and folders of them, also in s3://.")],
    as_json: Annotated[bool, typer.Option("--json", help="A JSON line for each frame.")] = False,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save each frame there, with its boxes drawn."),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0.01, max=1, help="By default, the threshold that the finder chose."),
    ] = None,
    finder: FinderFile = None,
    model: ModelFile = None,
) -> None:
    """Find the insects in each frame, and name them if there is a model.

    Where no finder has been trained, also outside a workspace, it finds them by their contrast.
    """
    from pipeline.dataset.taxonomy import Taxonomy
    from pipeline.workspace.paths import Workspace
    from training.field.detect import Detection, detection_lines
    from training.field.insects import current_finder, current_model

    taxonomy = Taxonomy()
    if workspace := Workspace.here():
        taxonomy = Taxonomy.load(workspace.taxonomy)
        finder, model = finder or current_finder(workspace), model or current_model(workspace)
    detection = Detection(finder, model, taxonomy, min_score, draw)
    for line in detection_lines(detection, paths, as_json):
        typer.echo(line)


@app.command()
def score(
    folder: Annotated[Path, typer.Argument(help="Photos, labelled as uploads are.")],
) -> None:
    """Score the current model on a labelled folder, apart from the photos that it learnt from."""
    from pipeline.workspace.lock import hold
    from pipeline.workspace.paths import Workspace
    from training.scoring.folder import score_folder

    workspace = Workspace.find()
    with hold(workspace):
        typer.echo("\n".join(score_folder(workspace, folder)))


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a token in PESTLINE_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    model: ModelFile = None,
    finder: FinderFile = None,
) -> None:
    """Answer photos and frames over HTTP with the current model and finder, until Ctrl-C."""
    from pestline.service.app import run_service
    from pipeline.workspace.paths import Workspace
    from training.field.adviser import Adviser

    workspace = Workspace.here() if model or finder else Workspace.find()
    run_service(Adviser(workspace, model, finder), host, port)


@app.command()
def rollback(
    version: Annotated[
        str | None,
        typer.Argument(help="Such as model-v3 or finder-v2. By default, the one before this one."),
    ] = None,
    finder: Annotated[bool, typer.Option("--finder", help="The finder, not the model.")] = False,
    lift: Annotated[bool, typer.Option("--lift", help="Let new ones be promoted again.")] = False,
) -> None:
    """Go back to an earlier model or finder, and keep it until the rollback is lifted."""
    from pestline.night.runner import Runner
    from pestline.night.stages import reproduce
    from pipeline.releases.lines import FINDER, MODEL
    from pipeline.releases.release import release_trained
    from pipeline.workspace.lock import hold
    from pipeline.workspace.paths import Workspace
    from training.registry.rollback import Rollback, roll_back

    if lift and version:
        raise typer.BadParameter("give a version or --lift, not both")
    line = FINDER if finder or (version or "").startswith(FINDER.kind) else MODEL
    workspace = Workspace.find()
    with hold(workspace), Runner() as runner:
        if lift:
            Rollback().save(workspace, line)
            typer.echo(f"No rollback holds the {line.kind} now, so the next run may promote one.")
        else:
            roll_back(workspace, line, version)
            reproduce(workspace, line.stages[-1], runner)
            release_trained(workspace, line)


@app.command()
def promote() -> None:
    """Promote the candidate that the last night refused."""
    from pestline.night.runner import Runner
    from pestline.night.stages import reproduce
    from pipeline.releases.lines import MODEL
    from pipeline.releases.release import release_trained
    from pipeline.workspace.lock import hold
    from pipeline.workspace.paths import Workspace
    from training.registry.rollback import overrule

    workspace = Workspace.find()
    with hold(workspace), Runner() as runner:
        overrule(workspace)
        reproduce(workspace, MODEL.stages[-1], runner)
        release_trained(workspace, MODEL)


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
    from training.params import TrainParams
    from training.preflight import pinned
    from training.scoring.compare import PEERS, compare_models

    workspace = Workspace.find()
    with hold(workspace):
        own = pinned(workspace, TrainParams.load(workspace))
        typer.echo(compare_models(workspace, own, backbone or PEERS))
