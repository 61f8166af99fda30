"""A month of bad uploads and SIGKILLs."""

import os
from pathlib import Path

from benchmarks.figures import Figure
from testbed.bucket import WatchedBucket, s3_server
from testbed.soak import soak


def run(data: Path, scratch: Path) -> list[Figure]:
    with s3_server() as endpoint, WatchedBucket(endpoint, "soak") as bucket:
        os.environ["AWS_ENDPOINT_URL"] = bucket.proxy.url
        outcome = soak(bucket, scratch, nights=30, kills_a_night=1, train_every=8)
    return [
        Figure(
            "30 nights of bad uploads and kills",
            f"{outcome.kills} kills, {outcome.files} files, {outcome.releases} releases; "
            + ("; ".join(outcome.faults) or "no fault"),
            target="at least 20 kills; no file lost, split changed or release unrestorable",
            met=outcome.kills >= 20 and not outcome.faults,
        )
    ]
