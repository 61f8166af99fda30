"""`python -m benchmarks [NAME...] --data DIR` prints the tables of docs/benchmarks.md.

Each figure that misses its target is also named on stderr.
"""

import argparse
import sys
import tempfile
from importlib import import_module
from itertools import chain
from pathlib import Path

from benchmarks.figures import Figure, table
from testbed.machine import isolate_environment

_SECTIONS = {
    "Copies": ["dedupe_quality", "edited_copies"],
    "Speed beside peers": ["originals", "web_photos", "distant_bucket"],
    "Nights": ["bucket_night", "scale", "rows", "neighbour_search", "soak"],
    "Commands": ["commands"],
    "The model": ["model", "model_scale", "promotion"],
    "The finder": ["finder", "few_frames"],
    "The survey": ["survey", "survey_years"],
    "On a GPU": ["gpu"],
    "The review": ["wrong_labels", "review_queues"],
}


def main() -> None:
    names = list(chain(*_SECTIONS.values()))
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real photos")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no benchmark {min(unknown)}")

    for title, section in _SECTIONS.items():
        chosen = [name for name in section if name in (arguments.names or names)]
        if figures := [(name, one) for name in chosen for one in _run(name, arguments.data)]:
            print(f"## {title}\n\n{table(figures)}\n", flush=True)
        for name, one in figures:
            if one.met is not None and not one.met:
                print(f"Missed: {name}, {one.work}: the target is {one.target}.", file=sys.stderr)


def _run(name: str, data: Path) -> list[Figure]:
    isolate_environment()
    with tempfile.TemporaryDirectory() as scratch:
        return list(import_module(f"benchmarks.{name}").run(data.resolve(), Path(scratch)))


if __name__ == "__main__":
    main()
