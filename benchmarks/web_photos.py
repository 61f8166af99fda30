"""IP102's small photos, through a night and through `audit`, beside CleanVision."""

import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace

ROUNDS = 3

_CLEANVISION = "import sys, cleanvision; cleanvision.Imagelab(sys.argv[1]).find_issues()"


def run(data: Path, scratch: Path) -> list[Figure]:
    photos, nights, audits = data / "ip102-rice", [], []
    for _ in range(ROUNDS):
        theirs = measure(scratch, sys.executable, "-c", _CLEANVISION, photos).seconds
        nights.append((seconds_until("dedupe", photos, scratch), theirs))
        audits.append((measure(scratch, "pestline", "audit", photos).seconds, theirs))
    peer = "CleanVision's default audit"
    return [
        median_round("`run --until dedupe` on the rice photos", peer, nights, 1 / 1.3),
        median_round("`audit` on them", peer, audits, 1 / 1.5),
    ]


def seconds_until(stage: str, ip102: str | Path, scratch: Path) -> float:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        workspace = new_workspace(Path(folder) / "workspace", "--ip102", ip102)
        return measure(workspace, "pestline", "run", "--until", stage).seconds


def median_round(work: str, peer: str, rounds: list[tuple[float, float]], target: float) -> Figure:
    """The median round, since these margins are no wider than a machine's variation."""
    rounds = sorted(rounds, key=lambda times: times[0] / times[1])
    ratios = ", ".join(f"{ours / theirs:.2f}" for ours, theirs in rounds)
    ours, theirs = rounds[len(rounds) // 2]
    return Figure(
        work,
        f"{ours:.1f} s: {ours / theirs:.2f} of its time ({ratios})",
        f"{peer}: {theirs:.1f} s",
        f"{target:.2f} of its time",
        ours <= target * theirs,
    )
