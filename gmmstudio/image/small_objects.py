"""Whether a picture shows many small objects on a plain ground, which regions would miss."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.picture import PAINTED_GRID_PIXELS, Picture
from gmmstudio.image.features.scale import SPAN
from gmmstudio.image.features.working_grid import lightness
from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT, Marks
from gmmstudio.image.numerics import BYTE_MAX, EXTREME
from gmmstudio.image.recipe import Exposure
from gmmstudio.image.spatial.smoothing import blur, connected_parts
from gmmstudio.support.arrays import Array, Integers, even_sample

STRIDE = 7  # statistics are of so sparse a sample of the cells
MIN_COUNT, MIN_CELLS = 12, 9
SMALL = 0.02
"""The largest share of the picture's area that a small object has."""
MIN_SMALL_SHARE = 0.7
"""The small objects' share of all that stands out. Spotted animals and textures have under 0.65."""
MAX_GROUND_SPREAD = 0.25
"""A share of the contrast between the objects and the ground. Plain noise has 0.35."""
MEDIAN_STEPS = 5
TRIED_PICTURES = 5
LOWERING, LOWERINGS = 0.75, 9  # each threshold that is tried, as a share of the last one's height
CLEAR_DEVIATIONS = 5  # of the ground's noise, below which no threshold goes
PEAK_RATIO = 1.75  # an object is cut near half its height: higher up, noise shreds it


class Threshold(NamedTuple):
    lightness: float
    ground: float
    is_noisy: bool
    """Single pixels of the ground pass it, so their neighbors must count too."""

    @property
    def objects_are_bright(self) -> bool:
        return self.lightness > self.ground

    def classes(self, points: Array, is_lab: bool) -> Integers:
        """For (n, channels) features."""
        bright = points[:, : 1 if is_lab else None].mean(axis=1) > self.lightness
        return np.where(bright == self.objects_are_bright, FIRST_OBJECT, BACKGROUND)


def threshold_of(pictures: Sequence[Picture], *, is_confined: bool) -> Threshold | None:
    """A threshold that sets many small objects apart, in the picture with the most contrast.

    Within regions, and among several pictures of measured intensities, they may be few or large.
    """
    tried = [pictures[i] for i in even_sample(len(pictures), TRIED_PICTURES)]
    picture: Picture = max(
        tried, key=lambda p: lightness(p.reduced(PAINTED_GRID_PIXELS))[::4, ::4].std()
    )
    needs_many = (len(pictures) == 1 or picture.scale.lab) and not is_confined
    return picture.memo(("threshold", needs_many), lambda: _find_threshold(picture, needs_many))


def exposed_as(picture: Picture, exposure: Exposure | None) -> Picture:
    """With the gain and the offset that bring its ground and its threshold to those given.

    Only a crowd of small objects tells the exposure, so an empty well is left as it is. So are
    pages that may be slices, where the light fades because the objects end.
    """
    has_slices = any(letter not in "TP" for letter, _ in picture.source.header.page_axes)
    if exposure is None or picture.channels > 1 or has_slices:
        return picture
    own = threshold_of([picture], is_confined=False)
    if own is None or own.objects_are_bright != (exposure.threshold > exposure.ground):
        return picture
    (low,), (high,) = picture.scale.lows, picture.scale.highs
    stretch = (own.lightness - own.ground) / (exposure.threshold - exposure.ground)
    black = low + (own.ground - stretch * exposure.ground) * (high - low) / SPAN
    scale = replace(picture.scale, lows=(black,), highs=(black + stretch * (high - low),))
    return Picture(picture.source, picture.page, scale, Marks(picture.marks))


