"""`pestline score`: the current model on a labelled folder. It needs no torch."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pipeline.dataset.model_summary import RECORD, ModelSummary
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.errors import PestlineError
from pipeline.formats.prose import and_more, count_of, shown
from pipeline.formats.spreadsheet import write_table
from pipeline.releases.changes import data_of
from pipeline.sources.recognise import recognise
from pipeline.workspace.paths import Workspace
from training.field.classifier import FieldModel, is_sure
from training.files import FIELD_MODEL
from training.scoring import scores
from training.scoring.outside import Acquaintance, read_outside

_COLUMNS = ["key", "label", "predicted", "confidence", "sure", "unknown", "seen"]
_TITLES = {
    Acquaintance.NEW: "New to the model",
    Acquaintance.RELATIVE: "Relatives of photos that it learnt from",
    Acquaintance.TRAINED: "Photos that it learnt from, or their copies",
}
_TO_NAME = 5
_FEWEST_FOR_AN_INTERVAL = 30  # Resampling a few photos would claim too much, such as 100% to 100%.


def score_folder(workspace: Workspace, folder: Path) -> list[str]:
    """Writes a row for each file, and returns a summary."""
    source = recognise(folder)
    if workspace.root.is_relative_to(folder.resolve()):
        raise PestlineError(f"{folder} holds the workspace itself: name a folder of photos.")
    model = FieldModel(workspace.current / FIELD_MODEL, threads=1)
    record = ModelSummary.find(workspace.current / RECORD)
    _, learnt = data_of(workspace, record.data_release if record else None)
    with workspace.scratch() as scratch:
        files = read_outside(workspace, source, learnt, scratch)
        photos = files.dropna(subset="place")
        if photos.label.isna().all():
            raise PestlineError(
                f"{folder} holds no labelled photo: put each class's photos in a folder of its "
                "name, or add a table with the columns `file` and `label`."
            )
        probabilities, unknown = model.run_stored(photos.place)

    guesses = scores.Guesses(model.classes, probabilities)
    taxonomy, labels = Taxonomy.load(workspace.taxonomy), list(photos.label.dropna().unique())
    guesses = guesses.in_todays_names(taxonomy, labels)
    marked = guesses.marked(photos).assign(
        unknown=unknown, sure=is_sure(probabilities, unknown, model.sure_from)
    )
    table = workspace.folder_scores / f"{folder.resolve().name}.csv"
    workspace.write(table, _table(files, marked))
    return [
        f"The model {model.id} on {shown(folder)}:",
        *_scores(marked[marked.label.isin(guesses.classes)].drop_duplicates(["kept", "label"])),
        *_left_out(files, marked, guesses.classes),
        f"{workspace.relative(table)} has a row for each file.",
    ]


def _scores(marked: pd.DataFrame) -> Iterator[str]:
    for seen, title in _TITLES.items():
        own = marked[marked.seen == seen]
        if own.empty:
            yield f"{title}: none."
            continue
        overall = scores.overall(own)
        top1 = overall.top1 if len(own) >= _FEWEST_FOR_AN_INTERVAL else f"{overall.top1.value:.1%}"
        yield (
            f"{title}: {count_of(len(own), 'photo')}, top-1 {top1}, "
            f"top-5 {overall.top5.value:.1%}; {scores.sure_share(own)}."
        )
        if seen != Acquaintance.NEW:
            yield f"  {_some(own.key)}"


def _left_out(files: pd.DataFrame, marked: pd.DataFrame, classes: list[str]) -> Iterator[str]:
    others = marked[marked.label.notna() & ~marked.label.isin(classes)]
    if len(others):
        yield (
            f"Of classes that it does not know: {count_of(len(others), 'photo')}, of which it "
            f"calls {others.unknown.mean():.0%} unknown.\n  {_some(others.label.drop_duplicates())}"
        )
    reasons = {
        "repeat another": marked.dropna(subset="label").duplicated(["kept", "label"]).sum(),
        "have no label": marked.label.isna().sum(),
        "cannot be read": len(files) - len(marked),
    }
    if parts := [f"{count:,} that {reason}" for reason, count in reasons.items() if count]:
        yield f"Files that are not scored: {', '.join(parts)}."


def _some(names: pd.Series) -> str:
    return ", ".join(and_more([shown(name) for name in names[:_TO_NAME]], len(names)))


def _table(files: pd.DataFrame, marked: pd.DataFrame) -> bytes:
    rows = marked.astype({"confidence": float}).round({"confidence": 4}).reindex(files.index)
    rows = rows.assign(key=files.key)[_COLUMNS].assign(fault=files.reason[files.place.isna()])
    return write_table(["file", *rows.columns[1:]], rows.astype(object).fillna("").to_numpy())
