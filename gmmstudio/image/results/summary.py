"""An image's rows in the summary of a batch: one, or one for each frame."""

from collections import Counter

import numpy as np

from gmmstudio.image.assignment import ImageAssignment, PageAssignment
from gmmstudio.image.census import Census
from gmmstudio.image.io.axes import frame_of, volumes_of
from gmmstudio.image.io.source import axes_question
from gmmstudio.image.objects.measures import area_title, density_unit, voxel_of
from gmmstudio.image.objects.pieces import count_by_number, count_pieces_of
from gmmstudio.image.recipe import ImageModel, background_of
from gmmstudio.support.arrays import Array
from gmmstudio.support.notices import tell
from gmmstudio.support.task import Task

Cells = dict[str, float]


def summary_rows(
    model: ImageModel, assignment: ImageAssignment, task: Task, *, pooled: bool
) -> list[Cells]:
    """Classes that are not `pooled` mean nothing in another file."""
    source, options = assignment.source, model.recipe.options
    highest, volumes = max(c.number for c in model.classes), volumes_of(source.header)
    if question := axes_question(source):
        tell(f"Its objects are not counted, since it {question.cause}")

    def by_class(pages: list[int], pixels: Array, objects: Array, background: int) -> Cells:
        """Cells that add up over volumes."""
        size, cells = source.pixel_size_under(options, pages[0]), {}
        for each in model.classes:
            title, own = f"{each.number} {each.name}", float(pixels[each.number])
            cells[f"{title}: share"] = cells[f"{title}: pixels"] = own
            if size:
                cells[f"{title}: {area_title(size)}"] = own * size.x * size.y
            if size and size.z and len(pages) > 1:
                cells[f"{title}: {voxel_of(size)[0]}"] = own * voxel_of(size)[1]
            cells[f"{title}: objects"] = float(objects[each.number])
        return cells | {"objects": float(objects.sum() - (objects[background] if pooled else 0))}

    def from_labels(page: PageAssignment, task: Task) -> Cells:
        labels = page.labels(task)
        pixels, pieces = count_by_number(labels, highest), np.zeros(highest + 1, np.int64)
        for number in [] if question else np.flatnonzero(pixels[1:]) + 1:
            pieces[number] = count_pieces_of(labels, int(number), task)
        return by_class([page.picture.page], pixels, pieces, background_of(model) or 0)

    def from_census(census: Census, task: Task) -> Cells:
        objects = census.objects
        found = np.bincount(objects.classes, objects.is_counted, highest + 1)
        cells = by_class(objects.pages, census.class_pixels(highest), found, objects.background)
        return cells | _by_kind_and_region(census, task)

    if question or (assignment.counts_pieces and (background_of(model) or not pooled)):
        parts = assignment.each_page(from_labels, task)  # quicker, and needs no runs
    else:
        parts = assignment.each_volume(from_census, task)
    frames: dict[int | None, Counter[str]] = {}
    for pages, cells in zip(
        [[p] for p in range(source.pages)] if question else volumes, parts, strict=True
    ):
        frames.setdefault(frame_of(source.header, pages[0]), Counter()).update(cells)
    rows = []
    for frame, sums in frames.items():
        row = _with_ratios(dict(sums), model, assignment, len(volumes[0]))
        if not pooled:
            present = (row[f"{each.number} {each.name}: pixels"] > 0 for each in model.classes)
            row = {"regions": sum(present), "objects": row["objects"]}
        row = {t: cell for t, cell in row.items() if not (question and t.endswith("objects"))}
        rows.append(row if frame is None else {"time": frame, **row})
    return rows


def _by_kind_and_region(census: Census, task: Task) -> Cells:
    kinds, within, cells = census.model.labeler.kinds, census.within, {}
    numbers, places = census.kinds(task)[census.owners], census.regions[census.owners]
    for each in kinds.classes if kinds else ():
        cells[f"{each.name}: objects"] = float((numbers == each.number).sum())
    if within is not None:
        for place, (name, area) in enumerate(zip(within.names, within.areas, strict=True)):
            cells[f"in {name}: pixels"] = area * len(census.objects.pages)
            cells[f"in {name}: objects"] = float((is_inside := places == place).sum())
            for each in kinds.classes if kinds else ():
                count = (numbers[is_inside] == each.number).sum()
                cells[f"in {name}, {each.name}: objects"] = float(count)
    return cells


def _with_ratios(sums: Cells, model: ImageModel, assignment: ImageAssignment, depth: int) -> Cells:
    shares = [f"{each.number} {each.name}: share" for each in model.classes]
    whole, kinds = max(1.0, sum(sums[title] for title in shares)), model.labeler.kinds
    sums |= {title: sums[title] / whole for title in shares}
    for each in kinds.classes if kinds else ():
        if sums["objects"]:
            sums[f"{each.name}: share of objects"] = sums[f"{each.name}: objects"] / sums["objects"]
    title, unit = density_unit(assignment.source.pixel_size_under(model.recipe.options), depth)
    for name in assignment.within.names if assignment.within else ():
        if extent := sums.get(f"in {name}: pixels", 0) * unit:
            sums[f"in {name}: {title}"] = sums[f"in {name}: objects"] / extent
    return sums
