"""A hundred nights of bad uploads, upkeep and SIGKILLs."""

import os
from pathlib import Path

from benchmarks.figures import Figure
from pipeline.progress import log
from pipeline.releases.backup import BUNDLE
from testbed.bucket import WatchedBucket, s3_server
from testbed.soak.nights import Calendar, Soak

_CALENDAR = Calendar(nights=100, train=8, erase=14, prune=25, restore=45)


def run(data: Path, scratch: Path) -> list[Figure]:
    with s3_server() as endpoint, WatchedBucket(endpoint, "soak") as bucket:
        os.environ["AWS_ENDPOINT_URL"] = bucket.proxy.url
        soak, faults = Soak(bucket, scratch), []
        for fault in soak.faults(_CALENDAR):
            log.warning("%s", fault)
            faults.append(fault)
        sizes = {name: len(data) for name, data in soak.remote_files()}
    kills = soak.killer.kills
    history = next(size for name, size in sizes.items() if name.endswith(BUNDLE))
    return [
        Figure(
            f"{_CALENDAR.nights} nights of bad uploads, upkeep and kills",
            f"kills: {', '.join(f'{count} of {name}' for name, count in kills.items())}; "
            f"{len(soak.uploader.ever)} files, {len(soak.released)} releases; "
            + ("; ".join(faults) or "no fault"),
            target="each command killed; nothing lost, changed or left of what was erased",
            met=all(kills.values()) and not faults,
        ),
        Figure(
            "The longest of its commands",
            ", ".join(
                f"`{name}` {soak.killer.seconds[name]:.0f} s" for name in kills if name != "run"
            ),
        ),
        Figure(
            "The remote after them",
            f"{sum(sizes.values()) / 1e6:.0f} MB in {len(sizes):,} files; "
            f"the history is {history / 1e6:.2f} MB",
        ),
    ]
