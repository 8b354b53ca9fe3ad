"""One job as three whole processes: on the command line, from Python and in the window."""

import json
import sys
from pathlib import Path

from benchmarks.harness import GMMSTUDIO

PYTHON = """
import json, sys, gmmstudio
source, out, exports, options = sys.argv[1:3] + [json.loads(each) for each in sys.argv[3:]]
regions = {"within": options["within"]} if "within" in options else {}
gmmstudio.fit(source, **options).apply(source, out, exports=exports, **regions)
"""
OFFSCREEN = {"QT_QPA_PLATFORM": "offscreen"}


def commands(
    verb: str, source: Path, out: Path, exports: list[str], options: dict[str, object]
) -> dict[str, list]:
    """Each writes to a folder in `out`, and must run once: a second run would skip its files."""
    flags = []
    for name, value in options.items():
        flags.append(f"--{name.replace('_', '-')}")
        if value is not True:
            flags.append(",".join(value) if isinstance(value, list) else str(value))
    flags += ["--export", ",".join(exports)]
    job = json.dumps(exports), json.dumps(options, default=str)
    return {
        "command line": [*GMMSTUDIO, verb, source, *flags, "-o", out / "command"],
        "Python": [sys.executable, "-c", PYTHON, source, out / "python", *job],
        "window": [sys.executable, "-m", "benchmarks.in_window", source, out, *job],
    }


def verdict(seconds: float, peer: float | None, tenth: float | None) -> tuple[str, bool | None]:
    """The targets that apply, and whether all are met. `tenth` is the time on a tenth as much."""
    targets = {"3x": 3 * seconds <= peer} if peer else {}
    if tenth:
        targets["at most 10x the time of a tenth"] = seconds <= 10 * tenth
    return ", ".join(targets), all(targets.values()) if targets else None
