"""Run the suites and print a Markdown table for each."""

import argparse
import compileall
import os
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

import gmmstudio
from benchmarks.harness import BY_PROCESSOR, ONE_THREAD, Context, Row

SUITES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])]
HEADER = "| Work | Ours | Peer | Speed-up | Peak MB | Target | Met |\n|---|---|---|---|---|---|---|"


def figure(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    digits = ".3g" if unit in ("s", "ms") and value < 999 else ".6g" if value >= 100 else ".4g"
    return f"{value:{digits}} {unit}".strip()


def line(row: Row) -> str:
    peer = "" if row.peer is None else f"{row.peer_name} {figure(row.peer, row.unit)}"
    ratio = f"{row.peer / row.ours:.1f}x" if row.peer is not None and row.unit == "s" else ""
    memory = "" if row.megabytes is None else f"{row.megabytes:.0f}"
    verdict = "" if row.met is None else "yes" if row.met else "**no**"
    cells = [row.work, figure(row.ours, row.unit), peer, ratio, memory, row.target, verdict]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    parser.add_argument(
        "--processor-time", action="store_true", help="on one thread, for a busy machine"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    if arguments.processor_time:
        os.environ.update(dict.fromkeys([BY_PROCESSOR, *ONE_THREAD], "1"))
    compileall.compile_dir(Path(gmmstudio.__file__).parent, quiet=1)  # as an installation does
    for name in arguments.suites or SUITES:
        print(f"\n### {name}\n\n{HEADER}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            context = Context(Path(scratch), arguments.data, arguments.quick)
            for row in import_module(f"benchmarks.suites.{name}").run(context):
                print(line(row), flush=True)


if __name__ == "__main__":
    main()
