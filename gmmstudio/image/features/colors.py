"""Extractors that start from a pixel's color: alone, or with roughness."""

from collections.abc import Iterator, Sequence

import numpy as np

from gmmstudio.image.features import working_grid as working
from gmmstudio.image.features.extractor import ImageExtractor
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.reader import FeatureGroup, PixelValues
from gmmstudio.image.features.scale import SPAN, scaled_names
from gmmstudio.image.recipe import Recipe, RoughnessRecipe
from gmmstudio.image.spatial.smoothing import EdgeSmoother, gradient, resize
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.task import UNWATCHED, Task


class Channels(ImageExtractor[Recipe]):
    """Lab, or each channel on the model's intensity scale."""

    GRID_PIXELS = 2_000_000
    CHROMA_STEPS = 1.5
    """One step of R, G or B moves a and b about this many times as far as L."""

    def learn(self, signals: Sequence[Picture], start: Recipe, task: Task) -> Recipe:
        return start

    def points(self, signal: Picture, recipe: Recipe, task: Task) -> Array:
        return signal.reduced(self.GRID_PIXELS).values

    def groups(self, picture: Picture, recipe: Recipe, task: Task) -> Iterator[FeatureGroup]:
        yield PixelValues(picture)

    def names(self, recipe: Recipe) -> tuple[str, ...]:
        return scaled_names(recipe.scale)

    def variance_floor(self, recipe: Recipe) -> Floats:
        """The square of the step between stored values."""
        scale = recipe.scale
        if scale.lab:
            steps = scale.step * np.array([1, self.CHROMA_STEPS, self.CHROMA_STEPS])
            return np.asarray(steps**2)
        one_level = SPAN / np.subtract(scale.highs, scale.lows)
        whole_numbers = scale.depth != "floating-point"
        # With few levels in all, a floor of a whole level would blur each into the next.
        return np.asarray(np.maximum(scale.step, np.minimum(one_level, 1) * whole_numbers) ** 2)


class Roughness(ImageExtractor[RoughnessRecipe]):
    """On the working grid: color, and the log of the gradient, smoothed within edges."""

    CHROMA_WEIGHT = 2.0
    COLOR_UNIT = 20.0
    """The change in L that counts as 1."""
    VARIANCE_FLOOR = 0.03
    """It keeps a flat area from taking a component for each of its shades."""
    SIGMAS = (8.0, 60.0)
    """The edge-aware filter's reach: in cells, and in color."""

    def learn(self, signals: Sequence[Picture], start: Recipe, task: Task) -> RoughnessRecipe:
        axes = working.learn_color_axes(signals, self.CHROMA_WEIGHT)
        return start.extended(RoughnessRecipe, color_axes=axes)

    def points(self, signal: Picture, recipe: RoughnessRecipe, task: Task) -> Array:
        cells, (spatial, tonal) = working.cells_of(signal, recipe.color_axes), self.SIGMAS
        detail = gradient(working.lightness(signal.reduced(working.FINE_PIXELS)))
        smooth = EdgeSmoother(cells.colors, spatial * cells.zoom, tonal)
        roughness = smooth(np.log(0.5 + resize(detail, cells.shape))[None])[0]
        return np.dstack([cells.colors / self.COLOR_UNIT, roughness])

    def names(self, recipe: RoughnessRecipe) -> tuple[str, ...]:
        return (*working.color_names(recipe, self.COLOR_UNIT), "roughness")

    def variance_floor(self, recipe: RoughnessRecipe) -> Floats:
        return np.full(recipe.colors + 1, self.VARIANCE_FLOOR)

    def images(self, picture: Picture, recipe: RoughnessRecipe) -> dict[str, Array]:
        roughness = self.points(picture, recipe, UNWATCHED)[..., -1]
        return Channels().images(picture, recipe) | {"roughness": roughness}
