"""From tables to the manifest. Given its own result as `earlier`, it gives that result again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import pandas as pd

from pipeline.assemble.crops import (
    counted_boxes,
    crop_files,
    final_boxes,
    repeated_crops,
    with_faults,
)
from pipeline.assemble.groups import group_photos
from pipeline.assemble.labels import class_names, pooled_labels
from pipeline.assemble.splits import bound_splits, given_splits, held_out, release_with_frames
from pipeline.dataset.copies import choose_copies
from pipeline.dataset.decisions import Decision, Settled, set_apart, settle
from pipeline.dataset.manifest import (
    HELD_OUT,
    MANIFEST,
    UNCLEAR,
    UNFETCHED,
    Status,
    one_row_a_photo,
    released_classes,
)
from pipeline.dataset.taxonomy import Taxonomy, class_key, closest_class
from pipeline.params import DatasetParams
from pipeline.photos import flags
from pipeline.photos.boxes import Box
from pipeline.sources.capture.visits import joined, timed_frames, visit_pairs
from pipeline.store.boxed import Boxed
from pipeline.store.records import Kind

_PIXEL_COLUMNS = ["original_width", "original_height", "width", "height", "checksum"]
_CLASSES_TO_SUGGEST = 300  # The largest. A wrong layout can make thousands.


@dataclass(frozen=True)
class Evidence:
    files: pd.DataFrame  # See `describe_files`.
    photos: pd.DataFrame  # See `describe_photos`.
    links: pd.DataFrame
    taxonomy: Taxonomy
    decisions: Sequence[Decision]
    earlier: pd.DataFrame  # The last manifest that passed the gate.
    rules_have_changed: bool = False  # Since it did.
    boxed: Boxed = field(default_factory=Boxed)
    crops: pd.DataFrame = field(default_factory=pd.DataFrame)  # See `Store.crops`.


def build_manifest(evidence: Evidence, params: DatasetParams) -> pd.DataFrame:
    files = evidence.files[evidence.files.kind == Kind.PHOTO]
    earlier = one_row_a_photo(evidence.earlier)
    photos, links = evidence.photos, evidence.links
    links = links[links.a.isin(photos.index) & links.b.isin(photos.index)]

    copy_of = choose_copies(photos, links, evidence.decisions, earlier)
    photos["copy_of"] = pd.Series(copy_of, dtype="str")
    photos["kept"] = photos.copy_of.fillna(photos.index.to_series())
    files = files.assign(kept=files.id.map(photos.kept), is_first=_first_files(files, earlier))
    photos["group"] = group_photos(photos.index, pd.concat([links, *_relatives(files, params)]))

    photos = photos.join(given_splits(files))
    photos["is_held_out"] = photos.kept.isin(held_out(files, params.test_devices))
    photos.loc[photos.is_held_out, ["given", "may_fill"]] = "test", None
    photos["is_frame"] = photos.kept.isin(files.kept[files.is_frame])

    boxes = counted_boxes(evidence.boxed, photos)
    files, photos = _with_crops(files, photos, boxes, evidence, earlier)
    copy_of = photos.copy_of.dropna().to_dict()
    photos = photos.assign(
        unusable=_unusable(photos),
        earlier_split=earlier.split,
        is_boxed=photos.index.isin(photos.kept[list(boxes)]),
    )

    own_labels = files.labels.set_axis(files.id).sort_index()
    settled = settle(evidence.decisions, copy_of, lambda id_: chain(*own_labels.loc[id_:id_]))
    spellings = chain(chain.from_iterable(files.labels), settled.labels.values())
    uncut = (box.label for own in boxes.values() for box in own if box.label)
    names = class_names(
        chain(spellings, uncut), evidence.taxonomy, earlier.label.value_counts(ascending=True).index
    )
    photos = _labelled(photos, files, settled, names)
    photos = _with_statuses(photos, settled, evidence, params)

    rows = _photo_rows(files, photos.assign(boxes=final_boxes(boxes, photos, names)), names)
    others = with_faults(evidence.files[evidence.files.kind != Kind.PHOTO], evidence.boxed)
    return pd.concat([rows, _other_rows(others)]).sort_index().reindex(columns=MANIFEST.names)


def _with_crops(
    files: pd.DataFrame,
    photos: pd.DataFrame,
    boxes: dict[str, list[Box]],
    evidence: Evidence,
    earlier: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    photos = photos.assign(crop_of=pd.Series(dtype="str"))
    cut = crop_files(files, boxes, evidence.boxed, evidence.crops.index)
    if cut.empty:
        return files, photos
    inherited = ["group", "given", "may_fill", "is_held_out"]
    frames = photos.loc[photos.kept[cut.crop_of], inherited].set_axis(cut.id)
    crops = evidence.crops.loc[cut.id].assign(
        **frames, crop_of=cut.crop_of.to_numpy(), is_frame=False
    )

    seen = files[files.is_first & files.id.isin(boxes)].sort_values(["time", "key"])
    shape = photos.loc[seen.id, ["group", "original_width", "original_height"]]
    seen = seen.assign(view=list(zip(seen.device.fillna(""), *shape.to_numpy().T, strict=True)))
    classes = [class_key(evidence.taxonomy.taxon(label).name) for (label,) in cut.labels]
    stays = {*earlier.index[earlier.split.notna()], *set_apart(evidence.decisions)}
    repeats = repeated_crops(seen, boxes, crops.assign(label=classes), stays)
    crops["copy_of"] = pd.Series(repeats, dtype="str")
    crops["kept"] = crops.copy_of.fillna(crops.index.to_series())
    cut = cut.assign(kept=cut.id.map(crops.kept)).drop(columns="crop_of")
    cut.index += len(evidence.files)
    return pd.concat([files, cut]), pd.concat([photos, crops])


def _unusable(photos: pd.DataFrame) -> pd.Series:
    """An empty sheet is a frame with no insects, and a small insect makes a small crop."""
    whole, is_crop = photos[~photos.is_frame], photos.crop_of.notna()
    return pd.Series(flags.rejections(whole, may_be_tiny=photos.index[is_crop]), dtype="str")


def _first_files(files: pd.DataFrame, earlier: pd.DataFrame) -> pd.Series:
    """Of files with the same bytes, one stands for the photo: the one that did before, if any."""
    before = earlier[["source", "key"]].reindex(files.id).set_axis(files.index)
    is_new = (files.source != before.source) | (files.key != before.key)
    return ~files.id[is_new.sort_values(kind="stable").index].duplicated()


def _relatives(files: pd.DataFrame, params: DatasetParams) -> list[pd.DataFrame]:
    """The pairs that visits and tracks make. A kept photo's own file is the first to time it."""
    files = files.assign(is_kept=files.is_first & (files.id == files.kept), id=files.kept)
    files = files.sort_values(["is_kept", "time"], ascending=[False, True])
    gap, tracked = params.visit_gap_minutes, files.dropna(subset="track")
    return [visit_pairs(timed_frames(files, gap), gap), joined(tracked.id, tracked.track)]


