"""Runs the rules as one Great Expectations checkpoint, which also writes the Data Docs."""

import html
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from pipeline.dataset.gate_result import Check
from pipeline.formats.prose import and_more
from quality.gate.data_docs import publish
from quality.gate.rules import Rule

_NAMES_IN_A_SENTENCE = 12

# It logs the traceback of each error that it also reports in a result.
logging.getLogger("great_expectations").addHandler(logging.NullHandler())


def run_checkpoint(
    rules: Sequence[Rule], tables: Mapping[str, pd.DataFrame], scratch: Path, data_docs: Path
) -> list[Check]:
    site = scratch / "site"
    context = _context(site)
    source = context.data_sources.add_pandas("pestline")
    definitions = []
    for name, table in tables.items():
        path = scratch / f"{name}.parquet"
        # Data Docs write values into their pages as they are.
        table.assign(name=table["name"].map(html.escape)).to_parquet(path, index=False)
        batch = source.add_parquet_asset(name, path).add_batch_definition_whole_dataframe(name)
        expectations = [_described(rule) for rule in rules if rule.table == name]
        suite = context.suites.add(gx.ExpectationSuite(name, expectations=expectations))
        definition = gx.ValidationDefinition(name=name, data=batch, suite=suite)
        definitions.append(context.validation_definitions.add(definition))
    checkpoint = gx.Checkpoint(
        name="gate",
        validation_definitions=definitions,
        result_format={
            "result_format": "SUMMARY",
            "unexpected_index_column_names": ["name"],
            "partial_unexpected_count": _NAMES_IN_A_SENTENCE,
            "return_unexpected_index_query": False,
        },
    )
    outcome = context.checkpoints.add(checkpoint).run()
    # Once for all tables: as a checkpoint's action, it compiles its templates again for each.
    context.build_data_docs(build_index=False)
    results = {
        result.expectation_config.description: result
        for validation in outcome.run_results.values()
        for result in validation.results
    }
    checks = [_check(rule, results[rule.name]) for rule in rules]
    publish(site, rules, checks, data_docs)
    return checks


def _context(site: Path) -> Any:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
        data_docs_sites={
            "gate": {
                "class_name": "SiteBuilder",
                "show_how_to_buttons": False,
                "site_section_builders": {"expectations": "None", "profiling": "None"},
                "store_backend": {
                    "class_name": "TupleFilesystemStoreBackend",
                    "base_directory": str(site),
                },
            }
        },
    )
    return gx.get_context(project_config=config, mode="ephemeral")


def _described(rule: Rule) -> Any:
    expectation = rule.expectation.copy(update={"description": rule.name})
    expectation.severity = "critical" if rule.blocks else "warning"  # type: ignore[assignment]
    return expectation


def _check(rule: Rule, result: Any) -> Check:
    if result.success:
        return Check(name=rule.name, blocks=rule.blocks)
    if not result.result:  # Great Expectations reports its own errors as failed expectations.
        raise RuntimeError(f"'{rule.name}' could not be checked: {result.exception_info}")
    rows = result.result.get("partial_unexpected_index_list", [])
    named = [html.unescape(row["name"]) for row in rows]
    names = and_more(named, result.result.get("unexpected_count", 0))
    problem = f"{rule.problem}: {'; '.join(names)}" if names else rule.problem
    problem, lines = (rule.problem, names) if rule.in_lines else (problem, [])
    return Check(
        name=rule.name, blocks=rule.blocks, problem=problem, remedy=rule.remedy, lines=lines
    )
