"""Tone, edges, ridges, blobs and texture at sizes that double, for any patch of any picture.

Octave k is the picture halved k times, and blurred by one of its cells. A cell's measures depend
only on the few cells around it, so their cost follows the patch, and not the picture.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from gmmstudio.image.features.lighting import Lighting, centered
from gmmstudio.image.features.picture import ALL, Grid, Picture, Pixels
from gmmstudio.image.features.reader import FeatureGroup
from gmmstudio.image.features.working_grid import blend, color_planes, weighted_sums
from gmmstudio.image.io.raster import Raster
from gmmstudio.image.recipe import SHAPES, Measure
from gmmstudio.image.spatial.smoothing import enlarged, filled, magnitude
from gmmstudio.support.arrays import Array

KEPT_CELLS = 400_000
"""An octave of no more cells is measured whole for a preview, and kept."""
_BLUR = np.array([1, 4, 6, 4, 1], np.float32) / 16
_POOL = cv2.getGaussianKernel(7, 2, cv2.CV_32F)
_MEAN, _SLOPE, _BEND = np.array([[1, 2, 1], [-2, 0, 2], [4, -8, 4]], np.float32) / 4
_PROBE = np.ones((9, 9), np.uint8)
"""A pit or a peak is what this square does not fit into."""

Measured = tuple[Array, dict[Measure, Array]]
"""The blurred colors as planes, and a plane for each shape, in color units."""


@dataclass(frozen=True, eq=False)
class Octave(FeatureGroup):
    """Its features are the blurred colors, which `lighting` standardizes, and the `measures`."""

    picture: Picture
    halvings: int
    color_axes: Array
    measures: Sequence[Measure]
    lighting: Lighting
    units: Sequence[float] | Array = ()
    """What counts as 1 for each of the leading `SHAPES`."""
    key: Hashable = None
    """Names its features in the picture's cache."""

    @property
    def grid(self) -> Grid:
        height, width = self.picture.shape
        return max(1, height >> self.halvings), max(1, width >> self.halvings)

    @property
    def count(self) -> int:
        return int(self.color_axes.shape[1]) + len(self.measures)

    @property
    def margin(self) -> int:
        """In cells: the reach of the blur, and of the probe or else the derivative and pooling."""
        return len(_BLUR) // 2 + (len(_PROBE) - 1 if self._has_hollows else 4)

    @property
    def _has_hollows(self) -> bool:
        return "pit" in self.measures or "peak" in self.measures

    def is_visible(self, pixels: Pixels) -> bool:
        """In a zoomed-out view of a large picture, the fine octaves would cost seconds."""
        return math.prod(self.grid) <= max(KEPT_CELLS, 2 * math.prod(pixels.grid))

    def at(self, rows: Array, columns: Array) -> Array:
        if not len(rows):
            return np.empty((0, self.count), np.float32)
        (top, down), (left, across) = self._between(rows, 0), self._between(columns, 1)
        pair = np.arange(2)
        lines = np.minimum(top[:, None] + pair[:, None, None], self.grid[0] - 1)
        cells = np.minimum(left[:, None] + pair, self.grid[1] - 1)
        if math.prod(self.grid) <= KEPT_CELLS:
            corners = self._kept()[:, lines, cells]
        else:
            corners = self._features(self._measure_at(top, left), lines, cells)
        sides = corners[:, 0] + down[:, None] * (corners[:, 1] - corners[:, 0])
        return np.asarray(sides[..., 0] + across * (sides[..., 1] - sides[..., 0])).T

    def median_sizes(self, rows: Array, columns: Array) -> list[float]:
        """Each shape's median size near full-size places, in color units; 0 if not measured."""
        if not len(rows):
            return [0.0] * len(SHAPES)
        cells = self._between(rows, 0)[0], self._between(columns, 1)[0]
        if math.prod(self.grid) < len(rows) * (2 * self.margin + 2) ** 2:
            shapes = self._measure(self.picture.at(self.grid))[1]
            sampled = {name: plane[cells] for name, plane in shapes.items()}
        else:
            sampled = {name: plane[0, :, 0] for name, plane in self._measure_at(*cells)[1].items()}
        return [float(np.median(np.abs(sampled.get(name, 0)))) for name in SHAPES]

    def on(self, pixels: Pixels, axes: Array | None = None) -> Array:
        places = pixels.places(self.picture.shape)
        (top, down), (left, across) = map(self._between, places, (0, 1))
        rows = slice(top[0], min(top[-1] + 2, self.grid[0]))
        columns = slice(left[0], min(left[-1] + 2, self.grid[1]))
        is_fine = pixels.grid[0] >= self.picture.shape[0] // 2 and self.halvings < 2
        if math.prod(self.grid) <= KEPT_CELLS and not is_fine:
            planes = self._kept()[:, rows, columns]
        else:
            planes = self._window(rows, columns)
        if axes is not None:
            planes = weighted_sums(axes, planes)
        if pixels.grid != self.picture.shape:
            planes = blend(planes, left - left[0], across, axis=2)
            return blend(planes, top - top[0], down, axis=1)
        zoom, (height, width) = 2**self.halvings, pixels.shape
        y, x = pixels.top - rows.start * zoom, pixels.left - columns.start * zoom
        cut = [enlarged(plane, zoom)[y : y + height, x : x + width] for plane in planes]
        return cut[0][None] if len(cut) == 1 else np.array(cut)

    def _between(self, places: Array, axis: int) -> tuple[Array, Array]:
        """The cell before each full-size coordinate, and the share of the cell after it."""
        own = ((places + 0.5) / 2**self.halvings - 0.5).clip(0, self.grid[axis] - 1)
        before = own.astype(np.intp)
        return before, (own - before).astype(np.float32)

    def _kept(self) -> Array:
        whole = partial(self._window, slice(0, self.grid[0]), slice(0, self.grid[1]))
        return self.picture.memo(("octave", self.halvings, self.key), whole)

    def _window(self, rows: slice, columns: slice) -> Array:
        top, left = max(0, rows.start - self.margin), max(0, columns.start - self.margin)
        wide = slice(top, rows.stop + self.margin), slice(left, columns.stop + self.margin)
        tones, shapes = self._measure(self.picture.patch(*wide, self.grid))
        inside = np.s_[
            rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ]
        measured = tones[:, *inside], {name: plane[inside] for name, plane in shapes.items()}
        return self._features(measured, *np.ogrid[rows, columns])

    def _features(self, measured: Measured, rows: Array, columns: Array) -> Array:
        tones, shapes = measured
        features = np.empty((self.count, *tones.shape[1:]), np.float32)
        places = map(centered, (rows, columns), self.grid)
        for tone, out in zip(self.lighting.corrected(tones, *places), features, strict=False):
            _compress(tone, out)
        planes = dict(zip(self.measures, features[len(tones) :], strict=True))
        for name, out in planes.items():
            if name in SHAPES:
                values = shapes[name] * np.float32(1 / self.units[SHAPES.index(name)])
                _compress(values, out, signed=name in ("valley", "crest"))
            elif name == "grain":
                out[:] = shapes[name]
            else:  # a class may stand out by how much the picture bends, whichever way
                bend = planes["valley" if name == "valley size" else "crest"]
                np.sqrt(bend * bend + np.float32(0.3), out=out)
        return features

    def _measure_at(self, rows: Array, columns: Array) -> Measured:
        """As (2, n, 2) planes: for these cells, and the next ones down and across."""
        whole = self.picture.patch(ALL, ALL, self.grid)
        reach = np.arange(-self.margin, self.margin + 2)
        down = _mirrored(reach[:, None, None] + rows[:, None], self.grid[0])
        across = _mirrored(columns[:, None] + reach, self.grid[1])
        # The squares around the cells are laid side by side, and measured as one picture.
        flat = (down * self.grid[1] + across).reshape(len(reach), -1)
        alpha = whole.stored.alpha
        strip = Raster(whole.stored.at(flat), None if alpha is None else alpha.take(flat))
        tones, shapes = self._measure(Pixels(strip, whole.scale, strip.values.shape[:2]))
        middle = slice(self.margin, self.margin + 2)

        def cut(planes: Array) -> Array:
            return planes.reshape(*planes.shape[:-1], len(rows), -1)[..., middle, :, middle]

        return cut(tones), {name: cut(plane) for name, plane in shapes.items()}

    def _measure(self, pixels: Pixels) -> Measured:
        colors = color_planes(filled(pixels.values, pixels.valid), self.color_axes)
        tones = np.empty(colors.shape, np.float32)
        for tone, color in zip(tones, colors, strict=True):
            _filtered(color, _BLUR, _BLUR, tone)
        light = tones[0] if pixels.scale.lab or len(tones) == 1 else tones.mean(axis=0)
        shapes = _bends(light)
        if {"edge", "roughness", "grain"} & {*self.measures}:
            shapes |= _slopes(light, pixels.scale.step)
        if self._has_hollows:
            shapes |= _hollows(light)
        return tones, shapes


