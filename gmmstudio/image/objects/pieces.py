"""The connected pieces of a mask. Pixels that touch at a corner are connected."""

from collections.abc import Iterator

import cv2
import numpy as np

from gmmstudio.image.io.raster import BAND_PIXELS, row_bands
from gmmstudio.image.objects.runs import connected
from gmmstudio.image.spatial.smoothing import dilated, nearest_in
from gmmstudio.model.model import NO_CLASS
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

FILLED_PIXELS = 4_000_000
"""Specks are filled in bands of this size, since the search takes 16 bytes a pixel."""
COUNTED_PIXELS = 16_000_000
FIRST_MARGIN = 32
"""In rows: farther than most specks lie from a larger piece."""


def count_by_number(numbers: Array, highest: int) -> Array:
    """How often each of 0 to `highest` occurs. In parts, since `bincount` widens its input."""
    flat, counts = numbers.ravel(), np.zeros(highest + 1, np.int64)
    part = max(BAND_PIXELS, 4 * highest)
    for start in range(0, len(flat), part):
        counts += np.bincount(flat[start : start + part], minlength=highest + 1)
    return counts


def pieces_by_class(labels: Array, present: Array, task: Task) -> Iterator[tuple[int, int, Array]]:
    """For each class number `present`: the number, its count of pieces, and their map, from 1 up.

    The next class overwrites the map.
    """
    pieces = np.empty(labels.shape, np.int32)
    for number in task.tracked(present[present != NO_CLASS].tolist(), "Finding objects"):
        count, _ = cv2.connectedComponents((labels == number).view(np.uint8), pieces)
        yield number, count - 1, pieces


def count_pieces_of(labels: Array, number: int, task: Task) -> int:
    """In bands that share a row, since a map of a whole huge page would take 4 bytes a pixel."""
    rows, total, seams = max(1, COUNTED_PIXELS // labels.shape[1]), 0, []
    last_row = np.empty(0, np.int64)
    for top in range(0, max(1, len(labels) - 1), rows):
        task.report(top / len(labels), "Finding objects")
        inside = labels[top : top + rows + 1] == number
        count, pieces = cv2.connectedComponents(inside.view(np.uint8))
        first_row, next_row = (pieces[i][inside[i]] + np.int64(total - 1) for i in (0, -1))
        if top:
            seams.append((last_row, first_row))
        total, last_row = total + count - 1, next_row
    return int(connected(total, seams).max()) + 1 if seams and total else total


def without_specks(labels: Array, min_area: int, task: Task) -> Array:
    """Each pixel of a piece under `min_area` takes the class of the nearest larger piece."""
    finding, filling = task.divided(0.7)
    kept = _larger_pieces(labels, min_area, finding)
    if not kept.any():
        return labels
    tidy = labels.copy()
    step = max(4 * FIRST_MARGIN, FILLED_PIXELS // labels.shape[1])
    for top in range(0, len(labels), step):
        filling.report(top / len(labels), "Removing specks")
        specks = kept[top : top + step] != labels[top : top + step]
        if specks.any():
            tidy[top : top + step][specks] = _nearest_classes(kept, top, specks)
    return tidy


def _larger_pieces(labels: Array, min_area: int, task: Task) -> Array:
    """The labels with no class in the place of specks."""
    kept, present = labels.copy(), np.flatnonzero(count_by_number(labels, int(labels.max())))
    for _, count, pieces in pieces_by_class(labels, present, task):
        small = count_by_number(pieces, count) < min_area
        small[0] = False
        for rows in row_bands(*labels.shape):
            kept[rows][small.take(pieces[rows])] = NO_CLASS
    return kept


def _nearest_classes(kept: Array, top: int, specks: Array) -> Array:
    """For the specks of the band at `top`, looking as far above and below it as they need."""
    margin = FIRST_MARGIN
    while True:
        start = max(0, top - margin)
        around = kept[start : top + len(specks) + margin]
        band, gaps = slice(top - start, top - start + len(specks)), around == NO_CLASS
        # Only a rim can be nearest, which keeps the table of donors short.
        rim = ~gaps & dilated(gaps)
        distances, nearest = nearest_in(rim)
        if len(around) == len(kept) or (rim.any() and distances[band][specks].max() <= margin):
            return np.asarray(around[rim][nearest[band][specks] - 1])
        margin *= 4
