"""Spread evidence between neighboring pixels, within objects rather than across their edges.

Features are (h, w, channels). Scores and probabilities are planes, (classes, h, w).
"""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from gmmstudio.image.numerics import LEAST_ODDS
from gmmstudio.support.arrays import Array
from gmmstudio.support.jit import compiled

Smoother = Callable[[Array], Array]

PASSES = 2
"""The domain transform's second pass removes the streaks that the first leaves."""
DOUBT = 0.01
"""Added to each probability, so that neighbors can outvote a pixel however sure it is."""
GRAIN_SIGMA, GRADIENT_NOISE = 0.8, 0.3
"""The blur that calms a photo's grain, and the gradient that it leaves, in color units."""
HOLE_SHARE = 0.02
"""A hole of more than this share of its area is taken to be real, as in a handle."""
_OPENCV_CHANNELS = 4
"""The most that all of OpenCV's filters take in one image."""


def blur(values: Array, sigma: float) -> Array:
    """A Gaussian blur of (h, w) or (h, w, m) float32 values."""
    if sigma <= 0:
        return values
    return by_channels(
        values, lambda part: cv2.GaussianBlur(part, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)
    )


def resize(values: Array, shape: tuple[int, int]) -> Array:
    """Averages over areas when it shrinks, and interpolates when it enlarges."""
    if values.shape[:2] == shape:
        return values
    how = cv2.INTER_AREA if shape < values.shape[:2] else cv2.INTER_LINEAR
    return by_channels(values, lambda part: cv2.resize(part, shape[::-1], interpolation=how))


def enlarged(plane: Array, zoom: int) -> Array:
    """With one more cell each way, for the pixels that halving dropped at a picture's end."""
    if zoom == 1:
        return plane
    padded = cv2.copyMakeBorder(plane, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return cv2.resize(padded, None, fx=zoom, fy=zoom)


def by_channels(values: Array, apply: Smoother) -> Array:
    """An OpenCV filter on any number of channels."""
    if values.ndim == 2:
        return apply(values)
    starts = range(0, values.shape[2], _OPENCV_CHANNELS)
    parts = [np.atleast_3d(apply(values[..., i : i + _OPENCV_CHANNELS])) for i in starts]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)


def lengths(vectors: Array) -> Array:
    """The Euclidean length along the last axis."""
    return np.asarray(np.sqrt(np.einsum("...c,...c->...", vectors, vectors)))


def magnitude(x: Array, y: Array) -> Array:
    """np.hypot is slow, and cv2.magnitude rounds by where in memory its arrays happen to lie."""
    squares = x * x
    squares += y * y
    return np.asarray(np.sqrt(squares, out=squares))


def gradient(values: Array) -> Array:
    """(h, w): the change from one pixel to the next, over all channels."""
    across, down = (
        by_channels(np.atleast_3d(values), partial(cv2.Sobel, ddepth=-1, dx=dx, dy=1 - dx))
        for dx in (1, 0)
    )
    return lengths(np.concatenate([across, down], axis=2)) / 8


class EdgeSmoother:
    """The recursive domain transform of Gastal and Oliveira, along an (h, w, c) guide.

    A change of `range_sigma` in the guide counts as much as `spatial_sigma` pixels of distance.
    """

    def __init__(self, guide: Array, spatial_sigma: float, range_sigma: float) -> None:
        down, across = (
            1 + spatial_sigma / range_sigma * lengths(np.diff(guide, axis=axis)) for axis in (0, 1)
        )
        steps = (np.ascontiguousarray(across.T), down)
        sigmas = spatial_sigma * 2.0 ** np.arange(PASSES)[::-1] * np.sqrt(3 / (4**PASSES - 1))
        rates = (-np.sqrt(2) / sigmas).astype(np.float32)
        self._couplings = [
            np.exp(np.maximum(rate * step, -20), dtype=np.float32)
            for rate in rates
            for step in steps
        ]

    def __call__(self, planes: Array) -> Array:
        """Smooth (m, h, w) float32 planes."""
        smoothed = np.empty(planes.shape, np.float32)
        for index, plane in enumerate(planes):
            for couplings in self._couplings:
                # Only a pass down the columns vectorizes, so rows are turned into columns.
                plane = cv2.transpose(plane)
                _filter_columns(plane, couplings)
            smoothed[index] = plane
        return smoothed


