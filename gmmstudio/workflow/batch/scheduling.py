"""Work through many files on all cores, and say how long the rest will take."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Lock
from time import monotonic

from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

LARGE_FILE_BYTES = 16_000_000
"""A JPEG of this size can take a gigabyte to work on, so larger files go one at a time."""

WorkUnit = Sequence[Path]


class Countdown:
    """The progress of a number of files, which threads work on side by side."""

    def __init__(self, total: int, task: Task) -> None:
        self._total, self._task = total, task
        self._done = self._skipped = 0
        self._under_way: dict[Path, float] = {}
        self._began = monotonic()
        self._lock = Lock()

    def task_for(self, unit: WorkUnit) -> Task:
        def advance(fraction: float, message: str) -> None:
            with self._lock:
                self._under_way[unit[0]] = fraction * len(unit)
            self.report(message if self._total == 1 else "")

        if self._task.on_progress is None:
            return self._task
        return replace(self._task, on_progress=advance, _span=(0.0, 1.0))

    def finish(self, unit: WorkUnit, *, skipped: bool = False) -> None:
        with self._lock:
            self._under_way.pop(unit[0], None)
            self._done += len(unit)
            self._skipped += len(unit) if skipped else 0
        if self._total > 1:
            self.report()

    def report(self, message: str = "") -> None:
        with self._lock:
            done, skipped = self._done, self._skipped
            reached = done + sum(self._under_way.values())
        message = message or f"{done} of {self._total} files"
        elapsed = monotonic() - self._began
        # The first moments are spent on loading libraries, and foretell nothing.
        if elapsed > 1 and skipped + 0.2 < reached < self._total:
            left = elapsed / (reached - skipped) * (self._total - reached)
            message += f", about {_duration(left)} left"
        self._task.report(reached / self._total, message)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def run_units(
    work: Callable[[WorkUnit, Task], bool | None],
    units: Sequence[WorkUnit],
    task: Task,
    jobs: int | None = None,
) -> None:
    """Call `work` on each unit, `jobs` at a time. It returns True if it had nothing to do.

    A unit that runs alone has all cores for its own steps.
    """
    countdown = Countdown(sum(map(len, units)), task)
    shared: list[WorkUnit] = []
    alone: list[WorkUnit] = []
    for unit in units:
        (alone if jobs is None and _is_large(unit) else shared).append(unit)

    def run(unit: WorkUnit) -> None:
        task.check()
        countdown.finish(unit, skipped=bool(work(unit, countdown.task_for(unit))))

    parallel_map(run, shared, jobs)
    parallel_map(run, alone, 1)


def _is_large(unit: WorkUnit) -> bool:
    with suppress(OSError):
        return sum(path.stat().st_size for path in unit) > LARGE_FILE_BYTES
    return False
