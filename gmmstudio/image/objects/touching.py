"""Part touching objects at their necks, by a watershed of the distance to the outside."""

import math
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.objects.brightness import Brightness, values_at, without_edges
from gmmstudio.image.objects.runs import Runs
from gmmstudio.support.arrays import Array

# These five are shares of a usual object's width.
BLUR = 0.04
"""The sigma by which distances are blurred, so that a ragged edge makes no peaks."""
NEAREST_CENTERS = 0.5
THINNEST_PART = 0.2
WHOLE = 0.7
"""A thinner part needs a deep neck."""
WIDEST_HOLE = 0.3
"""A smaller hole may be a nucleolus, and no sign of two objects."""

DEEP_NECK = 0.3
"""A share of the lower peak's height."""
NECK_DEPTH = 0.4
"""In pixels. A shallower dip between two peaks comes from the grid, as along a rod."""
MAX_VOXELS = 6_000_000
"""A larger clump is parted on a coarser grid, since a watershed takes about 60 bytes for each."""


class Clump:
    """Connected pixels, alone on a grid over their bounding box, with a margin of one cell."""

    def __init__(
        self,
        runs: Runs,
        depth: int,
        z_step: float,
        picture: Picture | None = None,
        light: Brightness | None = None,
    ) -> None:
        """The stack has `depth` slices, `z_step` pixels apart. With no picture, shape decides."""
        # Past a stack's ends the object may go on, so they get no margin.
        first, last = max(0, int(runs.z[0]) - 1), min(depth, int(runs.z[-1]) + 2)
        top, left = int(runs.y.min()), int(runs.start.min())
        height, width = int(runs.y.max()) + 1 - top, int(runs.stop.max()) - left
        self.step = step = math.ceil(math.sqrt((last - first) * height * width / MAX_VOXELS))
        self.picture, self.light = picture, light
        self.corner = (first, top - step, left - step)
        self.runs = runs.moved(*(-edge for edge in self.corner))
        self.shape = (height + 2 * step, width + 2 * step)
        self.spacing = np.array([z_step, step, step])[depth == 1 :]
        slices = [self._slice(z)[::step, ::step].copy() for z in range(last - first)]
        self.mask = slices[0] if depth == 1 else np.stack(slices)

    @cached_property
    def lines(self) -> list[Array]:
        """The picture's rows and columns on which the cells lie."""
        sides = zip(self.corner[1:], self.mask.shape[-2:], strict=True)
        return [start + self.step * np.arange(count) for start, count in sides]

    @cached_property
    def _values(self) -> Array:
        assert self.picture is not None
        return values_at(self.picture, *self.lines)

    def depths(self, mask: Array) -> Array:
        """The distance to the mask's outside, in full-size pixels."""
        if mask.ndim == 3:
            return np.asarray(ndimage.distance_transform_edt(mask, self.spacing), np.float32)
        return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 0) * np.float32(self.step)

    def _landscape(self, width: float, crowded: bool) -> tuple[Array, Array]:
        """The mask without its small holes, and heights with a peak in each of its objects."""
        inside, heights = self.mask, self.depths(self.mask)
        if (holes := self.small_holes(width)).any():
            # A hole beside a whole object may be the gap between three; any other lies within one.
            window = np.minimum(width / self.spacing / 2, heights.shape).astype(int) * 2 + 1
            nearby = ndimage.maximum_filter(heights, window.tolist())
            inside = inside | (holes & (nearby < WHOLE * width / 2))
            heights = self.depths(inside)
        plain, cells = heights / self.step, min(width / self.step, max(inside.shape))
        if self.light:
            # The bright cores have necks where the mask, with its halo, may have none.
            heights = self._mean_depths(self.light.cores(inside, self._values, cells))
        if self.picture:
            heights = (
                heights
                + self._mean_depths(without_edges(inside, plain, self._values, cells, crowded))
            ) / 2
        return inside, ndimage.gaussian_filter(heights, BLUR * width / self.spacing, mode="nearest")

    def small_holes(self, width: float) -> Array:
        gaps = ndimage.label(~self.mask)[0]
        sizes = np.bincount(gaps.ravel()) * self.spacing.prod()
        is_small = sizes < (WIDEST_HOLE * width) ** gaps.ndim
        is_small[[0, gaps.flat[0]]] = False
        return np.asarray(is_small[gaps])

    def parts(self, width: float, *, crowded: bool) -> Array:
        """Each cell's object, from 1 up."""
        inside, heights = self._landscape(width, crowded)
        is_peak = (heights == ndimage.maximum_filter(heights, 3)) & inside
        places = np.argwhere(is_peak & (heights >= THINNEST_PART * width / 2))
        if len(places) < 2:
            return np.ones(heights.shape, np.int32)
        places = places[np.argsort(-heights[tuple(places.T)], kind="stable")]
        seeds = np.zeros(heights.shape, np.int32)
        seeds[tuple(places.T)] = np.arange(1, len(places) + 1)
        # A coarse grid loses thin parts of the mask, so there the basins fill the whole box.
        basins = watershed(-heights, seeds, heights.ndim, mask=inside if self.step == 1 else None)
        peaks = heights[tuple(places.T)]
        owners = _merged(basins, heights, peaks, places * self.spacing, width)
        return np.asarray(owners[basins])

    def runs_of(self, numbers: Array) -> Runs:
        """The clump's pixels, each owned by its cell's number."""
        rows, columns = (np.arange(side) // self.step for side in self.shape)
        slices = []
        for z, plane in enumerate(numbers.reshape(-1, *numbers.shape[-2:])):
            full = plane[rows][:, columns]
            slices.append(Runs.of(np.multiply(full, self._slice(z), out=full), z))
        return Runs.joined(slices).moved(*self.corner)

    def _mean_depths(self, masks: list[Array]) -> Array:
        return np.asarray(sum(map(self.depths, masks)) / len(masks))

    def _slice(self, z: int) -> Array:
        runs = self.runs.on_slice(z)
        return runs.painted(np.ones(len(runs), np.uint8), self.shape).view(bool)


def _merged(basins: Array, heights: Array, peaks: Array, places: Array, width: float) -> Array:
    """An owner for each basin, which are numbered from the highest peak down.

    From the highest pass down, a peak joins its higher neighbor unless a neck sets it apart.
    """
    passes = []
    for axis in range(basins.ndim):
        numbers, level = basins.swapaxes(0, axis), heights.swapaxes(0, axis)
        border = (numbers[1:] != numbers[:-1]) & (numbers[1:] > 0) & (numbers[:-1] > 0)
        lower = np.minimum(level[1:][border], level[:-1][border])
        passes.append([lower, numbers[1:][border] - 1, numbers[:-1][border] - 1])
    levels, ones, others = (np.concatenate(part) for part in zip(*passes, strict=True))
    order = np.argsort(-levels)
    pairs = np.minimum(ones, others).astype(np.int64) * len(peaks) + np.maximum(ones, others)
    leaders = list(range(len(peaks)))

    def leader(basin: int) -> int:
        while leaders[basin] != basin:
            leaders[basin] = leaders[leaders[basin]]
            basin = leaders[basin]
        return basin

    for index in order[np.sort(np.unique(pairs[order], return_index=True)[1])].tolist():
        high, low = sorted((leader(ones[index]), leader(others[index])))
        is_near = math.dist(places[high], places[low]) < NEAREST_CENTERS * width
        is_thin = peaks[low] < WHOLE * width / 2
        needed = max(NECK_DEPTH, is_thin * DEEP_NECK * peaks[low])
        if is_near or peaks[low] - levels[index] < needed:
            leaders[low] = high
    owners = np.unique(list(map(leader, range(len(peaks)))), return_inverse=True)[1] + 1
    return np.append(0, owners).astype(np.int32)
