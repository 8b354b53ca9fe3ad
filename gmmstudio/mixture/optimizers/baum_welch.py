"""Baum-Welch: EM for a mixture whose responsibilities come from the model of `hidden_markov`."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import msgspec
import numpy as np

from gmmstudio.mixture.covariance import FULL, shrunk, storage_of
from gmmstudio.mixture.fit_settings import NEGLIGIBLE, CovarianceType, FitSettings
from gmmstudio.mixture.hidden_markov import emissions, forward_backward, viterbi
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.optimizers.run import Run, Step, fit_from
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit
from gmmstudio.support.arrays import Array, Floats, Integers
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

CHUNK_STEPS = 2048  # a sequence of its own, so that the result does not depend on the threads
# Pseudo-points, which keep a rare state's weight above zero.
PRIOR_COUNT = 1.0
# Each variance is widened by this share of the pooled one, which damps chance correlations.
WIDENING = 0.2
# A full covariance is shrunk toward the pooled one by this many pseudo-points for each feature.
SHRINKAGE = 15
# The tied stage's steps are cheap and decide the states, so it gets this share of the tolerance.
TIED_TOLERANCE = 0.15
MAX_REVIVALS = 8


@dataclass(frozen=True, eq=False)
class Sequences:
    """Points (N, d) in order, with each one's probability of a switch (N,)."""

    points: Floats
    switches: Floats
    evidence: Array
    """(N,): each density is raised to this power, since neighboring points repeat each other."""
    variance_floor: Floats | float

    @cached_property
    def _weighted(self) -> Dataset:
        return Dataset(self.points, self.evidence / self.evidence.mean())

    def weigh(self, log_densities: Floats, rows: slice) -> None:
        """Turn these points' log-densities, in place, into what they say of each state."""
        log_densities *= self.evidence[rows, None]

    def log_densities(self, mixture: Mixture, rows: slice) -> tuple[Floats, Floats]:
        """What these points say of each state, and the states' weights."""
        log_densities, weights = emissions(mixture, self.points[rows])
        self.weigh(log_densities, rows)
        return log_densities, weights

    def expect(self, mixture: Mixture) -> tuple[Floats, Integers, float]:
        """The responsibilities, the likeliest states and the log-likelihood."""
        table = np.empty((len(self.points), mixture.component_count))
        path = np.empty(len(self.points), np.int64)

        def run(start: int) -> float:
            rows = slice(start, start + CHUNK_STEPS)
            log_densities, weights = self.log_densities(mixture, rows)
            path[rows] = viterbi(log_densities, weights, self.switches[rows])
            table[rows], steps = forward_backward(log_densities, weights, self.switches[rows])
            return float(steps.sum())

        return table, path, sum(parallel_map(run, range(0, len(path), CHUNK_STEPS)))

    def maximize(self, responsibilities: Floats, covariance: CovarianceType) -> Mixture:
        # The slight blur gives a state without points the mean of all, instead of none.
        responsibilities *= 1 - NEGLIGIBLE
        responsibilities += NEGLIGIBLE / responsibilities.shape[1]
        moments = self._weighted.moments_under(responsibilities, covariance)
        return regularized(moments.to_mixture(self.variance_floor), moments.counts)


def regularized(mixture: Mixture, counts: Array) -> Mixture:
    """With covariances and weights that hold for new data. `counts` (K,) are the states' points."""
    covariances = mixture.covariances
    if not mixture.storage.is_shared:
        pooled = np.average(covariances, axis=0, weights=counts)
        prior = SHRINKAGE * (mixture.d if mixture.has_matrices else 1)
        covariances = shrunk(covariances, pooled, prior / (counts + prior))
    if mixture.has_matrices:
        covariances = covariances + WIDENING * np.diag(mixture.weights @ mixture.variances())
    weights = (counts + PRIOR_COUNT) / (counts + PRIOR_COUNT).sum()
    return msgspec.structs.replace(mixture, weights=weights, covariances=covariances)


def fit_sequences(
    data: Sequences,
    starts: Sequence[Callable[[], Integers]],
    k: int,
    covariance: CovarianceType,
    settings: FitSettings,
    task: Task,
) -> Fit:
    """The best run. Each of `starts` gives every point a first state; states keep their numbers."""
    began, size = time.perf_counter(), float(len(data.points))
    runs: list[Run] = []

    def show(run: Run) -> None:
        task.publish(fit_from(runs, run, size, began))
        # The number of iterations is not known ahead; most runs take about fifteen.
        done = len(runs) - 1 + run.iterations / (run.iterations + 5)
        task.report(done / len(starts), f"Fitting: iteration {run.iterations}")

    for start in starts:
        runs.append(Run(baum_welch_steps(data, np.eye(k)[start()], covariance, settings), size))
        runs[-1].advance(settings.max_iterations, settings.least_gain, task, show)
        if task.stopping:
            break
    return fit_from(runs, max(runs, key=lambda run: run.objective), size, began)


def baum_welch_steps(
    data: Sequences, responsibilities: Floats, covariance: CovarianceType, settings: FitSettings
) -> Iterator[Step]:
    """Full covariances would freeze the start in place, so they follow a fit with a tied one."""
    stage = "tied" if storage_of(covariance) is FULL else covariance
    before, revivals = -np.inf, 0
    for iteration in count():
        if iteration == settings.max_iterations:
            stage = covariance
        mixture = data.maximize(responsibilities, stage)
        responsibilities, path, total = data.expect(mixture)
        revived = revivals < MAX_REVIVALS and _revive(data, mixture, responsibilities, path)
        yield Step(mixture, total, provisional=revived or stage != covariance)
        if not revived and abs(total - before) < TIED_TOLERANCE * settings.least_gain * len(path):
            stage = covariance
        before, revivals = total, revivals + revived


def _revive(data: Sequences, mixture: Mixture, responsibilities: Floats, path: Array) -> bool:
    """Give each state without points one of the stretches that fit their own states worst."""
    empty = np.flatnonzero(np.bincount(path, minlength=mixture.k) == 0).tolist()
    if not empty:
        return False
    likely = data.switches > data.switches.min()
    starts = np.flatnonzero((np.diff(path, prepend=-1) != 0) | likely)
    ends = np.append(starts[1:], len(path))
    offsets = np.add.reduceat(data.points - mixture.means[path], starts)
    misfits = (offsets**2 / mixture.variances()[path[starts]]).sum(axis=1) / (ends - starts)
    stretches = np.bincount(path[starts], minlength=mixture.k)
    revived = False
    for index in np.argsort(-misfits):
        if empty and stretches[donor := path[starts[index]]] > 1:
            stretches[donor] -= 1
            responsibilities[starts[index] : ends[index]] = np.eye(1, mixture.k, empty.pop())
            revived = True
    return revived
