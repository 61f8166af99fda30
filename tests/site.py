"""A workspace and its uploads folder, driven as a user drives them."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from ruamel.yaml import YAML

from pestline.cli import own_path
from pestline.insects import SPECIES, as_jpeg, draw_insect
from pipeline.manifest import read_manifest
from pipeline.params import Source
from pipeline.versions.create import create_workspace
from pipeline.workspace import Workspace

CHECKOUT = Path(__file__).parents[1]
BEETLE, HOPPER, MOTH, WEEVIL = SPECIES

# The real stages, at a size that takes seconds.
QUICK = {
    "ingest": {"size": 256},
    "dataset": {"min_per_class": 12},
    "train": {"backbone": "test_resnet", "pretrained": False, "size": 64, "epochs": 2},
}


def isolate_environment():
    """Nothing can reach a real AWS account or the EC2 metadata address, or use git's settings."""
    for name in list(os.environ):
        if name.startswith(("AIRFLOW", "AWS_", "GIT_AUTHOR", "GIT_COMMITTER")):
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test-secret",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
        PATH=own_path(),
    )


def insect(seed, species=BEETLE):
    return as_jpeg(draw_insect(species, seed, (320, 240)))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=120, every=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(every)
    return result


class Site:
    def __init__(self, root):
        self.root = root
        self.workspace = Workspace(root)
        self.uploads = root / "uploads"

    @classmethod
    def create(cls, root, remote=None, **source):
        site = cls(root)
        uploads = Source(**{"uri": str(site.uploads), **source})
        create_workspace(root, {"uploads": uploads}, remote)
        site.uploads.mkdir()
        site.set_params(**QUICK)
        return site

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Site(root)

    def set_params(self, **sections):
        yaml = YAML()
        params = yaml.load(self.workspace.params)
        for name, values in sections.items():
            params.setdefault(name, {}).update(values)
        yaml.dump(params, self.workspace.params)

    def upload(self, key, data):
        path = self.uploads / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)

    def upload_insects(self, species, seeds, folder=None):
        for seed in seeds:
            self.upload(f"{folder or species}/{seed}.jpg", insect(seed, species))

    def command(self, *words, fails=False):
        result = subprocess.run(words, cwd=self.root, capture_output=True, text=True, check=False)
        assert (result.returncode != 0) == fails, result.stdout + result.stderr
        return result

    def pestline(self, *words, fails=False):
        return self.command("pestline", *words, fails=fails)

    def start(self, *words, **options):
        """In a process group of its own, so that a test can kill all of it."""
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        return subprocess.Popen(
            ["pestline", *words], cwd=self.root, start_new_session=True, **options
        )

    def clone(self, root):
        self.command("git", "clone", "--quiet", ".", root)
        return Site(root)

    def files(self, *folders):
        """The contents of the files in these folders, by path."""
        paths = [path for folder in folders for path in (self.root / folder).rglob("*")]
        return {
            self.workspace.relative(path): path.read_bytes() for path in paths if path.is_file()
        }

    def tags(self):
        return self.command("git", "tag").stdout.split()

    def manifest(self):
        return read_manifest(self.workspace.manifest)

    def assemble(self):
        """The first three stages in this process, without DVC. Returns the manifest by key."""
        from pipeline.assemble import stage as assemble
        from pipeline.dedupe import stage as dedupe
        from pipeline.ingest import stage as ingest

        for stage in (ingest, dedupe, assemble):
            stage.run(self.workspace)
        return self.manifest().set_index("key")
