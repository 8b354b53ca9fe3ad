"""One page as the methods see it: on a model's scale, at any size, with the marks on it."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from gmmstudio.image.features.scale import prepare, sample_positions, scale_for, to_features
from gmmstudio.image.io.raster import Raster, row_bands
from gmmstudio.image.io.source import ImageSource, Value
from gmmstudio.image.marks import Box, Mark, Marks
from gmmstudio.image.numerics import TINY
from gmmstudio.image.recipe import Scale
from gmmstudio.image.spatial.drawing import rasterize
from gmmstudio.image.spatial.smoothing import by_channels
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

Grid = tuple[int, int]
ALL = slice(None)

PAINTED_GRID_PIXELS = 1_000_000
"""Marks on a larger picture are located on a grid of this size, so that their cost is bounded."""
_RESIZABLE = (np.uint8, np.uint16, np.int16, np.float32, np.float64)


@dataclass(eq=False)
class Pixels:
    """A patch of a picture that was brought to the size `grid`. Treat it as frozen."""

    stored: Raster
    scale: Scale
    grid: Grid
    top: int = 0
    left: int = 0
    _values: Array | None = None

    @property
    def shape(self) -> Grid:
        return self.stored.values.shape[:2]

    @property
    def values(self) -> Array:
        """(h, w, channels) float32 features, finite even where a pixel is not valid."""
        # Not a `cached_property`, which under Python 3.11 takes one lock for all instances.
        if self._values is None:
            self._values = to_features(self.stored.values, self.scale)
        return self._values

    @property
    def valid(self) -> Array | None:
        return None if self.stored.alpha is None else self.stored.alpha > 0

    def crop(self, rows: slice, columns: slice = ALL) -> "Pixels":
        top, left = rows.indices(self.shape[0])[0], columns.indices(self.shape[1])[0]
        values = None if self._values is None else self._values[rows, columns]
        stored = self.stored[rows, columns]
        return Pixels(stored, self.scale, self.grid, self.top + top, self.left + left, values)

    def center_lines(self, shape: Grid) -> list[Array]:
        """The rows and the columns of a picture of `shape` that pass through the cells' middles."""
        axes = zip((self.top, self.left), self.shape, shape, self.grid, strict=True)
        return [
            (2 * np.arange(start, start + count) + 1) * size // (2 * cells)
            for start, count, size, cells in axes
        ]

    def sampled(self, whole: Array) -> Array:
        """From a full-size (h, w, ...) array, the entries at the middles of the cells."""
        rows, columns = self.center_lines(whole.shape[:2])
        return whole.take(rows, 0).take(columns, 1)

    def places(self, grid: Grid) -> list[Array]:
        """The middles of its rows and columns on another grid, whose first cell's middle is 0."""
        axes = zip((self.top, self.left), self.shape, self.grid, grid, strict=True)
        return [
            (np.arange(start, start + count) + 0.5) * (other / own) - 0.5
            for start, count, own, other in axes
        ]


