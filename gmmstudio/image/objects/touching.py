"""Part touching objects at their necks, by a watershed of the distance to the outside."""

import math
from functools import cache, cached_property
from typing import Literal

import cv2
import numpy as np
import scipy  # its `ndimage` is slow to load, so pages do with OpenCV, and only stacks load it

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.objects.brightness import Brightness, values_at, without_edges
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.objects.watershed import WHOLE, basins
from gmmstudio.image.spatial.smoothing import blur, connected_parts
from gmmstudio.support.arrays import Array

BLUR = 0.04
"""A share of a usual width: heights are blurred by it, so that a ragged edge makes no peaks."""
WIDEST_HOLE = 0.3
"""Likewise. A smaller hole may be a nucleolus, and no sign of two objects."""
DEEP, DEEP_SLOPE = 0.7, 0.1
"""So many widths into a sheet, heights go on at this slope, or they would drown its edges."""
MAX_VOXELS = 6_000_000
"""A larger clump is parted on a coarser grid, since a watershed takes about 60 bytes for each."""

Edges = Literal["all", "crossing"] | None
"""Which of the picture's edges count."""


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
            return np.asarray(scipy.ndimage.distance_transform_edt(mask, self.spacing), np.float32)
        found = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        # OpenCV's last digit varies from call to call, and would break ties. The squares are whole.
        return np.asarray(np.sqrt(np.rint(found * found)) * np.float32(self.step))

    def _depths_of_each(self, masks: list[Array]) -> Array:
        """In one call, which costs little more than one mask. Their margins keep them apart."""
        return self.depths(np.vstack(masks)).reshape(len(masks), *self.mask.shape)

    def _without_holes(self, width: float) -> Array:
        """A hole beside a whole object may be the gap between three; any other lies within one."""
        if not (holes := self.small_holes(width)).any():
            return self.mask
        heights = self.depths(self.mask)
        window = np.minimum(width / self.spacing / 2, heights.shape).astype(int) * 2 + 1
        nearby = (
            scipy.ndimage.maximum_filter(heights, window.tolist())
            if heights.ndim == 3
            else cv2.dilate(heights, np.ones(window, np.uint8))
        )
        return np.asarray(self.mask | (holes & (nearby < WHOLE * width / 2)))

    def _landscape(self, width: float, edges: Edges) -> tuple[Array, Array]:
        """The mask without its small holes, and heights with a peak in each of its objects."""
        inside = self._without_holes(width)
        cells = min(width / self.step, max(inside.shape))
        plain = cache(lambda: self.depths(inside))
        if self.light:
            # The bright cores have necks where the mask, with its halo, may have none.
            heights = self._depths_of_each(self.light.cores(inside, self._values, cells)).mean(0)
        else:
            heights = plain()
        if self.picture and edges:
            parted = without_edges(inside, plain() / self.step, self._values, cells, edges == "all")
            each = np.vstack([[heights] * len(parted), self._depths_of_each(parted)])
            heights = np.minimum(each, DEEP * width + DEEP_SLOPE * each).mean(axis=0)
        if inside.ndim == 2:
            return inside, blur(heights, BLUR * cells)
        sigmas = BLUR * width / self.spacing
        return inside, scipy.ndimage.gaussian_filter(heights, sigmas, mode="nearest")

    def small_holes(self, width: float) -> Array:
        is_page = self.mask.ndim == 2
        gaps = connected_parts(~self.mask, 4)[1] if is_page else scipy.ndimage.label(~self.mask)[0]
        if gaps.max() == 1:  # only the outside
            return np.zeros_like(self.mask)
        sizes = np.bincount(gaps.ravel()) * self.spacing.prod()
        is_small = sizes < (WIDEST_HOLE * width) ** gaps.ndim
        is_small[[0, gaps.flat[0]]] = False
        return np.asarray(is_small[gaps])

    def parts(self, width: float, edges: Edges) -> Array:
        """Each cell's object, from 1 up."""
        inside, heights = self._landscape(width, edges)
        # A coarse grid loses thin parts of the mask, so there the basins fill the whole box.
        return basins(heights, inside | (self.step > 1), self.spacing, width)

    def runs_of(self, numbers: Array) -> Runs:
        """The clump's pixels, each owned by its cell's number."""
        if self.step == 1 and numbers.ndim == 2:
            return Runs.of(numbers * self.mask).moved(*self.corner)
        rows, columns = (np.arange(side) // self.step for side in self.shape)
        slices = []
        for z, plane in enumerate(numbers.reshape(-1, *numbers.shape[-2:])):
            full = plane[rows][:, columns]
            slices.append(Runs.of(np.multiply(full, self._slice(z), out=full), z))
        return Runs.joined(slices).moved(*self.corner)

    def _slice(self, z: int) -> Array:
        runs = self.runs.on_slice(z)
        return runs.painted(np.ones(len(runs), np.uint8), self.shape).view(bool)
