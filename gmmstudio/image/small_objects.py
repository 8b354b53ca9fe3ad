"""Whether a picture shows many small objects on a plain ground, which regions would miss."""

from typing import NamedTuple

import cv2
import numpy as np

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.working_grid import lightness
from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT
from gmmstudio.image.spatial.smoothing import blur
from gmmstudio.support.arrays import Array, Integers

GRID_PIXELS = 1_000_000
MIN_COUNT, MIN_CELLS = 12, 9
SMALL = 0.01
"""The largest share of the picture's area that a small object has."""
MIN_SMALL_SHARE = 0.7
"""The small objects' share of all that stands out. Spotted animals and textures have under 0.65."""
MAX_GROUND_SPREAD = 0.25
"""A share of the contrast between the objects and the ground. Plain noise has 0.35."""
MEDIAN_STEPS = 5


class Threshold(NamedTuple):
    lightness: float
    objects_are_bright: bool

    def classes(self, points: Array, is_lab: bool) -> Integers:
        """For (n, channels) features."""
        bright = points[:, : 1 if is_lab else None].mean(axis=1) > self.lightness
        return np.where(bright == self.objects_are_bright, FIRST_OBJECT, BACKGROUND)


def split_of(picture: Picture) -> Threshold | None:
    """Otsu's threshold, if what it sets apart is many small objects."""
    plane = blur(lightness(picture.reduced(GRID_PIXELS)), 1)
    # A few glaring objects must not draw the threshold to themselves.
    low, high = np.percentile(plane.ravel()[::7], [0.5, 99.5])
    if high <= low:
        return None
    levels = ((plane - low) * (255 / (high - low))).clip(0, 255).astype(np.uint8)
    threshold, bright = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)
    is_bright = bool(bright.mean() < 0.5)
    objects = bright == is_bright
    areas = cv2.connectedComponentsWithStats(objects.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    small = areas[(areas >= MIN_CELLS) & (areas < SMALL * plane.size)]
    if len(small) < MIN_COUNT or small.sum() < MIN_SMALL_SHARE * areas.sum():
        return None
    ground = levels[~objects]
    if ground.std() > MAX_GROUND_SPREAD * abs(levels[objects].mean() - ground.mean()):
        return None
    # Very bright objects pull Otsu's threshold above the dim ones, so go by the sides' medians.
    for _ in range(MEDIAN_STEPS):
        is_above = levels > threshold
        threshold = float(np.median(levels[is_above]) + np.median(levels[~is_above])) / 2
    return Threshold(float(low + (threshold + 1) * (high - low) / 255), is_bright)
