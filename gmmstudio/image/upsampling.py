"""Carry a decision from a coarse grid to any finer one, along the finer picture's edges.

This is joint bilateral upsampling (Kopf and others, 2007). It looks at one pixel at a time, and
only near a border, so its memory is that of the patch and its time nearly that of a copy.
"""

import cv2
import numpy as np

from gmmstudio.image.features.picture import Grid, Picture, Pixels
from gmmstudio.image.features.scale import to_features
from gmmstudio.image.features.working_grid import cell_centers
from gmmstudio.image.spatial.smoothing import blur, filled, lengths
from gmmstudio.mixture.fit_settings import ROUNDOFF
from gmmstudio.support.arrays import Array
from gmmstudio.support.jit import compiled

RANGE_SIGMA = 12.0
"""The difference in features (white is 100) at which a cell's vote falls to a quarter."""
GRAIN_WEIGHT = 80.0
"""Differences must stand well above the noise and grain inside cells, or borders would speckle."""
KEPT_CLASSES = 4
"""Each cell keeps its likeliest classes alone, so that the cost does not grow with their number."""
FLOAT32_TINY = np.finfo(np.float32).tiny
UNSETTLED = np.iinfo(np.uint16).max


class Upsampler:
    """Class probabilities on a grid over a picture, to be read on other grids."""

    def __init__(
        self, classes: Array, shares: Array, count: int, picture: Picture, range_sigma: float
    ) -> None:
        """`classes` and `shares` are (h, w, t): each cell's candidates, out of `count` classes."""
        self.count = count
        self.grid: Grid = shares.shape[:2]
        coarse = picture.at(self.grid)
        self._classes = np.array(classes, np.uint16, order="C")
        self._shares = np.array(shares, np.float32, order="C")
        if (valid := coarse.valid) is not None:
            self._shares[~valid] *= ROUNDOFF
        self._guide = np.ascontiguousarray(coarse.values)
        grain = picture.memo(("grain", self.grid), lambda: _grain(picture, coarse))
        self._sharpness = 1 / (range_sigma**2 * max(1, picture.channels / 3) + GRAIN_WEIGHT * grain)
        best, most = self._classes[..., 0], self._shares[..., 0]
        for t in range(1, shares.shape[2]):  # many times quicker than argmax on so short an axis
            best = np.where(self._shares[..., t] > most, self._classes[..., t], best)
            most = np.maximum(most, self._shares[..., t])
        window = np.ones((4, 4), np.uint8)
        low, high = (f(best, window, anchor=(1, 1)) for f in (cv2.erode, cv2.dilate))
        self._settled = np.where(low == high, low, np.uint16(UNSETTLED))

    @classmethod
    def of_planes(
        cls, planes: Array, picture: Picture, range_sigma: float = RANGE_SIGMA
    ) -> "Upsampler":
        shares, count = planes.transpose(1, 2, 0), len(planes)
        classes = np.broadcast_to(np.arange(count), shares.shape)
        if count > KEPT_CLASSES:
            classes = np.sort(np.argpartition(shares, -KEPT_CLASSES)[..., -KEPT_CLASSES:])
            shares = np.take_along_axis(shares, classes, 2)
        return cls(classes, shares, count, picture, range_sigma)

    @classmethod
    def of_labels(cls, labels: Array, count: int, picture: Picture) -> "Upsampler":
        return cls(labels[..., None], np.ones((*labels.shape, 1)), count, picture, RANGE_SIGMA)

    def settled(self, pixels: Pixels) -> Array:
        """(h, w): the class of each pixel that is far from any border, or else `UNSETTLED`."""
        rows, columns = (np.maximum(p, 0).astype(np.intp) for p in pixels.places(self.grid))
        near = self._settled[rows[0] : rows[-1] + 1, columns]
        return np.asarray(near.take(rows - rows[0], axis=0))

    def labels(self, pixels: Pixels) -> Array:
        """(h, w) class indices."""
        labels = self.settled(pixels)
        near_border = np.flatnonzero(labels == UNSETTLED)
        labels.ravel()[near_border] = self._vote(pixels, near_border, table=False)[0]
        return labels

    def probabilities(self, pixels: Pixels, positions: Array | None = None) -> Array:
        """(n, classes) for these flat positions in the patch, or for all."""
        return self._vote(pixels, positions, table=True)[1]

    def _vote(self, pixels: Pixels, positions: Array | None, *, table: bool) -> tuple[Array, Array]:
        if positions is None:
            positions = np.arange(pixels.shape[0] * pixels.shape[1])
            values = pixels.values.reshape(len(positions), self._guide.shape[2])
        else:  # converting these pixels alone saves most of the time of a large mask
            values = to_features(pixels.stored.at(positions), pixels.scale)
        size = len(positions)
        best = np.empty(size, np.uint16)
        votes = np.zeros((size if table else 1, self.count), np.float32)
        rows, columns = pixels.places(self.grid)
        _bilateral_vote(
            (self._classes, self._shares, self._guide, self._sharpness),
            (_window_weights(rows, pixels.grid, self.grid, 0), rows.astype(np.int64)),
            (_window_weights(columns, pixels.grid, self.grid, 1), columns.astype(np.int64)),
            positions,
            np.ascontiguousarray(values),
            table,
            (best, votes),
        )
        return best, votes


