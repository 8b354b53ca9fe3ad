"""The class probabilities of one picture: pixel by pixel, from a grid, or smoothed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np

from gmmstudio.image.features.picture import Picture, Pixels
from gmmstudio.image.features.reader import FeatureReader
from gmmstudio.image.features.working_grid import (
    WORKING_PIXELS,
    as_table,
    color_planes,
    interpolated_cells,
    to_colors,
)
from gmmstudio.image.recipe import Borders
from gmmstudio.image.spatial import smoothing
from gmmstudio.image.spatial.local_mixture import CELL, LocalMixture
from gmmstudio.image.upsampling import Upsampler
from gmmstudio.mixture import scoring
from gmmstudio.mixture.adequacy import ROUNDING_VARIANCE
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.model import AnyModel
from gmmstudio.support.arrays import Array
from gmmstudio.support.blas import single_threaded

SMOOTHING_PIXELS = 500_000
SMOOTHING_VALUES = 8_000_000
"""Cells times classes: with many classes, the grid is coarser."""
SMOOTHING_SIGMAS = (4.0, 60.0)
"""At strength 1: in cells, and in features. Noise must not count as an edge."""
SMOOTHING_PULL = 8.0
SURE_ODDS = 10.0
"""In nats. Far tails of Gaussians say nothing more, and must not outweigh a pixel's neighbors."""
LEAST_VARIANCE, LEAST_ODDS_VARIANCE = 0.001, 0.3
"""A local mixture's floors: a share of a color's variance in the picture, and one for log-odds."""
VARIANCE_SAMPLE = 1000
GUIDE_SIGMA = 0.7
"""In pixels. It keeps noise from fraying a border."""


class Posterior(ABC):
    """A model's answer for one picture, which can be read on any patch at any scale.

    A pixel's answer does not depend on the patch that it is read in, and threads may read at once.
    """

    def __init__(self, model: AnyModel) -> None:
        self.numbers = np.array([c.number for c in model.classes], np.uint16)

    @abstractmethod
    def probabilities(self, pixels: Pixels) -> Array:
        """(h, w, classes) float32, in the order of the model's classes."""

    @abstractmethod
    def labels(self, pixels: Pixels) -> Array:
        """(h, w) class numbers."""

    @abstractmethod
    def log_density(self, pixels: Pixels) -> Array: ...


class PixelPosterior(Posterior):
    """Each pixel by its own features. `owners` is the index of each component's class.

    The leading features are brought within `bounds` for a pixel's class, but not for its density.
    """

    bounds: Sequence[tuple[float, float]] = ()

    def __init__(
        self, model: AnyModel, reader: FeatureReader, mixture: Mixture, owners: Array
    ) -> None:
        super().__init__(model)
        self._reader, self._mixture, self._owners = reader, mixture, owners

    def probabilities(self, pixels: Pixels) -> Array:
        table = np.zeros((*pixels.shape, len(self.numbers)), np.float32)
        points = self._bounded(self._reader.on(pixels))
        found = scoring.responsibilities(self._mixture, points, self._owners)
        as_table(table)[:, : found.shape[1]] = found
        return table

    def labels(self, pixels: Pixels) -> Array:
        points, numbers = self._bounded(self._reader.on(pixels)), self.numbers.take(self._owners)
        return scoring.labels(self._mixture, points, numbers).reshape(pixels.shape)

    def log_density(self, pixels: Pixels) -> Array:
        points = as_table(self._reader.on(pixels))
        return scoring.log_density(self._mixture, points).reshape(pixels.shape)

    def _bounded(self, features: Array) -> Array:
        points = as_table(features.copy() if self.bounds else features)
        for feature, (low, high) in zip(points.T, self.bounds, strict=False):
            feature.clip(low, high, out=feature)
        return points


class ScoredPosterior(PixelPosterior):
    """One that gives each class a score, to which `mends` on a grid may add."""

    mends: Array | None = None

    def scores(self, pixels: Pixels) -> Array:
        """(classes, h, w) log-odds."""
        scores = self._own_scores(pixels)
        if self.mends is not None:
            scores += np.moveaxis(interpolated_cells(self.mends, pixels), 2, 0)
        return scores

    def probabilities(self, pixels: Pixels) -> Array:
        return _probabilities(self.scores(pixels))

    def labels(self, pixels: Pixels) -> Array:
        return _best(self.scores(pixels), self.numbers)

    def _own_scores(self, pixels: Pixels) -> Array:
        shares = as_table(super().probabilities(pixels))
        planes = smoothing.as_planes(shares, pixels.shape)
        return np.asarray(np.log(planes + np.exp(np.float32(-SURE_ODDS))))


