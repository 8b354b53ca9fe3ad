"""Run a batch's units on a Dask cluster whose workers see the same files."""

import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from gmmstudio import __version__
from gmmstudio.errors import GmmStudioError
from gmmstudio.task import Task
from gmmstudio.workflow.batch_unit import FileResult, Item, Job, apply_unit
from gmmstudio.workflow.scheduling import Countdown

CONNECT_SECONDS = 10
POLL_SECONDS = 0.1
UNITS_AHEAD = 1000
"""How many units the scheduler holds at a time, which keeps memory flat on both sides."""


def run_on_cluster(
    address: str,
    job: Job,
    units: Sequence[Sequence[Item]],
    record: Callable[[Sequence[FileResult]], bool],
    task: Task,
    jobs: int | None = None,
) -> None:
    """`record` takes a unit's results, and says whether all were skipped.

    Dask runs the units of a worker that dies on another.
    """
    task.report(0, f"Connecting to {address}")
    countdown = Countdown(sum(map(len, units)), task)
    waiting = iter(units)
    running: dict[Any, Sequence[Item]] = {}
    ended: SimpleQueue[Any] = SimpleQueue()
    with _connect(address) as client:
        # A task's result can be made again after a worker dies; scattered data cannot.
        shared = client.submit(_receive, pickle.dumps(job), __version__, pure=False)
        while True:
            for unit in islice(waiting, (jobs or UNITS_AHEAD) - len(running)):
                placed = [replace(i, path=i.path.absolute(), stem=i.stem.absolute()) for i in unit]
                future = client.submit(_apply, shared, pickle.dumps(placed), pure=False)
                future.add_done_callback(ended.put)
                running[future] = unit
            if not running:
                return
            try:
                future = ended.get(timeout=POLL_SECONDS)
            except Empty:
                countdown.report("" if shared.done() else f"Waiting for a worker at {address}")
                continue
            unit = running.pop(future)
            skipped = record(_results(future, unit, address))
            future.release()
            countdown.finish([item.path for item in unit], skipped=skipped)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise GmmStudioError(
            "A cluster needs Dask. Install GMM Studio with its extra: gmmstudio[dask]."
        ) from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, RuntimeError) as error:
        raise GmmStudioError(
            f"{address}: no Dask scheduler answers. Start one, and give the address that it prints."
        ) from error


# Records travel as bytes: Dask would look inside them for tasks, and rebuild what it walks.
def _receive(job: bytes, version: str) -> Job:
    if version != __version__:
        raise GmmStudioError(f"a worker has GMM Studio {__version__}, not {version}")
    received: Job = pickle.loads(job)
    return received


def _apply(job: Job, unit: bytes) -> list[FileResult]:
    return apply_unit(job, pickle.loads(unit))


def _results(future: Any, unit: Sequence[Item], address: str) -> list[FileResult]:
    from distributed import KilledWorker

    try:
        results = future.result()
    except KilledWorker:
        cause = "the workers that took it died. Give them more memory, or check the file."
        return [FileResult(item.path, "failed", f"{item.path}: {cause}") for item in unit]
    except (Exception, CancelledError) as error:
        raise GmmStudioError(
            f"{address}: the cluster failed ({str(error).strip()}). Check that it runs, with "
            "this version of GMM Studio, and run the batch again: finished files are skipped."
        ) from error
    return [replace(result, path=item.path) for item, result in zip(unit, results, strict=True)]
