"""The one list of extractors. A model's is found by the type of its recipe."""

from typing import Any

import numpy as np

from gmmstudio.image.features.colors import Channels, Roughness
from gmmstudio.image.features.extractor import ImageExtractor
from gmmstudio.image.features.patch_embeddings import Learned, PatchComponents
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.surroundings import Surroundings
from gmmstudio.image.features.texture_factors import TextureFactors
from gmmstudio.image.recipe import (
    LearnedRecipe,
    PatchRecipe,
    Recipe,
    RoughnessRecipe,
    SurroundingsRecipe,
    TextureRecipe,
)
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

EXTRACTORS: dict[type[Recipe], ImageExtractor[Any]] = {
    Recipe: Channels(),
    RoughnessRecipe: Roughness(),
    SurroundingsRecipe: Surroundings(),
    TextureRecipe: TextureFactors(),
    LearnedRecipe: Learned(),
    PatchRecipe: PatchComponents(),
}


def extractor_of(recipe: Recipe) -> ImageExtractor[Any]:
    return EXTRACTORS[type(recipe)]


def even_points(
    picture: Picture, recipe: Recipe, size: int, count: int, task: Task, shift: int = 0
) -> Array:
    """(size, count): the leading features of an even sample of the picture, which are kept.

    With a `shift`, they are of the pixels that lie so far down and across from those.
    """

    def make() -> Array:
        places = np.add(np.unravel_index(picture.sample_positions(size), picture.shape), shift)
        positions = np.ravel_multi_index(tuple(places), picture.shape, "clip")
        return extractor_of(recipe).reader(picture, recipe, count, task).at(positions)

    key = "even points", recipe.key, recipe.options.fixed_scale, size, count, shift
    return picture.memo(key, make)
