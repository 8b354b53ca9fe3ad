"""Learned features: what DINOv2 makes of each patch of a picture."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from hashlib import sha256
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache, cached

from gmmstudio.encoders import dinov2, weights
from gmmstudio.image.features.colors import Roughness
from gmmstudio.image.features.extractor import ImageExtractor
from gmmstudio.image.features.picture import Picture, in_turn
from gmmstudio.image.features.scale import SPAN, learn_scale
from gmmstudio.image.features.working_grid import as_table, cells_of, lightness, scatter
from gmmstudio.image.io.source import Value
from gmmstudio.image.options import MAX_PIXELS, ImageOptions
from gmmstudio.image.recipe import (
    LearnedRecipe,
    PatchEmbedding,
    Recipe,
    RoughnessRecipe,
    check_array,
)
from gmmstudio.image.spatial.smoothing import EdgeSmoother, filled, lengths, resize
from gmmstudio.support.arrays import Array, Floats, even_sample, principal_axes
from gmmstudio.support.errors import Cancelled, InputError
from gmmstudio.support.task import UNWATCHED, Task

PATCHES = 1200
"""In a picture of any size: about the number on which the network's training ended."""
COMPONENTS = 8
GAIN = 1.5
"""The weight of the patches' unit vectors, beside colors in which 20 steps of L count as 1."""
SIGMAS = (4.0, 20.0)
"""The reach of the edge-aware filter that enlarges the patches: in cells, and in color."""
PAINTED_COMPONENTS, LEADING = 64, 10
"""For painted classes. They are scaled together, so that the leading ones' mean variance is 1."""
MAGNIFICATIONS = (1, 2)
"""For painted classes: the whole picture tells what a thing is, and its quarters where it ends."""
MAX_TILES = 6
"""Along a side. A picture far larger than the painted one is seen at a lower magnification."""
AXES_SAMPLE = 2400
FLOOR = 1e-4
"""Added to a spread before dividing by it, since a blank picture's patches are all alike."""
KEPT_TILES = 48


class Learned(ImageExtractor[LearnedRecipe]):
    """On the working grid: color and roughness, then the patches' principal components."""

    def learn(self, signals: Sequence[Picture], start: Recipe, task: Task) -> LearnedRecipe:
        table = np.concatenate(
            [_valid(p, patches_of(p, part)) for p, part in in_turn(signals, task)]
        )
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
        weights.DINOV2.check_used_by(recipe.weights)
        check_array("learned centers", recipe.center, (weights.DINOV2.width,))
        check_array("learned axes", recipe.axes, (weights.DINOV2.width, COMPONENTS))


def learn_embedding(
    pictures: Sequence[Picture], options: ImageOptions, task: Task
) -> PatchEmbedding:
    """The principal components of the standardized patches.

    For clicks they are not standardized, so that a product is still a cosine, and a click waits
    for one view alone.
    """
    views = tuple(math.prod(pictures[0].shape) / zoom**2 for zoom in MAGNIFICATIONS)
    views = (MAX_PIXELS,) if options.reach == "near" else views
    tables = [_valid(p, _views_of(p, views, options, part)) for p, part in in_turn(pictures, task)]
    table = np.concatenate(tables)
    table = table[even_sample(len(table), AXES_SAMPLE)]
    if options.reach == "near":
        axes = principal_axes(scatter(table))[1][:, :PAINTED_COMPONENTS]
        return PatchEmbedding(weights.DINOV2.identity, views, np.zeros(len(axes)), axes)
    center, spread = table.mean(axis=0, dtype=np.float64), table.std(axis=0) + FLOOR
    variances, axes = principal_axes(scatter((table - center) / spread))
    axes = axes[:, :PAINTED_COMPONENTS] / np.sqrt(variances[:LEADING].mean() + FLOOR)
    return PatchEmbedding(weights.DINOV2.identity, views, center, axes / spread[:, None])


def embedded(
    picture: Picture, embedding: PatchEmbedding, options: ImageOptions, task: Task
) -> Array:
    """(rows, columns, components), on a grid over the picture."""

    def make() -> Array:
        patches = _views_of(picture, embedding.views, options, task)
        return np.asarray((patches - embedding.center.astype("f")) @ embedding.axes.astype("f"))

    return picture.memo(("embedded", embedding, options.fixed_scale), make)