class TiedPosterior(ScoredPosterior):
    """Under one covariance the odds are weighted sums, so no pixel's features are ever gathered.

    A patch that is too coarse to show some features is judged by the marginal of the others.
    """

    @single_threaded()
    def log_density(self, pixels: Pixels) -> Array:
        visible = self._reader.visible(pixels)
        marginal = self._mixture.project(np.eye(len(visible))[visible]).as_type("tied")
        points = as_table(self._reader.on(pixels)[..., visible])
        return scoring.log_density(marginal, points).reshape(pixels.shape)

    @single_threaded()
    def _own_scores(self, pixels: Pixels) -> Array:
        """By each class's likeliest component, against the first component."""
        mixture, visible = self._mixture, self._reader.visible(pixels)
        axes, means = np.zeros(mixture.means.shape), mixture.means[:, visible]
        covariance = mixture.covariances[np.ix_(visible, visible)]
        axes[:, visible] = np.linalg.solve(covariance, means.T).T
        constants = np.log(mixture.weights + np.finfo(float).tiny)
        constants -= (axes * mixture.means).sum(axis=1) / 2
        odds = np.zeros((mixture.k, *pixels.shape), np.float32)
        if mixture.k > 1:
            sums = self._reader.weighted_sums(pixels, axes[1:] - axes[0])
            np.add(sums, (constants[1:] - constants[0]).astype(np.float32)[:, None, None], odds[1:])
        return _class_maxima(odds, self._owners, len(self.numbers))


