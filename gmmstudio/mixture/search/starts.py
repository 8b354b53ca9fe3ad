"""Where a fit begins: k-means from k-means++ or random points, or a neighbor's solution."""

import math
from collections.abc import Iterator

import msgspec
import numpy as np

from gmmstudio.mixture import kernel, scoring
from gmmstudio.mixture.covariance import shrunk, storage_of
from gmmstudio.mixture.fit_settings import CovarianceType
from gmmstudio.mixture.moments import Dataset, Moments
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.support.arrays import Array, Floats, principal_axes

# k-means stops when a step gains less than this, in squared deviations per point, or after
# this many steps.
KMEANS_TOLERANCE, KMEANS_STEPS = 1e-3, 20
# A start's covariances are mixed with this many points' worth of the pooled one, so that a
# small cluster does not begin singular.
POOLED_POINTS = 2.0
# Merging compares all pairs of clusters, each at the cost of a Cholesky factor: these bound that.
MOST_SPARE_CENTERS, MOST_MERGED_FEATURES = 64, 12
# Keeps constant and copied features from making every merge singular; in squared `scale` units.
MERGE_RIDGE = 1e-5
# Further principal components are mostly noise, which sphering would blow up.
MOST_SPHERED_AXES = 8


class Seeder:
    """Draws centers from the data, with distances in units of `scale` (d,)."""

    def __init__(self, data: Dataset, scale: Floats) -> None:
        self.data, self.scale = data, scale
        size = len(data.points)
        padded = -(-size // kernel.simd.WIDE) * kernel.simd.WIDE
        self._columns, self._weights = np.zeros((data.d, padded)), np.zeros((1, padded))
        self._columns[:, :size] = ((data.measurements - data.origin) / scale).T
        self._weights[0, :size] = 1.0 if data.weights is None else data.weights
        if data.has_missing:
            np.nan_to_num(self._columns, copy=False)

    def spread_out(self, k: int, rng: np.random.Generator, *, greedy: bool = True) -> Floats:
        """k-means++."""
        draws = rng.random((k, 2 + int(math.log(k)) if greedy else 1))
        return self._centers(kernel.starts.choose_seeds(self._columns, self._weights, draws))

    def at_random(self, k: int, rng: np.random.Generator) -> Floats:
        """Distinct points, each as likely as its weight."""
        with np.errstate(divide="ignore"):
            order = np.argsort(rng.exponential(size=self._weights.size) / self._weights[0])
        chosen: dict[bytes, int] = {}
        for row in order:
            chosen.setdefault(self._columns[:, row].tobytes(), row)
            if len(chosen) == k:
                break
        return self._centers(np.resize(list(chosen.values()), k))

    def settle(self, centers: Floats, iterations: int) -> Floats:
        """Lloyd's k-means steps."""
        nearest, score = Mixture.around(centers, self.scale**2, "diag"), -math.inf
        for _ in range(iterations):
            before, (score, _, moments) = score, self.data.expect(nearest, hard=True)
            nearest = msgspec.structs.replace(nearest, means=moments.means)
            if score - before < KMEANS_TOLERANCE * self.data.size / 2:
                break
        return nearest.means

    def merged_clusters(
        self, k: int, covariance: CovarianceType, rng: np.random.Generator
    ) -> Moments:
        """k-means with too many centers, whose clusters are then merged down to k."""
        data, d = self.data, self.data.d
        many = k + max(0, min(2 * k + 2, MOST_SPARE_CENTERS, len(data.points) // 4 - k))
        storage = storage_of(covariance)
        matrices = storage.has_matrices and d <= MOST_MERGED_FEATURES
        form: CovarianceType = "full" if matrices else "diag"
        small = self.clusters(self.settle(self.spread_out(many, rng), 1), form)
        small = steadied(small, form, data.size / len(data.points))
        parts = small.to_mixture(MERGE_RIDGE * self.scale**2)
        with_scratch = np.append(np.arange(many), 0)
        counts, means = parts.weights[with_scratch], parts.means[with_scratch]
        spreads = parts.covariances[with_scratch]
        kernel.starts.merge_down(counts, means, spreads.reshape(many + 1, -1, d), k)
        kept = np.flatnonzero(counts[:many])
        merged = Mixture(form, counts[kept], means[kept], spreads[kept])
        if not storage.is_round:
            merged = merged.as_type(covariance)
        return data.expect(merged, hard=True).moments

    def clusters(self, centers: Floats, covariance: CovarianceType) -> Moments:
        """The moments of the points nearest each center; spherical ones still by feature."""
        form = "diag" if storage_of(covariance).is_round else covariance
        nearest = Mixture.around(centers, self.scale**2, form)
        return self.data.expect(nearest, hard=True).moments

    def _centers(self, rows: Array) -> Floats:
        rows = np.minimum(rows, len(self.data.points) - 1)
        centers = self.data.measurements[rows]
        if self.data.has_missing:
            return np.where(np.isnan(centers), self.data.origin, centers)
        return centers


def sphered_clusters(
    data: Dataset, scale: Floats, k: int, covariance: CovarianceType, rng: np.random.Generator
) -> Iterator[Moments]:
    """k-means on the principal components, each at unit variance.

    Where all features grow together, as with an animal's size, plain k-means cuts across that
    direction. This one finds the groups that lie side by side along it.
    """
    data = Dataset(data.filled(), data.weights, data.levels)
    scaled = (data.measurements - data.measurements.mean(axis=0)) / scale
    variances, axes = principal_axes(scaled.T @ scaled / len(scaled))
    kept = slice(MOST_SPHERED_AXES)
    sphered = scaled @ axes[:, kept] / np.sqrt(variances[kept] + MERGE_RIDGE)
    while True:
        yield data.moments_under(np.eye(k)[kmeans(sphered, k, rng)[1]], covariance)


def answer_clusters(
    data: Dataset, scale: Floats, k: int, covariance: CovarianceType, rng: np.random.Generator
) -> Iterator[Moments]:
    """Starts for points with answers: k-means on all their columns, and random classes, in turn."""
    data = Dataset(data.filled(), data.weights, data.levels)
    scaled = data.points / np.pad(scale, (0, sum(data.levels)), constant_values=1)
    form = "diag" if storage_of(covariance).is_round else covariance
    while True:
        for labels in (kmeans(scaled, k, rng, iterations=2)[1], rng.integers(k, size=len(scaled))):
            yield data.moments_under(np.eye(k)[labels], form)


def kmeans(
    points: Array, k: int, rng: np.random.Generator, *, iterations: int = KMEANS_STEPS
) -> tuple[Floats, Array]:
    """Centers (K, d) and labels (N,), by plain Euclidean distance."""
    data = Dataset(points)
    seeder = Seeder(data, np.full(data.d, math.sqrt(np.nanvar(data.points, axis=0).mean()) or 1.0))
    centers = seeder.settle(seeder.spread_out(k, rng), iterations)
    return centers, scoring.labels(Mixture.around(centers, seeder.scale**2, "spherical"), points)


def pooled(moments: Moments) -> Floats:
    """The within-cluster covariance, in the shape of one component's."""
    if moments.storage.is_shared:
        return moments.covariances
    flat = moments.covariances.reshape(len(moments.counts), moments.covariances[0].size)
    mean: Floats = moments.counts.dot(flat) / sum(moments.counts.tolist())
    return mean.reshape(moments.covariances.shape[1:])


def steadied(moments: Moments, covariance: CovarianceType, point_weight: float) -> Moments:
    """A start from clusters of any size. `point_weight` is what one point weighs."""
    counts, prior = np.maximum(moments.counts, 0.5 * point_weight), POOLED_POINTS * point_weight
    covariances = moments.covariances
    if not moments.storage.is_shared:
        covariances = shrunk(covariances, pooled(moments), prior / (counts + prior))
    if storage_of(covariance).is_round:
        covariances = covariances.mean(axis=1)
    moments = moments.smoothed(prior)
    return moments._replace(covariance_type=covariance, counts=counts, covariances=covariances)
