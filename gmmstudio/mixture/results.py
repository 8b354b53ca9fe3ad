"""What a fit or a sweep gives: plain values that can be saved."""

import math
from typing import Literal

import msgspec
import numpy as np

from gmmstudio.mixture.family import Family
from gmmstudio.mixture.fit_settings import COVARIANCE_TITLES, CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Floats
from gmmstudio.support.words import counted

StopReason = Literal[
    "running", "likelihood", "parameters", "limit", "annealed", "stopped", "dropped", "diverged"
]
Criterion = Literal["bic", "aic", "icl", "held_out"]
COLLAPSED = "a component collapsed onto repeated values"


class Stage(msgspec.Struct, frozen=True):
    """The part of a run from entry `first` on. Log-likelihoods compare only within a stage."""

    first: int
    sample_rows: int
    """0 where it works on all the rows."""
    covariance: CovarianceType


class Trace(msgspec.Struct, frozen=True, eq=False):
    """One run of an optimizer. Entry 0 is the start, entry i follows iteration i."""

    log_likelihoods: Floats
    """Per point, of the rows that the iteration worked on."""
    seconds: Floats
    stop_reason: StopReason
    mixtures: tuple[Mixture, ...] = ()
    """For replay; kept for the best run alone, and thinned where they are many and large."""
    mixture_iterations: tuple[int, ...] = ()
    """The iteration that each of `mixtures` belongs to."""
    stages: tuple[Stage, ...] = ()
    rescored: float | None = None
    """For a run that was dropped by its score on the next stage's rows: that score, per point."""

    @property
    def iterations(self) -> int:
        return len(self.log_likelihoods) - 1

    @property
    def sampled_iterations(self) -> int:
        """How many entries at the front were computed on a sample of the rows."""
        on_all_rows = (stage.first for stage in self.stages if not stage.sample_rows)
        return next(on_all_rows, len(self.log_likelihoods))

    def mixture_at(self, iteration: int) -> Mixture:
        """The last kept mixture at or before `iteration`."""
        index = np.searchsorted(self.mixture_iterations, iteration, side="right") - 1
        return self.mixtures[max(int(index), 0)]


class Fit(msgspec.Struct, frozen=True, eq=False):
    """The best of the restarts, with its components in order of falling weight.

    A fit under way publishes these too, with "running" as the reason.
    """

    mixture: Mixture
    log_likelihood: float
    """The total over all rows, under `mixture`."""
    size: float
    """N: the number of rows, or the sum of their weights."""
    traces: tuple[Trace, ...]
    best: int
    seconds: float
    collapsed_features: tuple[int, ...] = ()
    """Features along which a component shrank onto repeated values. Empty for a sound fit."""
    is_rerun: bool = False
    """A sweep found it, and its run was then made again from a rough start, to show the climb."""

    @property
    def trace(self) -> Trace:
        return self.traces[self.best]

    @property
    def stop_reason(self) -> StopReason:
        return self.trace.stop_reason

    @property
    def converged(self) -> bool:
        return self.stop_reason in ("likelihood", "parameters")

    @property
    def collapsed(self) -> bool:
        return bool(self.collapsed_features)

    def summary(self) -> str:
        """One line for a status bar or a terminal."""
        steps = counted(self.trace.iterations, "iteration")
        outcome = {
            "running": f"Fitting: {steps}",
            "likelihood": f"Converged in {steps} (the likelihood settled)",
            "parameters": f"Converged in {steps} (the parameters settled)",
            "limit": f"Reached the limit of {steps}",
            "annealed": f"Trained in {steps}",
            "diverged": f"Diverged after {steps} (lower the learning rate)",
        }.get(self.stop_reason, f"Stopped after {steps}")
        return f"{outcome}, {max(self.seconds, 0.01):.2f} s"


