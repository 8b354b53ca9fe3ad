"""The E-step's result: each component's count, mean and covariance under the responsibilities."""

from __future__ import annotations

import math
from functools import cached_property, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import kernel, passes
from gmmstudio.mixture.categories import Categories, question_totals
from gmmstudio.mixture.covariance import COVARIANCE_MODELS, Storage, storage_of
from gmmstudio.mixture.family import PowerTransform
from gmmstudio.mixture.fit_settings import MAX_FEATURES, ROUNDOFF, TINY, CovarianceType
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.errors import InputError
from gmmstudio.support.parallel import parallel_map

# The origin is the median of about this many rows.
ORIGIN_ROWS = 512
# Each chunk has its own sums, which together stay within this many numbers.
MAX_SUMS = 4_000_000
MAX_CHUNKS = 64
LEAST_COMPLETE_ROWS = 800

PassSums = tuple[float, float, Floats, Floats, Floats]


class Moments(NamedTuple):
    """`covariances` are about `means`, in the shape of their type, and have no ridge yet."""

    covariance_type: CovarianceType
    counts: Floats  # (K,): the sums of the weighted responsibilities
    means: Floats  # (K, d)
    covariances: Floats
    noise_count: float = 0.0
    freedom: float | None = None  # with `transform`, that of the E-step's mixture
    transform: PowerTransform | None = None
    freedom_slope: float = 0.0  # of the log-likelihood
    dots: Floats = passes.EMPTY_STACK  # the pass's own, from which the powers take their step
    levels: tuple[int, ...] = ()  # of the categorical columns
    answer_counts: Floats = passes.EMPTY_TABLE  # (K, answers)

    @property
    def storage(self) -> Storage:
        return COVARIANCE_MODELS[self.covariance_type].storage

    def to_mixture(self, ridge: Floats | float) -> Mixture:
        """The M-step without noise. `ridge` is one number, or one for each feature."""
        return self.unconstrained(ridge, None).constrained()

    def unconstrained(self, ridge: Floats | float, noise_widths: Floats | None) -> Mixture:
        """The M-step, with covariances as free as their storage allows."""
        ridge = ridge if isinstance(ridge, np.ndarray) else np.full(self.means.shape[1], ridge)
        total = sum(self.counts.tolist()) + self.noise_count
        return Mixture(
            self.covariance_type,
            self.counts / total,
            self.means,
            self.covariances + self.storage.diagonal(ridge),
            float(self.noise_count / total),
            noise_widths,
            self.freedom,
            self.transform,
            Categories.from_counts(self.levels, self.answer_counts) if self.levels else None,
        )

    def select(self, components: Array | list[int]) -> Moments:
        """Those of some Gaussian components, whose covariance is not shared."""
        parts = (self.counts, self.means, self.covariances)
        counts, means, covariances = (part[components] for part in parts)
        chosen = Moments(self.covariance_type, counts, means, covariances)
        return chosen._replace(levels=self.levels, answer_counts=self.answer_counts[components])

    def smoothed(self, points: float) -> Moments:
        """With so many more points in each component, which answer as all components do."""
        if not self.levels:
            return self
        overall = self.answer_counts.sum(axis=0, keepdims=True) + points
        prior = points * overall / question_totals(self.levels, overall)
        return self._replace(answer_counts=self.answer_counts + prior)

    def joined(self, other: Moments) -> Moments:
        """The moments of both sets of rows together."""
        counts, gaps = self.counts + other.counts, other.means - self.means
        shares = other.counts / (counts + TINY)  # of each component, in the other set
        between = gaps[:, :, None] * gaps[:, None, :] if self.storage.has_matrices else gaps**2
        if self.storage.is_round:
            between = between.mean(axis=1)
        share = shares.reshape(-1, *[1] * (between.ndim - 1))
        covariances = share * other.covariances + (1 - share) * (self.covariances + share * between)
        if self.storage.is_shared:
            covariances = self.storage.from_matrices(covariances, counts)
        return self._replace(
            counts=counts,
            means=self.means + shares[:, None] * gaps,
            covariances=covariances,
            noise_count=self.noise_count + other.noise_count,
            answer_counts=self.answer_counts + other.answer_counts,
        )


class Expectation(NamedTuple):
    log_likelihood: float
    entropy: float
    moments: Moments


