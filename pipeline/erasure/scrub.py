"""Any stored file, less what is erased.

A file is known by what it holds, since one that no commit names has no name. One that does not
change keeps its very bytes, so scrubbing twice is scrubbing once.
"""

import json
import re
from collections.abc import Callable
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.dataset.accepted import Accepted
from pipeline.dataset.evaluation import Evaluation
from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import MANIFEST
from pipeline.erasure.manifests import manifest_without
from pipeline.erasure.plan import ErasurePlan
from pipeline.erasure.store import blanked_shard, index_without
from pipeline.formats import parquet
from pipeline.formats.json_file import rounded
from pipeline.sightings.state import SurveyState

_SHARD = re.compile(rb"([0-9a-f]{64}\.(jpg|json)|erased)\0")  # The name of its first member.
_PARQUET, _JSON = b"PAR1", b'{\n "format"'


def may_need_scrubbing(file: IO[bytes]) -> bool:
    """It reads little, since a remote also holds models, and may hold others' files."""
    start = file.read(512)
    if start.startswith(_PARQUET):
        return parquet.is_ours(file)
    return bool(_SHARD.match(start)) or start.startswith(_JSON)


def scrubbed(data: bytes, plan: ErasurePlan, renamed: Callable[[str], str]) -> bytes:
    """`renamed` gives the hash that another file has once it is scrubbed."""
    if _SHARD.match(data):
        return blanked_shard(data, plan)
    if data.startswith(_PARQUET):
        table = pq.read_table(pa.BufferReader(data))
        left = _table_without(table, plan)
        return data if left.equals(table) else parquet.to_bytes(left, table.schema)
    document = json.loads(data) if data.startswith(_JSON) else {}
    if "checks" in document:
        return _gate_result(data, plan, renamed)
    return _survey_state(data, plan) if "alerts" in document else data


def scrubbed_evaluation(data: bytes, plan: ErasurePlan) -> bytes:
    if not (plan.devices and json.loads(data)):
        return data
    before, after = Evaluation.model_validate_json(data), Evaluation.model_validate_json(data)
    for model in filter(None, [after.candidate, after.baseline, after.current]):
        model.by_device = {k: own for k, own in model.by_device.items() if k not in plan.devices}
    return data if after == before else rounded(after)


def scrubbed_accepted(data: bytes, plan: ErasurePlan) -> bytes:
    files = Accepted.model_validate_json(data).unreadable
    left = [file for file in files if file not in plan.files]
    return data if left == files else Accepted(unreadable=left).model_dump_json().encode()


def _table_without(table: pa.Table, plan: ErasurePlan) -> pa.Table:
    columns = set(table.column_names)

    def lacking(*names: str, ids: set[str]) -> pa.Table:
        return table.filter(pa.array(~_frame(table, *names).isin(ids).any(axis=1)))

    if "etag" in columns:
        return parquet.to_arrow(index_without(table.to_pandas(), plan), table.schema)
    if "status" in columns:
        rows = parquet.widened(table, MANIFEST, MANIFEST.names).to_pandas()
        return parquet.to_arrow(manifest_without(rows, plan), table.schema)
    if "embedding" in columns:
        return lacking("id", ids=plan.gone)
    if "picture" in columns:
        return lacking("first", "photo", ids=plan.unsurveyed)
    if "found_by" in columns:
        return table.filter(pa.array(~plan.has(_frame(table, "source", "key", "photo"), "photo")))
    if columns == {"id"}:  # The photos that have been matched.
        return lacking("id", ids=plan.gone | plan.unmatched)
    return table


def _frame(table: pa.Table, *columns: str) -> pd.DataFrame:
    return table.select(columns).to_pandas()


def _gate_result(data: bytes, plan: ErasurePlan, renamed: Callable[[str], str]) -> bytes:
    before, after = GateResult.model_validate_json(data), GateResult.model_validate_json(data)
    after.manifest = renamed(after.manifest)
    for check in after.checks:
        check.problem = check.problem and plan.withheld(check.problem)
        check.lines = list(map(plan.withheld, check.lines))
    return data if after == before else after.to_bytes()


def _survey_state(data: bytes, plan: ErasurePlan) -> bytes:
    before, after = SurveyState.model_validate_json(data), SurveyState.model_validate_json(data)
    after.alerts = [alert for alert in after.alerts if alert.device not in plan.devices]
    after.slips = [slip for slip in after.slips if plan.withheld(slip) == slip]
    return data if after == before else after.to_bytes()
