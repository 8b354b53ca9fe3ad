"""Texture features: the mixes of filter energies that change least from a place to the next."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from gmmstudio.image.features import gabor
from gmmstudio.image.features.extractor import ImageExtractor
from gmmstudio.image.features.picture import Picture, in_turn
from gmmstudio.image.features.working_grid import (
    CELL_SAMPLE,
    LEAST_SAMPLE,
    learn_color_axes,
    sample_cells,
    scatter,
)
from gmmstudio.image.recipe import Recipe, TextureRecipe, check_array
from gmmstudio.image.spatial.smoothing import blur
from gmmstudio.support.arrays import Array, Floats, principal_axes
from gmmstudio.support.task import UNWATCHED, Task

POOLING = 2.0
SHARP_POOLING = 0.6
"""In cells: for telling textures apart, and for placing the borders between them."""
COLOR_WEIGHT = 0.03
"""The weight of a color unit beside a natural log of energy."""
NEIGHBOR_OFFSET = 4
"""In cells: far enough to be another sample, and near enough to be of the same texture."""
MEASURE_NOISE = 1e-3
FEATURES = 8
SHARP_FEATURES = 12
VARIANCE_FLOOR = 1.0
"""As much again as the spread within a texture, so that an uneven one is not worth splitting."""


class TextureFactors(ImageExtractor[TextureRecipe]):
    """The maximum autocorrelation factors: of most variance for their variance within a texture.

    Principal components would also pick up a pattern that repeats inside one texture, and the
    mixture would split that texture in two. Along each factor, the spread within one is about 1.
    """

    def learn(self, signals: Sequence[Picture], start: Recipe, task: Task) -> TextureRecipe:
        color_axes = learn_color_axes(signals, chroma_weight=1.0)
        reduction = gabor.reduction_for(signals[0], start.options.texture_scale)
        samples = []
        for picture, part in in_turn(signals, task):
            measures = _measures(picture, color_axes, reduction, POOLING, part)
            cells = sample_of(picture, measures, len(signals))
            samples.append(_with_changes(measures, cells))
        places, changes = (np.concatenate(part) for part in zip(*samples, strict=True))
        center = places.mean(axis=0, dtype=np.float64)
        within = scatter(changes) / 2 + MEASURE_NOISE * np.eye(len(center))
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        directions = principal_axes(whitening.T @ scatter(places - center) @ whitening)[1]
        axes = whitening @ directions[:, :SHARP_FEATURES]
        axes *= np.where(axes.sum(axis=0) < 0, -1, 1)
        return start.extended(
            TextureRecipe, color_axes=color_axes, reduction=reduction, center=center, axes=axes
        )

    def points(self, signal: Picture, recipe: TextureRecipe, task: Task) -> Array:
        return _factors(signal, recipe, POOLING, FEATURES, task)

    def sharp_points(self, picture: Picture, recipe: TextureRecipe, task: Task) -> Array:
        return _factors(picture, recipe, SHARP_POOLING, SHARP_FEATURES, task)

    def names(self, recipe: TextureRecipe) -> tuple[str, ...]:
        return tuple(f"texture {i + 1}" for i in range(FEATURES))

    def variance_floor(self, recipe: TextureRecipe) -> Floats:
        return np.full(FEATURES, VARIANCE_FLOOR)

    def images(self, picture: Picture, recipe: TextureRecipe) -> dict[str, Array]:
        images = super().images(picture, recipe)
        measures = _measures(picture, recipe.color_axes, recipe.reduction, POOLING, UNWATCHED)
        for i, (wavelength, angle) in enumerate(product(gabor.WAVELENGTHS, gabor.ANGLES)):
            images[f"{wavelength * recipe.reduction:.3g} px waves at {angle}°"] = measures[..., i]
        return images

    def validate(self, recipe: TextureRecipe) -> None:
        measures = len(gabor.WAVELENGTHS) * len(gabor.ANGLES) + recipe.colors
        check_array("texture centers", recipe.center, (measures,))
        check_array("texture axes", recipe.axes, (measures, SHARP_FEATURES))


def sample_of(picture: Picture, points: Array, pictures: int) -> Array:
    """Flat indices of valid cells under (h, w, d) points: one picture's share of a sample."""
    count = max(LEAST_SAMPLE, CELL_SAMPLE // pictures)
    return sample_cells(picture.valid_on(points.shape[:2]), count)


def _measures(picture: Picture, axes: Array, reduction: float, sigma: float, task: Task) -> Array:
    """(h, w, m): log energies, and colors along `axes`, pooled over about `sigma` cells."""
    amplitudes = picture.memo(
        ("amplitudes", reduction), lambda: gabor.energies(picture, reduction, task)
    )
    colors = blur(gabor.filter_cells(picture, axes, reduction).colors, sigma)
    return np.dstack([gabor.log_energies(amplitudes, sigma), colors * np.float32(COLOR_WEIGHT)])


def _factors(
    picture: Picture, recipe: TextureRecipe, sigma: float, count: int, task: Task
) -> Array:
    def make() -> Array:
        measures = _measures(picture, recipe.color_axes, recipe.reduction, sigma, task)
        measures -= recipe.center.astype(np.float32)
        factors = measures.reshape(-1, len(recipe.center)) @ recipe.axes[:, :count].astype("f")
        return np.asarray(factors.reshape(*measures.shape[:2], count))

    return picture.memo(("factors", recipe.key, sigma), make)


def _with_changes(measures: Array, cells: Array) -> tuple[Array, Array]:
    """The measures at these flat indices, and how they differ a little way down and across."""
    height, width = measures.shape[:2]
    rows, columns = np.divmod(cells, width)
    here = measures[rows, columns]
    below = measures[np.minimum(rows + NEIGHBOR_OFFSET, height - 1), columns]
    beside = measures[rows, np.minimum(columns + NEIGHBOR_OFFSET, width - 1)]
    return here, np.concatenate([below - here, beside - here])
