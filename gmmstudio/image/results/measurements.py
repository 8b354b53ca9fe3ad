"""The size, place, shape and mean stored value of each class and of each object."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gmmstudio.image.assignment import ImageAssignment, PageAssignment, volumes_of
from gmmstudio.image.features.scale import names_of
from gmmstudio.image.io.raster import PixelSize, row_bands
from gmmstudio.image.io.source import ImageSource, read_errors
from gmmstudio.image.marks import FIRST_OBJECT
from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.objects.pieces import count_by_number, count_pieces_of
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.objects.shapes import measure_shapes
from gmmstudio.image.recipe import ImageModel
from gmmstudio.support.arrays import Array
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task

Columns = dict[str, Array]
WHOLE_CLASS = 0
_WHOLE_NUMBERS = ("page", "class", "object", "objects", "pixels", "id")


@dataclass(frozen=True, eq=False)
class Measurements:
    """A row for each class on each page, and then one for each object that is counted."""

    names: dict[int, str]
    columns: Columns
    """By title, with NaN for an empty cell. The names' column holds class numbers."""

    def __len__(self) -> int:
        return len(self.columns["class"])

    def cell(self, row: int, title: str) -> object:
        value = self.columns[title].item(row)
        if title == "name":
            return self.names[value]
        if title == "object" and value == WHOLE_CLASS:
            return "all"
        return None if math.isnan(value) else int(value) if title in _WHOLE_NUMBERS else value

    def table(self, task: Task) -> Spreadsheet:
        def rows() -> Iterator[list[object]]:
            for index in range(len(self)):
                if index % 10_000 == 0:
                    task.report(index / len(self), "Writing the measurements")
                yield [self.cell(index, title) for title in self.columns]

        return Spreadsheet(list(self.columns), rows())


def measure_all(model: ImageModel, assignment: ImageAssignment, task: Task) -> Measurements:
    volumes = list(assignment.each_volume(partial(measure, model, assignment.source), task))
    last = 0
    for ids in (volume.columns["id"] for volume in volumes):
        ids += last
        last += int(np.count_nonzero(ids > 0))
    columns = _stacked([volume.columns for volume in volumes])
    if len(volumes) > 1:
        order = np.argsort(columns["object"] != WHOLE_CLASS, kind="stable")
        columns = {title: values[order] for title, values in columns.items()}
    return Measurements(volumes[0].names, columns)


def measure(
    model: ImageModel, source: ImageSource, objects: Objects, task: Task, *, shapes: bool = True
) -> Measurements:
    """One volume. An object through several slices has the page and the shape of its largest.

    `shapes` take most of the time. Without them, their cells are empty.
    """
    count, depth, runs = len(objects), len(objects.pages), objects.runs
    numbers = np.array([each.number for each in model.classes])
    if model.recipe.options.by == "regions" and count:  # an absent region is no measurement of 0
        numbers = numbers[np.isin(numbers, objects.classes)]
    places = np.zeros(numbers.max() + 1, np.int32)
    places[numbers] = np.arange(len(numbers))
    by_class = np.zeros((4 + source.header.channels, depth, len(numbers)))
    by_object = np.zeros((len(by_class), count))
    largest, sections = np.zeros(count), np.zeros(count, np.int32)
    for z, page in enumerate(objects.pages):
        task.report(0.5 * z / depth, "Measuring")
        own = runs.on_slice(z)
        for batch, terms in _terms(own, source, page):
            for row, term in enumerate(terms):
                np.add.at(by_object[row], batch.owner, term)
                np.add.at(by_class[row, z], places[objects.classes[batch.owner]], term)
        pixels = own.total(own.lengths, count)
        sections[pixels > largest], largest = z, np.maximum(largest, pixels)
        if depth > 1:
            source.forget([page])

    counted = np.flatnonzero(objects.is_counted)
    classes, sections_of = objects.classes[counted], sections[counted]
    found = np.bincount(sections_of * len(numbers) + places[classes], None, by_class[0].size)
    pixels, *sums = np.concatenate([by_class.reshape(len(by_class), -1), by_object[:, counted]], 1)
    wholes = by_class[0].sum(axis=1).repeat(len(numbers))
    x, y, z, *means = np.divide(sums, np.where(pixels > 0, pixels, np.nan))
    size = source.pixel_size_under(model.recipe.options, objects.pages[0])
    pages = np.add(objects.pages, 1)

    columns: Columns = {}
    if source.pages > 1:
        columns["page"] = np.append(pages.repeat(len(numbers)), pages[sections_of])
    columns["class"] = columns["name"] = np.append(np.tile(numbers, depth), classes)
    ranks = np.arange(1, len(classes) + 1) - np.searchsorted(classes, classes)
    columns["object"] = np.append(np.full(len(found), WHOLE_CLASS), ranks)
    columns["objects"] = np.append(found, np.ones_like(classes))
    columns["pixels"] = pixels
    if size:
        areas = np.append(by_class[0], largest[counted])
        columns[_area_title(size)] = areas * size.x * size.y
    columns["share"] = pixels / np.append(wholes, np.full(len(classes), by_class[0].sum())).clip(1)
    columns |= {"centroid x": x, "centroid y": y}
    names = names_of(source)
    for number, (name, mean) in enumerate(zip(names, means, strict=True), 1):
        columns[f"mean {name} ({number})" if names.count(name) > 1 else f"mean {name}"] = mean
    if depth > 1:
        title, voxel = _voxel(size)
        columns |= {"centroid z": z, title: pixels * voxel}
        runs = runs[runs.z == sections[runs.owner]]
    width, height, unit = (size.x, size.y, size.unit) if size else (1, 1, "px")
    perimeters, major, minor, solidities = np.full((4, count), np.nan)
    if shapes:
        step = task.part(0.5, 1)
        perimeters, major, minor, solidities = measure_shapes(runs, count, width, height, step)
    for title, values in {
        f"perimeter ({unit})": perimeters,
        f"major axis ({unit})": major,
        f"minor axis ({unit})": minor,
        "circularity": np.minimum(1, 4 * np.pi * largest * width * height / perimeters**2),
        "solidity": solidities,
        "id": np.where(objects.ids > 0, objects.ids, np.nan),
    }.items():
        columns[title] = np.append(np.full(len(found), np.nan), values[counted])
    return Measurements({each.number: each.name for each in model.classes}, columns)