def _bends(light: Array) -> dict[Measure, Array]:
    """The Hessian's greater and lesser eigenvalue."""
    xx, yy = _filtered(light, _BEND / 2, _MEAN), _filtered(light, _MEAN, _BEND / 2)
    apart = magnitude(xx - yy, _filtered(light, _SLOPE, _SLOPE))
    xx += yy
    return {"valley": xx + apart, "crest": xx - apart}


def _slopes(light: Array, step: float) -> dict[Measure, Array]:
    """The gradient's length, and the strength and the coherence of the structure tensor."""
    x, y = _filtered(light, _SLOPE, _MEAN), _filtered(light, _MEAN, _SLOPE)
    xx, yy, pooled = x * x, y * y, partial(_filtered, across=_POOL, down=_POOL)
    squares = xx + yy
    energy, aligned = pooled(squares), magnitude(pooled(xx - yy), pooled(2 * x * y))
    aligned /= energy + np.float32(step**2 / 100)
    return {"edge": np.sqrt(squares), "roughness": np.sqrt(energy), "grain": aligned}


def _hollows(light: Array) -> dict[Measure, Array]:
    """The black and the white top-hat, which a line has and the side of an edge has not."""
    hat = partial(cv2.morphologyEx, light, kernel=_PROBE, borderType=cv2.BORDER_REFLECT)
    return {"pit": hat(cv2.MORPH_BLACKHAT), "peak": hat(cv2.MORPH_TOPHAT)}


def _compress(values: Array, out: Array, *, signed: bool = True) -> None:
    """asinh, so that no glare or black rim dominates. NumPy's own is ten times slower."""
    np.multiply(values, values, out=out)
    out += 1
    np.sqrt(out, out=out)
    out += np.abs(values) if signed else values
    flat = out.reshape(1, -1)
    cv2.log(flat, flat)
    if signed:
        np.copysign(out, values, out=out)


def _filtered(plane: Array, across: Array, down: Array, out: Array | None = None) -> Array:
    return cv2.sepFilter2D(plane, -1, across, down, out, borderType=cv2.BORDER_REFLECT)


def _mirrored(cells: Array, size: int) -> Array:
    cells = cells % (2 * size)
    return np.asarray(np.minimum(cells, 2 * size - 1 - cells))
