"""Makes the Data Docs work offline. As written, they load scripts and a tracked logo."""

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


def publish(site: Path, rules: Sequence[Rule], checks: Sequence[Check], folder: Path) -> None:
    head = render("data-docs-head.html").decode()
    shutil.rmtree(folder, ignore_errors=True)
    for page in site.rglob("*.html"):
        target = folder / page.relative_to(site)
        target.parent.mkdir(parents=True, exist_ok=True)
        text = _REMOTE_TAGS.sub("", page.read_bytes().decode())
        target.write_bytes(text.replace("</head>", head, 1).encode())
    # Great Expectations' own index is built by those scripts.
    pages = {
        rule.name: quote(page.relative_to(site).as_posix())
        for rule in rules
        for page in (site / "validations" / rule.table).rglob("*.html")
    }
    (folder / "index.html").write_bytes(render("data-docs.html", checks=checks, pages=pages))
