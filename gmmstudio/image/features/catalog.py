"""The one list of extractors. A model's is found by the type of its recipe."""

from typing import Any

from gmmstudio.image.features.colors import Channels, Roughness
from gmmstudio.image.features.extractor import ImageExtractor
from gmmstudio.image.features.patch_embeddings import Learned
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.surroundings import Surroundings
from gmmstudio.image.features.texture_factors import TextureFactors
from gmmstudio.image.recipe import (
    LearnedRecipe,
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
}


def extractor_of(recipe: Recipe) -> ImageExtractor[Any]:
    return EXTRACTORS[type(recipe)]


def even_points(picture: Picture, recipe: Recipe, size: int, task: Task) -> Array:
    """(size, d): the features of an even sample of the picture, which are kept."""

    def make() -> Array:
        return extractor_of(recipe).at(picture, recipe, picture.sample_positions(size), task)

    return picture.memo(("even points", recipe.key, recipe.options.fixed_scale, size), make)
