"""The size, place, shape and mean stored value of objects, as columns of a table."""

from collections.abc import Iterator

import numpy as np

from gmmstudio.image.features.scale import names_of
from gmmstudio.image.io.raster import PixelSize, row_bands
from gmmstudio.image.io.source import ImageSource, read_errors
from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.objects.shapes import measure_shapes
from gmmstudio.image.options import ImageOptions
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

Columns = dict[str, Array]
"""By title, with NaN for an empty cell."""

SHAPE_WORDS = ("perimeter", "major axis", "minor axis", "circularity", "solidity")


def object_columns(
    objects: Objects,
    owners: Array,
    source: ImageSource,
    options: ImageOptions,
    task: Task,
    *,
    shapes: bool = True,
) -> Columns:
    """A row for each of `owners`. One through several slices has the shape of its largest section.

    Without `shapes`, which take most of the time, their cells are empty.
    """
    runs = objects.runs.of_owners(owners, len(objects))
    count, depth = len(owners), len(objects.pages)
    sums = np.zeros((4 + source.header.channels, count))
    largest, sections = np.zeros(count), np.zeros(count, np.int32)
    for z in np.unique(runs.z).tolist() if depth > 1 else [0]:
        task.report(0.5 * z / depth, "Measuring")
        own = sums_of(runs.on_slice(z), count, source, objects.pages[z])
        sections[own[0] > largest], largest = z, np.maximum(largest, own[0])
        sums += own
    size = source.pixel_size_under(options, objects.pages[0])
    columns = {"page": np.add(objects.pages, 1)[sections]} if source.pages > 1 else {}
    columns |= size_columns(sums, largest, source, size, depth)
    width, height, unit = (size.x, size.y, size.unit) if size else (1, 1, "px")
    perimeters, major, minor, solidities = np.full((4, count), np.nan)
    if shapes and count:
        flat, step = runs[runs.z == sections[runs.owner]], task.part(0.5, 1)
        perimeters, major, minor, solidities = measure_shapes(flat, count, width, height, step)
    return columns | {
        f"perimeter ({unit})": perimeters,
        f"major axis ({unit})": major,
        f"minor axis ({unit})": minor,
        "circularity": np.minimum(1, 4 * np.pi * largest * width * height / perimeters**2),
        "solidity": solidities,
    }


def sums_of(runs: Runs, count: int, source: ImageSource, page: int) -> Array:
    """(4 + channels, count): each owner's sums of 1, x, y, z and the channels, on one page."""
    sums = np.zeros((4 + source.header.channels, count))
    for band, terms in _terms(runs, source, page):
        for row, term in zip(sums, terms, strict=True):
            np.add.at(row, band.owner, term)
    return sums


def size_columns(
    sums: Array, flat_pixels: Array, source: ImageSource, size: PixelSize | None, depth: int
) -> Columns:
    """From `sums_of`. `flat_pixels` are those that count toward the area."""
    columns = {"pixels": (pixels := sums[0])}
    if size:
        columns[area_title(size)] = flat_pixels * size.x * size.y
    x, y, z, *means = sums[1:] / np.where(pixels > 0, pixels, np.nan)
    columns |= {"centroid x": x, "centroid y": y}
    columns |= zip(mean_titles(source), means, strict=True)
    if depth > 1:
        title, voxel = voxel_of(size)
        columns |= {"centroid z": z, title: pixels * voxel}
    return columns


def mean_titles(source: ImageSource) -> list[str]:
    names = names_of(source)
    return [
        f"mean {name} ({number})" if names.count(name) > 1 else f"mean {name}"
        for number, name in enumerate(names, 1)
    ]


def area_title(size: PixelSize) -> str:
    return f"area ({size.unit}²)"


def voxel_of(size: PixelSize | None) -> tuple[str, float]:
    """The title of a volume, and that of one voxel."""
    if size and size.z:
        return f"volume ({size.unit}³)", size.x * size.y * size.z
    return "volume (voxels)", 1.0


def density_unit(size: PixelSize | None, depth: int) -> tuple[str, float]:
    """The title of a density, and how much of its unit one pixel or voxel is."""
    if size is None or (depth > 1 and not size.z):
        return "objects per megavoxel" if depth > 1 else "objects per megapixel", 1e-6
    size = size.in_unit("mm") if size.unit == "µm" else size
    if depth > 1:
        return f"objects per {size.unit}³", voxel_of(size)[1]
    return f"objects per {size.unit}²", size.x * size.y


def stacked(tables: list[Columns]) -> Columns:
    """One under another. A table that lacks a column has empty cells there."""
    titles = dict.fromkeys(title for table in tables for title in table)
    return {
        title: np.concatenate([t.get(title, np.full(len(t["pixels"]), np.nan)) for t in tables])
        for title in titles
    }


def _terms(runs: Runs, source: ImageSource, page: int) -> Iterator[tuple[Runs, list[Array]]]:
    """A band at a time, each run's sums."""
    width = source.shape[1]
    for rows in row_bands(*source.shape):
        band = runs[slice(*runs.y.searchsorted(np.array([rows.start, rows.stop], np.int32)))]
        if len(band):
            stored = source.page(page).values
            bounds = (np.stack([band.start, band.stop]) + (band.y - rows.start) * width).T.ravel()
            values = stored[rows].reshape(-1, stored.shape[2])[: bounds[-1]]
            with read_errors(source.path):
                values = source.header.calibrated(values)
            sums = [np.add.reduceat(each, bounds[:-1], dtype=np.float64)[::2] for each in values.T]
            places = (1, (band.start + band.stop - 1) / 2, band.y, band.z)
            yield band, [*(band.lengths.astype(float) * place for place in places), *sums]
