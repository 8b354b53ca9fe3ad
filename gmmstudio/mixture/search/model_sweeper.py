"""A sweep over many models of independent rows, such as a table's.

Only scikit-learn's four models get fresh starts. Every distinct partition that a cell finds is
then offered to the other models, for which it is nearly always as good a start as any.

Where several families are allowed, cells are fitted in the richest. A simpler one is a special
case of it, which can gain only the penalty for the parameters that it lacks. So it is tried only
in the few best cells.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.adequacy import (
    are_distinct,
    could_support,
    margin,
    overlaps_of,
    separation,
    standard_ranks,
)
from gmmstudio.mixture.covariance import storage_of
from gmmstudio.mixture.family import Family
from gmmstudio.mixture.fit_settings import (
    COVARIANCE_TYPES,
    FACTOR_MODELS,
    CovarianceType,
    FitSettings,
)
from gmmstudio.mixture.guards import Problem
from gmmstudio.mixture.moments import Dataset, Moments
from gmmstudio.mixture.optimizers.em import split_along_axis
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.passes import SingularCovariance
from gmmstudio.mixture.results import Fit, Sweep, SweepCell
from gmmstudio.mixture.search.fit import SAMPLE_ROWS, run_starts, start_from
from gmmstudio.mixture.search.one_group import ratings_explain
from gmmstudio.mixture.search.sweep import CELL_REPLAY, OUT_OF_REACH, Sweeper
from gmmstudio.support.arrays import Floats

# A matrix for each class takes too long beyond the first number of features, and one for all beyond
# the second.
MOST_FEATURES_OWN, MOST_FEATURES_SHARED = 40, 256
# The fresh starts of one K, over all models; fewer where rows times starts would pass the second.
FRESH_STARTS, START_ROWS = 20, 24_000
# How many partitions of other cells, and splits of the solution for K - 1, a cell starts from.
OFFERS, SPLITS = 2, 2
# Where every cell of a small table matters, each also gets a fresh start, and this many partitions.
THOROUGH_OFFERS = 4
# Partitions are the same if they agree on this share of the rows.
SAME_PARTITION = 0.985
# Up to this K, no effort is spared for a model that is out of reach.
THOROUGH_K = 3
# In a search, only the winner runs for more iterations than these.
SEARCH_ITERATIONS, WIDE_ITERATIONS = 80, 12
# A search ends after this many K in a row that bring no better fit.
PATIENCE = 3
# From another cell's partition, EM hardly ever lowers BIC by more than this for each row.
GAIN_PER_ROW = 0.5
# This many cells are tried in simpler families: of several classes, of one, and of the barred.
CONTENDERS = 6, 2, 2
# A cell's replay holds at most this many numbers, since there are over a hundred cells; more
# if it is near the best so far.
REPLAY_NUMBERS, CONTENDER_NUMBERS = 600, 6000
# Outliers are at most two rows, or this share of them.
OUTLIER_ROWS, OUTLIER_SHARE = 2.5, 0.02


def is_affordable(covariance: CovarianceType, d: int) -> bool:
    storage = storage_of(covariance)
    most = MOST_FEATURES_SHARED if storage.is_shared else MOST_FEATURES_OWN
    return d <= most or not storage.has_matrices


class Partition(NamedTuple):
    mixture: Mixture
    labels: np.typing.NDArray[np.int32]
    moments: Moments | None  # with full covariances; for a wide table tied ones, or none
    bic: float


class ModelSweeper(Sweeper):
    _lowest = math.inf
    """The lowest BIC of an eligible cell."""

    def scored(self, k: int, fit: Fit, replay: int = CELL_REPLAY) -> SweepCell:
        mixture = fit.mixture
        bic = mixture.parameter_count * math.log(self.size) - 2 * fit.log_likelihood
        numbers = CONTENDER_NUMBERS if bic < self._lowest + OUT_OF_REACH else REPLAY_NUMBERS
        room = numbers // (mixture.means.size + mixture.covariances.size)
        cell = super().scored(k, fit, min(replay, max(room, 1)))
        supported, added = self.profile.supports(mixture), 0.0
        if k > 1:
            shares = scoring.responsibilities(mixture, self._sample.points)
            rows = np.bincount(shares.argmax(axis=1), self._weights, mixture.k)[: mixture.k]
            supported = supported and float(rows.min()) > OUTLIER_ROWS
            overlaps = overlaps_of(shares[:, : mixture.k])
            if supported and self._counts_classes:
                supported = are_distinct(mixture, overlaps)
            if self.plan.choosing and not self.plan.one_model:
                apart = separation(self._ranks, shares * self._weights[:, None])
                added = margin(overlaps, apart, self.size, mixture.d)
        return replace(cell, supported=bool(supported), margin=added)

    @cached_property
    def _sample(self) -> Dataset:
        return self.profile.sample(SAMPLE_ROWS, 1)

    @cached_property
    def _problem(self) -> Problem:
        return Problem.of(self.profile, self.settings, self.profile.spread**2, self.floor)

    @cached_property
    def _weights(self) -> Floats:
        weights = self._sample.weights
        return np.ones(len(self._sample.points)) if weights is None else weights

    @cached_property
    def _ranks(self) -> Floats:
        return standard_ranks(self._sample.points, self._weights)

    def fit_k(self, k: int) -> Iterator[SweepCell]:
        covariances = self.plan.covariances
        self.profile.sample(SAMPLE_ROWS, k)  # raises if the rows cannot fill K classes
        self._partitions: list[Partition] = []
        data = self.profile.data
        if self.plan.choosing:
            able = [name for name in covariances if could_support(data.size, data.d, k, name)]
            covariances = able or covariances[: not self.cells]
            if k == 1:  # where the other models are the same as these
                distinct = COVARIANCE_TYPES + FACTOR_MODELS
                covariances = [name for name in covariances if name in distinct] or covariances
        leads = [name for name in COVARIANCE_TYPES if name in covariances] or list(covariances)
        if "tied" not in leads:  # then the largest factor model looks for correlated classes
            leads += [name for name in covariances if name in FACTOR_MODELS][-1:]
        fresh = min(FRESH_STARTS * (1 if self._before(k) else 3), START_ROWS // len(data.points))
        seen: dict[CovarianceType, int] = {}
        best = self.sweep().best()
        self._lowest = best.bic if best else math.inf
        self._thorough = k <= THOROUGH_K or not self._before(k)
        small = len(data.points) <= SAMPLE_ROWS and not self._is_wide
        self._exhaustive = self._thorough and small and k > 1 and not self.plan.choosing
        if best and not self._thorough:
            fresh = 0 if k > best.k + 1 else fresh // (1 if self.plan.choosing else 2)
        for name in dict.fromkeys([*leads, *covariances]):
            if (k, name) not in self.cells:
                own = self.settings.restarts or max(1 + bool(fresh), fresh // len(leads))
                yield from self._first_fit(k, name, own if name in leads else int(self._exhaustive))
                seen[name] = len(self._partitions)
            if cell := self.cells.get((k, name)):
                self._note_partition(cell)
                self._lowest = min(self._lowest, cell.bic if cell.eligible else math.inf)
        for name, count in seen.items():
            if cell := self.cells.get((k, name)):
                yield from self._second_fit(cell, self._partitions[count:])

    def run(self, previous: Sweep | None = None) -> Sweep:
        sweep = super().run(previous)
        if not self.task.stopping:
            return sweep
        return replace(sweep, cells=tuple(map(self._as_stopped, sweep.cells)))

    def _as_stopped(self, cell: SweepCell) -> SweepCell:
        """A search pauses its fits early, and Stop has kept it from going on with the winner."""
        trace = cell.fit.trace
        if trace.stop_reason != "limit" or trace.iterations >= self.settings.max_iterations:
            return cell
        return replace(cell, fit=replace(cell.fit, traces=(replace(trace, stop_reason="stopped"),)))

    def is_done(self, k: int) -> bool:
        best = self.sweep().best(self.plan.criterion)
        return self.plan.open_ended and best is not None and k >= best.k + PATIENCE

    def last_fits(self) -> Iterator[SweepCell]:
        """The cells that could win, in the simpler families and with outliers set aside."""
        if not self.plan.choosing:
            return
        yield from self._with_fewer_classes()
        ranked = self._ranked()
        groups = (
            [cell for cell in ranked if cell.eligible and cell.k > 1],
            [cell for cell in ranked if cell.eligible and cell.k == 1],
            # A t or a power can shrink onto repeated values where a Gaussian does not.
            sorted((cell for cell in ranked if not cell.eligible), key=lambda cell: cell.k),
        )
        for cells, count in zip(groups, CONTENDERS, strict=True):
            for cell in filter(self._could_win, cells[:count]):
                yield from self._in_other_families(cell)
        if (best := self._ranked()[0]).eligible and best.fit.stop_reason == "limit":
            settings = replace(self.settings, restarts=0)
            yield self._fitted(best.k, best.covariance, [best.fit.mixture], settings)
        if self._counts_classes and self.floor is not None:
            yield from self._explained_by_ratings(self.floor)

    def _ranked(self) -> list[SweepCell]:
        return self.sweep().ranked(self.plan.criterion)

    def _could_win(self, cell: SweepCell) -> bool:
        """Whether it is within reach of the best, once the penalty for its family is gone."""
        saved = math.log(self.size) * (1 + cell.fit.mixture.d)
        best, criterion = self._ranked()[0], self.plan.criterion
        gap = min(cell.bic - best.bic, cell.score(criterion) - best.score(criterion))
        return gap < saved + OUT_OF_REACH or not best.eligible

    @property
    def _brief_settings(self) -> FitSettings:
        """With no fresh starts, and in a search with few iterations."""
        most = self.settings.max_iterations
        if self.plan.choosing:
            most = min(most, WIDE_ITERATIONS if self._is_wide else SEARCH_ITERATIONS)
        return replace(self.settings, restarts=0, max_iterations=most)

    @property
    def _is_wide(self) -> bool:
        return self.profile.data.d > MOST_FEATURES_OWN

    @property
    def _counts_classes(self) -> bool:
        """Whether the default rule chooses K."""
        return self.plan.choosing and self.plan.criterion is None and len(self.plan.ks) > 1

    def _with_fewer_classes(self) -> Iterator[SweepCell]:
        """K may lead only because the best fit for K - 1 was missed, so try it less a class."""
        tried = math.inf
        while 2 < (best := self._ranked()[0]).k < tried and best.k - 1 in self.plan.ks:
            tried, mixture, order = best.k, best.fit.mixture, np.arange(best.fit.mixture.k)
            starts = [mixture.select(np.delete(order, each)).constrained() for each in order]
            starts.sort(key=self._bic_on_sample)
            yield from self._improved(best.k - 1, best.covariance, starts[:OFFERS])

    def _explained_by_ratings(self, floor: Floats) -> Iterator[SweepCell]:
        cells = self.sweep().cells
        one, best = Sweep(tuple(c for c in cells if c.k == 1)).best(), self.sweep().best(None)
        if one and best and best.k > 1:
            mixtures = one.fit.mixture, best.fit.mixture
            if ratings_explain(
                self.profile.data, *mixtures, floor, self.settings, self.task.quiet()
            ):
                yield from (
                    replace(c, supported=False) for c in cells if c.k > 1 and c.bic < one.bic
                )

    def _in_other_families(self, cell: SweepCell) -> Iterator[SweepCell]:
        """Without the powers, then without the tails, and then with outliers set aside."""
        key, plain = (cell.k, cell.covariance), self.plan.families[-1]
        for change in ({"transform": plain.transform}, {"distribution": plain.distribution}):
            cell = self.cells[key]
            if (family := cell.family._replace(**change)) != cell.family:
                yield from self._improved(*key, [_simplified(cell.fit.mixture, family)])
        if not self.plan.may_add_noise:
            return
        plainest = _simplified(self.cells[key].fit.mixture, plain)
        noise_density = -np.log(self.profile.widths).sum() - math.log(self.size)
        least = scoring.log_density(plainest, self.profile.data.points).min()
        if least < noise_density - math.log(self.size) and not plainest.has_noise:
            share = 1 / self.size
            start = replace(
                plainest,
                weights=plainest.weights * (1 - share),
                noise_weight=share,
                noise_widths=self.profile.widths,
            )
            most = max(OUTLIER_ROWS / self.size, OUTLIER_SHARE)
            better = self._improved(*key, [start])
            yield from (each for each in better if each.fit.mixture.noise_weight < most)

    def _first_fit(self, k: int, name: CovarianceType, fresh: int) -> Iterator[SweepCell]:
        partitions = self._partitions
        if not self._thorough:  # the best, and the last, which is of the most similar model
            partitions = (
                sorted(partitions[:-1], key=lambda each: each.bic)[:OFFERS] + partitions[-1:]
            )
        offers = self._offers(name, partitions)
        before = self.cells.get((k - 1, name))
        behind = offers[0][0] - self._lowest - OUT_OF_REACH if offers else 0
        hopeless = behind > GAIN_PER_ROW * self.size
        if hopeless and self.plan.choosing and (not fresh or storage_of(name).is_round):
            return
        starts = [start for _, start in offers[: THOROUGH_OFFERS if self._exhaustive else OFFERS]]
        starts += self._splits(before, SPLITS * (2 if fresh and self._thorough else 1))
        if not self._thorough and behind > 0 and fresh < 2:
            far = before is None or before.bic > self._lowest + OUT_OF_REACH
            starts = [starts[0], *self._splits(before, not far)]
        settings = replace(self._brief_settings, restarts=fresh or int(not starts))
        try:
            cell = self._fitted(k, name, starts, settings)
        except SingularCovariance:
            if not self.cells:
                raise
        else:
            yield cell

    def _second_fit(self, cell: SweepCell, later: Sequence[Partition]) -> Iterator[SweepCell]:
        if not self._thorough:
            later = sorted(later, key=lambda each: each.bic)[:1]
        if offers := self._offers(cell.covariance, later):
            slack = OUT_OF_REACH if self._thorough else 0
            retry = self._thorough and not cell.eligible
            if retry or offers[0][0] < self._bic_on_sample(cell.fit.mixture) + slack:
                yield from self._improved(cell.k, cell.covariance, [offers[0][1]])

    def _improved(self, k: int, name: CovarianceType, starts: list[Mixture]) -> Iterator[SweepCell]:
        with suppress(SingularCovariance):
            new, old = (
                self._fitted(k, name, starts, self._brief_settings),
                self.cells.get((k, name)),
            )
            if not old or (not new.eligible, new.bic) < (not old.eligible, old.bic - 0.01):
                yield new

    def _fitted(
        self, k: int, name: CovarianceType, starts: list[Mixture], settings: FitSettings
    ) -> SweepCell:
        family, task = self.plan.families[0], self.task.quiet()
        exact = self._thorough or self.plan.choosing or settings.tolerance is not None
        rival = math.inf if exact else self._lowest + OUT_OF_REACH
        runs = run_starts(self.profile, k, name, settings, self.floor, task, starts, family, rival)
        return self.scored(k, runs.finish())

    def _before(self, k: int) -> bool:
        return any(other == k - 1 for other, _ in self.cells)

    def _splits(self, cell: SweepCell | None, count: int) -> list[Mixture]:
        if cell is None or cell.fit.mixture.k != cell.k or self._is_wide:
            return []
        mixture = cell.fit.mixture
        scale = np.ones(mixture.d) if mixture.storage.is_round else self.profile.spread
        return [split_along_axis(mixture, each, scale) for each in range(min(count, cell.k))]

    def _note_partition(self, cell: SweepCell) -> None:
        mixture, sample = cell.fit.mixture, self._sample
        if cell.fit.collapsed or mixture.k != cell.k:
            return
        labels, count = scoring.labels(mixture, sample.points), mixture.component_count
        for other in self._partitions:
            pairs = np.bincount(other.labels * count + labels, minlength=count * (count + 1))
            alike = pairs.reshape(-1, count).max(axis=1).sum() >= SAME_PARTITION * len(labels)
            if alike and (
                other.mixture.has_matrices == mixture.has_matrices or not mixture.transform
            ):
                return
        moments = None
        if not self._is_wide:
            full = replace(mixture, covariance_type="full", covariances=mixture.matrices())
            moments = sample.expect(full).moments
        elif is_affordable("tied", mixture.d):
            moments = sample.expect(mixture.as_type("tied")).moments
        self._partitions.append(Partition(mixture, labels, moments, cell.bic))

    def _offers(
        self, name: CovarianceType, partitions: Sequence[Partition]
    ) -> list[tuple[float, Mixture]]:
        """A start from each partition, after its BIC; the best first."""
        offers, storage = [], storage_of(name)
        problem = self._problem
        if self._is_wide and storage.has_matrices:  # where each offer is costly
            partitions = sorted(partitions, key=lambda each: each.bic)[:OFFERS]
        for mixture, _, moments, _ in partitions:
            if moments is None or (self._is_wide and not storage.has_matrices):
                start = problem.bounded(mixture.as_type(name))
            elif self._is_wide:
                start = start_from(moments, name, problem)
            else:
                form = storage_of("diag") if storage.is_round else storage
                covariances = form.from_matrices(moments.covariances, moments.counts)
                stored = moments._replace(covariance_type=form.plain, covariances=covariances)
                start = start_from(stored, name, problem)
            with suppress(SingularCovariance):
                offers.append((self._bic_on_sample(start), start))
        return sorted(offers, key=lambda offer: offer[0])

    def _bic_on_sample(self, mixture: Mixture) -> float:
        return mixture.parameter_count * math.log(self.size) - 2 * self._sample.score(mixture)[0]


def _simplified(mixture: Mixture, family: Family) -> Mixture:
    """A start in a family that lacks the mixture's transform or its tails."""
    freedom = mixture.freedom if family.distribution == "t" else None
    if family.transform == "none":
        mixture = replace(mixture, freedom=None).in_data_units().as_type(mixture.covariance_type)
    return replace(mixture, freedom=freedom)
