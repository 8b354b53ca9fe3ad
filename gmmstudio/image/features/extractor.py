"""What an extractor of image features provides, beyond its points on a grid."""

from collections.abc import Iterator

import numpy as np

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.reader import FeatureGroup, FeatureReader, GridValues
from gmmstudio.image.recipe import Recipe
from gmmstudio.model.extractor import Extractor
from gmmstudio.model.model import RecipeT
from gmmstudio.support.arrays import Array, Floats
from gmmstudio.support.task import UNWATCHED, Task

RIDGE = 0.1
"""A share of a feature's variance over the pictures: a few strokes cannot settle finer things."""


class ImageExtractor(Extractor[Picture, Recipe, RecipeT]):
    """It learns from a bare `Recipe`. By default, all that it gives is read from its `points`."""

    def groups(self, picture: Picture, recipe: RecipeT, task: Task) -> Iterator[FeatureGroup]:
        """The features, in the order of their `names`."""
        yield GridValues(self.points(picture, recipe, task), picture.shape)

    def reader(self, picture: Picture, recipe: RecipeT, task: Task) -> FeatureReader:
        return FeatureReader(picture, list(self.groups(picture, recipe, task)))

    def at(self, picture: Picture, recipe: RecipeT, positions: Array, task: Task) -> Array:
        """(n, d) at flat positions in the full-size picture."""
        return self.reader(picture, recipe, task).at(positions)

    def sharp_points(self, picture: Picture, recipe: RecipeT, task: Task) -> Array:
        """On the grid of `points`: features that are pooled less, for placing borders."""
        return self.points(picture, recipe, task)

    def ridge(self, recipe: RecipeT, sample: Array) -> Floats:
        """(d,): what painted classes add to their variances, given an even sample of features."""
        return np.asarray(RIDGE * (sample.var(axis=0) + self.variance_floor(recipe)))

    def is_learned(self, recipe: RecipeT) -> Array:
        """(d,): the features whose weight beside the others is left to held-out strokes."""
        return np.zeros(len(self.names(recipe)), bool)

    def looks_blank(self, picture: Picture, recipe: RecipeT) -> bool:
        """Whether it shows only noise, and not that of anything in the painted pictures."""
        return False

    def images(self, picture: Picture, recipe: RecipeT) -> dict[str, Array]:
        """The features as pictures of any size, by name."""
        planes = np.moveaxis(self.points(picture, recipe, UNWATCHED), 2, 0)
        return dict(zip(self.names(recipe), planes, strict=True))

    def validate(self, recipe: RecipeT) -> None:
        """Raise `InputError` unless what a loaded recipe has learned can be used."""
