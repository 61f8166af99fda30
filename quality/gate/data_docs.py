"""Makes the Data Docs work offline, and say what to do.

As Great Expectations writes them they load scripts and a tracked logo, name no row, and call a
warning a failure.
"""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pipeline.dataset.gate_result import Check
from quality.gate.rules import Rule
from quality.pages.render import render

_REMOTE_TAGS = re.compile(
    r"<script\b.*?</script>|<(?:link|img)\b[^>]*\b(?:href|src)=\"https?:[^>]*>", re.DOTALL
)
_FAILED = re.compile(r'<i class="fas fa-times text-danger"[^>]*></i>(\s*Failed)?')
_OVERVIEW = '<div id="section-1" '


def publish(site: Path, rules: Sequence[Rule], checks: Sequence[Check], folder: Path) -> None:
    head = render("data-docs-head.html").decode()
    shutil.rmtree(folder, ignore_errors=True)
    for page in site.rglob("*.html"):
        target = folder / page.relative_to(site)
        target.parent.mkdir(parents=True, exist_ok=True)
        text = _REMOTE_TAGS.sub("", page.read_bytes().decode())
        own = [
            check
            for rule, check in zip(rules, checks, strict=True)
            if page.is_relative_to(site / "validations" / rule.table)
        ]
        if not any(check.fails for check in own):
            text = _FAILED.sub('<span class="warn">Warning</span>', text)
        findings = render("data-docs-findings.html", checks=own).decode()
        text = text.replace(_OVERVIEW, findings + _OVERVIEW, 1)
        target.write_bytes(text.replace("</head>", head, 1).encode())
    # Great Expectations' own index is built by those scripts.
    pages = {
        rule.name: quote(page.relative_to(site).as_posix())
        for rule in rules
        for page in (site / "validations" / rule.table).rglob("*.html")
    }
    (folder / "index.html").write_bytes(render("data-docs.html", checks=checks, pages=pages))
