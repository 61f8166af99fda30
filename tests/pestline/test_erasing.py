"""`pestline erase`, judged by searching every byte that is left."""

import io
import subprocess
import zipfile

import pytest
from PIL import Image

from pestline import erasing
from pestline.demo.insects import as_jpeg
from pipeline.dataset.decisions import Action, Decision, record
from pipeline.dataset.manifest import included
from pipeline.dataset.predictions import Predictions
from pipeline.erasure.choosing import ErasureRequest
from pipeline.errors import PestlineError
from pipeline.releases import dvc, git
from pipeline.releases.changes import data_of
from pipeline.releases.objects import Objects
from pipeline.releases.repository import Repository
from pipeline.releases.restore import restore
from pipeline.store.index import Store
from pipeline.workspace.lock import hold
from quality.review.app.mongo import database
from quality.review.desk import Desk
from testbed.site import BEETLE, HOPPER, MOTH, Site, insect
from testbed.traces import files_in, likenesses, traces
from tests.cards import by_day, key


def erase(site, *keys, **filters):
    shown = []
    erasing.run_erasure(site.workspace, ErasureRequest(keys, **filters), shown.append)
    return "".join(shown)


def splits(manifest):
    return included(manifest).set_index("id").split.to_dict()


def with_a_grower(site):
    """Her photos have copies among others', a shared table, an archive and a curator's label."""
    hers = {f"{BEETLE}/okafor-{seed}.jpg": insect(seed) for seed in range(200, 206)}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("okafor-packed.jpg", insect(210, MOTH))
    small = as_jpeg(Image.open(io.BytesIO(insect(201))).reduce(2))
    site.upload_all(hers | {f"{MOTH}/okafor.zip": packed.getvalue(), "okafor-7.jpg": insect(207)})
    site.upload_all({f"{BEETLE}/the-same-bytes.jpg": insect(200), f"{BEETLE}/smaller.jpg": small})
    site.upload_all({"other.jpg": insect(208), f"{BEETLE}/okafor-broken.jpg": insect(1)[:900]})
    site.upload("labels.csv", f"file,label\nokafor-7.jpg,{BEETLE}\nother.jpg,{BEETLE}\n")
    return [*hers, f"{MOTH}/okafor.zip", "okafor-7.jpg", f"{BEETLE}/okafor-broken.jpg"]


def test_a_growers_photos_leave_no_trace_and_nobody_else_loses_any(trained, tmp_path):
    site, remote = trained, tmp_path / "remote"
    dvc.add_remote(site.workspace, str(remote))
    keys = with_a_grower(site)
    site.pestline("run")
    before = site.manifest().set_index("key")
    hers = before.id[f"{BEETLE}/okafor-201.jpg"]
    record(site.workspace, [Decision(id=hers, action=Action.RELABEL, label=HOPPER, who="someone")])
    site.pestline("accept")
    site.upload(f"{HOPPER}/okafor-late.jpg", insect(220, HOPPER))
    site.assemble()  # As a night that was killed: DVC has recorded none of it.
    keys.append(f"{HOPPER}/okafor-late.jpg")
    needles = {b"okafor", *likenesses(site, [*keys, f"{MOTH}/okafor.zip/okafor-packed.jpg"])}
    for needle in needles:
        assert traces(
            [needle], files_in(site.root / "data", site.root / "reports", site.root / ".pestline")
        )
    stale = site.clone(tmp_path / "stale")

    asked = ["pestline", "erase", *keys]
    refused = subprocess.run(asked, cwd=site.root, input="n", text=True, capture_output=True)
    assert refused.returncode == 1
    for part in ("9 photos", "smaller.jpg", "labels.csv", "data-v2: 10 rows", "other clones"):
        assert part in refused.stdout
    assert "model-v2" in refused.stdout
    assert "model-v1" not in refused.stdout
    assert not site.workspace.erased.exists()
    site.pestline("erase", "--yes", *keys)

    assert traces(needles, files_in(site.root, remote)) == {}
    assert "already" in site.pestline("erase", *keys).stdout
    assert "holds work that this checkout lacks" in stale.pestline("run", fails=True).stderr
    restored = Site(restore(str(remote), tmp_path / "restored").root)
    restored.command("git", "checkout", "--quiet", "data-v2")
    restored.command("dvc", "pull", "--force")
    left = included(restored.manifest())
    assert len(Store(restored.workspace.store).locate_released(left)) == 62
    assert splits(left).items() <= splits(before).items()
    assert f"{BEETLE}/the-same-bytes.jpg" in left.key.tolist()

    site.upload(f"{MOTH}/sent-again.jpg", insect(202))
    said = site.pestline("run").stderr
    assert "left out: 1 erased file." in said
    assert "Warning: Releases" not in said
    after = site.manifest().set_index("key")
    heir, gone = after.loc[f"{BEETLE}/smaller.jpg"], before.loc[f"{BEETLE}/okafor-201.jpg"]
    assert (heir.status, heir.label, heir.split) == ("included", HOPPER, gone.split)
    assert after.label["other.jpg"] == BEETLE
    assert splits(left).items() <= splits(after).items()
    assert set(Predictions.read(site.workspace.predictions).rows.id) <= set(after.id)
    assert traces({*needles, b"sent-again"}, files_in(site.root, remote)) == {}
    assert Desk.load(site.workspace).queues


