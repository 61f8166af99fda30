"""Chooses frames for curators to correct, and runs the finder on them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pandas as pd
from PIL import Image

from pipeline.dataset.decisions import (
    BOXING,
    Action,
    Decision,
    decided_boxes,
    read_decisions,
    standing,
)
from pipeline.dataset.frames import boxed_photos, boxes_as_text
from pipeline.dataset.manifest import Status, last_passed, one_row_a_photo
from pipeline.dataset.proposals import Proposal, Proposals
from pipeline.errors import PestlineError
from pipeline.photos.boxes import Box, as_edges, overlapping
from pipeline.photos.decode import UnreadablePhotoError, decode
from pipeline.photos.pixels import encode_whole
from pipeline.progress import log
from pipeline.store.index import Store
from pipeline.store.originals import fetch_originals
from pipeline.workspace.lock import file_lock
from pipeline.workspace.paths import Workspace
from training.field.found import Finder
from training.field.insects import current_finder, load_finder

_FRAMES = 20  # About a sitting's work. More move up each night.
_FEWEST = 6  # Frames that have boxes already fill the queue up to this.
_UNSURE = 0.15  # A score this near the threshold.
_SAME_INSECT = 0.2


def propose(workspace: Workspace) -> None:
    with file_lock(workspace, "proposals"):
        manifest, store = last_passed(workspace), Store(workspace.store)
        decisions = read_decisions(workspace)
        frames, begun = (
            choose_frames(manifest, store.photos.first_night, decisions),
            decided_boxes(decisions),
        )
        finder = load_finder(current_finder(workspace))
        stamps = {id_: _stamp(finder, boxes) for id_, boxes in frames.items()}
        before = Proposals.find(workspace.proposals) or Proposals()
        made = {
            one.id: one
            for one in before.frames
            # A frame that a curator has begun keeps its first boxes, to which undoing leads back.
            if (stamps.get(one.id) == one.stamp or (one.id in begun and one.id in frames))
            and workspace.review_frame(one.id).exists()
        }
        for id_, frame in _pictures(workspace, store, [i for i in frames if i not in made]):
            made[id_] = _proposal(id_, frame, finder, frames[id_])
        ranked = sorted(
            made.values(), key=lambda one: (frames[one.id] is not None, -one.doubts, one.id)
        )
        if ranked != before.frames:
            workspace.write(workspace.proposals, Proposals(frames=ranked).to_bytes())
            # An open page may still show the last ones, and the store may yet need a boxed one.
            needed = {
                *made,
                *(one.id for one in before.frames),
                *(begun.keys() - set(store.originals.index)),
            }
            for path in workspace.review_frames.glob("*.jpg"):
                if path.stem not in needed:
                    path.unlink()


def choose_frames(
    manifest: pd.DataFrame, nights: pd.Series, decisions: Sequence[Decision]
) -> dict[str, list[Box] | None]:
    """Each with the boxes that it has. The finder learns most from what it has not been shown.

    So after those that a curator has begun come those without boxes: from groups that have none,
    from each device in turn, and the newest first.
    """
    latest = {one.id: one.action for one in standing(decisions) if one.action in BOXING}
    photos, boxed = one_row_a_photo(manifest), boxed_photos(manifest)
    # Where a copy has the boxes, it is that copy's pixels that they fit.
    frames = photos[(photos.status == Status.FRAME) & ~photos.index.isin(boxed.copy_of)]
    frames = pd.concat([frames, boxed[(boxed.status == Status.FRAME) & boxed.copy_of.notna()]])
    frames = frames[frames.index.map(latest) != Action.CONFIRM_BOXES].assign(night=nights)
    frames = frames.assign(
        is_untouched=~frames.index.isin(latest), has_boxes=frames.index.isin(boxed.index)
    )
    frames = frames.sort_values(["night", "id"], ascending=[False, True])
    frames["in_group"] = frames.groupby("group").cumcount() + frames.group.isin(boxed.group)
    frames["turn"] = frames.groupby(["has_boxes", "in_group", "device"], dropna=False).cumcount()
    frames = frames.sort_values(["is_untouched", "has_boxes", "in_group", "turn"], kind="stable")
    urgent = int((~frames.is_untouched | ~frames.has_boxes).sum())
    return {id_: boxed.boxes.get(id_) for id_ in frames.index[: min(max(urgent, _FEWEST), _FRAMES)]}


def _pictures(
    workspace: Workspace, store: Store, ids: list[str]
) -> Iterator[tuple[str, Image.Image]]:
    """At full size, each saved for the review. One that cannot be had now is passed over."""
    stored = [id_ for id_ in ids if id_ in store.originals.index]
    for id_, place in zip(stored, store.locate_originals(stored), strict=True):
        workspace.write(workspace.review_frame(id_), place.read())
    at_hand = [id_ for id_ in ids if workspace.review_frame(id_).exists()]
    for id_ in at_hand:
        yield id_, decode(workspace.review_frame(id_).read_bytes()).image
    try:
        for id_, data in fetch_originals(workspace, store, set(ids) - set(at_hand)):
            with suppress(UnreadablePhotoError, ValueError):
                frame = decode(data).image
                workspace.write(workspace.review_frame(id_), encode_whole(frame))
                yield id_, frame
    except PestlineError as error:
        log.warning("review: some frames could not be fetched for their queue. %s", error)


def _proposal(id_: str, frame: Image.Image, finder: Finder, own: list[Box] | None) -> Proposal:
    found = finder.find(frame, max(finder.threshold - _UNSURE, finder.threshold / 2))
    sure = found.above(finder.threshold)
    boxes = [Box.at(edges.round(1)) for edges in sure.edges]
    if own is None:
        doubts = int((found.scores < finder.threshold + _UNSURE).sum())
        note = f"{len(boxes):,} found, {doubts:,} unsure"
    else:
        pairs = overlapping(sure.edges, as_edges(own), _SAME_INSECT)
        known = {at for at, _, _ in pairs}
        more = [box for at, box in enumerate(boxes) if at not in known]
        boxes, doubts = own + more, len(more) + len(own) - len({at for _, at, _ in pairs})
        note = f"{len(own):,} boxed, {len(more):,} more found"
    return Proposal(id=id_, stamp=_stamp(finder, own), boxes=boxes, doubts=doubts, note=note)


def _stamp(finder: Finder, own: list[Box] | None) -> str:
    text = "" if own is None else boxes_as_text(own)
    return hashlib.sha256(f"{finder.id} {text}".encode()).hexdigest()[:16]
