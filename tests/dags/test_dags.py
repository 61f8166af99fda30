"""The DAGs under `pestline airflow`: a real scheduler, API server and workers."""

import json
import signal
from contextlib import contextmanager
from datetime import UTC, datetime
from email import message_from_bytes, policy

import httpx
import psutil
from aiosmtpd.controller import Controller

from pestline.night import steps
from pipeline.releases import git
from testbed.machine import free_port, wait_for
from testbed.site import BEETLE, HOPPER, Site, insect

NIGHTLY, RETRAIN = "pestline_nightly", "pestline_retrain"


class Airflow:
    def __init__(self, site, port):
        self.url = f"http://127.0.0.1:{port}"
        passwords = site.workspace.airflow_home / "passwords.json"
        wait_for(lambda: self.answers("/api/v2/version"), "the API server", 240)
        login = {"username": "admin", "password": json.loads(passwords.read_text())["admin"]}
        token = httpx.post(f"{self.url}/auth/token", json=login, timeout=60).json()["access_token"]
        self.headers = {"Authorization": f"Bearer {token}"}
        wait_for(lambda: self.call("GET", "dags")["total_entries"] == 2, "the DAGs")

    def answers(self, path):
        try:
            return httpx.get(self.url + path).is_success
        except httpx.TransportError:
            return False

    def call(self, method, path, **body):
        url = f"{self.url}/api/v2/{path}"
        response = httpx.request(method, url, json=body or None, headers=self.headers, timeout=60)
        assert response.is_success, response.text
        return response.json()

    def runs(self, dag):
        return self.call("GET", f"dags/{dag}/dagRuns")["dag_runs"]

    def outcome(self, dag, run):
        """The state of a run once it has ended, and each task's."""
        path = f"dags/{dag}/dagRuns/{run}"
        wait_for(lambda: self.call("GET", path)["end_date"], f"{dag} to end", 400, every=1)
        tasks = self.call("GET", f"{path}/taskInstances")["task_instances"]
        assert max(task["try_number"] for task in tasks) == 1
        return self.call("GET", path)["state"], {task["task_id"]: task["state"] for task in tasks}

    def start_night(self):
        return self.call("POST", f"dags/{NIGHTLY}/dagRuns", logical_date=None)["dag_run_id"]

    def night(self):
        return self.outcome(NIGHTLY, self.start_night())


@contextmanager
def airflow(site):
    port = free_port()
    process = site.start("airflow", "--port", str(port))
    family = []
    try:
        yield Airflow(site, port)
        family = psutil.Process(process.pid).children(recursive=True)
        sockets = [
            link for member in family if member.is_running() for link in member.net_connections()
        ]
        assert {link.laddr.ip for link in sockets if link.status == "LISTEN"} == {"127.0.0.1"}
    finally:
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert [m for m in family if m.is_running() and m.status() != psutil.STATUS_ZOMBIE] == []


def test_upload_night_asset_retraining_approval_and_promotion(bucket, tmp_path, monkeypatch):
    site = Site.create(tmp_path / "site", bucket.uri("dvc"), uri=bucket.uri("uploads"))
    notices = tmp_path / "notices.txt"
    site.set_params(
        schedule={
            "cron": f"0 {(datetime.now(UTC).hour + 12) % 24} * * *",  # Far from now.
            "timezone": "Europe/Copenhagen",
            "approve_promotions": True,
            "notifiers": {"tests.dags.notifier.FileNotifier": {"path": str(notices)}},
        }
    )
    for species in (BEETLE, HOPPER):
        for seed in range(14):
            bucket.upload(f"{species}/{seed}.jpg", insect(seed, species))
    # Only Airflow's connection knows where the bucket is.
    connection = {"conn_type": "aws", "extra": {"endpoint_url": bucket.proxy.url}}
    monkeypatch.setenv("AIRFLOW_CONN_PHOTOS", json.dumps(connection))
    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL", "3600")  # Saves CPU.
    monkeypatch.setenv("PESTLINE_AWS_CONN_ID", "photos")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")

    with airflow(site) as server:
        assert httpx.get(f"{server.url}/api/v2/dags").status_code == 401
        assert server.night()[0] == "success"
        assert len(server.runs(NIGHTLY)) == 1
        [event] = server.call("GET", "assets/events")["asset_events"]
        assert event["extra"] == {"tag": "data-v1"}

        retraining = wait_for(lambda: server.runs(RETRAIN), "retraining")[0]["dag_run_id"]
        run = f"dags/{RETRAIN}/dagRuns/{retraining}"
        wait_for(
            lambda: server.call("GET", f"{run}/hitlDetails")["total_entries"], "a question", 400, 1
        )
        assert site.tags() == ["data-v1"]
        assert site.counts() == {}  # The first survey waits for the first model.

        # While the question waits, a quiet night announces nothing.
        state, tasks = server.night()
        assert (state, tasks["release-data"]) == ("success", "skipped")
        assert "data-v1 has waited for approval" in site.workspace.latest_report.read_text()

        # The next fails the gate: not retried, red, reported and noticed.
        site.set_params(dataset={"min_per_class": 50})
        bucket.upload(f"{BEETLE}/late.jpg", insect(50))
        state, tasks = server.night()
        assert (state, tasks["validate"], tasks["finish"]) == ("failed", "failed", "success")
        assert (tasks["survey"], sum(site.counts().values())) == ("success", 29)
        assert "The gate failed" in site.workspace.latest_report.read_text()
        assert notices.read_text().startswith("validate: Error: The gate failed")

        server.call(
            "PATCH", f"{run}/taskInstances/approve/-1/hitlDetails", chosen_options=["Approve"]
        )
        assert server.outcome(RETRAIN, retraining)[0] == "success"
        assert site.tags() == ["data-v1", "model-v1"]
        assert (
            json.loads((site.workspace.current / "model.json").read_text())["data_release"]
            == "data-v1"
        )
        assert sum(site.counts().values()) == 29
        assert "approv" not in site.pestline("status").stdout
        assert len(server.runs(RETRAIN)) == 1
        assert server.call("GET", "assets/events")["total_entries"] == 1

        # A fault of S3's may pass, so it is retried.
        bucket.upload(f"{BEETLE}/later.jpg", insect(51))
        bucket.proxy.fault = lambda method, path: "cut" if path.endswith("later.jpg") else None
        ingest = f"dags/{NIGHTLY}/dagRuns/{server.start_night()}/taskInstances/ingest"
        wait_for(lambda: server.call("GET", ingest)["state"] == "up_for_retry", "a retry", every=1)


