"""The tables of an image: its classes with their objects, and its objects alone."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from gmmstudio.image.assignment import ImageAssignment
from gmmstudio.image.census import Census
from gmmstudio.image.io.axes import frame_of
from gmmstudio.image.objects.measures import (
    Columns,
    density_unit,
    size_columns,
    stacked,
    sums_of,
)
from gmmstudio.image.recipe import ImageModel
from gmmstudio.image.within import Within
from gmmstudio.support.arrays import Array
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task

WHOLE_CLASS = 0
_WHOLE_NUMBERS = ("page", "time", "class", "object", "objects", "pixels", "id")
_LEADING = ("page", "class", "name", "object", "objects", "pixels")
_BATCH_ROWS = 10_000
MEASURING_SHARE = 0.7  # of an export's time


@dataclass(frozen=True, eq=False)
class Measurements:
    columns: Columns
    names: Mapping[str, Mapping[float, str]]
    """For the columns whose numbers stand for words."""

    def __len__(self) -> int:
        return len(self.columns["pixels"])

    def cells(self, title: str, rows: slice) -> list[object]:
        values, words = self.columns[title][rows].tolist(), self.names.get(title, {})
        plain = int if title in _WHOLE_NUMBERS else float
        return [None if math.isnan(v) else words[v] if v in words else plain(v) for v in values]

    def rows(self, task: Task) -> Iterator[tuple[object, ...]]:
        for first in range(0, len(self), _BATCH_ROWS):
            task.report(first / len(self), "Writing the measurements")
            batch = slice(first, first + _BATCH_ROWS)
            yield from zip(*(self.cells(title, batch) for title in self.columns), strict=True)


def measurements_table(model: ImageModel, assignment: ImageAssignment, task: Task) -> Spreadsheet:
    """A row for each class on each page and in each region, and then one for each piece."""
    measuring, writing = task.divided(MEASURING_SHARE)
    volumes = list(assignment.each_volume(measure, measuring))
    columns = _with_running_ids([volume.columns for volume in volumes])
    order = np.argsort(columns["object"] != WHOLE_CLASS, kind="stable")
    columns = {title: values[order] for title, values in columns.items()}
    table = Measurements(columns, names_in(model, assignment.within))
    return Spreadsheet(list(columns), table.rows(writing))


def objects_table(model: ImageModel, assignment: ImageAssignment, task: Task) -> Spreadsheet:
    """A row for each object, with no totals and no background."""

    def rows_of(census: Census, task: Task) -> Columns:
        owners = census.owners
        labels = {"id": census.objects.ids[owners], "class": census.objects.classes[owners]}
        return _groups(census, owners, task) | labels | census.columns(owners, task)

    measuring, writing = task.divided(MEASURING_SHARE)
    columns = _with_running_ids(list(assignment.each_volume(rows_of, measuring)))
    names = names_in(model, assignment.within)
    table = Measurements(columns, {**names, "class": names["name"]})
    rows = ((assignment.source.path.name, *row) for row in table.rows(writing))
    return Spreadsheet(["file", *columns], rows)


def names_in(model: ImageModel, within: Within | None) -> dict[str, Mapping[float, str]]:
    kinds = model.labeler.kinds
    return {
        "name": {each.number: each.name for each in model.classes},
        "object": {WHOLE_CLASS: "all"},
        "kind": {0: "", **{each.number: each.name for each in (kinds.classes if kinds else ())}},
        "region": dict(enumerate(within.names if within else ())),
    }


def measure(census: Census, task: Task, *, background: bool = True) -> Measurements:
    """One volume: the rows of its classes, and then those of its objects.

    With `background`, the background's pieces have rows too.
    """
    objects = census.objects
    owners = np.flatnonzero(objects.is_counted) if background else census.owners
    of_objects, of_classes = task.divided(MEASURING_SHARE)
    classes, pieces = objects.classes[owners], census.columns(owners, of_objects)
    order = np.argsort(classes, kind="stable")
    ranks = np.empty(len(owners), np.int64)
    ranks[order] = np.arange(1, len(owners) + 1) - np.searchsorted(classes[order], classes[order])
    pieces |= {"class": classes, "name": classes, "object": ranks, "objects": np.ones_like(ranks)}
    pieces |= {"id": np.where(objects.ids > 0, objects.ids, np.nan)[owners]}
    pieces |= _groups(census, owners, task)
    wholes = _class_rows(census, pieces, of_classes)
    pieces["share"] = pieces["pixels"] / max(1, wholes["pixels"].sum())
    columns = stacked([pieces, wholes])
    titles = [t for t in _LEADING if t in columns] + [t for t in columns if t.startswith("area")]
    order = np.roll(np.arange(len(columns["pixels"])), len(wholes["pixels"]))
    return Measurements({t: columns[t][order] for t in (*titles, "share", *columns)}, {})


def _groups(census: Census, owners: Array, task: Task) -> Columns:
    """The time, region and kind, for an image that has such."""
    columns = {}
    if (frame := frame_of(census.source.header, census.objects.pages[0])) is not None:
        columns["time"] = np.full(len(owners), frame)
    if census.within is not None:
        columns["region"] = census.regions[owners]
    if census.model.labeler.kinds is not None:
        columns["kind"] = census.kinds(task.quiet())[owners]
    return columns


def _class_rows(census: Census, pieces: Columns, task: Task) -> Columns:
    """By page, region and class."""
    objects, source, within, model = census.objects, census.source, census.within, census.model
    numbers = np.array([each.number for each in model.classes])
    if model.recipe.options.by == "regions" and len(objects):
        numbers = numbers[np.isin(numbers, objects.classes)]  # an absent one is no measurement of 0
    shape = (len(objects.pages), len(within.names) if within else 1, len(numbers))
    slices = []
    for index, page in enumerate(task.tracked(objects.pages, "Measuring")):
        runs = objects.runs.on_slice(index)
        runs, places = within.divide(runs) if within else (runs, 0)
        groups = places * len(numbers) + np.searchsorted(numbers, objects.classes)[runs.owner]
        slices.append(sums_of(runs.owned_by(groups), math.prod(shape[1:]), source, page))
    sums, (z, region, place) = np.hstack(slices), np.indices(shape).reshape(3, -1)
    size = source.pixel_size_under(model.recipe.options, objects.pages[0])
    columns = size_columns(sums, sums[0], source, size, shape[0])
    zeros = np.zeros(len(pieces["class"]), np.int64)
    own_z = np.searchsorted(objects.pages, pieces["page"] - 1) if "page" in pieces else zeros
    own = own_z, pieces.get("region", zeros), np.searchsorted(numbers, pieces["class"])
    found = np.bincount(np.ravel_multi_index(own, shape), minlength=len(z))
    extents = sums[0].reshape(shape).sum(axis=2).repeat(len(numbers)).clip(1)
    columns |= {"class": numbers[place], "name": numbers[place], "objects": found}
    columns |= {"object": np.full(len(z), WHOLE_CLASS), "share": sums[0] / extents}
    if "page" in pieces:
        columns["page"] = np.add(objects.pages, 1)[z]
    if (frame := frame_of(source.header, objects.pages[0])) is not None:
        columns["time"] = np.full(len(z), frame)
    if within is not None:
        title, unit = density_unit(size, shape[0])
        counts = np.where(numbers[place] == objects.background, np.nan, found)
        columns |= {"region": region, title: counts / (extents * unit)}
    return columns


def _with_running_ids(volumes: list[Columns]) -> Columns:
    """Each volume's numbers go on from the last one's, so that none looks tracked through time."""
    last = 0
    for columns in volumes:
        columns["id"], last = columns["id"] + last, last + int(np.count_nonzero(columns["id"] > 0))
    return stacked(volumes)
