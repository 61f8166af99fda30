"""The first three stages at their default sizes, on pictures handed in night by night."""

from PIL import Image

from pestline.demo.insects import as_jpeg
from pipeline.assemble.stage import assemble
from pipeline.dedupe.stage import dedupe
from pipeline.ingest.stage import ingest
from pipeline.params import DatasetParams, IngestParams
from pipeline.sources.params import Source
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace


class Nights:
    def __init__(self, root, workers):
        self.workspace = Workspace(root)
        self.workers = workers

    def ingest(self, pictures, source="uploads", **params):
        folder = self.workspace.root / source
        for key, picture in pictures.items():
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            is_image = isinstance(picture, Image.Image)
            (folder / key).write_bytes(as_jpeg(picture) if is_image else picture)
        sources = {source: Source(uri=str(folder))}
        ingest(self.workspace, sources, IngestParams(**params), self.workers)

    def run(self, pictures, source="uploads", **params):
        """Returns the manifest by key."""
        self.ingest(pictures, source, **params)
        dedupe(self.workspace, DatasetParams(), self.workers)
        return assemble(self.workspace, DatasetParams(min_per_class=3)).set_index("key")

    def pass_the_gate(self):
        """So that the last manifest's splits are released."""
        gate = OutputWriter(self.workspace, self.workspace.gate)
        gate.write(self.workspace.passed_manifest.name, self.workspace.manifest.read_bytes())

    def links(self):
        return {path.name: path.read_bytes() for path in self.workspace.links.iterdir()}


def dropped(manifest):
    """The kept file's key, by the key of each copy."""
    keys = {id_: key for key, id_ in manifest.id[manifest.status != "copy"].items()}
    return manifest.copy_of.dropna().map(keys).to_dict()
