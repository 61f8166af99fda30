"""Nights of `assemble` on tables alone."""

import hashlib

import pandas as pd

from pipeline.assemble.rules import Evidence, build_manifest
from pipeline.dataset.decisions import Decision
from pipeline.dataset.links import LINKS
from pipeline.dataset.manifest import MANIFEST, read_manifest
from pipeline.dataset.taxonomy import Taxonomy, is_label
from pipeline.formats import parquet
from pipeline.params import DatasetParams
from pipeline.sources.capture.clocks import TIMES


def id_of(name):
    return hashlib.sha256(str(name).encode()).hexdigest()


class TableNights:
    """Photos by name. Each `night()` counts as having passed the gate."""

    def __init__(self, minimum=3):
        self.params = DatasetParams(min_per_class=minimum)
        self.photos, self.links, self.decisions, self.taxa = [], [], [], []
        self.count = 0
        self.earlier = parquet.read([], MANIFEST)

    def add(self, names, label="moth", side=100, taken=None, device=None):
        self.photos += [
            {"key": str(name), "id": id_of(name), "original_width": side, "device": device}
            | {"labels": (label,) if is_label(label) else ()}
            | {"first_night": self.count, "name_time": taken, "camera": None, "taken": None}
            for name in names
        ]

    def link(self, a, b, relation="copy"):
        self.links.append({"a": id_of(a), "b": id_of(b), "relation": relation})

    def decide(self, name, action, label=None):
        decision = Decision(id=id_of(name), action=action, label=label, who="curator")
        self.decisions.append(decision)

    def night(self):
        rows = pd.DataFrame(self.photos).sort_values("key", ignore_index=True)
        times = pd.to_datetime(rows.name_time).astype("datetime64[ms]")
        files = rows[["key", "id", "labels", "device"]].assign(
            source="uploads", kind="photo", reason=None, is_present=True, wrong_clock=False,
            is_frame=False,
            **dict.fromkeys(["track", "doubt", "given_split"], pd.Series(dtype="str")),
            **dict.fromkeys(["taken", "time", *TIMES], times),
            clock=pd.Series("t1", rows.index).where(times.notna()), seen=pd.Timestamp("2025-01-01"),
        )  # fmt: skip
        rows = rows.drop_duplicates("id")
        photos = rows.drop(columns=["labels", "device"]).set_index("id").sort_index().assign(
            given_split=None,
            original_height=100, width=100, height=100, checksum=0,
            spread=200, highlights=200, shadows=20, brightness=100, sharpness=1,
        )  # fmt: skip
        links = parquet.read([parquet.to_bytes(self.links, LINKS)], LINKS)
        evidence = Evidence(files, photos, links, Taxonomy(self.taxa), self.decisions, self.earlier)
        self.earlier = read_manifest(
            parquet.to_bytes(build_manifest(evidence, self.params), MANIFEST)
        )
        self.count += 1
        return self.earlier.set_index("key")
