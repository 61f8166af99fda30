"""Write the manifest, from everything that is known about the photos but their pixels."""

import pandas as pd

from pipeline.assemble.rules import Evidence, build_manifest
from pipeline.assemble.unchanged import Assembled
from pipeline.dataset.decisions import read_decisions
from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.links import read_links
from pipeline.dataset.manifest import MANIFEST, last_passed, read_manifest
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.formats import parquet
from pipeline.params import DatasetParams
from pipeline.progress import log
from pipeline.store.boxed import Boxed, read_boxes
from pipeline.store.files import describe_files, describe_photos
from pipeline.store.index import Store
from pipeline.workspace.outputs import verify_output
from pipeline.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    params = DatasetParams.load(workspace)
    state = Assembled.now(workspace, params)  # First, since a decision may come at any moment.
    if state.follows_from(Assembled.find(workspace.assembled)):
        log.info("assemble: up to date")
        return
    manifest = assemble(workspace, params)
    state.save_with_its_result(workspace)
    counts = manifest.status.value_counts()
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    log.info("assemble: %s files: %s", f"{len(manifest):,}", summary)


def assemble(workspace: Workspace, params: DatasetParams, with_boxes: bool = True) -> pd.DataFrame:
    for folder in (workspace.store, workspace.links, workspace.gate):
        verify_output(workspace, folder)
    store, taxonomy = Store(workspace.store), Taxonomy.load(workspace.taxonomy)
    files, decisions = describe_files(store, taxonomy), read_decisions(workspace)
    evidence = Evidence(
        files=files,
        photos=describe_photos(store, files),
        links=read_links(workspace.links),
        taxonomy=taxonomy,
        decisions=decisions,
        earlier=last_passed(workspace),
        rules_have_changed=GateResult.rules_have_changed(workspace),
        boxed=read_boxes(store, files, decisions, taxonomy) if with_boxes else Boxed(),
        crops=store.crops,
    )
    data = parquet.to_bytes(build_manifest(evidence, params), MANIFEST)
    manifest = read_manifest(data)
    if workspace.passed_manifest.exists() and manifest.equals(evidence.earlier):
        # Another pyarrow writes other bytes, which would pass for a new data set.
        data = workspace.passed_manifest.read_bytes()
    workspace.write(workspace.manifest, data)
    return manifest