class Picture:
    def __init__(
        self, source: ImageSource, page: int, scale: Scale, marks: Marks | None = None
    ) -> None:
        prepare(scale)
        self.source = source
        self.page = page
        self.shape: Grid = source.shape
        self.channels = scale.channels
        self.scale = scale
        self.marks: tuple[Mark, ...] = marks.on_page(page) if marks else ()
        self.boxes = tuple(mark for mark in self.marks if isinstance(mark, Box))
        self._stored_scale = self.memo("stored scale", lambda: scale_for(scale, source, page))

    def memo(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Keep something that depends on the pixels and the scale, but not on the marks."""
        return self.source.memo(self.page, (self.scale, key), make)

    def grid_for(self, max_pixels: int) -> Grid:
        return grid_for(self.shape, max_pixels)

    def reduced(self, max_pixels: int) -> Pixels:
        return self.at(self.grid_for(max_pixels))

    def at(self, grid: Grid) -> Pixels:
        """The whole picture at this size, kept with its features."""
        if grid[0] * grid[1] > 4 * PAINTED_GRID_PIXELS:
            return self.patch(ALL, grid=grid)
        return self.memo(("pixels", grid), lambda: self.patch(ALL, grid=grid))

    def patch(self, rows: slice, columns: slice = ALL, grid: Grid | None = None) -> Pixels:
        grid = grid or self.shape
        stored = raster_at(self.source, self.page, grid)
        return Pixels(stored, self._stored_scale, grid).crop(rows, columns)

    def positions(self, rows: Array, columns: Array) -> Array:
        """Flat indices of full-size pixels. A place outside the picture gets the nearest one."""
        height, width = self.shape
        return np.asarray(rows.clip(0, height - 1) * width + columns.clip(0, width - 1))

    def features_at(self, positions: Array) -> Array:
        """(n, channels) for flat indices into the full-size picture."""
        return to_features(self.source.page(self.page).at(positions), self._stored_scale)

    def sample_positions(self, count: int) -> Array:
        return self.memo(
            ("sample", count), lambda: sample_positions(self.source.page(self.page), count)
        )

    def valid_on(self, grid: Grid) -> Array:
        """(h, w): which cells hold any pixel that has a value."""
        valid = self.at(grid).valid
        return np.ones(grid, bool) if valid is None else valid

    def painted(self, pixels: Pixels) -> Array:
        """(h, w) class numbers on the patch; 0 is unpainted."""
        corner = (pixels.top, pixels.left)
        return rasterize(self.marks, self.shape, pixels.grid, corner, pixels.shape)


def in_turn(pictures: Sequence[Picture], task: Task) -> Iterator[tuple[Picture, Task]]:
    """Each picture, with its share of the task."""
    for picture, part in task.each(pictures):
        part.report(0, f"Sampling {picture.source.path.name}")
        yield picture, part


def grid_for(shape: Grid, max_pixels: int) -> Grid:
    shrink = min(1.0, math.sqrt(max_pixels / (shape[0] * shape[1])))
    return max(1, round(shape[0] * shrink)), max(1, round(shape[1] * shrink))


def raster_at(source: ImageSource, page: int, grid: Grid) -> Raster:
    """A page's stored values, averaged over the cells of a grid."""
    if grid == source.shape:
        return source.page(page)

    def reduce() -> Raster:
        # Halving is quick, and its results serve every smaller size.
        half = source.shape
        while half[0] >= 2 * grid[0] and half[1] >= 2 * grid[1]:
            if (smaller := (half[0] // 2, half[1] // 2)) == grid:
                break
            half = smaller
        return _resized(raster_at(source, page, half), grid)

    return source.memo(page, ("stored", grid), reduce)


def _resized(raster: Raster, grid: Grid) -> Raster:
    if raster.alpha is None:
        return Raster(_averaged(raster.values, grid))
    if (len(raster.alpha) // 2, raster.alpha.shape[1] // 2) != grid:
        return _resized_with_alpha(raster.values, raster.alpha, grid)
    # A half can be made in bands, which spares float copies of the whole page.
    values = np.empty((*grid, raster.values.shape[2]), raster.values.dtype)
    alpha = np.empty(grid, np.uint8)
    for rows in row_bands(grid[0], 4 * grid[1]):
        band = np.s_[2 * rows.start : 2 * rows.stop]
        own = _resized_with_alpha(raster.values[band], raster.alpha[band], alpha[rows].shape)
        values[rows], alpha[rows] = own.values, own.alpha
    return Raster(values, alpha)


def _resized_with_alpha(values: Array, alpha: Array, grid: Grid) -> Raster:
    # What lies under transparent pixels must not bleed into the others.
    valid = alpha > 0
    share = _averaged(valid.astype(np.float32), grid)
    sums = _averaged(np.multiply(values, valid[..., None], dtype=np.float32), grid)
    means = sums / np.maximum(share, TINY)[..., None]
    means = means if values.dtype.kind == "f" else means.round()
    alpha = np.maximum(_averaged(alpha, grid), share > 0)
    return Raster(means.astype(values.dtype), alpha)


def _averaged(values: Array, grid: Grid) -> Array:
    usable = values if values.dtype in _RESIZABLE else values.astype(np.float64)
    if (values.shape[0] // 2, values.shape[1] // 2) == grid:
        usable = usable[: 2 * grid[0], : 2 * grid[1]]  # an exact half is many times quicker
    average = partial(cv2.resize, dsize=grid[::-1], interpolation=cv2.INTER_AREA)
    return by_channels(usable, average).astype(values.dtype, copy=False)
