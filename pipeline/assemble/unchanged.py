"""Whether `assemble` would only write the manifest that is there.

DVC cannot tell, since the stage reads its own earlier result, and decisions that come at any time.
"""

import hashlib
import json
from pathlib import Path
from typing import Self

from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import manifest_hash
from pipeline.formats.json_file import JsonFile
from pipeline.params import DatasetParams
from pipeline.workspace.outputs import verify_output
from pipeline.workspace.paths import Workspace
from pipeline.workspace.stage_versions import stage_version


class Assembled(JsonFile):
    """Hashes of what the stage reads, and of the manifest that is there."""

    inputs: str
    earlier: str | None  # The last manifest that passed.
    rules_have_changed: bool
    manifest: str | None

    @classmethod
    def now(cls, workspace: Workspace, params: DatasetParams) -> Self:
        inputs = [verify_output(workspace, folder) for folder in (workspace.store, workspace.links)]
        inputs.append(
            {"params": params.model_dump_json(), "version": str(stage_version("assemble"))}
        )
        own = [_hash(workspace.taxonomy), _hash(workspace.decisions)]
        verify_output(workspace, workspace.gate)
        return cls(
            inputs=hashlib.sha256(json.dumps([inputs, own], sort_keys=True).encode()).hexdigest(),
            earlier=_hash(workspace.passed_manifest),
            rules_have_changed=GateResult.rules_have_changed(workspace),
            manifest=_hash(workspace.manifest),
        )

    def follows_from(self, last: Self | None) -> bool:
        """Given its own result as the earlier one, the stage gives that result again."""
        if last is None:
            return False
        has_passed = {"earlier": last.manifest, "rules_have_changed": False}
        return self in (last, last.model_copy(update=has_passed))

    def save_with_its_result(self, workspace: Workspace) -> None:
        self.manifest = _hash(workspace.manifest)
        workspace.write(workspace.assembled, self.to_bytes())


def _hash(path: Path) -> str | None:
    return manifest_hash(path) if path.exists() else None
