"""Ordinary use of git and DVC. Where a night is refused, the message's own remedy must mend it."""

import re

import pytest

from pestline.night.steps import scheduled_step
from pipeline.errors import PestlineError
from pipeline.releases import dvc, git
from pipeline.releases.release import keep
from pipeline.workspace.lock import end_reservation
from testbed.site import BEETLE, Site, insect

GIT = "git -c user.name=somebody -c user.email=somebody@example.org"
ASIDE = f"git switch -c aside main~1 && touch notes && git add notes && {GIT} commit -m Notes"
MISUSES = {
    "merge is unfinished": f"{ASIDE} && git switch main && {GIT} merge --no-commit aside",
    "on no branch": "git switch --detach main",
    "older than data-v1": "git switch -c old $(git rev-list --max-parents=0 HEAD)",
    "version_aware": "dvc remote add -d s3 s3://bucket && dvc remote modify s3 version_aware true",
    "dvc.lock is damaged": "echo '<<<<<<< HEAD' > dvc.lock",
    "00000000.tar is missing": "rm data/store/00000000.tar",
}


def test_each_refusals_own_remedy_leads_to_a_good_night(trained, bucket):
    dvc.add_remote(trained.workspace, bucket.uri("dvc"))
    keep(trained.workspace)
    for cause, misuse in MISUSES.items():
        trained.command("sh", "-c", misuse.replace("s3://bucket", bucket.uri("dvc")))
        with pytest.raises(PestlineError, match=cause) as refusal:
            scheduled_step(trained.workspace, "collect", "a run", None)
        remedies = re.findall("`((?:git|dvc) .*?)`", str(refusal.value))
        trained.command("sh", "-c", next(one for one in remedies if "--continue" not in one))
        end_reservation(trained.workspace)
    trained.upload_all({f"{BEETLE}/{n}.jpeg": insect(n)[:900] for n in range(6)})
    trained.upload_insects(BEETLE, [600])
    assert "`pestline accept`" in trained.pestline("run", "--until", "validate", fails=True).stderr
    trained.pestline("accept")

    assert "Released data-v2" in trained.pestline("run", "--until", "validate").stdout


def test_a_night_follows_a_rebase(trained):
    start = trained.command("git", "rev-list", "--max-parents=0", "HEAD").stdout.strip()
    aside = ASIDE.replace("main~1", start)
    trained.command("sh", "-c", f"{aside} && git switch main && {GIT} rebase aside")
    trained.upload_insects(BEETLE, [600])

    assert "Released data-v2" in trained.pestline("run", "--until", "validate").stdout


def test_gits_own_settings_do_not_spoil_a_new_workspace(tmp_path, monkeypatch):
    settings = "[commit]\ngpgsign = true\n[tag]\ngpgsign = true\n[gpg]\nprogram = false\n"
    (tmp_path / "settings").write_text(settings)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")

    site = Site.create(tmp_path / "site")
    git.tag(site.workspace, "a-tag", "Unsigned")

    assert site.command("git", "rev-parse", "--show-object-format").stdout == "sha1\n"
    site.command("git", "init", "--quiet", "../other")
    with pytest.raises(PestlineError, match="SHA-256"):
        Site.create(tmp_path / "other")
