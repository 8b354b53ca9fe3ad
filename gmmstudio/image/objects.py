"""The connected pieces of a mask. Pixels that touch at a corner are connected."""

from collections.abc import Iterator

import cv2
import numpy as np

from gmmstudio.arrays import Array
from gmmstudio.image.reading.raster import BAND_PIXELS
from gmmstudio.model.records import NO_CLASS
from gmmstudio.task import Task

_AROUND = np.ones((3, 3), np.uint8)


def count_by_number(numbers: Array, highest: int) -> Array:
    """How often each of 0 to `highest` occurs. In parts, since `bincount` widens its input."""
    flat, counts = numbers.ravel(), np.zeros(highest + 1, np.int64)
    part = max(BAND_PIXELS, 4 * highest)
    for start in range(0, len(flat), part):
        counts += np.bincount(flat[start : start + part], minlength=highest + 1)
    return counts


def pieces_by_class(labels: Array, task: Task) -> Iterator[tuple[int, int, Array]]:
    """For each class in the mask: its number, its count of pieces, and their map, from 1 up.

    The next class overwrites the map.
    """
    present = np.flatnonzero(count_by_number(labels, int(labels.max())))
    pieces = np.empty(labels.shape, np.int32)
    for index, number in enumerate(present[present != NO_CLASS].tolist()):
        task.report(index / len(present), "Finding objects")
        count, _ = cv2.connectedComponents((labels == number).view(np.uint8), pieces)
        yield number, count - 1, pieces


def without_specks(labels: Array, min_area: int, task: Task) -> Array:
    """Each pixel of a piece under `min_area` takes the class of the nearest larger piece."""
    specks = np.zeros(labels.shape, bool)
    for _, count, pieces in pieces_by_class(labels, task):
        small = count_by_number(pieces, count) < min_area
        small[0] = False
        specks |= small[pieces]
        del pieces
    larger = ~specks & (labels != NO_CLASS)
    if not (specks.any() and larger.any()):
        return labels
    # Only a rim can be nearest, which keeps the table of donors short.
    rim = larger & cv2.dilate((~larger).view(np.uint8), _AROUND).view(bool)
    nearest = cv2.distanceTransformWithLabels(
        (~rim).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    donors = np.zeros(np.count_nonzero(rim) + 1, labels.dtype)
    donors[nearest[rim]] = labels[rim]
    tidy = labels.copy()
    tidy[specks] = donors[nearest[specks]]
    return tidy
