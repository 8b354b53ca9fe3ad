"""How much a picture varies at each wavelength and direction, around each cell of a grid."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import cv2
import numpy as np

from gmmstudio.image.features.picture import Grid, Picture
from gmmstudio.image.features.working_grid import Cells, as_table, cells_of, lightness
from gmmstudio.image.spatial.smoothing import blur, filled, magnitude, resize
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.task import Task

# Lengths are in filtered pixels: the picture's own, times the recipe's reduction.
WAVELENGTHS = (2.8, 4.2, 6.4, 9.6, 14.4)
ANGLES = range(0, 180, 30)
"""In degrees: the direction in which the wave runs."""
ENVELOPE = 0.5
"""The standard deviation of a filter's window, in wavelengths."""
CELL = 4
ENERGY_FLOOR = 0.1
"""In features (white is 100): a quarter of an 8-bit step, below which an area is just flat."""
LEAK = 0.3
"""This share of all filters' mean amplitude is added to each before the log. Without it, a filter
that a texture does not excite would be ruled by its faint response to the neighboring texture."""
FILTERED_PIXELS = 2_100_000
"""At texture scale 1, a picture is halved until it is no larger."""
MAX_ENLARGED_PIXELS = 16_000_000
BAND_PIXELS = 1_000_000
HALO = 12
"""In cells: more than the reach of the widest filter."""
POOLING = 2.5
"""The sigma, in cells, over which `textures` pools."""
KEPT_TEXTURES, HALF_CELLS = 400_000, 3_000_000
"""In cells: more than the first are not kept, and more than the second get half precision."""
ENERGY_SAMPLE = 2000


def reduction_for(picture: Picture, texture_scale: float) -> float:
    halvings = math.ceil(math.log(picture.shape[0] * picture.shape[1] / FILTERED_PIXELS, 4))
    return texture_scale * 2.0 ** max(0, halvings)


def filtered_grid(picture: Picture, reduction: float) -> Grid:
    height, width = picture.shape
    reduction = max(reduction, min(1, math.sqrt(height * width / MAX_ENLARGED_PIXELS)))
    return max(1, int(height / reduction)), max(1, int(width / reduction))


def cell_grid(picture: Picture, reduction: float) -> Grid:
    height, width = filtered_grid(picture, reduction)
    return max(1, round(height / CELL)), max(1, round(width / CELL))


def filter_cells(picture: Picture, color_axes: Array, reduction: float) -> Cells:
    """The colors of the cells in which `energies` are measured."""
    return cells_of(picture, color_axes, cell_grid(picture, reduction))


