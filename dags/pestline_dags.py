"""pestline's two DAGs: the night's data set, and the retraining that a new release triggers.

A task is one `pestline` command, so this file needs only Airflow. It reads the `schedule` section
of the workspace's `params.yaml`, and these environment variables:

- `PESTLINE_WORKSPACE`: the workspace. By default, the folder above this file's.
- `PESTLINE_COMMAND`: the `pestline` executable, if it is not on `PATH`.
- `PESTLINE_AWS_CONN_ID`: an Airflow connection whose AWS settings pestline is to use.
"""

import json
import os
import subprocess
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from zoneinfo import ZoneInfo

import yaml
from airflow.providers.standard.hooks.subprocess import SubprocessHook
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, Asset, BaseOperator, Connection, Context, CronTriggerTimetable, chain
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from croniter import croniter

WORKSPACE = Path(os.environ.get("PESTLINE_WORKSPACE", Path(__file__).parents[1]))
COMMAND = os.environ.get("PESTLINE_COMMAND", "pestline")
AWS_CONNECTION = os.environ.get("PESTLINE_AWS_CONN_ID")


def timetable(settings: dict[str, Any]) -> CronTriggerTimetable:
    cron, timezone = settings.get("cron", "0 2 * * *"), settings.get("timezone", "UTC")
    croniter(cron, datetime.now(ZoneInfo(timezone))).get_next()  # Airflow would find out too late.
    return CronTriggerTimetable(cron, timezone=timezone)


def usable_settings(params: bytes) -> dict[str, Any]:
    """Raises whatever building the DAGs from them would."""
    settings: dict[str, Any] = yaml.safe_load(params).get("schedule") or {}
    timetable(settings)
    if timedelta(hours=settings.get("task_timeout_hours", 12)) <= timedelta(0):
        raise ValueError("task_timeout_hours must be above 0")
    for path, arguments in (settings.get("notifiers") or {}).items():
        resolve_name(path)(**arguments)
    return settings


def read_settings() -> tuple[dict[str, Any], str | None]:
    """With any fault. A typo must not remove the DAGs, so the last good settings stand in."""
    try:
        return usable_settings((WORKSPACE / "params.yaml").read_bytes()), None
    except Exception as error:  # noqa: BLE001 - a notifier may raise anything
        fault = " ".join(str(error).split())
    git = ["git", "-C", str(WORKSPACE)]
    with suppress(OSError, subprocess.CalledProcessError):
        for commit in subprocess.check_output(
            [*git, "rev-list", "-20", "HEAD", "--", "params.yaml"]
        ).split():
            with suppress(Exception):
                params = subprocess.check_output([*git, "show", f"{commit.decode()}:params.yaml"])
                return usable_settings(params), fault
    return {}, fault


SETTINGS, FAULT = read_settings()
NOTIFIERS = SETTINGS.get("notifiers") or {}

# What Airflow's notifiers call the parts of a message, and the form of the alerts that each takes.
MESSAGE_FIELDS = {
    **dict.fromkeys(["subject", "title", "summary"], "subject"),
    **dict.fromkeys(["text", "message", "body", "message_body", "description"], "text"),
    "html_content": "html",
}

AWS_LOGIN = {
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"),
    *("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"),
}

DATA_RELEASE = Asset("pestline_data_release")

# pestline's exit codes.
NEEDS_A_PERSON = 1
NOTHING_TO_PASS_ON = 99


class Step(BaseOperator):
    """`pestline step NAME`. Passing faults are retried; those that need a person are not."""

    def __init__(self, *, task_id: str, step: str | None = None, **kwargs: Any) -> None:
        timeout = timedelta(hours=SETTINGS.get("task_timeout_hours", 12))
        super().__init__(task_id=task_id, **{"execution_timeout": timeout, **kwargs})
        self.step = step or task_id

    def execute(self, context: Context) -> None:
        owner = f"{self.dag_id}/{context['run_id']}"
        output = self.pestline("step", self.step, f"--owner={owner}", *self.arguments(context))
        for asset in self.outlets:
            context["outlet_events"][asset].extra = {"tag": output}

    def pestline(self, *words: str) -> str:
        """Returns the command's last line."""
        self.hook = SubprocessHook()
        result = self.hook.run_command([COMMAND, *words], env=environment(), cwd=str(WORKSPACE))
        if result.exit_code == NOTHING_TO_PASS_ON:
            raise AirflowSkipException(result.output)
        if result.exit_code == NEEDS_A_PERSON:
            raise AirflowFailException(result.output)
        if result.exit_code:
            raise RuntimeError(f"{result.output} (exit code {result.exit_code})")
        return str(result.output)

    def arguments(self, context: Context) -> list[str]:
        return []

    def on_kill(self) -> None:
        self.hook.send_sigterm()


class StepOnRelease(Step):
    """Works on the release that triggered the run. A run started by hand takes the newest."""

    def arguments(self, context: Context) -> list[str]:
        events = context["triggering_asset_events"].get(DATA_RELEASE, [])
        tags = [event.extra["tag"] for event in events if "tag" in event.extra]
        return [f"--data={max(tags, key=lambda tag: (len(tag), tag), default='newest')}"]


