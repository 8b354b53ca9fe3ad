"""A stroke on an error mends that error, and not only its own pixels.

The mixture cannot learn that one cell is no cell without doubting all the others. So the error is
traced on the marked picture, by hysteresis: it is all that touches the stroke and is no more firmly
misjudged than the stroke itself.
"""

import cv2
import numpy as np

from gmmstudio.image.features.picture import PAINTED_GRID_PIXELS, Picture
from gmmstudio.image.features.working_grid import WORKING_PIXELS
from gmmstudio.image.posterior import ScoredPosterior
from gmmstudio.image.spatial.smoothing import depths_in, dilated, parts_touching
from gmmstudio.support.arrays import Array

MARGIN = 2.0
"""In nats: by how much a mended pixel favors its class, and how far it may lie past the stroke."""
WHOLE_REACH = 0.2
"""A share of the picture's side. An error that ends within this of its stroke is mended whole."""
OPEN_REACH = 5
"""In half-widths of the stroke: how far an error is mended that has no end nearby."""
NECK = np.ones((3, 3), np.uint8)
"""An error does not spread through a gap narrower than this, as along an object's rim."""
MAX_STROKES = 100
"""Of each class, largest first. A whole mask that is given as strokes may have thousands."""


def mends_of(posterior: ScoredPosterior, picture: Picture, *, preview: bool) -> Array | None:
    """(h, w, classes) on a grid: what to add to the scores. None if no stroke is misjudged."""
    pixels = picture.reduced(WORKING_PIXELS if preview else PAINTED_GRID_PIXELS)
    scores, painted = posterior.scores(pixels), picture.painted(pixels)
    best, mends = scores.max(axis=0), np.zeros_like(scores)
    reach = round(WHOLE_REACH * np.sqrt(painted.size))
    for number, own, mend in zip(posterior.numbers.tolist(), scores, mends, strict=True):
        is_own, deficit = painted == number, best - own
        count, strokes, boxes, _ = cv2.connectedComponentsWithStats(is_own.view(np.uint8))
        wrong = np.bincount(strokes[is_own & (deficit > 0)], minlength=count)
        wrong[2 * wrong < boxes[:, cv2.CC_STAT_AREA]] = 0
        for stroke in np.argsort(-wrong)[: min(MAX_STROKES, np.count_nonzero(wrong))]:
            x, y, width, height, _ = boxes[stroke]
            near = np.s_[
                max(0, y - reach) : y + height + reach, max(0, x - reach) : x + width + reach
            ]
            others = (painted[near] > 0) & ~is_own[near]
            error = _error_under(strokes[near] == stroke, deficit[near], others, reach)
            mend[near][error] = deficit[near][error] + MARGIN
    return np.moveaxis(mends, 0, 2) if mends.any() else None


def _error_under(stroke: Array, deficit: Array, others: Array, reach: int) -> Array:
    """`deficit` is how far the stroke's class trails the best. `others` is painted otherwise."""
    seeds = stroke & (deficit > 0)
    depth = float(np.median(deficit[seeds]))
    distances, inside = (depths_in(area, cv2.DIST_MASK_3) for area in (~stroke, stroke))

    def grown(allowed: Array) -> Array:
        allowed &= deficit > 0
        core = cv2.erode(allowed.view(np.uint8), NECK).view(bool)
        return np.asarray(dilated(parts_touching(core | seeds, seeds)) & allowed)

    whole = grown(deficit < 2 * depth + MARGIN)
    if distances[whole].max() < reach - 1 and not others[whole].any():
        return whole
    return grown((deficit < depth + MARGIN / 2) & (distances < OPEN_REACH * inside.max()) & ~others)
