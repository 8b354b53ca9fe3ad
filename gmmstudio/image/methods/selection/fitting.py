"""Mixtures that are fitted after a selection, to describe it. They do not decide its outline."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.working_grid import LEAST_SAMPLE, to_colors
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.methods.selection.graph import VARIANCE_FLOOR
from gmmstudio.image.methods.selection.select import marked_selection
from gmmstudio.image.numerics import TINY
from gmmstudio.image.spatial.smoothing import lengths
from gmmstudio.mixture.fit_settings import CovarianceType, FitSettings
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.mixture.results import Fit
from gmmstudio.model.kind import Features
from gmmstudio.model.supervised import ClassMixture, fit_classes
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.task import Task

COMPONENTS = 3
SAMPLE_SIZE = 200
"""Pixels of each class."""
ROUGHLY = FitSettings(tolerance=1.0)
"""A few steps, since they are taken at every click."""
LEAST_COSINE, SAME_KIND = 0.15, 0.6
"""Between learned features: what a patch needs with a mean to be like it at all, and with a patch
of an object to be of its kind."""
PATCH_VARIANCE, IGNORED_VARIANCE = 0.01, 1e6


def fit_likeness(
    pictures: Sequence[Picture], marked: Features[Any], numbers: Sequence[int], task: Task
) -> ClassMixture:
    """Over the learned features of what was selected, to find its kind in other pictures.

    Means of one length, under one variance, give each patch to the one at the least angle. A
    further mean at the origin gives the background whatever is like nothing in these pictures.
    """
    recipe, extractor = marked.recipe, extractor_of(marked.recipe)
    is_learned = extractor.is_learned(recipe)

    def points_at(picture: Picture, positions: Array) -> Array:
        return extractor.at(picture, recipe, positions, task)

    ground, *objects = (
        own[:, is_learned] for own in _samples(pictures, marked, numbers, points_at, task)
    )
    if objects:  # another of an object's kind is no sample of background, unless it was painted
        ground = ground[(ground @ np.vstack(objects).T).max(axis=1) < SAME_KIND]
    painted = marked.points[marked.known == BACKGROUND][:, is_learned]
    origin = np.zeros((1, is_learned.sum()))
    ground = np.vstack([ground, painted[even_sample(len(painted), SAMPLE_SIZE)], origin])
    fitted = _fit([ground, *objects], marked, numbers, PATCH_VARIANCE / 10, "spherical", task)[0]
    means = np.zeros((fitted.mixture.k + 1, len(is_learned)))
    means[1:, is_learned] = fitted.mixture.means
    means *= 2 * LEAST_COSINE / lengths(means).clip(TINY)[:, None]
    variances = np.diag(np.where(is_learned, PATCH_VARIANCE, IGNORED_VARIANCE))
    mixture = Mixture("tied", np.full(len(means), 1 / len(means)), means, variances)
    return ClassMixture(mixture, np.append(0, fitted.owners))


def fit_colors(
    pictures: Sequence[Picture], marked: Features[Any], numbers: Sequence[int], task: Task
) -> tuple[ClassMixture, Fit]:
    """`marked` has the colors first, and the classes of the marked points."""

    def colors_at(picture: Picture, positions: Array) -> Array:
        return to_colors(picture.features_at(positions), marked.recipe.color_axes)

    classes = _samples(pictures, marked, numbers, colors_at, task)
    return _fit(classes, marked, numbers, VARIANCE_FLOOR, "full", task)


def _samples(
    pictures: Sequence[Picture],
    marked: Features[Any],
    numbers: Sequence[int],
    points_at: Callable[[Picture, Array], Array],
    task: Task,
) -> list[Array]:
    """For each class, the leading features at a sample of its pixels."""
    count, classes = max(LEAST_SAMPLE, SAMPLE_SIZE // len(pictures)), []
    selections = [(each, marked_selection(each, marked.recipe, numbers, task)) for each in pictures]
    for index, number in enumerate(numbers):
        own = np.vstack([points_at(p, each.positions(p, index, count)) for p, each in selections])
        # A class too small for the grid is known by its marks, and one with none by all pixels.
        sources = own, marked.points[marked.known == number], marked.points
        classes.append(next(each[:, : own.shape[1]] for each in sources if len(each)))
    return classes


def _fit(
    classes: list[Array],
    marked: Features[Any],
    numbers: Sequence[int],
    floor: float,
    covariance: CovarianceType,
    task: Task,
) -> tuple[ClassMixture, Fit]:
    points = np.concatenate(classes, dtype=np.float64)
    selected = Features(
        recipe=marked.recipe,
        points=points,
        names=marked.names[: points.shape[1]],
        variance_floor=np.full(points.shape[1], floor),
        known=np.repeat(numbers, [len(own) for own in classes]),
    )
    return fit_classes(selected, COMPONENTS, covariance, ROUGHLY, task)
