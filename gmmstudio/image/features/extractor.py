"""What an extractor of image features provides, beyond its points on a grid."""

from collections.abc import Iterator

import numpy as np

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.reader import FeatureGroup, FeatureReader, GridValues
from gmmstudio.image.recipe import Recipe
from gmmstudio.model.extractor import Extractor
from gmmstudio.model.model import RecipeT
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import UNWATCHED, Task


class ImageExtractor(Extractor[Picture, Recipe, RecipeT]):
    """It learns from a bare `Recipe`. By default, all that it gives is read from its `points`."""

    def groups(self, picture: Picture, recipe: RecipeT, task: Task) -> Iterator[FeatureGroup]:
        """The features in the order of their `names`, each group made when it is asked for."""
        yield GridValues(self.points(picture, recipe, task), picture.shape)

    def reader(self, picture: Picture, recipe: RecipeT, count: int, task: Task) -> FeatureReader:
        """Of the first `count` features."""
        return FeatureReader(picture, self.groups(picture, recipe, task), count)

    def at(self, picture: Picture, recipe: RecipeT, positions: Array, task: Task) -> Array:
        """(n, d): all the features at flat positions in the full-size picture."""
        return self.reader(picture, recipe, len(self.names(recipe)), task).at(positions)

    def sharp_points(self, picture: Picture, recipe: RecipeT, task: Task) -> Array:
        """On the grid of `points`: features that are pooled less, for placing borders."""
        return self.points(picture, recipe, task)

    def levels(self, recipe: RecipeT) -> tuple[int, ...]:
        """The numbers of leading features that are of use without the rest, in rising order."""
        return (len(self.names(recipe)),)

    def ridge_factors(self, recipe: RecipeT) -> Array:
        """(d,): how much more evidence than usual it takes for each feature to count."""
        return np.ones(len(self.names(recipe)))

    def strangeness(self, picture: Picture, recipe: RecipeT) -> float:
        """In nats: how unlike the fitted pictures it is, in ways that its features hide."""
        return 0.0

    def looks_blank(self, picture: Picture, recipe: RecipeT) -> bool:
        """Whether it shows only noise, and not that of anything in the taught pictures."""
        return False

    def images(self, picture: Picture, recipe: RecipeT) -> dict[str, Array]:
        """The features as pictures of any size, by name."""
        planes = np.moveaxis(self.points(picture, recipe, UNWATCHED), 2, 0)
        return dict(zip(self.names(recipe), planes, strict=True))

    def validate(self, recipe: RecipeT) -> None:
        """Raise `InputError` unless what a loaded recipe has learned can be used."""