class Dataset:
    """Checked points and weights, ready for many passes. The points are not copied.

    With the `levels` of some categorical columns, the points end in their answers' indicators.
    """

    def __init__(
        self, points: Array, weights: Array | None = None, levels: tuple[int, ...] = ()
    ) -> None:
        if points.ndim != 2 or not points.size:
            raise InputError("There is nothing to fit: the data needs rows and columns.")
        if points.shape[1] > MAX_FEATURES:
            raise InputError(
                f"The data has {points.shape[1]} features; the limit is {MAX_FEATURES}. "
                "Choose fewer."
            )
        points = passes.as_points(points)
        if weights is not None:
            weights = checked_weights(weights, len(points))
            if not weights.all():
                points, weights = points[weights > 0], weights[weights > 0]
        self.has_missing = passes.has_missing(points)
        if self.has_missing:
            order = _by_pattern(points)
            points, weights = points[order], None if weights is None else weights[order]
        self.points, self.weights = passes.as_points(points), weights
        self.size = float(len(points) if weights is None else weights.sum())
        self.levels = levels
        self.d: int = points.shape[1] - sum(levels)

    @property
    def measurements(self) -> Floats:
        """(N, d): the points without their answers."""
        return self.points[:, : self.d]

    def filled(self) -> Floats:
        """The points, with the origin's value for each that is missing."""
        origin = np.pad(self.origin, (0, sum(self.levels)))
        return np.where(np.isnan(self.points), origin, self.points)

    def take(self, rows: Array, weights: Floats | None = None) -> Dataset:
        """Some rows, with their own weights or new ones. They keep this origin."""
        if weights is None and self.weights is not None:
            weights = self.weights[rows]
        part = object.__new__(Dataset)
        part.points, part.weights = passes.as_points(self.points[rows]), weights
        part.has_missing = self.has_missing and passes.has_missing(part.points)
        part.d, part.levels, part.origin = self.d, self.levels, self.origin
        part.size = float(len(part.points) if weights is None else weights.sum())
        return part

    @cached_property
    def origin(self) -> Floats:
        """A value amid each feature, which no outlier can move."""
        rows = np.sort(self.measurements[:: max(1, len(self.points) // ORIGIN_ROWS)], axis=0)
        if not self.has_missing:
            return np.array(rows[len(rows) // 2])
        middle = rows[(~np.isnan(rows)).sum(axis=0) // 2, np.arange(self.d)]
        for feature in np.flatnonzero(np.isnan(middle)):  # none of these rows has it
            middle[feature] = np.nanmin(self.points[:, feature])
        return np.asarray(middle)

    @cached_property
    def scatter(self) -> Floats:
        """(d, d): the weighted sum of z z^T about the origin, which a tied fit needs only once."""
        whole = Mixture.around(self.origin[None], np.ones(self.d), "full")
        terms = passes.terms_for(whole, self.origin)
        sums = self._run(terms, kernel.fused.SOFT, summing=True)[2][0]
        lower = np.zeros((self.d, self.d))
        lower[np.tri(self.d, dtype=bool)] = sums[self.d + 1 : -2]
        return lower + np.tril(lower, -1).T

    @cached_property
    def _parts(self) -> tuple[Dataset, ...]:
        """The complete rows and the others, if the quicker pass on the first is worth its call."""
        if not self.has_missing:
            return ()
        incomplete = np.isnan(self.points.sum(axis=1))
        if len(incomplete) - np.count_nonzero(incomplete) < LEAST_COMPLETE_ROWS:
            return ()
        return self.take(~incomplete), self.take(incomplete)

    def expect(self, mixture: Mixture, *, hard: bool = False) -> Expectation:
        """The E-step. Under `hard`, each point goes whole to its likeliest component."""
        mixture = self._with_categories(mixture)
        if self._parts and mixture.is_gaussian:
            a, b = (part.expect(mixture, hard=hard) for part in self._parts)
            return Expectation(a[0] + b[0], a[1] + b[1], a.moments.joined(b.moments))
        terms = passes.terms_for(mixture, self.origin, missing=self.has_missing, linear=True)
        mode = kernel.fused.HARD if hard else kernel.fused.SOFT
        log_likelihood, entropy, *sums = self._run(terms, mode, summing=True)
        moments = self._moments(mixture, terms, *sums)
        return Expectation(log_likelihood + self._shared_term(terms), entropy, moments)

    def score(self, mixture: Mixture) -> tuple[float, float]:
        """The total log-likelihood and the entropy, at half the cost of `expect`."""
        if self._parts:
            a, b = (part.score(mixture) for part in self._parts)
            return a[0] + b[0], a[1] + b[1]
        terms = passes.terms_for(mixture, self.origin, missing=self.has_missing, linear=True)
        log_likelihood, entropy, *_ = self._run(terms, kernel.fused.SOFT, summing=False)
        return log_likelihood + self._shared_term(terms), entropy

    def moments_under(
        self, responsibilities: Floats, covariance: CovarianceType, *, normalized: bool = True
    ) -> Moments:
        """The moments under given responsibilities (N, K), whose rows sum to 1 if `normalized`."""
        centers = np.tile(self.origin, (responsibilities.shape[1], 1))
        guess = self._with_categories(Mixture.around(centers, np.ones(self.d), covariance))
        terms = passes.terms_for(guess, self.origin, missing=self.has_missing, linear=normalized)
        _, _, *sums = self._run(terms, kernel.fused.GIVEN, summing=True, table=responsibilities)
        return self._moments(guess, terms, *sums)

    def _with_categories(self, mixture: Mixture) -> Mixture:
        """A start from the measurements alone has no preference among the answers."""
        if mixture.categories or not self.levels:
            return mixture
        return replace(mixture, categories=Categories.uniform(self.levels, mixture.k))

    def _run(
        self, terms: kernel.terms.Terms, mode: int, *, summing: bool, table: Floats | None = None
    ) -> PassSums:
        fused, weights = kernel.fused, passes.EMPTY if self.weights is None else self.weights
        worth = len(self.points) * passes.work_per_point(terms) // passes.CHUNK_WORK
        if worth < 2 and table is None and not self.has_missing:
            return fused.fused_pass(
                self.points, weights, terms, mode, summing, fused.NO_OUTPUTS, None
            )

        def run(rows: slice) -> PassSums:
            outputs = fused.NO_OUTPUTS if table is None else fused.Outputs(table=table[rows])
            incomplete = passes.missing_values_for(terms) if self.has_missing else None
            likelihood, entropy, sums, dots, answers = fused.fused_pass(
                self.points[rows], weights[rows], terms, mode, summing, outputs, incomplete
            )
            dots = dots if len(terms.transform) else passes.EMPTY_STACK
            return likelihood, entropy, sums, dots, answers

        # Each chunk costs a turn at the GIL, so they grow in size as well as in number.
        most = min(math.isqrt(2 * worth), MAX_CHUNKS)
        most = min(most, MAX_SUMS // (len(terms.means) * terms.coefficients.shape[1]))
        parts = parallel_map(run, passes.chunks(len(self.points), terms, max(most, 2)))
        return tuple(reduce(iadd, each) for each in zip(*parts, strict=True))

    def _shared_term(self, terms: kernel.terms.Terms) -> float:
        """The part of a tied log-likelihood that the linear basis leaves out."""
        if terms.basis != kernel.terms.LINEAR:
            return 0.0
        whitening = terms.whitening[0]
        return -0.5 * float(np.vdot(whitening.dot(self.scatter), whitening))

    def _moments(
        self,
        mixture: Mixture,
        terms: kernel.terms.Terms,
        sums: Floats,
        dots: Floats,
        answers: Floats,
    ) -> Moments:
        storage, student = mixture.storage, terms.freedom > 0
        counts, means, covariances = kernel.terms.unpack(
            sums,
            self.scatter if terms.basis == kernel.terms.LINEAR else passes.EMPTY_TABLE,
            terms.means,
            terms.centered,
            self.origin,
            terms.basis,
            student,
            storage.is_shared,
            storage.is_round,
        )
        return Moments(
            mixture.covariance_type,
            counts,
            means,
            covariances.reshape(mixture.covariances.shape),
            float(sums[means.shape]) if len(terms.noise) else 0.0,
            mixture.freedom,
            mixture.transform,
            sum(sums[:, -1].tolist()) if student else 0.0,
            passes.EMPTY_STACK if mixture.transform is None else dots,
            self.levels,
            answers[: mixture.k, :-2],
        )


def weighted_moments(
    points: Array, responsibilities: Array, covariance: CovarianceType = "full"
) -> Moments:
    """The moments of complete points (N, d) under responsibilities (N, K) from your own E-step."""
    data = Dataset(points)
    if data.has_missing or responsibilities.ndim != 2 or len(responsibilities) != len(points):
        raise InputError("Moments need complete points, and a row of responsibilities for each.")
    table = passes.as_doubles(responsibilities)
    # Only a shared covariance has a short cut for rows that add up to 1.
    shared = storage_of(covariance).is_shared
    normalized = shared and np.allclose(table @ np.ones(table.shape[1]), 1, 0, ROUNDOFF)
    return data.moments_under(table, covariance, normalized=normalized)


def checked_weights(weights: Array, size: int) -> Floats:
    weights = passes.as_doubles(np.asarray(weights))
    if weights.shape != (size,):
        raise InputError(f"There must be one weight for each of the {size} rows.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("The weights must be finite and not negative, and not all zero.")
    return weights


def _by_pattern(points: Floats) -> Array:
    """The rows that hold a value, in an order that puts those that miss the same ones together."""
    missing = np.isnan(points)
    if (empty := np.flatnonzero(missing.all(axis=0))).size:
        raise InputError(f"Column {empty[0] + 1} has no value at all. Leave it out.")
    order = np.lexsort(np.packbits(missing, axis=1).T)
    return np.compress(missing.sum(axis=1)[order] < points.shape[1], order)