def validate(embedding: PatchEmbedding) -> None:
    weights.DINOV2.check_used_by(embedding.weights)
    check_array("learned centers", embedding.center, (weights.DINOV2.width,))
    check_array("learned axes", embedding.axes, (weights.DINOV2.width, None))


def _views_of(picture: Picture, views: Sequence[float], options: ImageOptions, task: Task) -> Array:
    """The mean of the views' patches, on the finest of their grids."""
    if not options.fixed_scale:
        # At its own contrast, what the network sees does not depend on which pictures are painted.
        source, page, chosen = picture.source, picture.page, picture.scale.chosen
        with suppress(InputError):  # it may have no pixels
            own = source.memo(
                page,
                ("own scale", chosen),
                lambda: learn_scale([(source, page)], UNWATCHED, chosen),
            )
            picture = Picture(source, page, own)
    area = math.prod(picture.shape)
    sides = sorted({int(np.clip(round(math.sqrt(area / own)), 1, MAX_TILES)) for own in views})
    done = np.cumsum([0, *np.square(sides)]) / np.square(sides).sum()
    grids = [patches_of(picture, task.part(*done[i : i + 2]), n) for i, n in enumerate(sides)]
    return np.asarray(np.mean([resize(grid, grids[-1].shape[:2]) for grid in grids], axis=0))


def _valid(picture: Picture, patches: Array) -> Array:
    valid = picture.valid_on(patches.shape[:2])
    return np.asarray(patches[valid] if valid.any() else as_table(patches))


def _classic(recipe: LearnedRecipe) -> RoughnessRecipe:
    return recipe.extended(RoughnessRecipe, color_axes=recipe.color_axes)


def patches_of(picture: Picture, task: Task, tiles: int = 1) -> Array:
    """(rows, columns, width) unit vectors, on a grid that covers the picture edge to edge.

    The picture is cut into `tiles` by `tiles` parts, which the network sees one at a time.
    """

    def encode(task: Task) -> Array:
        height, width = picture.shape
        rows = int(np.clip(round(np.sqrt(PATCHES * height / width)), 1, PATCHES))
        columns = int(np.clip(round(np.sqrt(PATCHES * width / height)), 1, PATCHES))
        photo = as_photo(picture, (tiles * rows * dinov2.PATCH, tiles * columns * dinov2.PATCH))
        parts = [part for band in np.vsplit(photo, tiles) for part in np.hsplit(band, tiles)]
        encoded = [_encoded(part, own) for part, own in task.each(parts)]
        return np.vstack([np.hstack([*band]) for band in np.split(np.array(encoded), tiles)])

    return encoded_once(picture, ("patches", tiles), encode, task)


def encoded_once(
    picture: Picture, key: Hashable, encode: Callable[[Task], Value], task: Task
) -> Value:
    """A second thread waits for the first."""

    def report(fraction: float, message: str) -> None:
        # A click cancels the fit before it, and its own fit needs the same encoding.
        with suppress(Cancelled):
            task.report(fraction, message)

    with picture.memo("encoding", Lock):
        task.check()
        return picture.memo(key, lambda: encode(Task(report)))


def _tile_key(rgb: Array, task: Task) -> Hashable:
    return dinov2.pretrained(), rgb.shape, sha256(np.ascontiguousarray(rgb).data).digest()


@cached(LRUCache(KEPT_TILES), _tile_key, Lock())
def _encoded(rgb: Array, task: Task) -> Array:
    """Kept by content, since a script that fits again opens its files again."""
    vectors = dinov2.pretrained().encode(rgb, task)
    return np.asarray(vectors / lengths(vectors)[..., None])


def as_photo(picture: Picture, size: tuple[int, int]) -> Array:
    """sRGB from 0 to 1. Channels that are not colors are seen as one gray."""
    height, width = picture.shape
    pixels = picture.at((min(size[0], height), min(size[1], width)))
    if picture.scale.lab:
        rgb = cv2.cvtColor(filled(pixels.values, pixels.valid), cv2.COLOR_Lab2RGB)
    else:
        rgb = np.dstack([lightness(pixels) / SPAN] * 3)
    return np.asarray(cv2.resize(rgb, size[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1))
