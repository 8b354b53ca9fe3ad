"""Part touching objects at their necks, by a watershed of the distance to the outside."""

import math
from functools import cached_property

import cv2
import numpy as np
import scipy  # its `ndimage` is slow to load, so pages do with OpenCV, and only stacks load it

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.io.raster import row_bands
from gmmstudio.image.objects.brightness import Brightness, long_edges, values_at
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.objects.watershed import basins
from gmmstudio.image.spatial.smoothing import blur, connected_parts
from gmmstudio.support.arrays import Array

BLUR = 0.04
"""A share of a usual width: heights are blurred by it, so that a ragged edge makes no peaks."""
WIDEST_HOLE = 0.5
"""Likewise. A smaller hole may be a nucleolus, and no sign of two objects."""
WHOLE = 0.7
"""Likewise. A part of this width may be a whole object."""
MAX_VOXELS = 6_000_000
"""A larger clump is parted on a coarser grid, since a watershed takes about 60 bytes for each."""


class Clump:
    """Connected pixels, alone on a grid over their bounding box, with a margin.

    Several small ones may share a grid, one under another, which spares a call for each.
    """

    def __init__(
        self,
        runs: Runs,
        depth: int,
        z_step: float,
        picture: Picture | None = None,
        light: Brightness | None = None,
        margin: int = 1,
    ) -> None:
        """The runs are grouped by owner. The stack has `depth` slices, `z_step` pixels apart.

        With no picture, shape decides. The `margin` is in cells.
        """
        # Past a stack's ends the object may go on, so they get no margin.
        first, last = max(0, int(runs.z[0]) - 1), min(depth, int(runs.z[-1]) + 2)
        _, owners = np.unique(runs.owner, return_inverse=True)
        tops, lefts, heights, widths = runs.owned_by(owners).boxes(owners[-1] + 1)
        cells = (last - first) * int(heights.sum()) * int(widths.max())
        self.step = step = math.ceil(math.sqrt(cells / MAX_VOXELS))
        self.picture, self.light = picture, light
        heights += 2 * margin * step
        self.shape = int(heights.sum()), int(widths.max()) + 2 * margin * step
        self._first, self._pieces = first, np.arange(len(heights)).repeat(heights)
        """The piece that each full-size row of the grid belongs to."""
        self._shifts = (
            np.array([tops + heights - heights.cumsum(), lefts], np.int32) - margin * step
        )
        """(2, pieces): how far down and across each lies in the picture from where it lies here."""
        self.runs = runs.moved(-first, *-self._shifts[:, owners])
        self.spacing = np.array([z_step, step, step])[depth == 1 :]
        slices = [
            self.runs.on_slice(z).mask(self.shape)[::step, ::step].copy()
            for z in range(last - first)
        ]
        self.mask = slices[0] if depth == 1 else np.stack(slices)

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """Each cell's row and column in the picture, as (h, 1) and (h, w)."""
        rows, columns = (np.arange(0, side, self.step) for side in self.shape)
        down, across = self._shifts[:, self._pieces[rows], None]
        return rows[:, None] + down, columns + across

    @cached_property
    def _values(self) -> Array:
        assert self.picture is not None
        return values_at(self.picture, *self.places)

    def depths(self, mask: Array) -> Array:
        """The distance to the mask's outside, in full-size pixels."""
        if mask.ndim == 3:
            return np.asarray(scipy.ndimage.distance_transform_edt(mask, self.spacing), np.float32)
        found = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        # OpenCV's last digit varies from call to call, and would break ties. The squares are whole.
        return np.asarray(np.sqrt(np.rint(found * found)) * np.float32(self.step))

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

    def _heights(self, width: float, by_edges: bool) -> tuple[Array, Array]:
        """The mask without its small holes, and heights with a peak in each of its objects."""
        inside = self._without_holes(width)
        cells = min(width / self.step, max(inside.shape))
        # The bright cores have necks where the mask, with its halo, may have none.
        masks = self.light.cores(inside, self._values, cells) if self.light else [inside]
        if self.picture and by_edges:
            edges = long_edges(inside, self._pieces[:: self.step], self._values, cells)
            masks = [mask & ~edges for mask in masks]
        heights = np.mean([*map(self.depths, masks)], axis=0)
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

    def parts(self, width: float, *, by_edges: bool) -> Array:
        """Each cell's object, from 1 up."""
        inside, heights = self._heights(width, by_edges)
        # A coarse grid loses thin parts of the mask, so there the basins fill the whole box.
        return basins(heights, inside | (self.step > 1), self.spacing, width)

    def runs_of(self, numbers: Array) -> Runs:
        """The clump's pixels, each owned by its cell's number."""
        rows, columns = (np.arange(side) // self.step for side in self.shape)
        bands = []  # at full size, a huge clump's numbers would take gigabytes
        for z, plane in enumerate(numbers.reshape(-1, *numbers.shape[-2:])):
            inside = self.runs.on_slice(z).mask(self.shape)
            for band in row_bands(*self.shape):
                full = plane[rows[band]][:, columns] if self.step > 1 else plane[band]
                bands.append(Runs.of(full * inside[band], z).moved(0, band.start, 0))
        runs = Runs.joined(bands)
        return runs.moved(self._first, *self._shifts[:, self._pieces[runs.y]])
