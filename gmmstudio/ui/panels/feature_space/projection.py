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

    def of(self, mixture: Mixture) -> Mixture:
        """Exact along the features themselves, and Gaussian along principal components."""
        if not mixture.is_gaussian and not any(axis.principal for axis in self.axes):
            return mixture.marginal([axis.index for axis in self.axes])
        flat = mixture.project(self.matrix)
        return msgspec.structs.replace(flat, means=flat.means - self.offset)


def project(features: Features[Any], axes: tuple[Axis, ...], *, rough: bool) -> Projection:
    """`rough` takes a column's mean for a missing value, and so never waits for the compiler."""
    points = features.points
    matrix, offset = np.zeros((len(axes), points.shape[1])), np.zeros(len(axes))
    positions = np.empty((len(points), len(axes)), order="F")
    if any(axis.principal for axis in axes):
        overall, directions = _principal_directions(points)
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
    return Projection(features, axes, matrix, offset, positions, bounds, absent)


def _principal_directions(points: Floats) -> tuple[Mixture, Floats]:
    """One Gaussian for all the points, and the axes of its correlations: units do not matter."""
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
