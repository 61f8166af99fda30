"""Whole nights with default parameters: the demo, and IP102 with uploads from S3."""

import json
import os
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from testbed.bucket import WatchedBucket, s3_server
from testbed.site import BEETLE, Site, insect


def run(data: Path, scratch: Path) -> list[Figure]:
    demo = measure(scratch, "pestline", "demo")
    with s3_server() as endpoint, WatchedBucket(endpoint, "photos") as bucket:
        os.environ["AWS_ENDPOINT_URL"] = bucket.proxy.url
        rice = data / "ip102-rice"
        for path in filter(Path.is_file, rice.rglob("*")):
            key = f"ip102/{path.relative_to(rice).as_posix()}"
            bucket.client.put_object(Bucket=bucket.name, Key=key, Body=path.read_bytes())
        for path in (data / "trap").iterdir():
            bucket.upload(f"unlabelled/{path.name}", path.read_bytes())
        options = [(f"--{name}", bucket.uri(name)) for name in ("ip102", "uploads", "remote")]
        site = Site(new_workspace(scratch / "site", *(word for pair in options for word in pair)))

        first = measure(site.root, "pestline", "run")
        metrics, tags = json.loads(site.workspace.metrics.read_bytes()), site.tags()
        splits = site.manifest().dropna(subset="split").set_index("id").split
        bucket.fetched()

        quiet = measure(site.root, "pestline", "run")
        was_quiet = {path for _, path in bucket.proxy.requests} == {f"/{bucket.name}"}  # Listings.
        was_quiet &= site.tags() == tags

        for seed in range(50):
            bucket.upload(f"rice leaf roller/{seed}.jpg", insect(seed, BEETLE))
        measure(site.root, "pestline", "run", "--until", "validate")
        fetched = len(bucket.fetched())
        now = site.manifest().dropna(subset="split").set_index("id").split
        moved = int((now.reindex(splits.index) != splits).sum())
    top1, baseline = metrics["top1"], metrics["baseline_top1"]
    return [
        Figure("`pestline demo`", str(demo), target="180 s", met=demo.seconds < 180),
        Figure(
            "A first night from S3, with its push",
            f"{first}; top-1 {top1:.1%}",
            f"Logistic regression: {baseline:.1%}",
            "600 s, 55%",
            first.seconds < 600 and top1 >= 0.55,
        ),
        Figure("Then nothing new", str(quiet), target="no download or tag", met=was_quiet),
        Figure(
            "Then 50 uploads",
            f"{fetched} fetched, {moved} photos changed split",
            target="50, 0",
            met=(fetched, moved) == (50, 0),
        ),
    ]
