"""The model card: `README.md` in `models/current`."""

from collections.abc import Iterable

import pandas as pd

from pipeline.dataset.evaluation import Evaluation
from pipeline.dataset.manifest import Status
from pipeline.formats.markdown import escaped
from training.model.design import Design
from training.registry.record import ModelRecord

_SCORES = {
    "top1": "Top-1",
    "top5": "Top-5",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "macro_f1": "Macro F1",
}


def model_card(
    record: ModelRecord, design: Design, evaluation: Evaluation, photos: pd.DataFrame
) -> str:
    release = f"{record.data_release}, " if record.data_release else ""
    sections = {
        f"# FPNT model {record.id}": (
            f"It tells {len(record.classes)} classes of insect apart, and has "
            f"{record.parameters / 1e6:.1f} M parameters. pestline trained it on "
            f"{record.train_photos:,} photos, and stopped and calibrated it on "
            f"{record.val_photos:,} more.\n\n"
            f"Data release: {release}manifest `{record.manifest}`."
        ),
        "## Scores": _scores(evaluation),
        "## Classes": _classes(record, evaluation, photos),
        "## Limits": _limits(evaluation, photos),
        "## In the field": _field(record),
        "## Licences": _licences(record, design, photos),
        "## Parameters": _table(["`train.`", "Value"], record.params.items()),
    }
    return "\n".join(f"{title}\n\n{text}\n" for title, text in sections.items())


def _scores(evaluation: Evaluation) -> str:
    own, baseline = dict(evaluation.candidate.scores), dict(evaluation.baseline.scores)
    rows = [(title, own[name], baseline[name]) for name, title in _SCORES.items()]
    error = evaluation.candidate.calibration.error
    text = (
        f"On {evaluation.photos:,} test photos, with 95% intervals from a bootstrap over their "
        f"{evaluation.groups:,} groups. Confidence differs from accuracy by {error:.1%} "
        f"on average. It is {evaluation.sure}."
    )
    if held_out := evaluation.candidate.held_out:
        text += (
            f" On the {held_out.photos:,} photos of held-out devices, top-1 is "
            f"{held_out.scores.top1}."
        )
    return f"{text}\n\n{_table(['Score', 'This model', 'Logistic regression'], rows)}"


def _classes(record: ModelRecord, evaluation: Evaluation, photos: pd.DataFrame) -> str:
    trained = photos.label[photos.split == "train"].value_counts()
    rows = []
    for name in record.classes:
        test, sure = evaluation.candidate.by_class.get(name), evaluation.sure_by_class.get(name)
        scores = (
            (test.photos, f"{test.precision:.0%}", f"{test.recall:.0%}") if test else (0, "", "")
        )
        least = record.sure_from.get(name, 1)
        sureness = f"{least:.0%}" if least < 1 else "never", f"{sure.share:.0%}" if sure else ""
        rows.append((name, trained[name], *scores, *sureness))
    header = ["Class", "Training photos", "Test photos", "Precision", "Recall"]
    return _table([*header, "Sure from", "Answers that are sure"], rows)


def _limits(evaluation: Evaluation, photos: pd.DataFrame) -> str:
    text = (
        "It names one of these classes for any photo. `unknown` marks photos unlike its own, but "
        "misses many insects that resemble a known class."
    )
    waiting = photos.label[photos.status == Status.WAITING].value_counts().sort_index()
    if share := evaluation.unknown.waiting.share:
        text += f" It marks {share:.0%} of the photos of waiting classes."
    if len(waiting):
        table = _table(["Waiting class", "Photos"], waiting.items())
        text += f"\n\nThese classes have too few photos, so it does not know them:\n\n{table}"
    return text


def _field(record: ModelRecord) -> str:
    assert record.export is not None
    text = (
        "`pestline export --format onnx` gives it as one file, in {precision}. int8 keeps "
        "{int8_agreement:.1%} of the variance of the backbone's features."
    )
    if record.export.photos:
        text += (
            " On {photos:,} validation photos, top-1 is {top1:.1%} in PyTorch and "
            "{int8_top1:.1%} in int8."
        )
    return text.format(**record.export.model_dump())


def _licences(record: ModelRecord, design: Design, photos: pd.DataFrame) -> str:
    counts = photos[photos.split.notna()].groupby(["source", "licence"]).size().reset_index()
    rows = [(f"{row[0]}: {row[2]:,} photos", row[1]) for row in counts.to_numpy()]
    if design.pretrained:
        revision = f", revision {design.revision}" if design.revision else ""
        rows.append((f"{design.backbone}: pretrained weights{revision}", record.backbone_licence))
    return _table(["Made from", "Licence"], rows)


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    cells = [header, ["---"] * len(header), *([escaped(str(c)) for c in row] for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
