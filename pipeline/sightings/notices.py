"""`.pestline/sent-alerts.json`: which alerts each of Airflow's notifiers has had."""

from datetime import UTC, datetime

from pydantic import Field

from pipeline.formats.json_file import JsonFile
from pipeline.sightings.state import Alert, SurveyState
from pipeline.workspace.lock import file_lock
from pipeline.workspace.paths import Workspace

_REMEMBERED = 10_000  # So that one that a curator takes back and restores is not sent again.


class _Sent(JsonFile):
    ids: dict[str, list[str]] = Field(default={})


def unsent(workspace: Workspace, notifier: str) -> list[Alert]:
    sent = set((_Sent.find(workspace.sent_alerts) or _Sent()).ids.get(notifier, ()))
    alerts = SurveyState.load(workspace).recent_alerts(datetime.now(UTC))
    return [alert for alert in alerts if alert.id not in sent]


def mark_sent(workspace: Workspace, notifier: str, ids: list[str]) -> None:
    with file_lock(workspace, "alerts"):
        sent = _Sent.find(workspace.sent_alerts) or _Sent()
        sent.ids[notifier] = [*sent.ids.get(notifier, ()), *ids][-_REMEMBERED:]
        workspace.write(workspace.sent_alerts, sent.to_bytes())