def summary_cells(
    model: ImageModel, assignment: ImageAssignment, task: Task, *, pooled: bool
) -> dict[str, float]:
    """One file's row in a batch. Classes that are not `pooled` mean nothing in another file."""
    source, options = assignment.source, model.recipe.options
    highest, volumes = max(c.number for c in model.classes), volumes_of(source)

    def count_pieces(page: PageAssignment, task: Task) -> Array:
        labels = page.labels(task)
        counts = np.stack([count_by_number(labels, highest), np.zeros(highest + 1, np.int64)])
        for number in np.flatnonzero(counts[0, 1:]) + 1:
            counts[1, number] = count_pieces_of(labels, int(number), task)
        return counts

    def count_objects(objects: Objects, task: Task) -> Array:
        sizes = objects.runs.total(objects.runs.lengths, len(objects))
        by_class = (
            np.bincount(objects.classes, w, highest + 1) for w in (sizes, objects.is_counted)
        )
        return np.array(list(by_class), np.int64)

    if options.split_touching or options.exclude_border or len(volumes) < source.pages:
        counts = np.array(list(assignment.each_volume(count_objects, task)))
    else:  # each piece is an object, and counting them needs no runs
        counts = np.array(list(assignment.each_page(count_pieces, task)))
    pixels, objects = counts.sum(axis=0).tolist()
    if not pooled:
        return {"regions": sum(map(bool, pixels[1:])), "objects": sum(objects)}
    factors: dict[str, list[float]] = {}
    for index, pages in enumerate(volumes):
        if size := source.pixel_size_under(options, pages[0]):
            extents = [(_area_title(size), size.x * size.y)]
            if len(pages) > 1 and size.z:
                extents.append(_voxel(size))
            for title, extent in extents:
                factors.setdefault(title, [math.nan] * len(volumes))[index] = extent
    cells = {}
    for each in model.classes:
        title, own = f"{each.number} {each.name}", pixels[each.number]
        cells[f"{title}: share"] = own / max(1, sum(pixels[1:]))
        cells[f"{title}: pixels"] = own
        for name, factor in factors.items():
            cells[f"{title}: {name}"] = float(counts[:, 0, each.number] @ factor)
        cells[f"{title}: objects"] = objects[each.number]
    if options.by == "strokes":
        cells["objects"] = sum(objects[FIRST_OBJECT:])
    return cells


def _area_title(size: PixelSize) -> str:
    return f"area ({size.unit}²)"


def _voxel(size: PixelSize | None) -> tuple[str, float]:
    """The title of a volume, and that of one voxel."""
    if size and size.z:
        return f"volume ({size.unit}³)", size.x * size.y * size.z
    return "volume (voxels)", 1.0


def _terms(runs: Runs, source: ImageSource, page: int) -> Iterator[tuple[Runs, list[Array]]]:
    """A band at a time, each run's sums of 1, x, y, z and each channel's values."""
    stored, width = source.page(page).values, source.shape[1]
    for rows in row_bands(*source.shape):
        band = runs[slice(*runs.y.searchsorted(np.array([rows.start, rows.stop], np.int32)))]
        if len(band):
            bounds = (np.stack([band.start, band.stop]) + (band.y - rows.start) * width).T.ravel()
            values = stored[rows].reshape(-1, stored.shape[2])[: bounds[-1]]
            with read_errors(source.path):
                values = source.header.calibrated(values)
            sums = np.add.reduceat(values, bounds[:-1], dtype=np.float64)[::2]
            places = (1, (band.start + band.stop - 1) / 2, band.y, band.z)
            yield band, [*(band.lengths.astype(float) * place for place in places), *sums.T]


def _stacked(tables: list[Columns]) -> Columns:
    """A series without a pixel size has other columns than one with."""
    if len(tables) == 1:
        return tables[0]
    return {
        title: np.concatenate([t.get(title, np.full(len(t["id"]), np.nan)) for t in tables])
        for title in dict.fromkeys(title for table in tables for title in table)
    }
