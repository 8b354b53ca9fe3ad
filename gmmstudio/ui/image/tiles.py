"""Render the visible part of a picture at about the screen's resolution, off the GUI thread."""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage

from gmmstudio.image.assignment import ImageAssignment
from gmmstudio.image.features.picture import Grid, grid_for, raster_at
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.marks import Mark
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.results.cutout import cut_out_patch
from gmmstudio.image.results.display import contrast_of, stretching_levels
from gmmstudio.image.results.object_layer import REGION_OUTLINE, ObjectLayer, owners_in, rims_of
from gmmstudio.image.results.rendering import Look, plain_rgba, render
from gmmstudio.image.spatial.drawing import rasterize
from gmmstudio.model.classes import class_color, rgb_of
from gmmstudio.model.kind import Labelled
from gmmstudio.model.model import Class
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task
from gmmstudio.ui.image.canvas import Tile

OVERVIEW_PIXELS = 150_000
"""Of the tile that shows while a pan waits for its detail."""
PREVIEW_TILE_PIXELS = 1_000_000
LOWEST_LEVEL = -4
PAN_MARGIN = 0.15
"""Of the view's size, on each side."""
LEAST_RANGE = 0.15
"""Of the usual contrast, in a thumbnail: a blank frame's noise is not stretched to look full."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject:
    """All that a tile depends on, but for the part that it shows."""

    source: ImageSource
    page: int
    assignment: ImageAssignment | None
    classes: tuple[Class, ...]
    look: Look
    marks: tuple[Mark, ...]
    feature: Array | None
    """Bytes of any size, shown in place of the picture."""
    objects: ObjectLayer | None = None
    chosen_object: int | None = None

    @property
    def is_preview(self) -> bool:
        return self.assignment is not None and self.assignment.preview


@dataclass(frozen=True)
class DrawnTiles:
    subject: Subject
    level: int
    overview: Tile
    detail: Tile

    def shows(self, subject: Subject, area: QRectF, level: int) -> bool:
        return self.subject is subject and self.level == level and self.detail.area.contains(area)


def level_for(subject: Subject, area: QRectF, zoom: float) -> int:
    """How often the picture is halved for this many screen pixels to one of its own.

    Below 0 it is doubled, so that the outlines drawn on it stay thin.
    """
    level = max(LOWEST_LEVEL, math.floor(math.log2(1.2 / zoom)))
    if subject.is_preview:
        return max(level, _level_within(area, PREVIEW_TILE_PIXELS) or level)
    return level


def draw(
    subject: Subject, area: QRectF, level: int, known: DrawnTiles | None, task: Task
) -> DrawnTiles:
    if known and known.shows(subject, area, level):
        return known
    whole = QRectF(0, 0, *subject.source.shape[::-1])
    overview = detail = tile_of(subject, area, level, task)
    if not detail.area.contains(whole):
        if known and known.subject is subject:
            overview = known.overview
        else:
            overview = tile_of(subject, whole, _level_within(whole, OVERVIEW_PIXELS), task)
    return DrawnTiles(subject, level, overview, detail)


def tile_of(subject: Subject, area: QRectF, level: int, task: Task) -> Tile:
    height, width = subject.source.shape
    level, enlargement = max(0, level), 1 << max(0, -level - 1)
    grid = (max(1, height >> level), max(1, width >> level))

    def enlarged(cells: Array) -> Array:
        return cells.repeat(enlargement, 0).repeat(enlargement, 1) if enlargement > 1 else cells

    rows = _cells(area.top() / height, area.bottom() / height, grid[0])
    columns = _cells(area.left() / width, area.right() / width, grid[1])
    stored = raster_at(subject.source, subject.page, grid)[rows, columns]
    under = (
        None if subject.feature is None else _feature_patch(subject.feature, grid, rows, columns)
    )
    if subject.assignment is not None:
        page = subject.assignment.page(subject.page, task)
        pixels = page.picture.patch(rows, columns, grid)
        look = _drawn_look(subject, page.model.recipe.options)
        layer = subject.objects
        if layer and (
            look.view in ("picture", "cutout") or subject.page not in layer.objects.pages
        ):
            layer = None
        opacity = look.opacity if look.view in ("blend", "labels") else 0
        if layer and look.view in ("blend", "labels", "outlines"):  # the objects take their place
            look = replace(look, view="picture")
        if look.view == "cutout":
            rgba = cut_out_patch(page, pixels, task, look.selected)
        else:
            rgba = render(page, subject.classes, pixels, look, task, under)
        rgba = enlarged(rgba)
        if layer:
            owners = layer.owners_in(subject.page, pixels, (height, width), look.invisible)
            layer.draw(rgba, enlarged(owners), opacity, subject.chosen_object)
        if (within := subject.assignment.within) and subject.look.view != "cutout":
            regions = enlarged(owners_in(within.runs, pixels, (height, width)))
            rgba[rims_of(regions)] = REGION_OUTLINE
    else:
        contrast = contrast_of(subject.source).adjusted(subject.look.levels, subject.look.colors)
        rgba = enlarged(plain_rgba(stored, contrast, subject.look.channel))
    if subject.marks:
        corner, size = (rows.start, columns.start), stored.values.shape[:2]
        painted = rasterize(subject.marks, (height, width), grid, corner, size)
        _draw_strokes(rgba, enlarged(painted), subject)
    left, right = (edge * width / grid[1] for edge in (columns.start, columns.stop))
    top, bottom = (edge * height / grid[0] for edge in (rows.start, rows.stop))
    image = to_image(rgba).convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    return Tile(image, QRectF(left, top, right - left, bottom - top))


def thumbnail(
    source: ImageSource, labelled: Labelled[ImageSource, Any] | None, side: int, task: Task
) -> QImage:
    """The middle page, under its mask if it has one. A dim picture is brightened."""
    index, grid = source.pages // 2, grid_for(source.shape, side**2 // 2)
    levels = {} if source.header.is_rgb else stretching_levels(source, index)
    look = Look(
        levels={c: (low, max(high, low + LEAST_RANGE)) for c, (low, high) in levels.items()}
    )
    if labelled is None:
        contrast = contrast_of(source).adjusted(look.levels, look.colors)
        step = max(1, max(source.shape) // (4 * side))  # `raster_at` would keep every halving
        rgba = plain_rgba(source.page(index)[::step, ::step], contrast)
        return to_image(cv2.resize(rgba, grid[::-1], interpolation=cv2.INTER_AREA))
    page = labelled.assignment.page(index, task)
    page.labels(task)  # at full size, so that it shows what was exported
    return to_image(render(page, labelled.model.classes, page.picture.at(grid), look, task))


def to_image(rgba: Array) -> QImage:
    """Copied by NumPy, which unlike Qt lets the GUI thread run meanwhile."""
    image = QImage(rgba.shape[1], rgba.shape[0], QImage.Format.Format_RGBA8888)
    np.frombuffer(image.bits(), np.uint8).reshape(rgba.shape)[:] = rgba
    return image


def color_of(number: int, classes: tuple[Class, ...]) -> str:
    """Also for a class that is yet to be painted."""
    return next((c.color for c in classes if c.number == number), class_color(number - 1))


def _drawn_look(subject: Subject, options: ImageOptions) -> Look:
    """Hard labels stand in for a blend that would show removed specks, or slow a preview."""
    is_hard = options.min_area > 1 or (subject.is_preview and options.by != "color")
    blends = subject.look.view == "blend"
    return replace(subject.look, view="labels") if is_hard and blends else subject.look


def _level_within(area: QRectF, pixels: int) -> int:
    return math.ceil(math.log(max(1, area.width() * area.height() / pixels), 4))


def _cells(start: float, end: float, count: int) -> slice:
    margin = PAN_MARGIN * (end - start)
    first = min(max(0, math.floor((start - margin) * count)), count - 1)
    return slice(first, min(count, max(first + 1, math.ceil((end + margin) * count))))


def _feature_patch(feature: Array, grid: Grid, rows: slice, columns: slice) -> Array:
    for axis, cells in enumerate((rows, columns)):
        centers = 2 * np.arange(cells.start, cells.stop) + 1
        feature = feature.take(centers * feature.shape[axis] // (2 * grid[axis]), axis)
    return cv2.cvtColor(feature, cv2.COLOR_GRAY2RGBA)


def _draw_strokes(rgba: Array, painted: Array, subject: Subject) -> None:
    """In full color with a white rim, which shows on the class's own mask too."""
    inside = painted > 0
    rgba[cv2.dilate(inside.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)] = 255
    numbers, owners = np.unique(painted[inside], return_inverse=True)
    colors = [(*rgb_of(color_of(n, subject.classes)), 255) for n in numbers.tolist()]
    rgba[inside] = np.array(colors, np.uint8).reshape(-1, 4)[owners]
