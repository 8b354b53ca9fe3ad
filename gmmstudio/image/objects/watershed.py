"""A watershed that joins basins as it floods, where the dip between their peaks is no neck.

With a library's, finding the peaks and the passes would take further sweeps over each clump.
"""

from itertools import product

import numpy as np

from gmmstudio.support.arrays import Array
from gmmstudio.support.jit import compiled

NEAREST_CENTERS = 0.5
"""A share of a usual object's width."""
LEAST_NECK = 0.5
"""In pixels. A shallower dip between two peaks may come from the grid, as along a rod."""
THIN_NECK = 0.3
"""The dip must also be this share of what the lower peak lacks of a usual object's height, so that
a thin lobe is parted only by a deep neck."""


def basins(heights: Array, inside: Array, spacing: Array, width: float) -> Array:
    """Numbers from 1 up for the cells `inside`, and else 0. A height is half of a width."""
    numbers = np.zeros(np.add(heights.shape, 2), np.int32)  # the margin spares checks of bounds
    inner, padded = (slice(1, -1),) * heights.ndim, np.zeros(numbers.shape, np.float32)
    padded[inner], numbers[inner] = heights, inside
    cells = np.flatnonzero(numbers)
    # Floats from 0 up are ordered as their bits are. One key for height and place sorts fastest.
    keys = (~padded.take(cells).view(np.uint32)).astype(np.uint64) << 32 | cells.astype(np.uint64)
    cells = np.sort(keys).astype(np.uint32).astype(np.int64)
    strides = np.floor_divide(numbers.strides, numbers.itemsize)
    offsets = np.array(list(product((-1, 0, 1), repeat=heights.ndim))) @ strides
    numbers[inner] = 0
    _flood(numbers.ravel(), padded.ravel(), cells, offsets, strides, spacing * 1.0, float(width))
    return numbers[inner]


@compiled
def _flood(
    numbers: Array,
    heights: Array,
    cells: Array,
    offsets: Array,
    strides: Array,
    spacing: Array,
    width: float,
) -> None:
    """From the highest cell down. Each joins its highest neighbor's basin, or is a new peak."""
    peaks, leaders = np.zeros(len(cells) + 1, np.int64), np.zeros(len(cells) + 1, np.int32)
    count = 0
    for cell in cells:
        own, top = 0, np.float32(-1)
        for offset in offsets:
            if numbers[cell + offset] and heights[cell + offset] > top:
                own, top = numbers[cell + offset], heights[cell + offset]
        if not own:
            count += 1
            own, peaks[count], leaders[count] = count, cell, count
        numbers[cell] = own
        for offset in offsets:
            one, other = own, numbers[cell + offset]
            if other == 0 or other == own:
                continue
            while leaders[one] != one:
                one = leaders[one]
            while leaders[other] != other:
                other = leaders[other]
            high, low = min(one, other), max(one, other)
            peak, squared, here, there = heights[peaks[low]], 0.0, peaks[high], peaks[low]
            for axis in range(len(strides)):
                squared += ((here // strides[axis] - there // strides[axis]) * spacing[axis]) ** 2
                here, there = here % strides[axis], there % strides[axis]
            neck = max(LEAST_NECK, THIN_NECK * (width / 2 - peak))
            if peak - heights[cell] < neck or squared < (NEAREST_CENTERS * width) ** 2:
                leaders[low] = high
    # A leader comes before those that it leads, so one sweep gives each its final number.
    parts = 0
    for basin in range(1, count + 1):
        parts += leaders[basin] == basin
        peaks[basin] = parts if leaders[basin] == basin else peaks[leaders[basin]]
    for cell in cells:
        numbers[cell] = peaks[numbers[cell]]
