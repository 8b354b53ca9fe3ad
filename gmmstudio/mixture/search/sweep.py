"""Fit a range of K and covariance types. Each cell also starts from its neighbors' solutions."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from gmmstudio.mixture import scoring
from gmmstudio.mixture.family import GAUSSIAN, Family
from gmmstudio.mixture.fit_settings import (
    COVARIANCE_TYPES,
    DEFAULT_SETTINGS,
    CovarianceType,
    FitSettings,
)
from gmmstudio.mixture.moments import Dataset
from gmmstudio.mixture.optimizers.em import split_along_axis
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile, TooFewPoints
from gmmstudio.mixture.results import Criterion, Fit, Sweep, SweepCell
from gmmstudio.mixture.search.fit import run_from, run_starts
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.task import UNWATCHED, Task

# Small data has many optima and cheap restarts: it gets up to the first number, as long as rows
# times restarts stay within the second.
MOST_RESTARTS, RESTART_ROWS, FEWEST_RESTARTS = 18, 6000, 2
# Above this K, a curve whose BIC is this far above the best gets the fewest restarts.
THOROUGH_K, OUT_OF_REACH = 6, 30.0
# How many of the heaviest components of K - 1 are each split for a start.
SPLITS = 4
FOLDS = 5
# A cell keeps this many mixtures for replay.
CELL_REPLAY = 24

Cells = dict[tuple[int, CovarianceType], SweepCell]


class Plan(NamedTuple):
    """What a sweep fits."""

    ks: Sequence[int]
    covariances: Sequence[CovarianceType]
    families: tuple[Family, ...] = (GAUSSIAN,)
    """The richest first, and the plainest last."""
    choosing: bool = False
    """Only the best cell matters, so those that cannot win may be left out."""
    open_ended: bool = False
    """So may the largest K."""
    criterion: Criterion | None = "bic"
    """What makes a cell the best; see `SweepCell.score`."""
    held_out: bool = False
    may_add_noise: bool = True
    """A few gross outliers may get a noise component, although the families have none."""
    one_model: bool = False
    """Only one was asked for, as opposed to left after narrowing down."""


def run_sweep(
    points: Array,
    ks: Sequence[int],
    covariances: Sequence[CovarianceType] = COVARIANCE_TYPES,
    settings: FitSettings = DEFAULT_SETTINGS,
    *,
    weights: Array | None = None,
    variance_floor: Floats | None = None,
    effective_size: float | None = None,
    held_out: bool = False,
    previous: Sweep | None = None,
    task: Task = UNWATCHED,
) -> Sweep:
    """The cells of `previous`, and those asked for that it lacks.

    A K above the number of distinct points is left out. When stopped, it returns what it has.
    """
    profile = DataProfile(Dataset(points, weights), settings.seed)
    plan = Plan(ks, covariances, held_out=held_out)
    return Sweeper(profile, plan, settings, variance_floor, task, effective_size).run(previous)


class Sweeper:
    """Fits every cell of a plan, by rising K."""

    def __init__(
        self,
        profile: DataProfile,
        plan: Plan,
        settings: FitSettings,
        floor: Floats | None,
        task: Task,
        effective_size: float | None = None,
    ) -> None:
        self.profile, self.plan, self.settings = profile, plan, settings
        self.floor, self.task = floor, task
        self.size = min(effective_size or math.inf, profile.data.size)
        self.cells: Cells = {}

    @single_threaded()
    def run(self, previous: Sweep | None = None) -> Sweep:
        self.cells = {(c.k, c.covariance): c for c in (previous.cells if previous else ())}
        for cell in self._fits():
            # A cell that was cut short would mislead, unless it is all that there is.
            if cell.fit.stop_reason != "stopped" or not self.cells:
                self.cells[cell.k, cell.covariance] = cell
                self.task.publish(self.sweep())
            if self.task.stopping:
                break
        return self.sweep()

    def sweep(self) -> Sweep:
        return Sweep(tuple(self.cells.values()), self.plan.families, self.plan.choosing)

    def scored(self, k: int, fit: Fit, replay: int = CELL_REPLAY) -> SweepCell:
        entropy = self.profile.data.score(fit.mixture)[1]
        relative = _relative_entropy(fit.mixture, self.profile.rows)
        return SweepCell(k, _thinned(fit, replay), self.size, entropy, relative_entropy=relative)

    def fit_k(self, k: int) -> Iterator[SweepCell]:
        """New or better cells. Each is in `cells` before the next is fitted."""
        for covariance in self.plan.covariances:
            if (k, covariance) not in self.cells:
                restarts = self.settings.restarts or self._restarts(k, covariance)
                own = msgspec.structs.replace(self.settings, restarts=restarts)
                starts = list(_from_neighbors(self.cells, k, covariance, self.profile, own))
                task = self.task.quiet()
                runs = run_starts(self.profile, k, covariance, own, self.floor, task, starts)
                yield self.scored(k, runs.finish())

    def is_done(self, k: int) -> bool:
        """Whether no larger K is worth a fit."""
        return False

    def last_fits(self) -> Iterator[SweepCell]:
        yield from ()

    def _fits(self) -> Iterator[SweepCell]:
        ks = sorted(set(self.plan.ks))
        done, work = 0, sum(ks) * len(self.plan.covariances)
        for k in ks:
            self.task.report(done / work, f"Fitting K = {k}")
            try:
                for count, cell in enumerate(self.fit_k(k), 1):
                    yield cell
                    share = min(count, len(self.plan.covariances))
                    self.task.report((done + k * share) / work, f"Fitting K = {k}")
            except TooFewPoints:
                if not self.cells:
                    raise
                break
            done += k * len(self.plan.covariances)
            if self.is_done(k):
                break
        yield from self.last_fits()
        for cell in list(self.cells.values()) if self.plan.held_out else ():
            if cell.held_out is None:
                self.task.report(1.0, f"Cross-validating K = {cell.k}, {cell.covariance}")
                task = self.task.quiet()
                score = _held_out(self.profile, cell.fit, self.settings, self.floor, task)
                if self.task.stopping:
                    return
                yield msgspec.structs.replace(cell, held_out=score * self.size)

    def _restarts(self, k: int, covariance: CovarianceType) -> int:
        best, before = self.sweep().best(), self.cells.get((k - 1, covariance))
        if k > THOROUGH_K and best and before and before.bic > best.bic + OUT_OF_REACH:
            return FEWEST_RESTARTS
        rows = len(self.profile.data.points)
        return min(MOST_RESTARTS, max(FEWEST_RESTARTS, RESTART_ROWS // rows))


def _from_neighbors(
    cells: Cells,
    k: int,
    covariance: CovarianceType,
    profile: DataProfile,
    settings: FitSettings,
) -> Iterator[Mixture]:
    """Splits of the solution for K - 1, and the other types' solutions for K."""
    if settings.optimizer != "em" or k == 1:
        return
    for (other_k, other_type), cell in cells.items():
        mixture = cell.fit.mixture
        if mixture.k != other_k or mixture.family != Family.of(settings):
            continue
        if (other_k, other_type) == (k - 1, covariance):
            scale = np.ones(mixture.d) if mixture.storage.is_round else profile.spread
            for component in range(min(other_k, max(SPLITS, settings.restarts or 0))):
                yield split_along_axis(mixture, component, scale)
        elif other_k == k and not cell.fit.collapsed:
            yield mixture.as_type(covariance)


