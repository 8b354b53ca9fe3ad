"""Place borders by a mixture that is fitted anew around every pixel.

Strokes keep away from borders, and one rule serves a whole picture. So a mask from them is too fat
around a bright object and too thin around a dim one. Here each neighborhood gets its own share
and mean for each class, and a border falls halfway between its two sides.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from gmmstudio.image.numerics import TINY
from gmmstudio.support.arrays import Array

CELL = 4
"""In pixels. The mixtures are kept on a grid, and interpolated."""
STRIDE = 2
"""They are fitted to every other row and column."""
LEAST_SHARE = 0.01
"""Added to each class's local share, so that a lone object can stand against its neighbors."""
MEAN_PRIOR = 0.02
"""The mean of a class with a smaller local share than this goes toward the mean of all."""


class LocalMixture(NamedTuple):
    """The fields are those of `recipe.Borders`, with `sigma` in the patch's own pixels."""

    sigma: float
    pull: float
    trust: float

    @property
    def margin(self) -> int:
        """In pixels, and whole cells: how far off a pixel can change another's result."""
        return (self._reach + 1) * CELL

    @property
    def _reach(self) -> int:
        return math.ceil(1.5 * self.sigma / CELL)

    def refined(
        self, scores: Array, guide: list[Array], floor: Array, valid: Array | None
    ) -> Array:
        """New (classes, h, w) log-odds, by (h, w) planes whose least variances are `floor`."""
        sampled = [_sampled(plane) for plane in guide]
        given = np.array([_sampled(plane) for plane in scores])
        counts = np.float32(1) if valid is None else _sampled(valid).astype(np.float32)
        members = (given == given.max(axis=0)) * counts
        shares = np.array([self._pooled(own) for own in members])
        sums = np.array([[self._pooled(own * plane) for plane in sampled] for own in members])
        squares = np.array([self._pooled(plane * plane * counts) for plane in sampled])
        sums = sums.reshape(len(shares), len(guide), *shares.shape[1:])
        terms = self._discriminants(shares, sums, squares.reshape(sums.shape[1:]), floor)
        return _evaluated(terms, guide, scores * np.float32(self.trust))

    def _pooled(self, plane: Array) -> Array:
        size, side = CELL // STRIDE, 2 * self._reach + 1
        cells = cv2.resize(plane, None, fx=1 / size, fy=1 / size, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(cells, (side, side), self.sigma / CELL)

    def _discriminants(self, shares: Array, sums: Array, squares: Array, floor: Array) -> Array:
        """(classes - 1, 1 + g, cells): the offset and the slopes of the odds against the first."""
        total = shares.sum(axis=0) + np.float32(TINY)
        center, weights = sums.sum(axis=0) / total, (shares / total)[:, None]
        gaps = (sums / total - weights * center) / (weights + np.float32(MEAN_PRIOR))
        variances = squares / total - center**2 - (weights * gaps**2).sum(axis=0)
        slopes = gaps / (np.maximum(variances, 0) + floor.astype(np.float32)[:, None, None])
        offsets = self.pull * np.log(weights + np.float32(LEAST_SHARE))
        offsets -= (slopes * (center + gaps / 2)).sum(axis=1, keepdims=True)
        terms = np.concatenate([offsets, slopes], axis=1)
        return np.asarray(terms[1:] - terms[0])


def _sampled(plane: Array) -> Array:
    """Filled up to whole cells."""
    return np.pad(
        plane[::STRIDE, ::STRIDE], [(0, (-size % CELL) // STRIDE) for size in plane.shape], "edge"
    )


def _evaluated(terms: Array, guide: list[Array], scores: Array) -> Array:
    """The scores, to which each class's discriminant is added in place."""
    height, width = scores.shape[1:]
    for score, own in zip(scores[1:], terms, strict=True):
        offset, *slopes = (
            cv2.resize(term, None, fx=CELL, fy=CELL)[:height, :width] for term in own
        )
        score += offset
        for slope, plane in zip(slopes, guide, strict=True):
            slope *= plane
            score += slope
    return scores
