"""Training in several processes, one for each GPU of this machine, through `torchrun` and DDP."""

import os
import pickle
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import torch
import torch.distributed as dist

from pipeline.errors import PestlineError
from training.fitting.checkpoint import Fitting
from training.fitting.epochs import run_epochs
from training.fitting.initialise import untrained
from training.model.hardware import device

# torchrun's TCP store would listen on every interface. So the processes meet in files, and talk
# over loopback.
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
_ENVIRONMENT = {
    "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    "PYTHONSAFEPATH": "1",  # Or a `training.py` in the workspace would be run in our place.
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
}


def run_epochs_in_processes(fitting: Fitting) -> None:
    count = fitting.params.processes
    if 0 < torch.cuda.device_count() < count or len(fitting.train) < 2 * count:
        raise PestlineError(
            f"There are too few GPUs or photos for {count} processes: "
            "lower `train.processes` in params.yaml."
        )
    with fitting.workspace.scratch() as folder:
        (folder / "fitting").write_bytes(pickle.dumps((fitting, os.getpid())))
        torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={count}"]
        torchrun += ["--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-conf=store_type=file"]
        torchrun += [f"--rdzv-endpoint={folder / 'torchrun'}", "--module", __name__, str(folder)]
        if subprocess.run(torchrun, env=os.environ | _ENVIRONMENT, check=False).returncode:
            error = folder / "error"
            raise PestlineError(
                error.read_text()
                if error.exists()
                else "A training process failed, as logged above: run again to resume."
            )


def _work(folder: Path) -> None:
    fitting, stage = pickle.loads((folder / "fitting").read_bytes())
    threading.Thread(target=_exit_with, args=(stage,), daemon=True).start()
    where = device()
    if where.type == "cuda":
        torch.cuda.set_device(where)
    dist.init_process_group(
        "nccl" if where.type == "cuda" else "gloo",
        init_method=f"file://{folder / 'group'}",
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
    )
    try:
        run_epochs(fitting, untrained(fitting.params, fitting.train))
    except PestlineError as error:
        (folder / "error").write_text(str(error))
        sys.exit(1)
    dist.destroy_process_group()


def _exit_with(stage: int) -> None:
    """torchrun gives each process a session of its own, which killing the stage would miss."""
    while psutil.pid_exists(stage):
        time.sleep(1)
    os._exit(1)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
