"""Draw objects over a picture: each in its own color or its kind's, with a thin outline."""

from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from gmmstudio.image.census import Census
from gmmstudio.image.features.picture import Pixels
from gmmstudio.image.numerics import BYTE_MAX
from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.objects.runs import Runs, paint_runs
from gmmstudio.image.objects.shades import SHADES
from gmmstudio.image.results.display import YELLOW
from gmmstudio.image.results.rendering import palette_of
from gmmstudio.model.classes import rgb_of
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

CHOSEN_OUTLINE = (*rgb_of(YELLOW), BYTE_MAX)
REGION_OUTLINE = (BYTE_MAX,) * 4
_SHADES = np.array([rgb_of(color) for color in SHADES])


@dataclass(frozen=True, eq=False)
class ObjectLayer:
    objects: Objects
    fills: Array
    outlines: Array
    """Each is (objects, 3) bytes."""

    @classmethod
    def of(cls, census: Census, task: Task) -> "ObjectLayer":
        objects, kinds = census.objects, census.model.labeler.kinds
        if kinds is not None:
            colors = palette_of(kinds.classes)[census.kinds(task)]
            paler = colors // 2 + BYTE_MAX // 2  # to show against the fill
            return cls(objects, colors, paler)
        shades = _SHADES[census.shades()]
        if len(np.unique(objects.classes[census.owners])) > 1:
            return cls(objects, palette_of(census.model.classes)[objects.classes], shades)
        return cls(objects, shades, shades)

    @classmethod
    def so_far(cls, objects: Objects) -> "ObjectLayer":
        shades = _SHADES[np.arange(len(objects)) % len(SHADES)]
        return cls(objects, shades, shades)

    def owners_in(
        self, page: int, pixels: Pixels, shape: tuple[int, int], invisible: Collection[int]
    ) -> Array:
        """For each cell, its object's place plus 1, or 0."""
        objects = self.objects
        runs = objects.runs.on_slice(objects.pages.index(page))
        is_drawn = (objects.ids > 0) & ~np.isin(objects.classes, list(invisible))
        return owners_in(runs[is_drawn[runs.owner]], pixels, shape)

    def numbered_centers(self, page: int) -> Array:
        """(n, 3): the x, y and number of each object on this page."""
        objects = self.objects
        runs = objects.runs.on_slice(objects.pages.index(page))
        present = np.unique(runs.owner[objects.ids[runs.owner] > 0])
        return np.column_stack(
            [runs.centers(len(objects))[present, :0:-1] + 0.5, objects.ids[present]]
        )

    def draw(self, rgba: Array, owners: Array, opacity: float, chosen: int | None) -> None:
        fills, outlines = (
            cv2.cvtColor(np.vstack([colors[:1], colors])[None], cv2.COLOR_RGB2RGBA)
            .view(np.uint32)
            .ravel()
            for colors in (self.fills, self.outlines)
        )
        colors = fills.take(owners).view(np.uint8).reshape(rgba.shape)
        # As under a mask, the picture's own hue fades sooner than its detail.
        gray = cv2.cvtColor(cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY), cv2.COLOR_GRAY2RGBA)
        faded = cv2.addWeighted(gray, opacity, rgba, 1 - opacity, 0)
        mixed = cv2.addWeighted(colors, opacity, faded, 1 - opacity, 0)
        cv2.copyTo(mixed, (owners > 0).view(np.uint8), rgba)
        rim = np.flatnonzero(rims_of(owners))
        rgba.view(np.uint32).ravel()[rim] = outlines.take(owners.take(rim))
        if chosen is not None:
            inside = (owners == chosen + 1).view(np.uint8)
            rgba[cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0] = CHOSEN_OUTLINE


def owners_in(runs: Runs, pixels: Pixels, shape: tuple[int, int]) -> Array:
    owners = np.zeros(pixels.shape, np.uint32)
    table = runs.owned_by(runs.owner + 1).table
    paint_runs(owners, table, np.array([shape, pixels.grid, (pixels.top, pixels.left)], np.int64))
    return owners


def rims_of(owners: Array) -> Array:
    """The cells of each owner that have another beside them."""
    rims = np.zeros(owners.shape, bool)
    for one, other in (np.s_[1:, :], np.s_[:-1, :]), (np.s_[:, 1:], np.s_[:, :-1]):
        differs = owners[one] != owners[other]
        rims[one] |= differs
        rims[other] |= differs
    return np.asarray(rims & (owners > 0))
