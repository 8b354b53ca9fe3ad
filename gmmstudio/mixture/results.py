"""What a fit or a sweep gives: plain values that can be saved."""

import math
from typing import Literal

import msgspec
import numpy as np

from gmmstudio.mixture.family import GAUSSIAN, Family
from gmmstudio.mixture.fit_settings import COVARIANCE_TITLES, CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Floats
from gmmstudio.support.words import counted

StopReason = Literal[
    "running", "likelihood", "parameters", "limit", "stopped", "dropped", "diverged"
]
Criterion = Literal["bic", "aic", "icl", "held_out"]
# The fall in BIC that Kass and Raftery (1995) call very strong evidence.
STRONG_EVIDENCE = 10.0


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
    supported: bool = True
    """Whether there are rows enough for every class; see `adequacy`."""
    margin: float = 0.0
    """What a search adds to its BIC; see `adequacy.margin`."""
    relative_entropy: float | None = None
    """1 where every point is sure of its component, and 0 where none is. None for one component."""

    @property
    def eligible(self) -> bool:
        """Whether its scores mean anything, so that it may win."""
        return self.supported and not self.fit.collapsed

    @property
    def family(self) -> Family:
        return self.fit.mixture.family

    @property
    def covariance(self) -> CovarianceType:
        return self.fit.mixture.covariance_type

    @property
    def parameters(self) -> int:
        return self.fit.mixture.parameter_count

    @property
    def bic(self) -> float:
        return self.parameters * math.log(self.effective_size) + self._deviance

    @property
    def aic(self) -> float:
        return 2 * self.parameters + self._deviance

    @property
    def icl(self) -> float:
        return self.bic + 2 * self.entropy * self.effective_size / self.fit.size

    def score(self, criterion: Criterion | None) -> float:
        """None is BIC plus the margin."""
        if criterion is None:
            return self.bic + self.margin
        score: float | None = getattr(self, criterion)
        return math.inf if score is None else score

    @property
    def _deviance(self) -> float:
        return -2 * self.fit.log_likelihood * self.effective_size / self.fit.size


class Sweep(msgspec.Struct, frozen=True, eq=False):
    """Fits over K and covariance type. A sweep under way publishes one after each cell."""

    cells: tuple[SweepCell, ...] = ()
    families: tuple[Family, ...] = (GAUSSIAN,)
    """Those that were allowed, the richest first. Each cell has the best that was tried for it."""
    searched: bool = False
    """It was run only to choose a model, and may lack the cells that could not win."""

    @property
    def covariances(self) -> list[CovarianceType]:
        held = {cell.covariance for cell in self.cells}
        return [name for name in COVARIANCE_TITLES if name in held]

    def curve(self, covariance: CovarianceType) -> list[SweepCell]:
        """The cells of one type, by rising K."""
        return sorted((c for c in self.cells if c.covariance == covariance), key=lambda c: c.k)

    def best(self, criterion: Criterion | None = "bic") -> SweepCell | None:
        """The first of the `ranked` cells, if it is eligible."""
        return next((cell for cell in self.ranked(criterion) if cell.eligible), None)

    def ranked(self, criterion: Criterion | None) -> list[SweepCell]:
        """All cells, the best first: the eligible, then the unsupported, then the collapsed.

        With no criterion, several classes come before one only on BIC's strong evidence.
        """
        one = min((c.bic for c in self.cells if c.k == 1 and c.eligible), default=math.inf)

        def place(cell: SweepCell) -> tuple[bool, bool, bool, float]:
            behind = criterion is None and cell.bic > one - STRONG_EVIDENCE
            score = cell.bic + STRONG_EVIDENCE * (cell.k > 1) if behind else cell.score(criterion)
            return cell.fit.collapsed, not cell.supported, behind, score

        return sorted(self.cells, key=place)

    def knee(self, criterion: Criterion = "bic") -> SweepCell | None:
        """The cell of the best curve that lies farthest below the line between its ends."""
        best = self.best(criterion)
        curve = [c for c in self.curve(best.covariance) if c.eligible] if best else []
        if len(curve) < 3:
            return None
        ks = np.array([cell.k for cell in curve])
        scores = np.array([cell.score(criterion) for cell in curve])
        chord = np.interp(ks, ks[[0, -1]], scores[[0, -1]])
        return curve[int(np.argmax(chord - scores))]

    def at_edge(self, cell: SweepCell) -> bool:
        """Whether a better K may lie just outside the range that was tried."""
        ks = sorted({c.k for c in self.cells if self.searched or c.covariance == cell.covariance})
        return len(ks) > 1 and cell.k > 1 and cell.k in (ks[0], ks[-1])