class Killed(BaseException):
    pass


def test_a_devices_erasure_is_finished_after_a_stop_at_any_step(outbreak, tmp_path, monkeypatch):
    dvc.add_remote(outbreak.workspace, str(tmp_path / "remote"))
    manifest = outbreak.manifest()
    own = manifest.key[(manifest.device == "trap1") & manifest.crop_of.isna()]
    needles = {b"trap1", b"North", *likenesses(outbreak, own.tolist())}
    others = {name: n for name, n in outbreak.counts().items() if name[1] == "trap2"}

    def stop(*_):
        raise Killed

    steps = [(git, "commit"), (Repository, "point"), (dvc, "checkout"), (Objects, "remove")]
    for owner, name in [*steps, (git, "forget_unreachable")]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, stop)
            with pytest.raises(Killed):
                erase(outbreak, device="Trap 1")
        with pytest.raises(PestlineError, match="`pestline erase`"), hold(outbreak.workspace):
            pass
    outbreak.pestline("erase")

    assert traces(needles, files_in(outbreak.root, tmp_path / "remote")) == {}
    assert outbreak.counts() == others
    assert set(data_of(outbreak.workspace, "data-v1")[1].device.dropna()) == {"trap2"}
    assert outbreak.survey() == others


def test_insects_that_other_frames_show_go_on_counting(outbreak):
    before = by_day(outbreak.counts())
    for path in outbreak.uploads.glob("trap1-2025060[25]*"):
        path.unlink()  # So they cannot simply be surveyed again.

    erase(outbreak, key("01 2200"), key("04 2200"))

    after = by_day(outbreak.counts())
    assert sum(after.values()) == sum(before.values())
    assert (after[1], after.get(4), after[5]) == (before[1], None, before[4] + before[5])
    assert by_day(outbreak.survey()) == after


def test_a_class_that_is_left_too_small_waits_and_an_empty_workspace_says_so(trained):
    erase(trained, prefix=f"{MOTH}/1")

    said = trained.pestline("run", "--until", "validate").stderr

    assert "Since an upgrade or an erasure" in said
    assert set(included(trained.manifest()).label) == {BEETLE, HOPPER}
    erase(trained, source="uploads")
    with pytest.raises(PestlineError, match="No source has any files"):
        trained.assemble()


def test_what_is_unclear_or_would_stop_halfway_is_refused_with_nothing_erased(trained):
    for keys, filters, cause in [
        (["0.jpg"], {}, "give the whole key"),
        ([f"{MOTH}/0.jpg"], {"source": "drones"}, "give the whole key"),
        ([], {"device": "trap9"}, "No file fits"),
    ]:
        with pytest.raises(PestlineError, match=cause):
            erase(trained, *keys, **filters)
    with database(trained.workspace), pytest.raises(PestlineError, match="review is open"):
        erase(trained, prefix=MOTH)
    trained.workspace.taxonomy.write_text("class\n")
    trained.command("git", "-c", "user.name=a", "-c", "user.email=a@example.org", "stash")
    with pytest.raises(PestlineError, match="git stash pop"):
        erase(trained, prefix=MOTH)
    assert not trained.workspace.erased.exists()