def _labelled(
    photos: pd.DataFrame, files: pd.DataFrame, settled: Settled, names: dict[str, str]
) -> pd.DataFrame:
    pooled = pooled_labels(files, settled.labels, names)
    agreed = {photo: min(labels) for photo, labels in pooled.items() if len(labels) == 1}
    conflicts = {
        photo: "labelled as " + " and as ".join(f"'{label}'" for label in sorted(labels))
        for photo, labels in pooled.items()
        if len(labels) > 1
    }
    return photos.assign(
        label=photos.kept.map(agreed).astype("str").mask(photos.is_frame),
        conflict=pd.Series(conflicts, dtype="str"),
        decided=photos.kept.isin(settled.decided),
        doubt=files.doubt[files.is_present].groupby(files.kept).first(),
    )


def _with_statuses(
    photos: pd.DataFrame, settled: Settled, evidence: Evidence, params: DatasetParams
) -> pd.DataFrame:
    status = pd.Series(index=photos.index, dtype="str")
    reason = status.copy()

    def set_aside(new: Status, where: pd.Series, why: str | pd.Series) -> None:
        """The first reason to leave a photo out is the one that it gets."""
        where = where & status.isna()
        status[where] = new.value
        reason[where] = why if isinstance(why, str) else why[where]

    rejected_by = pd.Series(settled.rejected_by, dtype="str").reindex(photos.index)
    unusable = photos.unusable.notna() & ~photos.index.isin(settled.restored)
    inactive = photos.label.isin(
        [taxon.name for taxon in evidence.taxonomy.taxa if not taxon.active]
    )
    bound, own = bound_splits(photos)
    is_barred = photos.is_held_out & (bound != "test")
    outranked = (own.notna() & (own != bound)) | is_barred
    no_label = photos.doubt.fillna("no folder, table or curator labels it")

    with_frame = photos.crop_of.map(photos.kept).map(rejected_by).astype("str")
    is_copy, retired = photos.copy_of.notna(), "its group turned out to have photos in " + bound
    retired = retired.mask(is_barred, "its device is held out, but its group is in " + bound)

    set_aside(
        Status.COPY,
        is_copy & photos.crop_of.notna(),
        "the same insect, in the same place, as a kept crop",
    )
    set_aside(Status.COPY, is_copy, "the same photograph as a kept one")
    set_aside(Status.REJECTED, rejected_by.notna(), "rejected by " + rejected_by)
    set_aside(Status.REJECTED, with_frame.notna(), "its frame was rejected by " + with_frame)
    set_aside(Status.REJECTED, unusable, photos.unusable)
    set_aside(Status.RETIRED, photos.is_boxed & photos.is_frame & outranked, retired)
    set_aside(Status.FRAME, photos.is_frame & photos.is_boxed, "it has boxes, for the finder")
    set_aside(Status.FRAME, photos.is_frame, "it has no boxes")
    set_aside(Status.CONFLICT, photos.conflict.notna(), photos.doubt.fillna(photos.conflict))
    set_aside(Status.UNLABELLED, photos.label.isna(), no_label)
    set_aside(Status.IGNORED, inactive, "its class is inactive in taxonomy.csv")
    set_aside(Status.RETIRED, outranked, retired)

    usable = photos.assign(bound=bound)[status.isna()]
    released = released_classes(evidence.earlier, evidence.taxonomy)
    if evidence.rules_have_changed:  # Nobody is to blame for a class that is now too small.
        counts = usable.label.value_counts()
        released &= set(counts.index[counts >= params.min_per_class])
    frames = photos.assign(bound=bound)[photos.is_boxed & (status == Status.FRAME)]
    # A close-up and its crop are one insect.
    is_cropped = usable.index.isin(photos.kept[usable.crop_of.dropna()])
    usable["counts"] = ~(is_cropped | usable.is_held_out)
    splits, waiting = release_with_frames(usable, frames, released, params.min_per_class)
    largest = usable.label.value_counts().sort_index().nlargest(_CLASSES_TO_SUGGEST).index.tolist()
    for label in waiting:
        if close := closest_class(label, largest):
            waiting[label] += f"; if this is '{close}', make it a synonym of that in taxonomy.csv"
    set_aside(Status.WAITING, photos.label.isin(waiting), photos.label.map(waiting).astype("str"))
    return photos.assign(
        status=status.fillna(Status.INCLUDED.value),
        reason=reason,
        split=photos.earlier_split.fillna(splits),
    )


