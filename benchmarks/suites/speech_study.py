"""Align, teach and measure vowels, as whole processes: on a corpus and on ten times as much.

Each job runs through the command line, Python and the window. Needs --data with speech/phones and
speech/words. The suite `alignment` has the aligner's peer.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Context, Row, run_process
from benchmarks.interfaces import OFFSCREEN, commands, verdict
from benchmarks.suites.alignment import prepared

COPIES, TEACHERS = 10, 2


def copied(folder: Path, target: Path, copies: int, labelled: int | None) -> Path:
    """Each copy of a speaker is a new speaker. Only the first `labelled` keep their TextGrids."""
    speakers = sorted(filter(Path.is_dir, folder.iterdir())) * copies
    for index, speaker in enumerate(speakers):
        is_bare = labelled is not None and index >= labelled
        ignored = shutil.ignore_patterns("*.TextGrid") if is_bare else None
        shutil.copytree(speaker, target / f"{index}-{speaker.name}", ignore=ignored)
    return target


def script_for(job: str, folder: Path, out: Path) -> tuple[str, list]:
    """The peer's name and its command; empty where there is no script."""
    module = [sys.executable, "-m"]
    if job == "Teach":
        command = [*module, "benchmarks.speech_script", "taught", "0", folder, folder, out]
        return "librosa and LDA", command
    if job == "Table of vowels":
        return "parselmouth", [*module, "benchmarks.vowel_script", folder, out / "vowels.csv"]
    return "", []


def run(context: Context) -> Iterator[Row]:
    if context.data is None:
        return
    speech, scratch = context.data / "speech", context.scratch
    prepared(scratch / "words", speech / "phones", speech / "words", "words")
    for job, corpus, export, ticked, labelled in (
        ("Align", scratch / "words", "textgrid", ["align"], None),
        ("Teach", speech / "phones", "textgrid", ["teach"], TEACHERS),
        ("Table of vowels", speech / "phones", "vowels", [], None),
    ):
        usual: dict[str, float] = {}
        for copies in (1,) if context.quick else (1, COPIES):
            folder = copied(corpus, scratch / f"{job} {copies}", copies, labelled)
            (out := scratch / f"{job} {copies} results").mkdir()
            name, script = script_for(job, folder, out)
            # The first run of a script fills its libraries' caches.
            peer = run_process(script, repeats=2 if copies == 1 else 1).seconds if script else None
            ours = commands("units", folder, out, [export], dict.fromkeys(ticked, True))
            for interface, command in ours.items():
                cost = run_process(command, env=OFFSCREEN)
                target, met = verdict(cost.seconds, peer, usual.get(interface))
                usual.setdefault(interface, cost.seconds)
                work = f"{job}, {4 * copies} min, {interface}"
                yield Row(work, cost.seconds, peer, name, "s", target, met, cost.megabytes)
