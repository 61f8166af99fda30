"""`pestline compare`: the paper's Table 1, on the workspace's own photos."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pipeline.errors import PassingError
from pipeline.progress import log
from pipeline.workspace.paths import Workspace
from training.data.photos import in_split, to_learn_from, validated_photos
from training.fitting.checkpoint import Fitting
from training.fitting.steps import fit_model
from training.params import TrainParams
from training.scoring import plots, scores
from training.scoring.inference import guess, milliseconds_a_photo

PEERS = ("vgg19.tv_in1k", "seresnet50.a1_in1k", "resnet50.a1_in1k", "densenet121.ra_in1k")

# These suit one backbone, and not every other can heed them.
_PEER = {"revision": None, "activation": None, "train_scale": 1, "drop_path": 0, "layer_decay": 1}
_LINEAR = {"experts": 0, "clusters": 0, "anchor_vote": False, "feature_weight": 0}
_SHOWN = {
    "top1": ("Top-1", "{:.1%}"),
    "top1_low": ("from", "{:.1%}"),
    "top1_high": ("to", "{:.1%}"),
    "top5": ("Top-5", "{:.1%}"),
    "macro_f1": ("Macro F1", "{:.1%}"),
    "ms_per_image": ("ms", "{:.0f}"),
    "parameters": ("Parameters", "{:,}"),
}


def compare_models(workspace: Workspace, own: TrainParams, peers: Sequence[str]) -> str:
    """Writes the table and its plot, and returns the table as text. No model is kept."""
    photos = validated_photos(workspace)
    rows, notes = {}, []
    for name, params in _entrants(own, peers).items():
        log.info("compare: training %s", name)
        try:
            rows[name] = _score(workspace, params, photos)
        except PassingError as error:
            notes.append(f"Not run: {name}. {error}")
    if not rows:
        raise PassingError(notes[-1])
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    shown = pd.DataFrame({title: table[c].map(form.format) for c, (title, form) in _SHOWN.items()})
    bars = table[["top1", "macro_f1"]].set_axis(["Top-1", "Macro F1"], axis="columns")
    workspace.write(workspace.comparison / "table.csv", table.round(4).to_csv().encode())
    workspace.write(workspace.comparison / "plot.png", plots.bars(bars, "On the test split"))
    notes.append(f"The table and its plot are in {workspace.relative(workspace.comparison)}.")
    return "\n".join([shown.to_string(index_names=False), "", *notes])


def _entrants(own: TrainParams, peers: Sequence[str]) -> dict[str, TrainParams]:
    """All train as the workspace's own model does. The anchors would hide what each part adds."""
    entrants = {
        f"{peer.partition('.')[0]}, linear": own.but(backbone=peer, **_PEER, **_LINEAR)
        for peer in peers
    }
    plain = own.but(anchor_vote=False)
    entrants |= {
        "FPNT's backbone, linear": own.but(**_LINEAR),
        "FPNT without soft-VLAD or gate": plain.but(clusters=0, gate=False),
        "FPNT without soft-VLAD": plain.but(clusters=0),
        "FPNT without the gate": plain.but(gate=False),
        "FPNT": plain,
    }
    return entrants | ({"FPNT with anchors": own} if own.anchor_vote else {})


def _score(workspace: Workspace, params: TrainParams, photos: pd.DataFrame) -> dict[str, Any]:
    test = in_split(photos, "test")
    with workspace.scratch() as folder:
        model = fit_model(Fitting(workspace, params, *to_learn_from(photos), folder))
    overall = scores.overall(guess(workspace, model, test).marked(test))
    return overall.values() | {
        "top1_low": overall.top1.low,
        "top1_high": overall.top1.high,
        "ms_per_image": milliseconds_a_photo(model, test.place.iloc[0].load()),
        "parameters": model.parameter_count(),
    }