def _photo_rows(files: pd.DataFrame, photos: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    columns = [
        "status",
        "reason",
        "copy_of",
        "group",
        "label",
        "split",
        "decided",
        "crop_of",
        "boxes",
    ]
    columns += _PIXEL_COLUMNS
    rows = files.drop(columns="reason").join(photos[columns], on="id")
    again = ~rows.is_first & rows.copy_of.isna()
    rows.loc[again, ["status", "reason"]] = Status.COPY.value, "the same bytes as a kept file"
    rows.loc[again, "copy_of"] = rows.id[again]
    rows.loc[~rows.is_first, ["split", "boxes"]] = None
    given = {labels: {names[x] for x in labels} for labels in set(files.labels)}
    raised = flags.faults(photos).loc[files.id].set_axis(files.index)
    raised = raised.assign(wrong_clock=files.wrong_clock)
    raised[UNCLEAR] = rows.reason == files.id.map(photos.doubt)
    raised[HELD_OUT] = files.id.map(photos.is_held_out)
    return rows.assign(
        given_label=[
            min(given[labels]) if len(given[labels]) == 1 else None for labels in files.labels
        ],
        flags=flags.as_text(raised),
    )


def _other_rows(files: pd.DataFrame) -> pd.DataFrame:
    statuses = {Kind.TABLE: Status.IGNORED, Kind.UNAVAILABLE: Status.UNREADABLE}
    is_unclear = files.doubt.notna() & files.labels.isna()  # A table, not a damaged photo.
    raised = pd.DataFrame({UNCLEAR: is_unclear, UNFETCHED: files.kind == Kind.UNAVAILABLE})
    return files.assign(
        status=files.kind.replace(statuses), decided=False, flags=flags.as_text(raised)
    )
