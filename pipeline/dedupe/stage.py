"""Match new photos against all photos, and record the verified pairs."""

from collections import defaultdict

import imagehash
import numpy as np

from pipeline.dedupe.links import Ledger, Relation
from pipeline.memory import Memory
from pipeline.params import WorkersParams
from pipeline.progress import log
from pipeline.store import Store
from pipeline.versions.formats import stage_version
from pipeline.workers import Workers
from pipeline.workspace import Workspace


def run(workspace: Workspace) -> None:
    with Workers(WorkersParams.load(workspace)) as workers:
        dedupe(workspace, workers)


def dedupe(workspace: Workspace, workers: Workers) -> None:
    ledger = Ledger(Memory(workspace, workspace.links), stage_version("dedupe"))
    workspace.links.mkdir(parents=True, exist_ok=True)
    store = Store(workspace.store)
    ids = store.photos.index[store.photos.spread >= 10]
    new = set(ids.difference(ledger.matched))
    links = []
    if new:
        alike = defaultdict(list)
        for id_, place in zip(ids, store.locate(ids), strict=True):
            image = place.load().content(125)
            pixels = np.asarray(image.resize((64, 64)), float)
            bucket = alike[str(imagehash.phash(image))]
            links += [
                (other, id_, Relation.COPY)
                for other, theirs in bucket
                if {other, id_} & new and np.abs(pixels - theirs).max() < 16
            ]
            bucket.append((id_, pixels))
        ledger.add(new, links)
    log.info("dedupe: matched %s new photos: %s links", f"{len(new):,}", f"{len(links):,}")
