"""Runs ingest, dedupe and assemble in a temporary workspace, and reports on their manifest."""

import tempfile
from pathlib import Path

from pipeline.assemble.stage import assemble
from pipeline.dataset.manifest import Status
from pipeline.dedupe.stage import dedupe
from pipeline.errors import PestlineError
from pipeline.ingest.stage import ingest
from pipeline.params import DatasetParams, IngestParams, WorkersParams
from pipeline.sources.recognise import recognise
from pipeline.store.index import Store
from pipeline.workers import Workers
from pipeline.workspace.paths import Workspace
from quality.audit.findings import Findings
from quality.audit.page import audit_page


def audit(folder: Path, out: Path) -> list[str]:
    """Writes `audit.csv` and `audit.html` into `out`, and returns a summary."""
    source = recognise(folder)
    if out.resolve().is_relative_to(folder.resolve()):
        raise PestlineError(
            f"An audit only reads {folder}, so it cannot write to {out}: "
            "name a folder outside it with `--out`."
        )
    out.mkdir(parents=True, exist_ok=True)
    # Beside the results, since the system's temporary folder may be small, or held in memory.
    with tempfile.TemporaryDirectory(dir=out, prefix=".work-") as root:
        workspace = Workspace(Path(root).resolve())
        with Workers(WorkersParams()) as workers:
            ingest(workspace, {"folder": source}, IngestParams(resize="fit"), workers)
            dedupe(workspace, DatasetParams(), workers)
        manifest = assemble(workspace, DatasetParams(), with_boxes=False)
        if (manifest.status == Status.IGNORED).all():
            raise PestlineError(f"{folder} holds no photo: name a folder that does.")
        findings = Findings(manifest)
        page = audit_page(folder.resolve().name, findings, Store(workspace.store))
        workspace.write(out / "audit.csv", findings.as_csv())
        workspace.write(out / "audit.html", page)
    return [
        *findings.summary(),
        f"Open {out / 'audit.html'}; {out / 'audit.csv'} lists every file.",
    ]
