"""Small, compact groups of cells with one color: SLIC (Achanta and others, 2012).

scikit-image rounds its grid of tiles to whole cells. With it, more corrections did harm.
"""

import numpy as np

from gmmstudio.support.arrays import Array
from gmmstudio.support.jit import compiled

ROUNDS = 4


def superpixels(colors: Array, grid: tuple[int, int], compactness: float) -> Array:
    """(h, w) numbers from 0, row by row, grown from a grid of tiles.

    A tile's side counts as much as a difference of `compactness` in color.
    """
    sides = np.divide(colors.shape[:2], grid)
    height, width = colors.shape[:2]
    rows, columns = np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    numbers = (rows // sides[0] * grid[1] + columns // sides[1]).astype(np.intp)
    # With places in the unit of color, it is k-means in which each mean looks only nearby.
    down, across = (compactness / sides).tolist()
    places = np.broadcast_arrays(rows * down, columns * across)
    planes = np.stack([*places, *np.moveaxis(colors, 2, 0)])
    for _ in range(ROUNDS):
        means = means_by_number(planes, numbers).astype(np.float32)
        corners = means[:, :2] / (down, across) + np.array([-sides, sides + 2])[:, None]
        _reassign(numbers, planes, means, corners.clip(0, numbers.shape).astype(np.int64))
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


@compiled
def _reassign(numbers: Array, planes: Array, means: Array, corners: Array) -> None:
    least = np.full(numbers.shape, np.inf, np.float32)
    for number in range(len(means)):
        for y in range(corners[0, number, 0], corners[1, number, 0]):
            for x in range(corners[0, number, 1], corners[1, number, 1]):
                row, column, squared = np.uint64(y), np.uint64(x), np.float32(0)
                for m in range(len(planes)):
                    difference = planes[m, row, column] - means[number, m]
                    squared += difference * difference
                if squared < least[row, column]:
                    least[row, column], numbers[row, column] = squared, number
