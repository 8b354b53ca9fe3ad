"""Small, compact groups of cells with one color: SLIC (Achanta and others, 2012)."""

import numpy as np

from gmmstudio.support.arrays import Array

ROUNDS = 5


def superpixels(colors: Array, count: int, compactness: float) -> Array:
    """(h, w) numbers from 0, row by row. A side counts as much as `compactness` in color."""
    from skimage.segmentation import slic  # slow to load

    # SLIC scales the colors to span 0 to 1.
    weight = compactness / max(float(np.ptp(colors)), compactness)
    numbers = slic(
        colors, count, weight, ROUNDS, convert2lab=False, enforce_connectivity=False, start_label=0
    )
    used = np.bincount(numbers.ravel()) > 0
    return np.asarray((used.cumsum() - 1).take(numbers))


def means_by_number(planes: Array, numbers: Array) -> Array:
    """(n, m): the means of (m, h, w) planes over the cells of each number."""
    flat = numbers.ravel()
    sums = np.stack([np.bincount(flat, plane.ravel()) for plane in planes], axis=1)
    return np.asarray(sums / np.bincount(flat).clip(1)[:, None])


def borders(numbers: Array) -> tuple[Array, Array, Array]:
    """The (2, m) pairs that touch; the (2, t) flat cells of each touch; and each touch's pair."""
    cells, count = np.arange(numbers.size).reshape(numbers.shape), numbers.max() + 1
    left = cells[:, :-1][numbers[:, :-1] != numbers[:, 1:]]
    upper = cells[:-1][numbers[:-1] != numbers[1:]]
    touches = np.hstack([[left, left + 1], [upper, upper + numbers.shape[1]]])
    sides = numbers.take(touches)
    keys, owners = np.unique(sides.min(axis=0) * count + sides.max(axis=0), return_inverse=True)
    return np.array(np.divmod(keys, count)), touches, owners
