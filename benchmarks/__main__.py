"""`python -m benchmarks [NAME...] --data DIR` prints the table of docs/benchmarks.md."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from tests.site import isolate_environment

_MET = {True: "yes", False: "**no**", None: ""}


def main() -> None:
    names = [
        path.stem
        for path in sorted(Path(__file__).parent.glob("[!_]*.py"))
        if "\ndef run(" in path.read_text()
    ]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real photos")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no benchmark {min(unknown)}")

    print("| Benchmark | Work | pestline | Peer | Target | Met |\n|---|---|---|---|---|---|")
    for name in arguments.names or names:
        isolate_environment()
        with tempfile.TemporaryDirectory() as scratch:
            for figure in import_module(f"benchmarks.{name}").run(
                arguments.data.resolve(), Path(scratch)
            ):
                cells = (figure.work, figure.pestline, figure.peer, figure.target, _MET[figure.met])
                print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
