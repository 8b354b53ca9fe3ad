"""Whole processes that align transcripts and measure vowels, on a corpus and on ten times as much.

Needs --data with speech/phones and speech/words. The suite `alignment` has the aligner's peer.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import GMMSTUDIO, Context, Row, run_process
from benchmarks.suites.alignment import prepared

COPIES = 10
PYTHON = """
import sys, gmmstudio
folder, out, export = sys.argv[1:]
gmmstudio.fit(folder, align=export == "textgrid").apply(folder, out, exports=[export])
"""


def multiplied(folder: Path, target: Path) -> Path:
    """Each copy of a speaker counts as a new speaker."""
    for copy in range(COPIES):
        for speaker in filter(Path.is_dir, folder.iterdir()):
            shutil.copytree(speaker, target / f"{speaker.name}-{copy}")
    return target


def commands(folder: Path, export: str, out: Path) -> dict[str, list]:
    options = ["--align"] if export == "textgrid" else ["--export", export]
    return {
        "command line": [*GMMSTUDIO, "units", folder, *options, "-o", out / "a"],
        "Python": [sys.executable, "-c", PYTHON, folder, out / "b", export],
    }


def run(context: Context) -> Iterator[Row]:
    if context.data is None:
        return
    speech, scratch = context.data / "speech", context.scratch
    prepared(scratch / "words", speech / "phones", speech / "words", "words")
    for job, export, usual in (
        ("Align", "textgrid", scratch / "words"),
        ("Table of vowels", "vowels", speech / "phones"),
    ):
        sizes, first = {"4 min": usual}, {}
        if not context.quick:
            sizes["40 min"] = multiplied(usual, scratch / f"tenfold {export}")
        for size, folder in sizes.items():
            peer = None
            if export == "vowels":
                script = [sys.executable, "-m", "benchmarks.vowel_script"]
                peer = run_process([*script, folder, scratch / "script.csv"]).seconds
            for interface, command in commands(folder, export, scratch / export / size).items():
                cost, target, met = run_process(command), "", None
                if peer:
                    target, met = "3x", 3 * cost.seconds <= peer
                elif interface in first:
                    target = "at most 10x the time of a tenth"
                    met = cost.seconds <= COPIES * first[interface]
                first.setdefault(interface, cost.seconds)
                work, name = f"{job}, {size}, {interface}", "parselmouth" if peer else ""
                yield Row(work, cost.seconds, peer, name, "s", target, met, cost.megabytes)