def energies(
    picture: Picture,
    reduction: float,
    task: Task,
    wavelengths: Sequence[float] = WAVELENGTHS,
    summary: Callable[[Array], Array] | None = None,
) -> Array:
    """(h, w, wavelengths * angles): the mean amplitude of each filter's response in each cell.

    Or a summary of those, which may pool over `HALO` cells, and is made a band at a time.
    """
    pixels = picture.at(filtered_grid(picture, reduction))
    height, width = cell_grid(picture, reduction)
    halo, valid = HALO * (2 if summary else 1), picture.valid_on((height, width))
    rows, result = max(4 * halo, BAND_PIXELS // (width * CELL**2)), None
    # Whole cells, so that every band and every halving lines up with the grid. A few rows and
    # columns are dropped or repeated for that, since resampling would blur the picture.
    lines = _nearest(pixels.shape[0], height * CELL)
    columns = _nearest(pixels.shape[1], width * CELL)
    for top in range(0, height, rows):
        task.report(top / height, "Measuring texture")
        first, last = max(0, top - halo), top + rows + halo
        own = lines[first * CELL : last * CELL]
        plane = lightness(pixels.crop(slice(own[0], own[-1] + 1))).take(own - own[0], 0)
        planes = parallel_map(partial(_amplitudes, plane.take(columns, 1)), wavelengths)
        band = filled(np.concatenate(planes, axis=2), valid[first:last])
        band = summary(band) if summary else band
        if result is None:
            result = np.empty((height, width, band.shape[2]), band.dtype)
        result[top : top + rows] = band[top - first :][:rows]
    return np.asarray(result)


def textures(picture: Picture, reduction: float, waves: tuple[float, ...], task: Task) -> Array:
    """(h, w, 2 * waves): over the angles, the mean and the spread of each wave's log energy."""
    cells = math.prod(cell_grid(picture, reduction))

    def summary(amplitudes: Array) -> Array:
        energies = log_energies(amplitudes, POOLING).reshape(-1, len(ANGLES))
        share = np.full(len(ANGLES), 1 / len(ANGLES), np.float32)
        roughness = energies @ share
        grain = np.sqrt(np.maximum(energies**2 @ share - roughness**2, 0))
        planes = [m.reshape(*amplitudes.shape[:2], -1) for m in (roughness, grain)]
        return np.concatenate(
            planes, axis=2, dtype=np.float16 if cells > HALF_CELLS else np.float32
        )

    make = partial(energies, picture, reduction, task, waves, summary)
    return picture.memo(("textures", reduction, waves), make) if cells <= KEPT_TEXTURES else make()


def usual_energies(textures: Array) -> Array:
    table = as_table(textures)
    sample = table[even_sample(len(table), ENERGY_SAMPLE), : table.shape[1] // 2]
    return np.asarray(np.exp(np.median(sample, axis=0), dtype=np.float64))


def _nearest(size: int, wanted: int) -> Array:
    indices = np.arange(size, dtype=np.int32)[None]
    return np.asarray(cv2.resize(indices, (wanted, 1), interpolation=cv2.INTER_NEAREST_EXACT)[0])


def _amplitudes(plane: Array, wavelength: float) -> Array:
    """(h, w, angles): the mean amplitude in each cell, for the filters of one wavelength."""
    cells = (plane.shape[0] // CELL, plane.shape[1] // CELL)
    while wavelength > 6:  # a long wave is a short one in a halved picture
        plane, wavelength = cv2.pyrDown(plane), wavelength / 2
    detail = plane - blur(plane, ENVELOPE * wavelength)

    # A Gabor filter is a sum of separable ones, and two mirrored angles share all of them.
    def filtered(across: Array, down: Array) -> Array:
        return cv2.sepFilter2D(detail, -1, across, down, borderType=cv2.BORDER_REFLECT)

    def amplitude(real: Array, imaginary: Array) -> Array:
        return resize(magnitude(real, imaginary), cells)

    flat, (even, odd) = _waves(wavelength, 0)[0], _waves(wavelength, 1)
    found, upright = np.empty((*cells, len(ANGLES)), np.float32), len(ANGLES) // 2
    found[..., 0] = amplitude(filtered(even, flat), filtered(odd, flat))
    found[..., upright] = amplitude(filtered(flat, even), filtered(flat, odd))
    for index in range(1, upright):
        angle = math.radians(ANGLES[index])
        across, down = _waves(wavelength, math.cos(angle)), _waves(wavelength, math.sin(angle))
        cos_cos, cos_sin, sin_cos, sin_sin = (filtered(x, y) for x in across for y in down)
        found[..., index] = amplitude(cos_cos - sin_sin, sin_cos + cos_sin)
        found[..., -index] = amplitude(cos_cos + sin_sin, sin_cos - cos_sin)
    return found


@cache
def _waves(wavelength: float, share: float) -> tuple[Array, Array]:
    """A windowed cosine and sine, for the share of the wave that runs along one axis."""
    sigma = ENVELOPE * wavelength
    reach = round(2.5 * sigma)
    window = cv2.getGaussianKernel(2 * reach + 1, sigma).ravel()
    phases = 2 * np.pi * share / wavelength * np.arange(-reach, reach + 1)
    even, odd = (window * [np.cos(phases), np.sin(phases)]).astype(np.float32)
    return even, odd


def log_energies(amplitudes: Array, sigma: float) -> Array:
    """Pooled over about `sigma` cells. On a log scale, all textures vary about as much."""
    pooled = blur(amplitudes, sigma)
    leak = pooled @ np.full(pooled.shape[2], LEAK / pooled.shape[2], np.float32)
    return np.asarray(np.log(pooled + (leak[..., None] + np.float32(ENERGY_FLOOR))))
