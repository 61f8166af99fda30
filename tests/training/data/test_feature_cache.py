import shutil

import pytest
import torch

from quality.gate import stage as validate
from testbed.site import BEETLE
from training.data import extraction, feature_cache
from training.data.photos import validated_photos
from training.model.backbone import Architecture, Backbone
from training.params import TrainParams


def backbone_of(site):
    return Backbone(Architecture.of(TrainParams.load(site.workspace).design))


@pytest.fixture
def extracted(monkeypatch):
    """The number of photos in each job of the feature cache."""
    counts, in_jobs = [], extraction.in_jobs

    def counting(photos):
        for job in in_jobs(photos):
            counts.append(len(job))
            yield job

    monkeypatch.setattr(extraction, "in_jobs", counting)
    return counts


def test_only_new_photos_go_through_the_backbone(trained, extracted):
    trained.upload_insects(BEETLE, [500, 501])
    trained.assemble()
    validate.run(trained.workspace)
    feature_cache.cached_features(
        trained.workspace, backbone_of(trained), validated_photos(trained.workspace)
    )

    assert extracted == [2]


def test_a_damaged_cache_is_made_again(trained, extracted):
    arguments = trained.workspace, backbone_of(trained), validated_photos(trained.workspace)
    before = feature_cache.cached_features(*arguments)
    for path in trained.workspace.cache.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:-100])

    torch.testing.assert_close(
        feature_cache.cached_features(*arguments), before, rtol=0.05, atol=0.05
    )
    assert extracted == [len(before)]


def test_dask_workers_extract_the_same_features(trained, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(extraction, "_JOB", 16)
    arguments = trained.workspace, backbone_of(trained), validated_photos(trained.workspace)
    local = feature_cache.cached_features(*arguments)
    shutil.rmtree(trained.workspace.cache)
    monkeypatch.setattr(
        "training.field.features._session", None
    )  # This process cannot do the work.
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        trained.set_params(workers={"dask_scheduler": cluster.scheduler_address})
        remote = feature_cache.cached_features(*arguments)

    torch.testing.assert_close(remote, local, rtol=0.05, atol=0.05)