def _held_out(
    profile: DataProfile, fit: Fit, settings: FitSettings, variance_floor: Floats | None, task: Task
) -> float:
    """-2 ln L per point by cross-validation. Each fold's fit starts from the whole fit."""
    data, start = profile.data, fit.mixture
    fold_of = np.random.default_rng(settings.seed).permutation(len(data.points)) % FOLDS
    total = 0.0
    for fold in range(min(FOLDS, len(data.points)) if len(data.points) > 1 else 0):
        rest = DataProfile(data.take(fold_of != fold), settings.seed)
        refit = run_from(start, rest, settings, variance_floor, task).finish()
        total += data.take(fold_of == fold).score(refit.mixture)[0]
    return -2 * total / data.size


def _relative_entropy(mixture: Mixture, data: Dataset) -> float | None:
    """That of Ramaswamy and others (1993), which latent class software calls entropy."""
    if mixture.component_count == 1:
        return None
    shares = scoring.responsibilities(mixture, data.points)
    entropy = -np.average((shares * np.log(shares + 1e-300)).sum(axis=1), weights=data.weights)
    return 1 - float(entropy) / math.log(mixture.component_count)


def _thinned(fit: Fit, room: int) -> Fit:
    """Only the winning run, with fewer mixtures: a sweep holds dozens of fits."""
    trace = fit.trace
    last = len(trace.mixtures) - 1
    kept = sorted({last - last * index // max(room - 1, 1) for index in range(room)})
    trace = msgspec.structs.replace(
        trace,
        mixtures=tuple(trace.mixtures[index] for index in kept),
        mixture_iterations=tuple(trace.mixture_iterations[index] for index in kept),
    )
    return msgspec.structs.replace(fit, traces=(trace,), best=0)
