"""Measure a call or a whole process, and hold one line of the report."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

GMMSTUDIO = (sys.executable, "-m", "gmmstudio")
# On a busy machine, the time on the wall says little. `--processor-time` sets this.
BY_PROCESSOR = "BENCHMARK_PROCESSOR_TIME"
ONE_THREAD = ("GMMSTUDIO_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


@dataclass(frozen=True)
class Context:
    """What a suite's `run(context) -> Iterator[Row]` is given."""

    scratch: Path
    data: Path | None
    """The folder of public data sets; suites that need it yield nothing without it."""
    quick: bool
    """Small inputs only."""


@dataclass(frozen=True)
class Row:
    """Our figure beside a peer's. Where the unit is seconds, the report adds their ratio."""

    work: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    unit: str = "s"
    target: str = ""
    met: bool | None = None
    megabytes: float | None = None


@dataclass(frozen=True)
class ProcessCost:
    seconds: float
    megabytes: float
    output: str


def clock() -> float:
    return time.process_time() if BY_PROCESSOR in os.environ else time.perf_counter()


def best_time(call: Callable[[], object], *, repeats: int = 3, budget: float = 5.0) -> float:
    """The shortest of `repeats` runs, or of fewer once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        began = clock()
        call()
        times.append(clock() - began)
    return min(times)


# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - began
used = resource.getrusage(resource.RUSAGE_CHILDREN)
with open(sys.argv[1], "w") as report:
    print(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=report)
sys.exit(status)
"""


def run_process(
    command: Sequence[str | Path], *, repeats: int = 1, env: dict[str, str] | None = None
) -> ProcessCost:
    """The quickest of `repeats` runs, with the peak memory of its largest process."""
    costs = []
    with tempfile.NamedTemporaryFile("r") as report:
        for _ in range(repeats):
            done = subprocess.run(
                [sys.executable, "-S", "-c", _MEASURE, report.name, *command],
                capture_output=True,
                text=True,
                env=os.environ | (env or {}),
            )
            if done.returncode:
                raise RuntimeError(f"{command} failed:\n{done.stderr}")
            wall, processor, megabytes = map(float, Path(report.name).read_text().split())
            seconds = processor if BY_PROCESSOR in os.environ else wall
            costs.append(ProcessCost(seconds, megabytes, done.stdout))
    return min(costs, key=lambda cost: cost.seconds)


def run_mclust(script: str, table: Path) -> ProcessCost | None:
    """An R script on the CSV file's table `x`, or None where R or mclust is not installed."""
    probe = ["Rscript", "-e", "library(mclust)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return None
    start = "suppressMessages(library(mclust)); set.seed(0); x <- read.csv(commandArgs(TRUE)[1]); "
    return run_process(["Rscript", "-e", start + script, table])
