"""The directions from which the points can be seen."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.scoring import impute
from gmmstudio.model.kind import Features
from gmmstudio.support.arrays import Floats, even_sample, principal_axes
from gmmstudio.support.drawing import Limits, padded

PRINCIPAL_COMPONENTS = 6
STUDIED_POINTS = 20_000  # enough to find the principal components
ALIKE = 3  # features whose ranges differ by less than this factor are taken to share a unit
STRAY_SPANS = 3  # points this many times the bulk's width away are left outside the first view


@dataclass(frozen=True)
class Axis:
    index: int
    principal: bool = False


def axis_titles(names: tuple[str, ...]) -> dict[Axis, str]:
    count = min(len(names), PRINCIPAL_COMPONENTS) if len(names) > 1 else 0
    principal = {Axis(i, principal=True): f"Principal component {i + 1}" for i in range(count)}
    return principal | {Axis(i): name for i, name in enumerate(names)}


def default_axes(dimensions: int) -> tuple[Axis, Axis | None]:
    return Axis(0, dimensions > 2), Axis(1, dimensions > 2) if dimensions > 1 else None


@dataclass(frozen=True, eq=False)
class Projection:
    """The points along one or two axes: `positions = points @ matrix.T - offset`."""

    features: Features[Any]
    axes: tuple[Axis, ...]
    matrix: Floats
    offset: Floats
    positions: Floats
    """NaN where a chosen feature is missing."""
    bounds: tuple[Limits, ...]
    """For each axis, the range that shows all but the far strays."""
    absent: int
    """How many points have no position."""
    in_own_units: bool
    """Principal components are those of the features as they are, and not standardized."""
    lift: Floats
    """(d, axes): the likeliest move of a point, for a move of one along each axis."""

    @property
    def has_equal_units(self) -> bool:
        """Whether a unit should look as long across as upward, so that round classes look round."""
        if len(self.axes) < 2 or self.axes[0].principal != self.axes[1].principal:
            return False
        spans = np.ptp(self.bounds, axis=1)
        return bool(
            self.axes[0].principal or self.in_own_units or spans.max() < ALIKE * spans.min()
        )

    def moved_to(self, point: Floats, *position: float) -> Floats:
        """The point after the likeliest move that takes it to this position."""
        shift = np.array(position[: len(self.axes)]) - (self.matrix @ point - self.offset)
        return np.asarray(point + self.lift @ shift)

    def of(self, mixture: Mixture) -> Mixture:
        """Exact along the features themselves, and Gaussian along principal components."""
        if not mixture.is_gaussian and not any(axis.principal for axis in self.axes):
            return mixture.marginal([axis.index for axis in self.axes])
        flat = mixture.project(self.matrix)
        return msgspec.structs.replace(flat, means=flat.means - self.offset)


def project(
    features: Features[Any], axes: tuple[Axis, ...], *, rough: bool, in_own_units: bool
) -> Projection:
    """`rough` takes a column's mean for a missing value, and so never waits for the compiler."""
    points = features.points
    matrix, offset = np.zeros((len(axes), points.shape[1])), np.zeros(len(axes))
    positions = np.empty((len(points), len(axes)), order="F")
    overall, directions = _principal_directions(points, in_own_units)
    if any(axis.principal for axis in axes):
        filled = points
        if (missing := np.isnan(points)).any():
            filled = np.where(missing, overall.means, points) if rough else impute(overall, points)
    for place, axis in enumerate(axes):
        if axis.principal:
            matrix[place] = directions[axis.index]
            offset[place] = overall.means[0] @ matrix[place]
            positions[:, place] = filled @ matrix[place] - offset[place]
        else:
            matrix[place, axis.index] = 1
            positions[:, place] = points[:, axis.index]
    bounds = tuple(_bounds(values) for values in positions.T)
    absent = int(np.isnan(positions).any(axis=1).sum())
    along = overall.covariances[0] @ matrix.T
    lift = along @ np.linalg.pinv(matrix @ along)
    return Projection(features, axes, matrix, offset, positions, bounds, absent, in_own_units, lift)


def _principal_directions(points: Floats, in_own_units: bool) -> tuple[Mixture, Floats]:
    """One Gaussian for all the points, and the axes of its correlations or else its covariance."""
    sample = points[even_sample(len(points), STUDIED_POINTS)]
    present = np.isfinite(sample)
    mean = np.nansum(sample, axis=0) / np.maximum(present.sum(axis=0), 1)
    centered = np.where(present, sample - mean, 0)
    spread = np.sqrt((centered**2).mean(axis=0))
    spread[spread == 0] = 1
    standard = centered / spread
    correlations = standard.T @ standard / len(sample) + 1e-6 * np.eye(len(mean))
    covariance = correlations * np.outer(spread, spread)
    overall = Mixture("full", np.ones(1), mean[None], covariance[None])
    if in_own_units:
        return overall, principal_axes(covariance)[1].T
    return overall, principal_axes(correlations)[1].T / spread


def _bounds(values: Floats) -> Limits:
    values = values[np.isfinite(values)]
    if not len(values):
        return padded(values)
    low, high = np.quantile(values[even_sample(len(values), STUDIED_POINTS)], [0.02, 0.98])
    if high > low:
        reach = STRAY_SPANS * (high - low)
        values = values[(values >= low - reach) & (values <= high + reach)]
    return padded(values)
