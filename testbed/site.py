"""A workspace and its uploads folder, driven as a user drives them."""

import json
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd
from ruamel.yaml import YAML

from pestline.demo.insects import SPECIES, as_jpeg, draw_insect
from pestline.demo.trap import draw_frame
from pipeline.dataset.frames import boxed_photos
from pipeline.dataset.manifest import read_manifest
from pipeline.photos.boxes import Box
from pipeline.releases.create import create_workspace
from pipeline.sources.params import Source
from pipeline.workspace.paths import Workspace
from testbed.annotations import voc
from training.preflight import check_mark

CHECKOUT = Path(__file__).parents[1]
BEETLE, HOPPER, MOTH, WEEVIL = SPECIES
FRAME_SIZE = (800, 640)

# The real stages, at a size that takes seconds.
QUICK: dict[str, dict[str, Any]] = {
    "ingest": {"size": 256},
    "dataset": {"min_per_class": 12},
    "train": {"backbone": "test_resnet", "pretrained": False, "size": 64, "epochs": 2},
    "finder": {"steps": 40, "pretrained": False},
}


def insect(seed: int, species: str = BEETLE) -> bytes:
    return as_jpeg(draw_insect(species, seed, (320, 240)))


def trap_frame(seed: int) -> tuple[bytes, list[Box]]:
    frame, boxes = draw_frame(seed, [BEETLE, MOTH], 5, FRAME_SIZE)
    return as_jpeg(frame), sorted(boxes)


class Site:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.workspace = Workspace(root)
        self.uploads = root / "uploads"

    @classmethod
    def create(cls, root: Path, remote: str | None = None, **source: Any) -> Self:
        site = cls(root)
        uploads = Source(**{"uri": str(site.uploads), **source})
        create_workspace(root, {"uploads": uploads}, remote)
        site.uploads.mkdir()
        site.set_params(**QUICK)
        site.workspace.write(check_mark(site.workspace), b"")  # The check would take seconds.
        return site

    def copy(self, root: Path) -> Site:
        """The uploads are links to this one's, since a copied file would count as changed."""

        def copy_file(source: str, target: str) -> None:
            if Path(source).is_relative_to(self.uploads):
                Path(target).symlink_to(source)
            else:
                shutil.copy2(source, target)

        shutil.copytree(self.root, root, symlinks=True, copy_function=copy_file)
        return Site(root)

    def set_params(self, **sections: dict[str, Any]) -> None:
        yaml = YAML()
        params = yaml.load(self.workspace.params)
        for name, values in sections.items():
            params.setdefault(name, {}).update(values)
        yaml.dump(params, self.workspace.params)

    def edit(self, path: Path, old: str, new: str) -> None:
        text = path.read_text()
        assert old in text, f"{path.name} no longer says {old!r}"
        path.write_text(text.replace(old, new))

    def upload(self, key: str, data: bytes | str) -> None:
        path = self.uploads / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # It may be a link to another site's upload.
        path.write_bytes(data.encode() if isinstance(data, str) else data)

    def upload_insects(self, species: str, seeds: Iterable[int], folder: str | None = None) -> None:
        for seed in seeds:
            self.upload(f"{folder or species}/{seed}.jpg", insect(seed, species))

    def upload_all(self, files: Mapping[str, bytes | str]) -> None:
        for key, data in files.items():
            self.upload(key, data)

    def upload_frames(self, seeds: Iterable[int], boxed: bool = True) -> None:
        for seed in seeds:
            frame, boxes = trap_frame(seed)
            self.upload(f"images/{seed}.jpg", frame)
            self.upload_all(voc(str(seed), FRAME_SIZE, boxes) if boxed else {})

    def boxes(self) -> dict[str, list[Box]]:
        """In the manifest, by the frame's key."""
        return boxed_photos(self.manifest()).set_index("key").boxes.to_dict()

    def command(self, *words: str | Path, fails: bool = False) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(words, cwd=self.root, capture_output=True, text=True, check=False)
        assert (result.returncode != 0) == fails, result.stdout + result.stderr
        return result

    def pestline(self, *words: str | Path, fails: bool = False) -> subprocess.CompletedProcess[str]:
        return self.command("pestline", *words, fails=fails)

    def start(self, *words: str, **options: Any) -> subprocess.Popen[Any]:
        """In a process group of its own, so that a test can kill all of it."""
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        return subprocess.Popen(
            ["pestline", *words], cwd=self.root, start_new_session=True, **options
        )

    def clone(self, root: Path) -> Site:
        self.command("git", "clone", "--quiet", ".", root)
        return Site(root)

    def files(self, *folders: str) -> dict[str, bytes]:
        """The contents of the files in these folders, by path."""
        paths = [path for folder in folders for path in (self.root / folder).rglob("*")]
        return {
            self.workspace.relative(path): path.read_bytes() for path in paths if path.is_file()
        }

    def tags(self) -> list[str]:
        return self.command("git", "tag").stdout.split()

    def manifest(self) -> pd.DataFrame:
        return read_manifest(self.workspace.manifest)

    def assemble(self) -> pd.DataFrame:
        """The first three stages in this process, without DVC. Returns the manifest by key."""
        from pipeline.assemble import stage as assemble
        from pipeline.dedupe import stage as dedupe
        from pipeline.ingest import stage as ingest

        for stage in (ingest, dedupe, assemble):
            stage.run(self.workspace)
        return self.manifest().set_index("key")

    def survey(self) -> dict[tuple[str, str | None, str], int]:
        """The same, and then the survey. Returns `counts`."""
        from training.survey import stage as survey

        self.assemble()
        survey.run(self.workspace)
        return self.counts()

    def counts(self) -> dict[tuple[str, str | None, str], int]:
        """By date, device and label."""
        from pipeline.sightings.counts import count, json_lines
        from pipeline.sightings.individuals import Census

        census = Census.load(self.workspace)
        rows = map(json.loads, json_lines(count(census, census.survey.used_files)))
        return {(row["date"], row["device"], row["label"]): row["count"] for row in rows}
