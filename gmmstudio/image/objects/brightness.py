"""What a picture shows within a clump: dips in brightness, and edges, where its objects meet."""

from dataclasses import dataclass

import cv2
import numpy as np

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.spatial.smoothing import blur, connected_parts, magnitude
from gmmstudio.support.arrays import Array

SAMPLED_SIDE = 150
MIN_CONTRAST = 5
"""In the ground's median deviations. With less, as in stained tissue, a dip may be texture."""
BLUR, NEIGHBORHOOD = 0.05, 0.5
"""Shares of a usual object's width."""
CORE_LEVELS = (0.35, 0.55, 0.75)
"""Shares of the brightest value nearby, so that dim and bright objects have cores alike."""
EDGE_LEVELS = (0.7, 1.1)
"""Canny's upper thresholds, as shares of the gradient along the clump's own outline."""
TEXTURE = (3, 6)
"""That gradient is held between these multiples of the median one within the clump, so that a
rough texture makes no edges, and a faint edge in a smooth one counts."""
FAINTEST_EDGE = 0.05
"""It never falls below this share of itself, for a drawing that has no noise."""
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
        sample, inside = values_at(picture, rows, columns), runs.owners_at(rows, columns) >= 0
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
        """The bright parts of a mask, at each level. `width` is in its cells."""
        light = blur((values - self.ground) @ self.weights, max(1, BLUR * width))
        nearby = cv2.dilate(light, np.ones((int(NEIGHBORHOOD * width) | 1,) * 2, np.uint8))
        cores = []
        for level in CORE_LEVELS:
            core = (mask & (light >= np.minimum(nearby * level, nearby))).view(np.uint8)
            cv2.floodFill(core, None, (0, 0), (2,))  # an enclosed dim spot is part of the core
            cores.append(mask & (core != 2))
        return cores


def values_at(picture: Picture, rows: Array, columns: Array) -> Array:
    """(rows, columns, channels). Past the picture's border, its last pixel is repeated."""
    height, width = picture.shape
    positions = rows.clip(0, height - 1)[:, None] * width + columns.clip(0, width - 1)
    return picture.features_at(positions.ravel()).reshape(*positions.shape, -1)


def without_edges(
    mask: Array, depths: Array, values: Array, width: float, crowded: bool
) -> list[Array]:
    """The mask less the long edges within it, at each level. `depths` are from its outline.

    Unless it is `crowded`, an edge must cross it from side to side: others are mostly texture.
    """
    sigma = max(1, BLUR * width)
    planes = [blur(plane, sigma) for plane in np.moveaxis(values, 2, 0)]
    slopes = np.array([[cv2.Sobel(plane, -1, x, 1 - x) for plane in planes] for x in (1, 0)])
    strongest = magnitude(*slopes).argmax(axis=0)[None, None]  # of the channels
    dx, dy = np.take_along_axis(slopes, strongest, 1)[:, 0]
    strengths = magnitude(dx, dy)
    rim = mask & (depths <= 1)
    outline = np.median(cv2.dilate(strengths, np.ones((2 * int(sigma) + 1,) * 2, np.uint8))[rim])
    inner = depths > 2 * sigma
    if not inner.any():
        return [mask]
    least, most = np.multiply(TEXTURE, np.median(strengths[inner]))
    unit = max(np.clip(outline, least, most), FAINTEST_EDGE * outline, 1e-3) / 100
    dx, dy = ((each / unit).clip(-2e4, 2e4).astype(np.int16) for each in (dx, dy))  # for Canny
    parted = []
    for level in EDGE_LEVELS:
        edges = cv2.Canny(dx, dy, 50 * level, 100 * level, L2gradient=True) * inner
        _, numbers, boxes, _ = cv2.connectedComponentsWithStats(edges)
        is_long = np.hypot(boxes[:, 2], boxes[:, 3]) > SHORTEST_EDGE * width
        if not crowded:
            ends, firsts = np.unique(
                connected_parts((edges > 0) & (depths < 2 * sigma + 2), 8)[1], return_index=True
            )
            is_long &= np.bincount(numbers.take(firsts[ends > 0]), minlength=len(boxes)) > 1
        is_long[0] = False
        parted.append(mask & ~is_long.take(np.asarray(numbers)))
    return parted
