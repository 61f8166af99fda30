"""Simulated nights of bad uploads and SIGKILLs, beside a workspace that is left in peace."""

import hashlib
import io
import os
import random
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from pestline.demo.insects import as_jpeg
from pestline.night.steps import STEPS
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.runs import Run
from testbed.bucket import WatchedBucket
from testbed.site import BEETLE, HOPPER, MOTH, Site, insect


@dataclass
class Outcome:
    kills: int = 0
    files: int = 0
    releases: int = 0
    faults: list[str] = field(default_factory=list)


class Uploader:
    """Sends each night's photos, some late, again, over an old key, or broken."""

    def __init__(self, bucket: WatchedBucket, rng: random.Random) -> None:
        self.bucket, self.rng = bucket, rng
        self.present: dict[str, bytes] = {}
        self.ever: set[tuple[str, str]] = set()
        self.late: dict[str, bytes] = {}
        self.drawn = 0

    def night(self, number: int) -> None:
        rng, earlier = self.rng, sorted(self.present)
        files, self.late = self.late, {}
        for species in (BEETLE, HOPPER, MOTH):
            for frame in range(4 if number else 15):
                key = f"{species}/t{frame}-202406{number + 1:02d}22{rng.randrange(60):02d}00.jpg"
                files[key] = self._draw(species)
        held_back, broken = rng.sample(sorted(files), 2)
        self.late = {held_back: files.pop(held_back), broken: files[broken]}
        files[broken] = files[broken][:2000]
        whole = [key for key in earlier if len(self.present[key]) > 2000 and key not in files]
        if whole:
            again, smaller, overwritten, deleted = rng.sample(whole, 4)
            files[f"{again}.again.jpg"] = self.present[again]
            half = Image.open(io.BytesIO(self.present[smaller])).reduce(2)
            files[f"{smaller}.small.jpg"] = as_jpeg(half, quality=70)
            files[overwritten] = self._draw(overwritten.split("/")[0])
            self.bucket.delete(deleted)
            del self.present[deleted]
        for key, data in files.items():
            self.bucket.upload(key, data)
            self.present[key] = data
            self.ever.add((key, hashlib.sha256(data).hexdigest()))

    def _draw(self, species: str) -> bytes:
        self.drawn += 1
        return insect(self.drawn, species)


def soak(
    bucket: WatchedBucket, folder: Path, nights: int, kills_a_night: int, train_every: int
) -> Outcome:
    rng, outcome = random.Random(0), Outcome()
    uploader = Uploader(bucket, rng)
    site = Site.create(folder / "disturbed", bucket.uri("dvc"), uri=bucket.uri("uploads"))
    calm = Site.create(folder / "calm", uri=bucket.uri("uploads"))
    seconds: dict[str, float] = {}
    splits: dict[str, str] = {}
    released: dict[str, dict[str, bytes]] = {}
    for night in range(nights):
        uploader.night(night)
        trains = (night + 1) % train_every == 0
        command = ["run"] if trains else ["run", "--until", "validate"]
        steps = STEPS[STEPS.index("train") :] if trains else STEPS[1 : STEPS.index("train")]
        for step in sorted(rng.sample(steps, kills_a_night), key=STEPS.index):
            outcome.kills += _kill(site, command, step, rng.random() * seconds.get(step, 1))
        site.pestline(*command)
        for name, taken in Run.model_validate_json(
            site.workspace.run_record.read_bytes()
        ).steps.items():
            seconds[name] = taken.seconds if taken.ran else seconds.get(name, 1)

        manifest = site.manifest()
        calm.assemble()
        gate = OutputWriter(calm.workspace, calm.workspace.gate)
        gate.write(calm.workspace.passed_manifest.name, calm.workspace.manifest.read_bytes())
        assigned = manifest.dropna(subset="split").set_index("id").split.to_dict()
        checks = {
            "the manifest differs from the undisturbed one": manifest.equals(calm.manifest()),
            "a file has no row": set(zip(manifest.key, manifest.id, strict=True)) == uploader.ever,
            "a photo changed split": splits.items() <= assigned.items(),
        }
        outcome.faults += [f"night {night}: {fault}" for fault, ok in checks.items() if not ok]
        splits = assigned
        for tag in set(site.tags()) - released.keys():
            released[tag] = site.files("data" if tag.startswith("data") else "models/current")

    clone = site.clone(folder / "clone")
    for tag, files in released.items():
        clone.command("git", "checkout", "--quiet", "--force", tag)
        clone.command("dvc", "pull", "--force")
        if clone.files("data" if tag.startswith("data") else "models/current") != files:
            outcome.faults.append(f"{tag} does not restore")
    outcome.files, outcome.releases = len(uploader.ever), len(released)
    return outcome


def _kill(site: Site, command: list[str], step: str, delay: float) -> bool:
    """SIGKILL a run, with all that it started, `delay` seconds into `step`. False if it ended."""
    site.workspace.run_record.unlink(missing_ok=True)
    process = site.start(*command)
    while process.poll() is None and step not in (Run.load(site.workspace) or Run()).steps:
        time.sleep(0.02)
    time.sleep(delay)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return bool(process.wait() == -signal.SIGKILL)