class SendAlerts(Step):
    """Gives each notifier the alerts that it has not had, in place of its words for a failure."""

    def execute(self, context: Context) -> None:
        faults = []
        for path in NOTIFIERS:
            if not (notice := json.loads(self.pestline("unsent", path)))["ids"]:
                continue
            notifier = build_notifier(path)
            for field in MESSAGE_FIELDS.keys() & set(notifier.template_fields):
                # By reference, since Airflow would run a template in a device's name.
                setattr(notifier, field, f"{{{{ alerts.{MESSAGE_FIELDS[field]} }}}}")
            try:
                notifier({**context, "alerts": notice, "exception": notice["text"]})
            except Exception as error:  # noqa: BLE001 - one that fails must not silence the others
                faults.append(f"{path} failed: {error}")
            else:
                self.pestline("sent", path, *notice["ids"])
        if faults:
            raise RuntimeError(" ".join(faults))


class BadSchedule(BaseOperator):
    """Turns the night red, and holds nothing up."""

    def execute(self, context: Context) -> None:
        raise AirflowFailException(
            f"The schedule in params.yaml cannot be used ({FAULT}): correct it. "
            "Until then, the last that worked is followed."
        )


def build_notifier(path: str) -> Any:
    return resolve_name(path)(**NOTIFIERS[path])


def environment() -> dict[str, str]:
    # pestline may have a Python of its own, which must not find Airflow's packages.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if not AWS_CONNECTION:
        return env
    connection = Connection.get(AWS_CONNECTION)
    extra = connection.extra_dejson
    if "role_arn" in extra:
        raise AirflowFailException(
            f"The connection {AWS_CONNECTION} has a role_arn, which pestline cannot assume: "
            "put the role in an AWS profile, and name that as profile_name."
        )
    settings = {
        "AWS_ACCESS_KEY_ID": connection.login or extra.get("aws_access_key_id"),
        "AWS_SECRET_ACCESS_KEY": connection.password or extra.get("aws_secret_access_key"),
        "AWS_SESSION_TOKEN": extra.get("aws_session_token"),
        "AWS_PROFILE": extra.get("profile_name"),
        "AWS_DEFAULT_REGION": extra.get("region_name"),
        "AWS_ENDPOINT_URL": extra.get("endpoint_url"),
    }
    if settings["AWS_ACCESS_KEY_ID"] or settings["AWS_PROFILE"]:
        # The worker's own keys would outrank a profile, and its token would spoil other keys.
        env = {name: value for name, value in env.items() if name not in AWS_LOGIN}
    return env | {name: value for name, value in settings.items() if value}


def options() -> dict[str, Any]:
    return {
        "catchup": False,  # With a start date, a new DAG would still run last night at once.
        "max_active_runs": 1,
        "tags": ["pestline"],
        "default_args": {
            "retries": 3,
            "retry_delay": timedelta(minutes=5),
            "on_failure_callback": [build_notifier(path) for path in NOTIFIERS],
        },
    }


def survey_after(task: BaseOperator, name: str) -> BaseOperator:
    """It runs whatever became of `task`, since no other fault may hide an outbreak."""
    survey = Step(task_id=name, trigger_rule="all_done")
    chain(task, survey, SendAlerts(task_id="alert"))
    return survey


def finish_after(*tasks: BaseOperator) -> None:
    """As a teardown it runs after a failure too, without turning the run green.

    It must follow the survey itself: a failed gate ends the other tasks at once, and a survey
    that came after `finish` would leave the workspace reserved.
    """
    chain(list(tasks), Step(task_id="finish").as_teardown())


with DAG("pestline_nightly", schedule=timetable(SETTINGS), **options()) as nightly:
    gate = Step(task_id="validate")
    release = Step(task_id="release-data", outlets=[DATA_RELEASE])
    chain(
        *(Step(task_id=name) for name in ("collect", "ingest", "dedupe", "assemble")),
        gate,
        release,
    )
    survey = survey_after(gate, "survey")
    # The release waits for the survey, so as to hold its sightings, but does not need it.
    chain(survey, EmptyOperator(task_id="surveyed", trigger_rule="all_done"), release)
    finish_after(survey, release)
    if FAULT:
        BadSchedule(task_id="schedule")

with DAG("pestline_retrain", schedule=[DATA_RELEASE], **options()) as retrain:
    approval: list[BaseOperator] = []
    if SETTINGS.get("approve_promotions"):
        approval = [
            # Frees the workspace, so that waiting for a person holds up no night.
            StepOnRelease(task_id="report", step="ask"),
            ApprovalOperator(
                task_id="approve",
                subject="Let the new model and finder replace the current ones, unless worse?",
                body="Their scores are in the workspace's `reports/index.html`.",
                defaults=ApprovalOperator.REJECT,
                response_timeout=timedelta(hours=20),
            ),
        ]
    chain(
        *(StepOnRelease(task_id=name) for name in ("train", "evaluate")),
        *(StepOnRelease(task_id=name) for name in ("train-finder", "evaluate-finder")),
        *approval,
        *(StepOnRelease(task_id=name) for name in ("promote", "release-model", "promote-finder")),
        last := StepOnRelease(task_id="release-finder"),
    )
    # Only the very first night leaves files to survey, as it has no model before its retraining.
    record = Step(task_id="record-survey", trigger_rule="none_failed")
    survey = survey_after(last, "first-survey")
    chain([last, survey], record)
    finish_after(survey, record)
