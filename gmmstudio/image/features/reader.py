"""The one way to read a picture's features: at scattered pixels, or on any patch at any zoom."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmstudio.image.features.picture import Grid, Picture, Pixels
from gmmstudio.image.features.working_grid import interpolated_cells, weighted_sums
from gmmstudio.support.arrays import Array
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.parallel import parallel_map


class FeatureGroup(ABC):
    """Features of one picture that are computed together."""

    @property
    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def at(self, rows: Array, columns: Array) -> Array:
        """(n, count) at full-size pixels."""

    @abstractmethod
    def on(self, pixels: Pixels, axes: Array | None = None) -> Array:
        """(count, h, w) planes. With (m, count) weights, their m weighted sums, which is faster."""

    def is_visible(self, pixels: Pixels) -> bool:
        """Whether it can be read on this patch at a cost that follows the patch's size."""
        return True


@dataclass(frozen=True, eq=False)
class PixelValues(FeatureGroup):
    """The scaled channels. A subclass may turn them into other features, pixel by pixel."""

    picture: Picture

    @property
    def count(self) -> int:
        return self.picture.channels

    def at(self, rows: Array, columns: Array) -> Array:
        values = self.picture.features_at(rows * self.picture.shape[1] + columns)
        return self.planes(values, rows, columns).T

    def on(self, pixels: Pixels, axes: Array | None = None) -> Array:
        rows, columns = pixels.places(self.picture.shape)
        planes = self.planes(pixels.values, rows[:, None], columns)
        return planes if axes is None else weighted_sums(axes, planes)

    def planes(self, values: Array, rows: Array, columns: Array) -> Array:
        """(count, ...) features, from the (..., channels) values at these full-size places."""
        return np.moveaxis(values, -1, 0)


@dataclass(frozen=True, eq=False)
class GridValues(FeatureGroup):
    """(h, w, count) values on a grid over a picture of this `shape`."""

    values: Array
    shape: Grid

    @property
    def count(self) -> int:
        return int(self.values.shape[2])

    def at(self, rows: Array, columns: Array) -> Array:
        height, width = self.values.shape[:2]
        cells = rows * height // self.shape[0], columns * width // self.shape[1]
        return np.asarray(self.values[cells])

    def on(self, pixels: Pixels, axes: Array | None = None) -> Array:
        return np.moveaxis(interpolated_cells(self.values, pixels, axes), 2, 0)


class FeatureReader:
    """The features of groups that stand side by side."""

    def __init__(self, picture: Picture, groups: Sequence[FeatureGroup]) -> None:
        self._width, self._groups = picture.shape[1], groups
        self._sizes = [group.count for group in groups]

    def at(self, positions: Array) -> Array:
        """(n, d) at flat positions in the full-size picture."""
        places = np.divmod(positions, self._width)
        return np.hstack(parallel_map(lambda g: g.at(*places), self._groups))

    @single_threaded()
    def on(self, pixels: Pixels) -> Array:
        """(h, w, d), with 0 for the features that are not `visible`."""
        parts = [
            group.on(pixels) if group.is_visible(pixels) else np.zeros((size, *pixels.shape), "f")
            for group, size in zip(self._groups, self._sizes, strict=True)
        ]
        planes = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return np.moveaxis(planes, 0, 2)

    @single_threaded()
    def weighted_sums(self, pixels: Pixels, axes: Array) -> Array:
        """(m, h, w), by (m, d) weights. A group whose weights are all 0 is not computed."""
        sums = np.zeros((len(axes), *pixels.shape), np.float32)
        weights = np.split(axes.astype(np.float32), np.cumsum(self._sizes[:-1], dtype=int), axis=1)
        for group, own in zip(self._groups, weights, strict=True):
            if own.any():
                sums += group.on(pixels, own)
        return sums

    def visible(self, pixels: Pixels) -> Array:
        """(d,): which features can be read on this patch."""
        return np.repeat([group.is_visible(pixels) for group in self._groups], self._sizes)
