"""One run of an optimizer: its record, and the rules that stop it."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from gmmstudio.mixture.em import Step, accelerated_em_steps, em_steps, kmeans_steps
from gmmstudio.mixture.gradient import gradient_steps
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import SingularCovariance
from gmmstudio.mixture.problem import Problem
from gmmstudio.mixture.records import StopReason, Trace
from gmmstudio.task import Task

# A run keeps at most this many mixtures for replay, and at most this many numbers in them.
REPLAY_MIXTURES, REPLAY_NUMBERS = 256, 500_000
# Leaps and momentum make single steps uneven, so the change is taken over this many.
LEAP_WINDOW, GRADIENT_WINDOW = 2, 5
# A single step this far below the tolerance needs no second opinion.
CLEARLY_SETTLED = 0.01


def _steps(problem: Problem, data: Dataset, start: Mixture) -> tuple[Iterator[Step], int]:
    """The optimizer's steps, and over how many of them to judge that it has settled."""
    settings = problem.settings
    if settings.optimizer == "em" and settings.accelerate and settings.tolerance > 0:
        return accelerated_em_steps(problem, data, start), LEAP_WINDOW
    if settings.optimizer == "em":
        return em_steps(problem, data, start), 1
    if settings.optimizer == "kmeans":
        return kmeans_steps(problem, data, start), 1
    if settings.optimizer == "variational":
        from gmmstudio.mixture.variational import variational_steps  # scipy is slow to import

        return variational_steps(problem, data, start), 1
    return gradient_steps(problem, data, start), GRADIENT_WINDOW


class Run:
    """It can be paused, resumed, and moved from a sample to all rows."""

    def __init__(self, problem: Problem, data: Dataset, start: Mixture) -> None:
        self.problem, self.mixture = problem, start
        self.stop_reason: StopReason = "running"
        self.singular = False
        self.log_likelihoods: list[float] = []
        self._seconds: list[float] = []
        self._replay: list[tuple[int, Mixture]] = []
        self._stride = 1
        self._replay_room = min(REPLAY_MIXTURES, 4 + REPLAY_NUMBERS // start.covariances.size)
        self._collapse: tuple[Mixture, tuple[int, ...]] | None = None
        self._begin(data)

    def move_to(self, data: Dataset) -> None:
        if data is not self.data:
            self._begin(data)

    def _begin(self, data: Dataset) -> None:
        self.data, self._sampled = data, len(self.log_likelihoods)
        self._steps, self._window = _steps(self.problem, data, self.mixture)
        self._objectives: list[float] = []
        self._shift = np.inf
        self._ended = False
        self._take_step()

    @property
    def objective(self) -> float:
        """Per point."""
        return self._objectives[-1]

    @property
    def collapsed_features(self) -> tuple[int, ...]:
        if self._collapse is None or self._collapse[0] is not self.mixture:
            self._collapse = self.mixture, self.problem.collapsed_features(self.mixture)
        return self._collapse[1] or (tuple(range(self.data.d)) if self.singular else ())

    def advance(
        self, tolerance: float, limit: int, task: Task, after_step: Callable[["Run"], None]
    ) -> None:
        """Step until a rule stops the run, at the latest after iteration `limit`."""
        while (reason := self._reason_to_stop(tolerance, limit, task)) is None:
            self.stop_reason = "running"
            self._take_step()
            after_step(self)
        self.stop_reason = reason

    def trace(self, *, replay: bool) -> Trace:
        count = len(self._seconds)  # the last list to grow, should another thread be stepping
        kept = dict([*self._replay, (count - 1, self.mixture)]) if replay else {}
        kept = {index: kept[index] for index in sorted(kept) if index < count}
        return Trace(
            np.array(self.log_likelihoods[:count]),
            np.array(self._seconds[:count]),
            self.stop_reason,
            tuple(kept.values()),
            tuple(kept),
            self._sampled if self.data is self.problem.survey.data else count,
        )

    def _reason_to_stop(self, tolerance: float, limit: int, task: Task) -> StopReason | None:
        task.check()
        if self._ended:
            return "diverged"
        recent = self._objectives[-self._window - 1 :]
        if len(recent) > self._window and max(recent) - min(recent) < tolerance:
            return "likelihood"
        if len(recent) > 1 and abs(recent[-1] - recent[-2]) < CLEARLY_SETTLED * tolerance:
            return "likelihood"
        if self._shift < self.problem.settings.parameter_tolerance:
            return "parameters"
        if len(self.log_likelihoods) > limit:
            return "limit"
        return "stopped" if task.stopping else None

    def _take_step(self) -> None:
        began = time.perf_counter()
        try:
            step = next(self._steps, None)
        except SingularCovariance:
            if not self._objectives:
                raise
            step, self.singular = None, True
        if step is None:
            self._ended = True
            return
        if self.problem.settings.parameter_tolerance and self._objectives:
            self._shift = _largest_shift(self.mixture, step.mixture, self.problem)
        self.mixture, iteration = step.mixture, len(self.log_likelihoods)
        if iteration % self._stride == 0:
            self._replay.append((iteration, step.mixture))
            if len(self._replay) > self._replay_room:
                self._replay, self._stride = self._replay[::2], 2 * self._stride
        self._objectives.append(step.objective / self.data.size)
        self.log_likelihoods.append(step.log_likelihood / self.data.size)
        before = self._seconds[-1] if self._seconds else 0.0
        self._seconds.append(before + time.perf_counter() - began)


def _largest_shift(old: Mixture, new: Mixture, problem: Problem) -> float:
    scale = np.sqrt(problem.within)
    spread = np.abs(new.variances() - old.variances()) / problem.within
    if new.has_matrices:
        spread = np.abs(new.covariances - old.covariances) / np.outer(scale, scale)
    moves = np.abs(new.means - old.means) / scale
    return float(max(np.abs(new.weights - old.weights).max(), moves.max(), spread.max()))