@compiled
def _filter_columns(plane: Array, couplings: Array) -> None:
    height, width = plane.shape
    for y in range(height - 1):
        for x in range(width):
            plane[y + 1, x] += couplings[y, x] * (plane[y, x] - plane[y + 1, x])
    for back in range(height - 1):
        y = height - 2 - back
        for x in range(width):
            plane[y, x] += couplings[y, x] * (plane[y + 1, x] - plane[y, x])


def softmax(scores: Array) -> Array:
    """Over the first axis."""
    shares = scores - scores.max(axis=0)
    np.exp(np.maximum(shares, LEAST_ODDS, out=shares), out=shares)
    shares /= shares.sum(axis=0)
    return np.asarray(shares)


def mean_field(
    scores: Array, smooth: Smoother, pull: float, rounds: int, start: Array | None = None
) -> Array:
    """Probabilities under a Potts prior: agreeing with all its neighbors gains a class `pull`."""
    shares = softmax(scores) if start is None else start
    for _ in range(rounds):
        shares = softmax(scores + np.float32(pull) * smooth(shares))
    return shares


def blurring(sigma: float) -> Smoother:
    """A smoother of planes that takes no notice of edges."""
    return lambda planes: np.stack([blur(plane, sigma) for plane in planes])


def as_planes(table: Array, shape: tuple[int, int]) -> Array:
    """(h * w, m) values as (m, h, w) float32."""
    return np.ascontiguousarray(table.T, np.float32).reshape(-1, *shape)


def filled(values: Array, valid: Array | None) -> Array:
    """Each pixel that is not valid takes the nearest valid one's value, so it makes no edge."""
    if valid is None or valid.all() or not valid.any():
        return values
    return np.asarray(values[valid][nearest_in(valid)[1] - 1])


def nearest_in(area: Array) -> tuple[Array, Array]:
    """For each pixel: how far the area is, and its nearest pixel, from 1 in reading order."""
    return cv2.distanceTransformWithLabels(
        (~area).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )


def depths_in(area: Array, mask_size: int = cv2.DIST_MASK_5) -> Array:
    """(h, w) float32: each pixel's distance to the outside of the area."""
    return cv2.distanceTransform(area.view(np.uint8), cv2.DIST_L2, mask_size)


def connected_parts(area: Array, connectivity: int = 8) -> tuple[int, Array]:
    """The number of parts plus 1, and each pixel's part as (h, w); 0 is outside the area."""
    count, parts = cv2.connectedComponents(area.view(np.uint8), connectivity=connectivity)
    return count, np.asarray(parts)


def parts_touching(area: Array, seeds: Array) -> Array:
    """The connected parts of the area that hold a seed. Pixels are connected at corners too."""
    count, parts = connected_parts(area)
    touched = np.zeros(count, bool)
    touched[parts[seeds & area]] = True
    return touched.take(parts)


def pinholes(area: Array, kept: Array) -> Array:
    """The small holes in an area, such as an eye or a glint, but for those with a `kept` cell."""
    # The margin joins all that reaches the frame into one part.
    count, parts = connected_parts(np.pad(~area, 1, constant_values=True), 4)
    if count <= 2:
        return np.zeros_like(area)
    small = np.bincount(parts.ravel(), minlength=count) < HOLE_SHARE * np.count_nonzero(area)
    small[0] = small[parts[0, 0]] = False
    parts = parts[1:-1, 1:-1]
    small[parts[kept]] = False
    return np.asarray(small.take(parts))


def dilated(area: Array) -> Array:
    """The area and the pixels that touch it, even at a corner."""
    return cv2.dilate(area.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def outlines(numbers: Array, width: int = 1) -> Array:
    """The pixels that lie within `width` of one with another number, of 8 or 16 bits."""
    window = np.ones((2 * width + 1, 2 * width + 1), np.uint8)
    return np.asarray(cv2.morphologyEx(numbers, cv2.MORPH_GRADIENT, window) > 0)
