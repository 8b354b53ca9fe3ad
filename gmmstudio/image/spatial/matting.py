"""The opacity of an object's edge, and its color there without the background's.

A pixel is taken to be alpha * front + (1 - alpha) * back. All three are estimated on a grid, in a
band about a mask's outline. Colors are (h, w, 3) float32 from 0 to 1.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from gmmstudio.image.numerics import BYTE_MAX, TINY
from gmmstudio.image.spatial.smoothing import (
    blur,
    depths_in,
    dilated,
    filled,
    gradient,
    lengths,
    resize,
)
from gmmstudio.support.arrays import Array
from gmmstudio.support.jit import compiled
from gmmstudio.support.task import Task

BAND = 1 / 20
"""A share of the root of the mask's area: how far from the outline alpha may be partial."""
BLUR = 0.1
"""A share of that reach, over which the two sides' colors are averaged."""
COLOR_RIDGE = 2e-5
"""A variance of color, about one step of a byte squared, below which a window counts as flat."""
MASK_WEIGHT = 2e-3
"""The pull toward the mask at the band's rim."""
ALIKE = 0.4
"""Where object and background differ by less color than this, alpha is pulled harder to the mask.
Color cannot place the edge there, and it would come out as a wide blur."""
STEPS, TOLERANCE = 150, 1e-3
"""When conjugate gradients stop. The tolerance is a share of the first residual."""
WINDOW = 9
"""The cells of a 3 x 3 window."""
HAZE = 0.03
"""An alpha this close to 0 or 1 is rounded to it."""
LEAST_DOUBT = 0.002
"""The variance of alpha within a cell that seems clear: a single hair may cross it."""
GRAIN_WEIGHT = 8.0
"""A change of color must stand well above the grain, or the band would speckle."""


@dataclass(frozen=True, eq=False)
class Matte:
    band: Array
    """(h, w): the cells in which alpha may differ from the mask."""
    planes: Array
    """(h, w, 4, 3): front, back, the slopes that give alpha from a color, and its offset."""

    def soften(self, rgba: Array, rows: Array, columns: Array) -> None:
        """Matte (h, w, 4) bytes in place. Their rows and columns lie here on the grid."""
        height, width = self.band.shape
        _soften(rgba, rows.clip(0, height - 1), columns.clip(0, width - 1), self.band, self.planes)


def matte_of(colors: Array, samples: Array, cover: Array, fixed: Array, task: Task) -> Matte:
    """`cover` is the share of each cell that is in the mask, and stands as alpha where `fixed`.

    `samples` holds one full-size pixel of each cell.
    """
    mask = cover > 0.5
    reach = max(2.0, BAND * math.sqrt(min(int(mask.sum()), mask.size / 2)))
    depths, unknown = _band(mask, reach)
    unknown &= ~fixed
    band = dilated(unknown)
    grain = lengths(samples - colors)[..., None] ** 2 / 3
    both = np.concatenate([colors, grain], axis=2)
    sides = [_spread(both, side & ~unknown, reach) for side in (mask, ~mask)]
    front, back = (side[..., :3] for side in sides)
    likeness = ALIKE / (lengths(front - back) + 0.03)
    pull = MASK_WEIGHT * (depths / reach) ** 2 * (1 + likeness**4)
    alpha = _closed_form(colors, cover, unknown, pull, task)

    # Blur fusion (Forte, 2021): local means of each side, corrected by the pixel itself.
    share = alpha[..., None]
    rest, fusion_sigma = colors - back - share * (front - back), reach * BLUR
    front = _local_mean(front + share * rest, share, fusion_sigma)
    back = _local_mean(back + (1 - share) * rest, 1 - share, fusion_sigma)

    # Within a cell, a change of color toward the front is alpha, as far as it exceeds the grain.
    noise = share * sides[0][..., 3:] + (1 - share) * sides[1][..., 3:] + COLOR_RIDGE
    # Edges inside the object or the background count as noise, so that they leave alpha alone.
    noise += (abs(share - 0.5) > 0.5 - HAZE) * gradient(colors)[..., None] ** 2
    doubt, contrast = share * (1 - share) + LEAST_DOUBT, front - back
    slopes = contrast * (doubt / (doubt * lengths(contrast)[..., None] ** 2 + GRAIN_WEIGHT * noise))
    offset = alpha - np.einsum("...c,...c->...", slopes, colors)
    return Matte(band, np.stack(np.broadcast_arrays(front, back, slopes, offset[..., None]), 2))


def _band(mask: Array, reach: float) -> tuple[Array, Array]:
    """Each cell's distance from the outline, and the band. Thin parts and gaps keep a spine."""
    depths, unknown = np.zeros(mask.shape, np.float32), np.zeros(mask.shape, bool)
    for side in (mask, ~mask):
        own = np.minimum(depths_in(side), reach)
        spine = own > cv2.dilate(own, np.ones((5, 5), np.uint8)) - 0.5
        unknown |= side & (own < reach) & ~spine
        depths += own
    return depths, unknown