class Inbox:
    def __init__(self):
        self.mails = []

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


def test_the_copied_dags_run_in_another_airflow_and_mail_each_alert_once(outbreak):
    smtp = Controller(inbox := Inbox(), hostname="127.0.0.1", port=free_port())
    extra = {"disable_tls": True, "disable_ssl": True}
    connection = {"conn_type": "smtp", "host": smtp.hostname, "port": smtp.port, "extra": extra}
    mail = {"from_email": "pestline@example.org", "to": "duty@example.org", "subject": "Failed"}
    notifier = "airflow.providers.smtp.notifications.smtp.SmtpNotifier"
    outbreak.set_params(schedule={"notifiers": {notifier: mail}})
    outbreak.pestline("airflow", "--copy-dags", "dags")
    env = [
        "env",
        f"AIRFLOW_HOME={outbreak.root}",
        "AIRFLOW__CORE__LOAD_EXAMPLES=false",
        f"AIRFLOW_CONN_SMTP_DEFAULT={json.dumps(connection)}",
        "PYTHONPATH=dags",
    ]
    script = (
        "from pestline_dags import nightly\n"
        "for _ in range(2):\n"
        "    run = nightly.test()\n"
        "    print(run.state, run.get_task_instance('alert').state)\n"
    )
    outbreak.command(*env, "airflow", "db", "migrate")
    smtp.start()
    try:
        said = outbreak.command(*env, "python", "-c", script).stdout
    finally:
        smtp.stop()

    assert said.splitlines().count("success success") == 2
    [sent] = inbox.mails
    headline = f"Over its threshold: {BEETLE} at trap1 (=North {{{{ 7*7 }}}})"
    assert sent["Subject"] == f"pestline: {headline}, and 1 more alert"
    assert "Advice: Scout &lt;b&gt;now&lt;/b&gt;" in sent.get_body().get_content()
    assert outbreak.tags() == ["data-v1"]
    assert outbreak.command("git", "status", "--short", "dvc.lock").stdout == ""


def test_a_typo_leaves_the_last_schedule_and_a_connections_profile_outranks_a_workers_keys(site):
    site.set_params(schedule={"cron": "5 3 * * *"})
    git.commit(site.workspace, "Move the night")
    site.edit(site.workspace.params, "5 3 * * *", "75 3 * * *")
    site.pestline("airflow", "--copy-dags", "dags")
    keys = "[traps]\naws_access_key_id = of-the-profile\naws_secret_access_key = secret\n"
    (site.root / "credentials").write_text(keys)
    connection = {"conn_type": "aws", "extra": {"profile_name": "traps"}}
    env = [
        *("env", f"AIRFLOW_HOME={site.root}", "PYTHONPATH=dags", "PESTLINE_AWS_CONN_ID=aws"),
        *(f"AIRFLOW_CONN_AWS={json.dumps(connection)}", "AWS_SHARED_CREDENTIALS_FILE=credentials"),
    ]
    script = """
import importlib, pathlib, subprocess, pestline_dags as dags
ask = "import boto3; print(boto3.Session().get_credentials().access_key)"
subprocess.run(["python", "-c", ask], env=dags.environment())
for _ in range(2):
    print(dags.nightly.timetable.expression, "schedule" in dags.nightly.task_ids)
    pathlib.Path("params.yaml").write_text("train: [")
    importlib.reload(dags)
dags.nightly.get_task("schedule").execute({})
"""
    result = site.command(*env, "python", "-c", script, fails=True)

    said = result.stdout.splitlines()
    assert ("of-the-profile" in said, said.count("5 3 * * * True")) == (True, 2)
    assert "The schedule in params.yaml cannot be used (while parsing" in result.stderr


def test_the_first_nights_survey_follows_its_retraining_and_no_later_one_does(site):
    site.upload_insects(BEETLE, range(12))
    site.pestline("run", "--until", "validate")
    turns = [steps.scheduled_step(site.workspace, "first-survey", "a run", None) for _ in range(2)]
    assert (turns, sum(site.counts().values())) == (["survey: done", None], 12)


def test_a_release_that_a_newer_one_has_replaced_is_not_trained_on(trained):
    trained.upload_insects(BEETLE, [30])
    trained.pestline("run", "--until", "validate")
    model = trained.files("models")
    assert steps.scheduled_step(trained.workspace, "train", "a run", "data-v1") is None
    assert trained.files("models") == model
