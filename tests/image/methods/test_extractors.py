"""Every extractor keeps the same terms, and a method works with another's features."""

import numpy as np
import pytest

from gmmstudio.image.features.catalog import EXTRACTORS, extractor_of
from gmmstudio.image.kind import KIND
from gmmstudio.image.marks import Stroke
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.recipe import TextureRecipe
from gmmstudio.image.training import training_pictures
from gmmstudio.model.settings import Settings
from gmmstudio.support.task import UNWATCHED
from tests.image.methods.scenes import accuracy, as_input, discs, labels, weaves


def learned(recipe_type, item, **options):
    pictures, start = training_pictures([item], ImageOptions(**options), UNWATCHED, None)
    return pictures[0], EXTRACTORS[recipe_type].learn(pictures, start, UNWATCHED)


@pytest.mark.parametrize("recipe_type", EXTRACTORS)
@pytest.mark.usefixtures("tiny_weights")
def test_points_names_and_floor_agree(recipe_type):
    picture, recipe = learned(recipe_type, as_input(discs()[0]))
    extractor = extractor_of(recipe)
    assert extractor is EXTRACTORS[recipe_type]
    d = len(extractor.names(recipe))
    assert extractor.points(picture, recipe, UNWATCHED).shape[2] == d
    assert extractor.variance_floor(recipe).shape == (d,)
    assert extractor.at(picture, recipe, np.arange(5), UNWATCHED).shape == (5, d)
    reader = extractor.reader(picture, recipe, UNWATCHED)
    patch, axes = picture.patch(slice(3, 9)), np.random.default_rng(0).normal(size=(2, d))
    assert reader.on(patch).shape == (6, 180, d)
    sums = np.moveaxis(reader.weighted_sums(patch, axes), 0, 2)
    np.testing.assert_allclose(sums, reader.on(patch) @ axes.T, atol=1e-3)
    assert all(image.ndim == 2 for image in extractor.images(picture, recipe).values())


@pytest.mark.parametrize("by", ["color", "regions", "strokes"])
def test_any_method_tells_weaves_of_one_color_apart_by_texture_features(by):
    truth = np.kron([[1, 2]], np.ones((200, 200), int))
    marks = [Stroke(n, 8, ((200 * n - 100, 30), (200 * n - 100, 170))) for n in (1, 2)]
    item = as_input(weaves(truth), *marks)
    recipe = learned(TextureRecipe, item, by=by, reach="everywhere")[1]
    features = KIND.extract([item], recipe.options, UNWATCHED, recipe)
    model = KIND.fit(
        features, Settings(options=recipe.options, k=2, covariance="tied"), UNWATCHED
    ).model
    KIND.validate(model)
    assert accuracy(labels(model, item), truth) > 0.9