def _grain(picture: Picture, coarse: Pixels) -> Array:
    """(h, w): the squared difference between a full-size pixel and its cell, away from edges."""
    if coarse.shape == picture.shape:
        return np.zeros(coarse.shape, np.float32)
    centers = picture.features_at(cell_centers(picture, coarse.shape).ravel())
    squares = lengths(centers.reshape(coarse.values.shape) - coarse.values) ** 2
    return blur(cv2.medianBlur(filled(squares, coarse.valid), 5), 1)


def _window_weights(places: Array, fine: Grid, coarse: Grid, axis: int) -> Array:
    """(n, 4): the weights of the cells from one before each place's own to two after it."""
    cells = places.astype(np.int64)[:, None] + np.arange(-1, 3)
    # A grid that is no finer has no detail to add, and must not lose lines one cell wide.
    reach = 1 + min(1.0, max(0.0, fine[axis] / coarse[axis] - 1))
    weights = np.maximum(1 - ((cells - places[:, None]) / reach) ** 2, 0) ** 3
    return np.asarray(weights * ((cells >= 0) & (cells < coarse[axis])), np.float32)


@compiled
def _bilateral_vote(
    coarse: tuple[Array, Array, Array, Array],
    rows: tuple[Array, Array],
    columns: tuple[Array, Array],
    positions: Array,
    values: Array,
    keep_votes: bool,
    outputs: tuple[Array, Array],
) -> None:
    classes, shares, guide, sharpness = coarse
    row_weights, own_rows = rows
    column_weights, own_columns = columns
    best, votes = outputs
    one = np.float32(1)
    for i in range(len(positions)):
        row = positions[i] // len(own_columns)
        column = positions[i] - row * len(own_columns)
        slot = i if keep_votes else 0
        total = np.float32(FLOAT32_TINY)
        for down in range(4):
            y = np.uint64(own_rows[row] + down - 1)
            for across in range(4):
                weight = row_weights[row, down] * column_weights[column, across]
                if weight == 0:
                    continue
                x = np.uint64(own_columns[column] + across - 1)
                squared = np.float32(0)
                for channel in range(values.shape[1]):
                    difference = values[i, channel] - guide[y, x, channel]
                    squared += difference * difference
                falloff = one + squared * sharpness[y, x]
                weight /= falloff * falloff
                for t in range(classes.shape[2]):
                    votes[slot, classes[y, x, t]] += weight * shares[y, x, t]
                    total += weight * shares[y, x, t]
        winner, most = 0, -one
        for m in range(votes.shape[1]):
            share = votes[slot, m] / total
            if share > most:
                winner, most = m, share
            votes[slot, m] = share if keep_votes else 0
        best[i] = winner