class LocalPosterior(Posterior):
    """Another's scores, after a mixture was fitted anew around every pixel."""

    def __init__(
        self, posterior: ScoredPosterior, model: AnyModel, picture: Picture, borders: Borders
    ) -> None:
        super().__init__(model)
        self._posterior, self._picture, self._borders = posterior, picture, borders
        self._local = LocalMixture(
            borders.sigma, borders.pull * model.recipe.smoothing, borders.trust
        )
        self._color_axes = model.recipe.color_axes
        sample = picture.features_at(picture.sample_positions(VARIANCE_SAMPLE))
        colors = to_colors(sample, self._color_axes)
        variances = (
            colors.var(axis=0, dtype=float) if len(sample) else np.zeros(model.recipe.colors)
        )
        self._color_floor = LEAST_VARIANCE * variances + ROUNDING_VARIANCE * picture.scale.step**2

    def probabilities(self, pixels: Pixels) -> Array:
        return _probabilities(self._scores(pixels))

    def labels(self, pixels: Pixels) -> Array:
        return _best(self._scores(pixels), self.numbers)

    def log_density(self, pixels: Pixels) -> Array:
        return self._posterior.log_density(pixels)

    @single_threaded()
    def _scores(self, pixels: Pixels) -> Array:
        sigma = self._local.sigma * pixels.grid[0] / self._picture.shape[0]
        if sigma < CELL / 2:  # a view so coarse has no room for a neighborhood
            return self._posterior.scores(pixels)
        local, (height, width) = self._local._replace(sigma=sigma), pixels.shape
        top, left = (max(0, at // CELL * CELL - local.margin) for at in (pixels.top, pixels.left))
        bottom, right = pixels.top + height + local.margin, pixels.left + width + local.margin
        wide = self._picture.patch(slice(top, bottom), slice(left, right), pixels.grid)
        scores, guide, floor = self._posterior.scores(wide), [], []
        if self._borders.by_colors:
            colors = color_planes(smoothing.filled(wide.values, wide.valid), self._color_axes)
            guide += [smoothing.blur(plane, GUIDE_SIGMA) for plane in colors]
            floor += [*self._color_floor]
        if self._borders.by_odds:
            guide += [*scores[1:] - scores[0]]
            floor += [LEAST_ODDS_VARIANCE] * (len(scores) - 1)
        refined = local.refined(scores, guide, np.array(floor), wide.valid)
        return refined[:, pixels.top - top :, pixels.left - left :][:, :height, :width]


def _probabilities(scores: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(smoothing.softmax(scores), 0, 2))


def _class_maxima(odds: Array, owners: Array, count: int) -> Array:
    """A class with no component stays far behind."""
    maxima = np.empty((count, *odds.shape[1:]), np.float32)
    for index, out in enumerate(maxima):
        own = [odds[member] for member in np.flatnonzero(owners == index)]
        out[:] = reduce(np.maximum, own) if own else odds[0] - 100 * SURE_ODDS
    return maxima


def _best(planes: Array, numbers: Array) -> Array:
    """The number of the highest plane. argmax over so short an axis is many times slower."""
    labels, most = np.full(planes.shape[1:], numbers[0]), planes[0]
    for plane, number in zip(planes[1:], numbers[1:], strict=True):
        labels += (plane > most) * (number - labels)
        most = np.maximum(most, plane)
    return labels


class CoarsePosterior(Posterior):
    """One that was decided on a grid. `densities` computes the (h, w) log-densities."""

    def __init__(self, model: AnyModel, upsampler: Upsampler, densities: Callable[[], Array]):
        super().__init__(model)
        self._upsampler, self._densities = upsampler, cache(densities)

    @classmethod
    def of_points(
        cls, model: AnyModel, upsampler: Upsampler, mixture: Mixture, points: Array
    ) -> "CoarsePosterior":
        """A posterior whose densities are those of these (h, w, d) points."""
        table, grid = as_table(points), points.shape[:2]
        return cls(model, upsampler, lambda: scoring.log_density(mixture, table).reshape(grid))

    def probabilities(self, pixels: Pixels) -> Array:
        return self._upsampler.probabilities(pixels).reshape(*pixels.shape, len(self.numbers))

    def labels(self, pixels: Pixels) -> Array:
        return self.numbers.take(self._upsampler.labels(pixels))

    def log_density(self, pixels: Pixels) -> Array:
        return interpolated_cells(self._densities().astype(np.float32)[..., None], pixels)[..., 0]


class SmoothedPosterior(Posterior):
    """Another posterior, with each pixel's neighbors as its prior. Strength 1 removes speckle.

    The prior comes from a grid and the evidence from the pixel itself, so edges stay sharp.
    """

    def __init__(
        self,
        posterior: Posterior,
        model: AnyModel,
        picture: Picture,
        strength: float,
        *,
        preview: bool,
    ) -> None:
        super().__init__(model)
        self._posterior = posterior
        self._pull = SMOOTHING_PULL * min(strength, 1)
        count = len(self.numbers)
        cells = min(SMOOTHING_PIXELS, SMOOTHING_VALUES // count)
        coarse = picture.reduced(min(cells, WORKING_PIXELS) if preview else cells)
        spatial, tonal = SMOOTHING_SIGMAS
        zoom = coarse.shape[0] / picture.grid_for(SMOOTHING_PIXELS)[0]
        guide = smoothing.blur(smoothing.filled(coarse.values, coarse.valid), zoom)
        smoother = smoothing.EdgeSmoother(guide, spatial * max(strength, 0.5) * zoom, tonal)
        self._on_grid = posterior.probabilities(coarse)
        shares = smoothing.filled(self._on_grid, coarse.valid).reshape(-1, count)
        scores = np.log(smoothing.as_planes(shares, coarse.shape) + smoothing.DOUBT)
        shares = smoothing.mean_field(scores, smoother, self._pull, rounds=2)
        self._prior = Upsampler.of_planes(smoother(shares), picture)

    def probabilities(self, pixels: Pixels) -> Array:
        own = self._own(pixels)
        scores = self._scores(as_table(own), pixels, None)
        return smoothing.softmax(scores.T).T.reshape(own.shape)

    def labels(self, pixels: Pixels) -> Array:
        height, width = pixels.shape
        rows = max(1, SMOOTHING_VALUES // (width * len(self.numbers)))
        parts = (pixels.crop(slice(top, top + rows)) for top in range(0, height, rows))
        return np.concatenate([self._labels(part) for part in parts])

    def log_density(self, pixels: Pixels) -> Array:
        return self._posterior.log_density(pixels)

    def _labels(self, pixels: Pixels) -> Array:
        own = as_table(self._own(pixels))
        labels = own.argmax(axis=1)
        disputed = np.flatnonzero(labels != self._prior.settled(pixels).ravel())
        labels[disputed] = self._scores(own[disputed], pixels, disputed).argmax(axis=1)
        return np.asarray(self.numbers.take(labels).reshape(pixels.shape))

    def _own(self, pixels: Pixels) -> Array:
        if pixels.grid != self._prior.grid:
            return self._posterior.probabilities(pixels)
        height, width = pixels.shape
        return self._on_grid[pixels.top :, pixels.left :][:height, :width]

    def _scores(self, own: Array, pixels: Pixels, positions: Array | None) -> Array:
        prior = self._prior.probabilities(pixels, positions)
        return np.asarray(np.log(own + np.float32(smoothing.DOUBT)) + self._pull * prior)
