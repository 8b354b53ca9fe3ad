"""The one run loop. An optimizer is a generator of steps; a run records them and stops them."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit, Stage, StopReason, Trace
from gmmstudio.support.task import UNWATCHED, Task

# A run keeps at most this many mixtures for replay, and at most this many numbers in them.
REPLAY_MIXTURES, REPLAY_NUMBERS = 256, 500_000
# A gain counts for nothing if it is under this share of the tolerance, in a single step, or of the
# distance to a rival that is ahead.
NEGLIGIBLE_SHARE = 0.01
# Per point: enough to tell a good run from a poor one.
ROUGH_TOLERANCE = 1e-3
# One that has settled on a sample, and is this far behind per point, takes no step on all rows.
HOPELESS = 0.02


class Step(NamedTuple):
    """A mixture and its total log-likelihood. The first step is the start."""

    mixture: Mixture
    log_likelihood: float
    objective: float | None = None
    """What the optimizer raises, where that is not the log-likelihood."""
    provisional: bool = False
    """The optimizer has more in store, however little this step gained."""
    entropy: float | None = None
    """That of `Dataset.score`, where the step has it at no cost."""


class Run:
    """Steps on points of total weight `size`. Steps that end of themselves have diverged.

    Where single steps are uneven, the gain is taken over a `window` of several.
    """

    sample_rows = 0
    rescored: float | None = None

    def __init__(self, steps: Iterator[Step], size: float, window: int = 1) -> None:
        self.stop_reason: StopReason = "running"
        self.log_likelihoods: list[float] = []
        self._seconds: list[float] = []
        self._replay: list[tuple[int, Mixture]] = []
        self._stride = 1
        self._stages: dict[tuple[int, CovarianceType], int] = {}
        self.go_on_with(steps, size, window)

    def go_on_with(self, steps: Iterator[Step], size: float, window: int) -> None:
        """Keep the history, but compare no gain across the change."""
        self._steps, self._size, self._window = steps, size, window
        self._objectives: list[float] = []
        self._ended = False
        self._take_step()

    @property
    def objective(self) -> float:
        """Per point."""
        return self._objectives[-1]

    @property
    def iterations(self) -> int:
        return len(self.log_likelihoods) - 1

    def advance(
        self,
        limit: int,
        tolerance: float = 0.0,
        task: Task = UNWATCHED,
        after_step: Callable[["Run"], None] = lambda run: None,
        rival: float = -math.inf,
    ) -> "Run":
        """Step until a rule stops the run, at the latest after iteration `limit`.

        A run whose objective is far below its `rival` stops sooner.
        """
        while (reason := self._reason_to_stop(tolerance, rival, limit, task)) is None:
            self.stop_reason = "running"
            self._take_step()
            after_step(self)
        self.stop_reason = reason
        return self

    def trace(self, *, replay: bool = True) -> Trace:
        count = len(self._seconds)  # the last list to grow, should another thread be stepping
        kept = dict([*self._replay, (count - 1, self.mixture)]) if replay else {}
        kept = {index: kept[index] for index in sorted(kept) if index < count}
        values, seconds = np.array(self.log_likelihoods[:count]), np.array(self._seconds[:count])
        stages = tuple(Stage(first, *stage) for stage, first in [*self._stages.items()])
        replayed = (*kept.values(),), (*kept,)
        return Trace(values, seconds, self.stop_reason, *replayed, stages, self.rescored)

    def _parameters_settled(self) -> bool:
        return False

    def _reason_to_stop(
        self, tolerance: float, rival: float, limit: int, task: Task
    ) -> StopReason | None:
        task.check()
        if self._ended:
            return "diverged"
        if (behind := rival - self._objectives[-1]) > 0:
            if behind > HOPELESS and len(self._stages) > 1 and not self.sample_rows:
                return "likelihood"
            tolerance = max(tolerance, min(NEGLIGIBLE_SHARE * behind, ROUGH_TOLERANCE))
        recent = [] if self._provisional else self._objectives[-self._window - 1 :]
        if len(recent) > self._window and max(recent) - min(recent) < tolerance:
            return "likelihood"
        if len(recent) > 1 and abs(recent[-1] - recent[-2]) < NEGLIGIBLE_SHARE * tolerance:
            return "likelihood"
        if self._parameters_settled():
            return "parameters"
        if len(self.log_likelihoods) > limit:
            return "limit"
        return "stopped" if task.stopping else None

    def _take_step(self) -> None:
        began = time.perf_counter()
        if (step := next(self._steps, None)) is None:
            self._ended = True
            return
        self.mixture, total, objective, self._provisional, self.entropy = step
        if (iteration := len(self.log_likelihoods)) % self._stride == 0:
            self._replay.append((iteration, self.mixture))
            kept, numbers = len(self._replay), self.mixture.covariances.size
            if kept > REPLAY_MIXTURES or (kept - 4) * numbers > REPLAY_NUMBERS:
                self._replay, self._stride = self._replay[::2], 2 * self._stride
        self._stages.setdefault((self.sample_rows, self.mixture.covariance_type), iteration)
        self._objectives.append((total if objective is None else objective) / self._size)
        self.log_likelihoods.append(total / self._size)
        before = self._seconds[-1] if self._seconds else 0.0
        self._seconds.append(before + time.perf_counter() - began)


def fit_from(runs: Sequence[Run], best: Run, size: float, began: float) -> Fit:
    """The record of these runs, which `began` at that `time.perf_counter`."""
    traces = tuple(run.trace(replay=run is best) for run in runs)
    total = best.log_likelihoods[-1] * size
    return Fit(best.mixture, total, size, traces, runs.index(best), time.perf_counter() - began)
