from benchmarks import gpu
from training.params import TrainParams


def test_the_gpu_benchmarks_run_on_a_cpu_at_a_small_size(trained):
    tiny = {"pretrained": False, "epochs": 1, "size": 32}
    paper = TrainParams.parse(tiny | {"preset": "paper", "batch_size": 2})
    accurate = TrainParams.parse(tiny | {"preset": "accurate", "backbone": "test_vit"})

    assert gpu.speed(trained.workspace, paper, steps=1).pestline.endswith("photos/s")
    assert (
        "%" in gpu.accuracy(trained.workspace, accurate, TrainParams.load(trained.workspace)).peer
    )
