"""Ordinary use of git and DVC. Where a night is refused, the message's own remedy must mend it."""

import re

import pytest

from pipeline.errors import PestlineError
from pipeline.releases import git
from pipeline.releases.release import check_up_to_date
from testbed.site import BEETLE, Site

GIT = "git -c user.name=somebody -c user.email=somebody@example.org"
ASIDE = f"git switch -c aside main~1 && touch notes && git add notes && {GIT} commit -m Notes"


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (f"{ASIDE} && git switch main && {GIT} merge --no-commit aside", "merge is unfinished"),
        ("git switch --detach main", "on no branch"),
        (
            "dvc remote add -d cloud s3://bucket && dvc remote modify cloud version_aware true",
            "version_aware",
        ),
    ],
)
def test_a_night_is_refused_before_any_work_and_the_remedy_helps(trained, use, cause):
    trained.command("sh", "-c", use)
    with pytest.raises(PestlineError, match=cause) as refusal:
        check_up_to_date(trained.workspace)

    trained.command("sh", "-c", re.findall("`(.*?)`", str(refusal.value))[-1])

    check_up_to_date(trained.workspace)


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