def _closed_form(colors: Array, cover: Array, unknown: Array, pull: Array, task: Task) -> Array:
    """Alpha that is as nearly as possible linear in color in every 3 x 3 window (Levin, 2008)."""
    from scipy.sparse import diags_array  # slow to load
    from scipy.sparse.linalg import LinearOperator, cg

    centers = np.pad(dilated(unknown), 1)
    colors = np.pad(colors, ((1, 1), (1, 1), (0, 0)), "edge")
    alpha, pull = np.pad(cover, 1, "edge"), pull[unknown]
    cells, steps = np.flatnonzero(np.pad(unknown, 1)), np.arange(-1, 2)
    members = np.flatnonzero(centers)[:, None] + np.add.outer(steps * alpha.shape[1], steps).ravel()
    whitened = _whitened(colors.reshape(-1, 3), members)
    trial, leverages = np.zeros(alpha.size, np.float32), 1 / WINDOW + (whitened**2).sum(axis=1)
    diagonal = np.bincount(members.ravel(), 1 - leverages.ravel(), alpha.size)
    scaling = (1 / (diagonal[cells] + pull)).astype(np.float32)

    def times(change: Array) -> Array:
        task.check()
        trial[cells] = change
        return np.asarray(_laplacian_times(trial, members, whitened)[cells] + pull * change)

    system = LinearOperator((len(cells),) * 2, times, dtype=np.float32)
    residual = -_laplacian_times(alpha.ravel(), members, whitened)[cells]
    jacobi = diags_array(scaling)
    alpha.ravel()[cells] += cg(system, residual, rtol=TOLERANCE, maxiter=STEPS, M=jacobi)[0]
    return np.asarray(alpha[1:-1, 1:-1].clip(0, 1))


def _spread(values: Array, known: Array, reach: float) -> Array:
    """Everywhere, the mean of the nearest known values."""
    height, width = known.shape
    small = (math.ceil(height / 4), math.ceil(width / 4))
    weights = resize(known.astype(np.float32), small)
    means = resize(values * known[..., None], small) / np.maximum(weights, TINY)[..., None]
    return resize(blur(filled(means, weights > 0), reach * BLUR), (height, width))


def _local_mean(values: Array, weights: Array, sigma: float) -> Array:
    weights = weights + np.float32(1e-3)
    return np.asarray(blur(values * weights, sigma) / blur(weights, sigma))


def _whitened(colors: Array, members: Array) -> Array:
    """(windows, 3, 9): each window's centered colors, made orthonormal but for the ridge."""
    # Gram-Schmidt across all windows at once, five times quicker than `np.linalg.qr`.
    rows = np.zeros((3, WINDOW + 3, len(members)), np.float32)
    rows[:, :WINDOW] = colors[members].T
    rows[:, :WINDOW] -= rows[:, :WINDOW].mean(axis=1, keepdims=True)
    for index, row in enumerate(rows):
        row[WINDOW + index] = math.sqrt(COLOR_RIDGE)
        for earlier in rows[:index]:
            row -= (row * earlier).sum(axis=0) * earlier
        row /= np.sqrt((row * row).sum(axis=0))
    return np.ascontiguousarray(rows[:, :WINDOW].transpose(2, 0, 1))


@compiled
def _laplacian_times(alpha: Array, members: Array, whitened: Array) -> Array:
    """For each cell, the sum over its windows of what a linear fit leaves of its alpha."""
    product = np.zeros(len(alpha), np.float32)
    for window in range(len(members)):
        mean = first = second = third = np.float32(0)
        for i in range(WINDOW):
            value = alpha[np.uint64(members[window, i])]
            mean += value * np.float32(1 / WINDOW)
            first += value * whitened[window, 0, i]
            second += value * whitened[window, 1, i]
            third += value * whitened[window, 2, i]
        for i in range(WINDOW):
            cell = np.uint64(members[window, i])
            fitted = mean + first * whitened[window, 0, i] + second * whitened[window, 1, i]
            product[cell] += alpha[cell] - fitted - third * whitened[window, 2, i]
    return product


@compiled
def _soften(rgba: Array, rows: Array, columns: Array, band: Array, planes: Array) -> None:
    here = np.empty((4, 3), np.float32)
    front, back, slopes, offset = here[0], here[1], here[2], here[3]
    for y in range(len(rows)):
        top, bottom, down = int(rows[y]), math.ceil(rows[y]), rows[y] % 1
        in_band = band[int(rows[y] + 0.5)]
        for x in range(len(columns)):
            if not in_band[int(columns[x] + 0.5)]:
                continue
            left, right = int(columns[x]), math.ceil(columns[x])
            across = columns[x] - left
            for m, c in np.ndindex(4, 3):
                upper, lower = planes[top, left, m, c], planes[bottom, left, m, c]
                upper += across * (planes[top, right, m, c] - upper)
                lower += across * (planes[bottom, right, m, c] - lower)
                here[m, c] = upper + down * (lower - upper)
            alpha = offset[0]
            for c in range(3):
                alpha += slopes[c] * rgba[y, x, c] / BYTE_MAX
            alpha = min(max((alpha - HAZE) / (1 - 2 * HAZE), 0.0), 1.0)
            for c in range(3):
                rest = rgba[y, x, c] / BYTE_MAX - alpha * front[c] - (1 - alpha) * back[c]
                rgba[y, x, c] = min(max(front[c] + alpha * rest, 0.0), 1.0) * BYTE_MAX + 0.5
            rgba[y, x, 3] = alpha * BYTE_MAX + 0.5
