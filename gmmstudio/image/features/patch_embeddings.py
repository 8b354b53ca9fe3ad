"""Learned features: what DINOv2 makes of each patch of a picture."""

from collections.abc import Sequence
from contextlib import suppress
from threading import Lock

import cv2
import numpy as np

from gmmstudio.encoders import dinov2, weights
from gmmstudio.image.features.colors import Roughness
from gmmstudio.image.features.extractor import ImageExtractor
from gmmstudio.image.features.picture import Picture, in_turn
from gmmstudio.image.features.scale import SPAN
from gmmstudio.image.features.working_grid import (
    as_table,
    cells_of,
    learn_color_axes,
    lightness,
    scatter,
)
from gmmstudio.image.recipe import LearnedRecipe, PatchRecipe, Recipe, RoughnessRecipe, check_array
from gmmstudio.image.spatial.smoothing import EdgeSmoother, filled, lengths, resize
from gmmstudio.support.arrays import Array, Floats, principal_axes
from gmmstudio.support.errors import Cancelled
from gmmstudio.support.task import Task

PATCHES = 1200
"""In a picture of any size: about the number on which the network's training ended."""
COMPONENTS = 8
GAIN = 1.5
"""The weight of the patches' unit vectors, beside colors in which 20 steps of L count as 1."""
SIGMAS = (4.0, 20.0)
"""The reach of the edge-aware filter that enlarges the patches: in cells, and in color."""
PATCH_COMPONENTS = 64
"""Enough to hold an object of a few patches."""
CHROMA_WEIGHT, PATCH_FLOOR = 1.5, 1e-3


class Learned(ImageExtractor[LearnedRecipe]):
    """On the working grid: color and roughness, then the patches' principal components."""

    def learn(self, signals: Sequence[Picture], start: Recipe, task: Task) -> LearnedRecipe:
        tables = []
        for picture, part in in_turn(signals, task):
            patches = patches_of(picture, part)
            valid = picture.valid_on(patches.shape[:2])
            tables.append(patches[valid] if valid.any() else as_table(patches))
        table = np.concatenate(tables)
        center = table.mean(axis=0, dtype=np.float64)
        return start.extended(
            LearnedRecipe,
            color_axes=Roughness().learn(signals, start, task).color_axes,
            weights=weights.DINOV2.identity,
            center=center,
            axes=GAIN * principal_axes(scatter(table - center))[1][:, :COMPONENTS],
        )

    def points(self, signal: Picture, recipe: LearnedRecipe, task: Task) -> Array:
        def make() -> Array:
            cells, (spatial, tonal) = cells_of(signal, recipe.color_axes), SIGMAS
            coarse = (patches_of(signal, task) - recipe.center) @ recipe.axes
            planes = resize(coarse.astype(np.float32), cells.shape).transpose(2, 0, 1)
            sharp = EdgeSmoother(cells.colors, spatial * cells.zoom, tonal)(planes)
            return np.dstack([Roughness().points(signal, _classic(recipe), task), *sharp])

        return signal.memo(("learned", recipe.key), make)

    def names(self, recipe: LearnedRecipe) -> tuple[str, ...]:
        learned = (f"learned {index + 1}" for index in range(COMPONENTS))
        return (*Roughness().names(_classic(recipe)), *learned)

    def variance_floor(self, recipe: LearnedRecipe) -> Floats:
        return np.full(len(self.names(recipe)), Roughness.VARIANCE_FLOOR)

    def validate(self, recipe: LearnedRecipe) -> None:
        check_array("learned centers", recipe.center, (weights.DINOV2.width,))
        check_array("learned axes", recipe.axes, (weights.DINOV2.width, COMPONENTS))


class PatchComponents(ImageExtractor[PatchRecipe]):
    """Principal components that are not centered, so that a product is still a cosine."""

    def learn(self, signals: Sequence[Picture], start: Recipe, task: Task) -> PatchRecipe:
        def make() -> Array:
            tables = (as_table(patches_of(p, part)) for p, part in in_turn(signals, task))
            return principal_axes(np.sum([*map(scatter, tables)], axis=0))[1][:, :PATCH_COMPONENTS]

        return start.extended(
            PatchRecipe,
            color_axes=learn_color_axes(signals, CHROMA_WEIGHT),
            weights=weights.DINOV2.identity,
            axes=signals[0].memo("patch axes", make) if len(signals) == 1 else make(),
        )

    def points(self, signal: Picture, recipe: PatchRecipe, task: Task) -> Array:
        def make() -> Array:
            return np.asarray(patches_of(signal, task) @ recipe.axes.astype(np.float32))

        return signal.memo(("patch components", recipe.key), make)

    def names(self, recipe: PatchRecipe) -> tuple[str, ...]:
        return tuple(f"learned {index + 1}" for index in range(PATCH_COMPONENTS))

    def variance_floor(self, recipe: PatchRecipe) -> Floats:
        return np.full(PATCH_COMPONENTS, PATCH_FLOOR)

    def validate(self, recipe: PatchRecipe) -> None:
        check_array("learned axes", recipe.axes, (weights.DINOV2.width, PATCH_COMPONENTS))


def _classic(recipe: LearnedRecipe) -> RoughnessRecipe:
    return recipe.extended(RoughnessRecipe, color_axes=recipe.color_axes)


def patches_of(picture: Picture, task: Task) -> Array:
    """(rows, columns, width) unit vectors, on a grid that covers the picture edge to edge.

    A picture is encoded once: a second thread waits for the first.
    """

    def report(fraction: float, message: str) -> None:
        # A click cancels the fit before it, and its own fit needs the same patches.
        with suppress(Cancelled):
            task.report(fraction, message)

    def encode() -> Array:
        task.check()
        vectors = dinov2.pretrained().encode(_as_photo(picture), Task(report))
        return np.asarray(vectors / lengths(vectors)[..., None])

    with picture.memo("encoding", Lock):
        return picture.memo("patches", encode)


def _as_photo(picture: Picture) -> Array:
    """sRGB from 0 to 1, in whole patches. Channels that are not colors are seen as one gray."""
    height, width = picture.shape
    rows = int(np.clip(round(np.sqrt(PATCHES * height / width)), 1, PATCHES))
    columns = int(np.clip(round(np.sqrt(PATCHES * width / height)), 1, PATCHES))
    size = (rows * dinov2.PATCH, columns * dinov2.PATCH)
    pixels = picture.at((min(size[0], height), min(size[1], width)))
    if picture.scale.lab:
        rgb = cv2.cvtColor(filled(pixels.values, pixels.valid), cv2.COLOR_Lab2RGB)
    else:
        rgb = np.dstack([lightness(pixels) / SPAN] * 3)
    return np.asarray(cv2.resize(rgb, size[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1))
