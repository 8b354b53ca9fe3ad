"""The small version of a picture, with few channels, on which the spatial methods work."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmstudio.image.features.picture import Grid, Picture, Pixels
from gmmstudio.image.features.scale import scaled_names
from gmmstudio.image.recipe import ColorsRecipe
from gmmstudio.image.spatial.smoothing import filled
from gmmstudio.support.arrays import Array, even_sample, principal_axes

WORKING_PIXELS = 40_000
"""Objects are decided at this size. Four times as many pixels score no better on photos."""
FINE_PIXELS = 4 * WORKING_PIXELS
"""With twice the side: for outlines and fine detail."""
CELL_SAMPLE = 5000
"""The cells that a mixture or a set of axes is fitted to."""
LEAST_SAMPLE = 100
"""Of each picture, however many share a sample."""
MAX_COLORS = 8
"""A picture with more channels is described by its principal components."""
MAX_VALUE = 400.0
"""Four times white. A hot pixel or a sentinel counts as no brighter."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A picture on a grid. Cells that are not valid repeat their nearest valid neighbor."""

    colors: Array
    valid: Array

    @property
    def shape(self) -> Grid:
        return self.valid.shape

    @property
    def zoom(self) -> float:
        """The side of the grid, as a share of a full-size working grid's."""
        return float(np.sqrt(self.valid.size / WORKING_PIXELS))


def cells_of(picture: Picture, color_axes: Array, grid: Grid | None = None) -> Cells:
    grid = grid or picture.grid_for(WORKING_PIXELS)
    valid = picture.valid_on(grid)
    return Cells(filled(to_colors(picture.at(grid).values, color_axes), valid), valid)


def cell_centers(picture: Picture, grid: Grid) -> Array:
    """(h, w): the flat position of the full-size pixel in the middle of each cell."""
    rows, columns = picture.at(grid).center_lines(picture.shape)
    return np.asarray(rows[:, None] * picture.shape[1] + columns)


def interpolated_cells(values: Array, pixels: Pixels, axes: Array | None = None) -> Array:
    """A grid's (h, w, d) values, interpolated bilinearly at each of the patch's pixels.

    With (m, d) weights, it gives the weighted sums, which are made before they are enlarged.
    """
    places = pixels.places(values.shape[:2])
    window = [slice(max(0, int(own[0])), int(own[-1]) + 2) for own in places]
    planes = np.moveaxis(values[*window], 2, 0)
    if axes is not None:
        planes = weighted_sums(axes, planes)
    for axis in (1, 0):
        before = np.floor(places[axis]).astype(np.intp)
        share = (places[axis] - before).astype(np.float32)
        planes = blend(planes, before - window[axis].start, share, axis + 1)
    return np.moveaxis(planes, 0, 2)


def weighted_sums(axes: Array, planes: Array) -> Array:
    """(m, h, w), from (m, d) weights and (d, h, w) planes."""
    return np.asarray(axes @ planes.reshape(len(planes), -1)).reshape(len(axes), *planes.shape[1:])


def blend(values: Array, before: Array, share: Array, axis: int) -> Array:
    """Along one of three axes: the entries `before`, each with a share of the one after it."""
    first, second = (values.take(i, axis, mode="clip") for i in (before, before + 1))
    second -= first
    second *= share.reshape(-1, *[1] * (2 - axis))
    return np.asarray(np.add(first, second, out=first))


def as_table(values: Array) -> Array:
    """(..., m) values as (n, m)."""
    return values.reshape(-1, values.shape[-1])


def to_colors(values: Array, color_axes: Array) -> Array:
    """(..., channels) features as (..., colors)."""
    return np.ascontiguousarray(np.moveaxis(color_planes(values, color_axes), 0, -1))


def color_planes(values: Array, color_axes: Array) -> Array:
    """(..., channels) features as (colors, ...) planes."""
    channels = np.moveaxis(values.clip(-MAX_VALUE, MAX_VALUE), -1, 0)
    axes = color_axes.T.astype(np.float32)
    return channels * axes[0, 0] if axes.size == 1 else weighted_sums(axes, channels)


def learn_color_axes(pictures: Sequence[Picture], chroma_weight: float) -> Array:
    """Lab gets a weight on a and b, which shading changes less than it does L."""
    channels = pictures[0].channels
    if pictures[0].scale.lab:
        return np.diag([1, chroma_weight, chroma_weight])
    # Scaled so that a change in all channels at once counts as it would in three.
    axes = np.eye(channels) * min(1, np.sqrt(3 / channels))
    if channels <= MAX_COLORS:
        return axes
    count = max(LEAST_SAMPLE, CELL_SAMPLE // len(pictures))
    grids = (cells_of(picture, axes) for picture in pictures)
    sample = np.concatenate([as_table(g.colors)[sample_cells(g.valid, count)] for g in grids])
    directions = principal_axes(scatter(sample - sample.mean(axis=0)))[1]
    return np.asarray(axes @ directions[:, :MAX_COLORS])


def color_names(recipe: ColorsRecipe, unit: float = 1.0) -> tuple[str, ...]:
    """Such as "1.5 a": each channel with its factor, for colors that are measured in `unit`s."""
    channels, colors = recipe.color_axes.shape
    if channels != colors:
        return tuple(f"channel mix {i + 1}" for i in range(colors))
    factors = np.diagonal(recipe.color_axes) / unit
    named = zip(scaled_names(recipe.scale), factors, strict=True)
    return tuple(name if factor == 1 else f"{factor:.3g} {name}" for name, factor in named)


def scatter(deviations: Array) -> Array:
    """The covariance of (n, d) deviations from a mean."""
    deviations = deviations.astype(np.float64)
    return np.asarray(deviations.T @ deviations / max(1, len(deviations)))


def sample_cells(valid: Array, count: int) -> Array:
    """The flat indices of up to `count` different valid cells."""
    cells = np.flatnonzero(valid)
    return np.asarray(cells[even_sample(len(cells), count)])


def lightness(pixels: Pixels) -> Array:
    """(h, w): L, or the mean of the channels."""
    values = pixels.values[..., :1] if pixels.scale.lab else pixels.values
    plane = values[..., 0] if values.shape[2] == 1 else values.mean(axis=2)
    return filled(plane.clip(-MAX_VALUE, MAX_VALUE), pixels.valid)
