"""Mixtures that are fitted after a selection, to describe it. They do not decide its outline."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.working_grid import to_colors
from gmmstudio.image.methods.selection.graph import VARIANCE_FLOOR
from gmmstudio.image.methods.selection.select import marked_selection
from gmmstudio.image.recipe import ColorsRecipe
from gmmstudio.mixture.fit_settings import FitSettings
from gmmstudio.mixture.results import Fit
from gmmstudio.model.kind import Features
from gmmstudio.model.supervised import ClassMixture, fit_classes
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

COMPONENTS = 3
SAMPLE_SIZE = 200
"""Pixels of each class."""
ROUGHLY = FitSettings(tolerance=1.0)
"""A few steps, since they are taken at every click."""


def selected_points(
    pictures: Sequence[Picture],
    recipe: ColorsRecipe,
    numbers: Sequence[int],
    points_at: Callable[[Picture, Array], Array],
    task: Task,
) -> list[Array]:
    """For each class, the (n, d) points at a sample of its pixels. There may be none."""
    count = max(50, SAMPLE_SIZE // len(pictures))
    selections = [
        (picture, marked_selection(picture, recipe, numbers, task)) for picture in pictures
    ]
    return [
        np.concatenate([points_at(p, each.positions(p, index, count)) for p, each in selections])
        for index in range(len(numbers))
    ]


def taught_features(
    features: Features[Any], classes: list[Array], numbers: Sequence[int], floor: Array
) -> Features[Any]:
    """A class too small for the grid is known by its marks, and one with none by all pixels."""
    d, points = len(floor), []
    for own, number in zip(classes, numbers, strict=True):
        marked = features.points[features.known == number, :d]
        points.append(next(each for each in (own, marked, features.points[:, :d]) if len(each)))
    return Features(
        recipe=features.recipe,
        points=np.concatenate(points, dtype=np.float64),
        names=features.names[:d],
        variance_floor=floor,
        known=np.repeat(numbers, [len(own) for own in points]),
    )


def fit_colors(
    pictures: Sequence[Picture], marked: Features[Any], numbers: Sequence[int], task: Task
) -> tuple[ClassMixture, Fit]:
    """`marked` has the colors first, and the classes of the marked points."""
    recipe = marked.recipe

    def colors_at(picture: Picture, positions: Array) -> Array:
        return to_colors(picture.features_at(positions), recipe.color_axes)

    classes = selected_points(pictures, recipe, numbers, colors_at, task)
    taught = taught_features(marked, classes, numbers, np.full(recipe.colors, VARIANCE_FLOOR))
    return fit_classes(taught, COMPONENTS, "full", ROUGHLY, task)