class SweepCell(msgspec.Struct, frozen=True, eq=False):
    """One cell of a sweep. Every criterion is lower for a better model."""

    k: int
    fit: Fit
    effective_size: float
    """The n that the criteria use: N, or fewer where points are correlated."""
    entropy: float
    """Minus the summed log of each point's largest responsibility."""
    held_out: float | None = None
    """-2 ln L by cross-validation, on the scale of the other criteria."""
    flaw: str = ""
    """Why the fit is degenerate, other than by a collapse; see `adequacy`."""
    relative_entropy: float | None = None
    """1 where every point is sure of its component, and 0 where none is. None for one component."""

    @property
    def barred_for(self) -> str:
        """Why its scores mean nothing, or ""."""
        return COLLAPSED if self.fit.collapsed else self.flaw

    @property
    def eligible(self) -> bool:
        return not (self.flaw or self.fit.collapsed_features)

    @property
    def smallest(self) -> float:
        """The expected number of points in the smallest component."""
        return float(self.fit.mixture.weights.min() * self.fit.size)

    @property
    def family(self) -> Family:
        return self.fit.mixture.family

    @property
    def covariance(self) -> CovarianceType:
        return self.fit.mixture.covariance_type

    @property
    def title(self) -> str:
        """A short name for the covariance model, with any family but the plain Gaussian."""
        return ", ".join([self.fit.mixture.code, *self.family.traits])

    @property
    def parameters(self) -> int:
        return self.fit.mixture.parameter_count

    @property
    def bic(self) -> float:
        return self.parameters * math.log(self.effective_size) + self.deviance

    @property
    def aic(self) -> float:
        return 2 * self.parameters + self.deviance

    @property
    def icl(self) -> float:
        return self.bic + 2 * self.entropy * self.effective_size / self.fit.size

    @property
    def adjusted_bic(self) -> float:
        """Sclove's (1987), which counts (n + 2) / 24 points."""
        return self.parameters * math.log((self.effective_size + 2) / 24) + self.deviance

    def score(self, criterion: Criterion) -> float:
        score: float | None = getattr(self, criterion)
        return math.inf if score is None else score

    @property
    def deviance(self) -> float:
        """-2 ln L, for as many points as the criteria count."""
        return -2 * self.fit.log_likelihood * self.effective_size / self.fit.size


class Sweep(msgspec.Struct, frozen=True, eq=False):
    """Fits over K, covariance model and family. A sweep under way publishes one after each cell."""

    cells: tuple[SweepCell, ...] = ()
    searched: bool = False
    """It was run only to choose a model, and may lack the cells that could not win."""
    criterion: Criterion = "bic"
    """What chooses among the cells."""

    @property
    def covariances(self) -> list[CovarianceType]:
        held = {cell.covariance for cell in self.cells}
        return [name for name in COVARIANCE_TITLES if name in held]

    def curve(self, covariance: CovarianceType, family: Family | None = None) -> list[SweepCell]:
        """The cells of one model, by rising K. With no `family`, the best one at each K."""
        cells = [c for c in self.cells if c.covariance == covariance and family in (None, c.family)]
        best = {cell.k: cell for cell in reversed(Sweep(tuple(cells)).ranked(self.criterion))}
        return [best[k] for k in sorted(best)]

    def best(self, criterion: Criterion | None = None) -> SweepCell | None:
        """The first of the `ranked` cells, if it is eligible."""
        return next((cell for cell in self.ranked(criterion) if cell.eligible), None)

    def ranked(self, criterion: Criterion | None = None) -> list[SweepCell]:
        """From the lowest score up, by default by the sweep's own criterion. The barred come last.

        Of equal fits, as all are at K = 1, the one with the most constrained model is first.
        """
        places = {name: place for place, name in enumerate(COVARIANCE_TITLES)}

        def place(cell: SweepCell) -> tuple[bool, bool, float, float, int]:
            score = round(cell.score(criterion or self.criterion), 4)
            return (
                cell.fit.collapsed,
                bool(cell.flaw),
                score,
                round(cell.bic, 4),
                places[cell.covariance],
            )

        return sorted(self.cells, key=place)

    def at_edge(self, cell: SweepCell) -> bool:
        """Whether a better K may lie just outside the range that was tried."""
        ks = sorted({c.k for c in self.cells if self.searched or c.covariance == cell.covariance})
        return len(ks) > 1 and cell.k > 1 and cell.k in (ks[0], ks[-1])