def _find_threshold(picture: Picture, needs_many: bool) -> Threshold | None:
    cells = picture.reduced(PAINTED_GRID_PIXELS)
    sharp = lightness(cells)
    plane = blur(sharp, 1)
    is_valid = np.ones(plane.shape, bool) if cells.valid is None else cells.valid
    if not is_valid.ravel()[::STRIDE].any():
        return None
    # A few glaring objects must not draw the threshold to themselves.
    low, high = np.quantile(plane[is_valid][::STRIDE], [EXTREME, 1 - EXTREME])
    if high <= low:
        return None
    both = (np.stack([plane, sharp]) - low) * (BYTE_MAX / (high - low))
    levels, _ = both = both.clip(0, BYTE_MAX).astype(np.uint8)
    threshold, bright = cv2.threshold(levels[is_valid], 0, 1, cv2.THRESH_OTSU)
    # The objects are usually the lesser part, but not in a crowd.
    for is_bright in (True, False) if bright.mean() < 0.5 else (False, True):
        heights, unblurred = (both if is_bright else ~both) * is_valid
        otsu = threshold if is_bright else BYTE_MAX - 1 - threshold
        cut = _best_cut(heights, unblurred, is_valid, otsu)
        if cut is not None and (not needs_many or _are_many_and_small(heights > cut)):
            level = float(
                low + (cut + 1 if is_bright else BYTE_MAX - cut) * (high - low) / BYTE_MAX
            )
            ground = sharp[is_valid & (heights <= cut)][::STRIDE]
            floor, noise = float(np.median(ground)), _deviation(ground if is_bright else -ground)
            return Threshold(level, floor, abs(level - floor) < CLEAR_DEVIATIONS * noise)
    return None


def inner_width(picture: Picture) -> float:
    """In pixels: about half the width of what Otsu's threshold sets apart, by area."""
    pixels = picture.reduced(PAINTED_GRID_PIXELS)
    levels = cv2.normalize(
        blur(lightness(pixels), 1), np.empty(0), 0, BYTE_MAX, cv2.NORM_MINMAX, cv2.CV_8U
    )
    bright = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
    lesser = np.pad(bright if 0 < bright.mean() < 0.5 or bright.all() else 1 - bright, 1)
    depth = cv2.distanceTransform(lesser, cv2.DIST_L2, 3)[lesser > 0].mean()
    return float(2 * depth * picture.shape[0] / pixels.shape[0])


def _best_cut(heights: Array, unblurred: Array, is_valid: Array, otsu: float) -> float | None:
    """The highest level that cuts out most objects well below their peaks. None: no plain ground.

    Otsu's lies between the two sides' means, which bright objects draw past the dim ones.
    """
    values, cut = heights[is_valid][:: 1 + heights.size // 100_000], otsu
    ground, objects = values[values <= cut], values[values > cut]
    if not (len(ground) and len(objects)):
        return None
    if ground.std() > MAX_GROUND_SPREAD * (objects.mean() - ground.mean()):
        return None
    for _ in range(MEDIAN_STEPS):
        floor = float(np.median(values[values <= cut]))
        cut = (float(np.median(values[values > cut])) + floor) / 2
    noise = _deviation(values[values <= cut]) + 1  # the levels are whole numbers
    cuts = floor + (cut - floor) * LOWERING ** np.arange(LOWERINGS)
    cuts = cuts[: max(1, np.count_nonzero(cuts > floor + CLEAR_DEVIATIONS * noise))]
    counts = []
    for each in cuts:
        count, pieces = connected_parts(heights > each)
        # Blurred, a bright speck would pass for a dim object.
        sizes = np.bincount(pieces[unblurred > each], minlength=count + 1)
        peaked = np.unique(pieces[heights > min(BYTE_MAX - 1, floor + PEAK_RATIO * (each - floor))])
        counts.append(np.count_nonzero(sizes[peaked[peaked > 0]] >= MIN_CELLS))
    return float(cuts[np.argmax(counts)])


def _deviation(ground: Array) -> float:
    """The standard deviation, from the lower half, which no halo and no dim object reaches."""
    return float(np.median(ground) - np.quantile(ground, NormalDist().cdf(-1)))


def _are_many_and_small(objects: Array) -> bool:
    areas = cv2.connectedComponentsWithStats(objects.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    small = areas[(areas >= MIN_CELLS) & (areas < SMALL * objects.size)]
    return len(small) >= MIN_COUNT and small.sum() >= MIN_SMALL_SHARE * areas.sum()
