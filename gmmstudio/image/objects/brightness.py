"""What a picture shows within a clump: dips in brightness, and edges, where its objects meet."""

from dataclasses import dataclass

import cv2
import numpy as np

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.numerics import TINY
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.spatial.smoothing import blur, connected_parts, gradient
from gmmstudio.support.arrays import Array

SAMPLED_SIDE = 150
MIN_CONTRAST = 5
"""In the ground's median deviations. With less, as in stained tissue, a dip may be texture."""
BLUR, NEIGHBORHOOD = 0.05, 0.5
"""Shares of a usual object's width."""
CORE_LEVELS = (0.5, 0.75)
"""Shares of the brightest value nearby, so that dim and bright objects have cores alike."""
EDGE_CONTRAST = 5
"""An edge's gradient is so many times the usual one within its piece, so texture makes none."""
FAINTEST_EDGE = 0.1
"""A share of the gradient on the piece's outline, for a drawing that has no noise."""
SHORTEST_EDGE = 0.5
"""A share of a usual object's width. A shorter edge is texture."""


@dataclass(frozen=True, eq=False)
class Brightness:
    """0 for the ground and 1 for a class's usual pixel, whether that is light or dark."""

    ground: Array
    weights: Array

    @classmethod
    def of(cls, picture: Picture, runs: Runs) -> "Brightness | None":
        """None unless the class of these runs stands out clearly."""
        rows, columns = (np.arange(0, n, 1 + n // SAMPLED_SIDE) for n in picture.shape)
        sample = values_at(picture, rows[:, None], columns)
        inside = runs.owners_at(rows, columns) >= 0
        if inside.all() or not inside.any():
            return None
        ground = np.median(sample[~inside], axis=0)
        contrast = np.median(sample[inside], axis=0) - ground
        if not contrast.any():
            return None
        weights = contrast / (contrast @ contrast)
        deviation = np.median(abs((sample[~inside] - ground) @ weights))
        return cls(ground, weights) if MIN_CONTRAST * deviation < 1 else None

    def cores(self, mask: Array, values: Array, width: float) -> list[Array]:
        """A mask, and its bright parts at each level. `width` is in its cells."""
        light = blur((values - self.ground) @ self.weights, max(1, BLUR * width))
        nearby = cv2.dilate(light * mask, np.ones((int(NEIGHBORHOOD * width) | 1,) * 2, np.uint8))
        cores = [mask]
        for level in CORE_LEVELS:
            core = (mask & (light >= np.minimum(nearby * level, nearby))).view(np.uint8)
            cv2.floodFill(core, None, (0, 0), (2,))  # an enclosed dim spot is part of the core
            cores.append(mask & (core != 2))
        return cores


def values_at(picture: Picture, rows: Array, columns: Array) -> Array:
    """The channels at each pair of a row and a column. The picture's border is repeated."""
    positions = picture.positions(rows, columns)
    return picture.features_at(positions.ravel()).reshape(*positions.shape, -1)


def long_edges(mask: Array, pieces: Array, values: Array, width: float) -> Array:
    """Where the values step within a mask. `pieces` numbers the piece that each row belongs to."""
    sigma = max(1, BLUR * width)
    strengths = gradient(blur(values, sigma))
    margin = np.ones((2 * round(2 * sigma) + 1,) * 2, np.uint8)  # the outline's own blur
    inner = cv2.erode(mask.view(np.uint8), margin).view(bool)

    def mean(values: Array, where: Array) -> Array:
        sums, counts = (np.bincount(pieces, each.sum(axis=1)) for each in (values * where, where))
        return np.asarray(sums / counts.clip(1))[pieces, None]

    # A geometric mean, which the edges themselves hardly raise.
    usual = np.exp(mean(np.log(strengths + TINY), inner))
    least = np.maximum(EDGE_CONTRAST * usual, FAINTEST_EDGE * mean(strengths, mask & ~inner))
    edges = inner & (strengths > least)
    count, numbers = connected_parts(edges)
    if count == 1:
        return np.asarray(edges)
    # OpenCV's own boxes would take ten times as long as its numbers.
    (y, x), owners = np.nonzero(edges), numbers[edges] - 1
    boxes = Runs(0 * y, y, x, x + 1, owners).boxes(count - 1)
    edges[y, x] = (np.hypot(*boxes[2:]) > SHORTEST_EDGE * width)[owners]
    return np.asarray(edges)
