"""Alerts as one message, for Airflow's notifiers."""

import re
from typing import Any

from pipeline.formats.prose import and_more, count_of, shown
from pipeline.sightings.notices import unsent
from pipeline.workspace.paths import Workspace
from quality.pages.render import render

_IN_A_MESSAGE = 100


def notice_for(workspace: Workspace, notifier: str) -> dict[str, Any]:
    """The `ids` of the alerts that it has not had, with a `subject`, a `text` and its `html`."""
    alerts = unsent(workspace, notifier)
    if not alerts:
        return {"ids": []}
    more = f", and {count_of(len(alerts) - 1, 'more alert')}" if alerts[1:] else ""
    lines = and_more([alert.sentence for alert in alerts[:_IN_A_MESSAGE]], len(alerts))
    return {
        "ids": [alert.id for alert in alerts],
        "subject": f"pestline: {shown(alerts[0].headline)}{more}",
        # Chat services read `<!everyone>` and `<address|words>` as commands.
        "text": re.sub(r"<(?=\S)", "< ", "\n".join(lines)),
        "html": render("notice.html", lines=lines, report=workspace.latest_report).decode(),
    }
