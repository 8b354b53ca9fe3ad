"""Textbook EM as a value that moves on by one E step or one M step, for a person to watch."""

import math
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from gmmstudio.mixture import scoring
from gmmstudio.mixture.fit_settings import CovarianceType, FitSettings
from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Dataset, Moments
from gmmstudio.mixture.optimizers.em import MStep
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.mixture.search.starts import Seeder
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.words import counted


@dataclass(frozen=True, eq=False)
class HalfSteps:
    problem: Problem
    noun: str
    """What a point is called."""
    mixture: Mixture
    account: str
    """A sentence on what the last step did."""
    assigned_by: Mixture | None = None
    """The mixture of the last E step, whose responsibilities are in force."""
    labels: Array | None = None
    moments: Moments | None = None
    """Of the last E step, until the M step has used them."""
    goal: float = math.nan
    """The log-likelihood per point of a finished model, to compare with."""
    climb: tuple[float, ...] = ()
    """The log-likelihood per point at each E step."""
    iterations_alone: int = 0
    """Since the start, or since a mean was last moved."""
    converged: bool = False

    @staticmethod
    def begin(
        data: Dataset,
        k: int,
        covariance: CovarianceType,
        settings: FitSettings,
        floor: Floats | None,
        noun: str,
    ) -> "HalfSteps":
        """Equal, wide components around K points that are drawn by k-means++."""
        profile = DataProfile(data, settings.seed, floor)
        points = profile.sample(len(data.points), k).filled()
        scale = np.pad(profile.spread, (0, sum(data.levels)), constant_values=1)
        rng = np.random.default_rng(settings.seed)
        chosen = Seeder(Dataset(points), scale).spread_out(k, rng, greedy=False)
        variances = np.maximum(np.nanvar(data.measurements, axis=0), profile.spread**2)
        variances /= k ** (2 / max(data.d, 2))  # so that together they fill the volume once
        problem = Problem.of(profile, settings, variances)
        start = problem.bounded(Mixture.around(chosen, variances, covariance, data.levels))
        account = f"The start: {counted(k, 'component')}, each around a random {noun}."
        return HalfSteps(problem, noun, start, account)

    def next(self) -> "HalfSteps":
        return self._expect() if self.moments is None else self._maximize(self.moments)

    def with_mean(self, component: int, mean: Floats) -> "HalfSteps":
        """An E step comes next."""
        means = self.mixture.means.copy()
        means[component] = mean
        mixture = structs.replace(self.mixture, means=means)
        account = f"You moved the mean of component {component + 1}."
        moved = replace(self, mixture=mixture, account=account, moments=None)
        return replace(moved, iterations_alone=0, converged=False)

    def _expect(self) -> "HalfSteps":
        data, mixture, noun = self.problem.profile.data, self.mixture, self.noun
        total, _, moments = data.expect(mixture)
        labels, climb = scoring.labels(mixture, data.points), (*self.climb, total / data.size)
        account = f"E step {len(climb)}: each {noun} is shared among the components by Bayes' rule."
        converged = False
        if self.labels is not None:
            changed, gain = int((labels != self.labels).sum()), climb[-1] - climb[-2]
            account += f" The likeliest component changed for {counted(changed, noun)}."
            if converged := abs(gain) < self.problem.settings.least_gain:
                iterations = counted(len(climb) - 1, "iteration")
                account = f"Converged in {iterations}: the likelihood has stopped rising."
        done = replace(self, assigned_by=mixture, labels=labels, moments=moments, climb=climb)
        return replace(done, account=account, converged=converged)

    def _maximize(self, moments: Moments) -> "HalfSteps":
        old, data = self.mixture, self.problem.profile.data
        new = MStep(self.problem, data, old)(moments, old)
        fitted = "weight, mean and covariance" if old.d else "weight and answers"
        account = (
            f"M step {len(self.climb)}: each component takes the {fitted} of its {self.noun}s."
        )
        if old.d:
            farthest = np.sqrt(((new.means - old.means) ** 2 / new.variances()).sum(axis=1).max())
            account += f" The means moved by up to {farthest:.2g} standard deviations."
        stepped = replace(self, mixture=new, moments=None, account=account, converged=False)
        return replace(stepped, iterations_alone=self.iterations_alone + 1)
