"""Starts that are made from other fits: of another K, covariance model or family."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.categories import Categories
from gmmstudio.mixture.covariance import storage_of
from gmmstudio.mixture.family import Family
from gmmstudio.mixture.fit_settings import CovarianceType, FitSettings
from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Moments
from gmmstudio.mixture.optimizers.em import split_along_axis
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import SingularCovariance
from gmmstudio.mixture.profile import DataProfile
from gmmstudio.mixture.rounding import SAMPLE_ROWS
from gmmstudio.mixture.search.fit import in_family, start_from
from gmmstudio.mixture.search.models import is_affordable
from gmmstudio.support.arrays import Array

# Partitions are the same if they agree on this share of the rows.
SAME_PARTITION = 0.985
# A rough start's means are the rows at these quantiles of their components' densities.
ROUGHNESS = (0.05, 0.25, 0.5, 1.0)


class Partition(NamedTuple):
    """How a fit divides the rows."""

    mixture: Mixture
    labels: Array
    moments: Moments | None
    """With full covariances; None where the features are too many for those."""
    bic: float


class WarmStarts:
    """Made once for a sweep. Starts are compared by their BIC on a sample."""

    def __init__(self, profile: DataProfile, settings: FitSettings) -> None:
        self._profile, self._sample = profile, profile.sample(SAMPLE_ROWS, 1)
        self._problem = Problem.of(profile, settings, profile.spread**2)
        self.is_wide = not is_affordable("full", profile.data.d)

    def bic(self, mixture: Mixture) -> float:
        penalty = mixture.parameter_count * math.log(self._sample.size)
        try:
            return penalty - 2 * self._sample.score(mixture)[0]
        except SingularCovariance:
            return math.inf

    def new_partition(
        self, mixture: Mixture, bic: float, known: list[Partition]
    ) -> Partition | None:
        """None if it is much like a known one."""
        labels, count = scoring.labels(mixture, self._sample.points), mixture.component_count
        for other in known:
            pairs = np.bincount(other.labels * count + labels, minlength=count * (count + 1))
            alike = pairs.reshape(-1, count).max(axis=1).sum() >= SAME_PARTITION * len(labels)
            # Powers that suit uncorrelated components differ from those that suit tilted ones.
            if alike and (
                other.mixture.has_matrices == mixture.has_matrices or not mixture.transform
            ):
                return None
        if self.is_wide:
            return Partition(mixture, labels, None, bic)
        full = replace(mixture, covariance_type="full", covariances=mixture.matrices())
        return Partition(mixture, labels, self._sample.expect(full).moments, bic)

    def from_partition(self, partition: Partition, name: CovarianceType) -> Mixture:
        """The M-step of this covariance model, under the partition's responsibilities."""
        storage, moments = storage_of(name), partition.moments
        if moments is None and not storage.has_matrices:
            return self._problem.bounded(partition.mixture.as_type(name))
        if moments is None:
            tied = partition.mixture.as_type("tied")
            return start_from(self._sample.expect(tied).moments, name, self._problem)
        form = storage_of("diag") if storage.is_round else storage
        covariances = form.from_matrices(moments.covariances, moments.counts)
        stored = moments._replace(covariance_type=form.plain, covariances=covariances)
        return start_from(stored, name, self._problem)

    def splits(self, mixture: Mixture, count: int) -> list[Mixture]:
        """One component more: each of the `count` heaviest is halved in turn."""
        if self.is_wide:  # where a component's longest axis is costly, and mostly noise
            return []
        scale = np.ones(mixture.d) if mixture.storage.is_round else self._profile.spread
        return [split_along_axis(mixture, each, scale) for each in range(min(count, mixture.k))]

    def removals(self, mixture: Mixture, count: int) -> list[Mixture]:
        """One component fewer: each of the `count` that are least missed is left out in turn."""
        order = np.arange(mixture.k)
        starts = [mixture.select(np.delete(order, each)).constrained() for each in order]
        return sorted(starts, key=self.bic)[:count]

    def loosened(self, mixture: Mixture) -> Mixture:
        """With no answer ruled out. EM is too slow to revive one whose probability is near 0."""
        assert mixture.categories is not None
        counts = mixture.categories.probabilities + 0.1
        return replace(mixture, categories=Categories.from_counts(mixture.levels, counts))

    def in_family(self, mixture: Mixture, family: Family) -> Mixture:
        """With the tails, the powers and the noise component that this family has."""
        freedom = mixture.freedom if family.distribution == "t" else None
        if mixture.transform is not None and family.transform == "none":
            plain = replace(mixture, freedom=None).in_data_units()
            mixture = self._problem.bounded(plain.as_type(mixture.covariance_type))
        if mixture.has_noise and not family.noise:
            mixture = mixture.without_noise()
        return in_family(replace(mixture, freedom=freedom), family, self._problem)

    def rough(self, mixture: Mixture) -> Iterator[Mixture]:
        """Equal, wide components around one row of each of these; the roughest start first."""
        points = self._profile.rows.points
        labels, density = scoring.labels(mixture, points), scoring.log_density(mixture, points)
        filled = scoring.impute(mixture, points) if self._profile.rows.has_missing else points
        members = [np.flatnonzero(labels == each) for each in range(mixture.k)]
        if not all(map(len, members)):
            return
        members = [rows[np.argsort(density[rows])] for rows in members]
        plain, name = mixture.in_data_units(), mixture.covariance_type
        within = plain.weights @ plain.variances()
        between = plain.weights @ (plain.means - plain.weights @ plain.means) ** 2
        for quantile in ROUGHNESS:
            chosen = filled[[rows[round(quantile * (len(rows) - 1))] for rows in members]]
            variances = within + between * (1 - quantile) / mixture.k
            start = self._problem.bounded(Mixture.around(chosen, variances, name, mixture.levels))
            yield in_family(start, mixture.family, self._problem)
