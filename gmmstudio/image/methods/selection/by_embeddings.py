"""Clicks and strokes with learned features, whose mixtures find such objects elsewhere."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.catalog import extractor_of
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.methods.method import ImageFit, Method
from gmmstudio.image.methods.selection import fitting
from gmmstudio.image.methods.selection.graph import graph_of
from gmmstudio.image.methods.selection.select import marked_selection, select
from gmmstudio.image.methods.selection.semantics import semantics_of
from gmmstudio.image.methods.strokes import (
    NAMES,
    OTHER_FILES_NOTE,
    StrokeFeatures,
    Strokes,
    class_numbers,
)
from gmmstudio.image.posterior import Posterior
from gmmstudio.image.recipe import ImageSettings, Independent, PatchRecipe
from gmmstudio.image.spatial.drawing import numbers_in
from gmmstudio.image.spatial.smoothing import lengths
from gmmstudio.model.classes import class_indices
from gmmstudio.model.kind import Fitted
from gmmstudio.model.model import AnyModel, Model
from gmmstudio.model.supervised import fit_classes
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.task import Task

COMPONENTS = 4
LEAST_PEAK = 0.36
"""The cosine with one of a class's means that some patch must reach, for the class to be there."""
SAME_KIND, OTHER_KIND = 0.8, 0.35
"""Shares of the highest such cosine. Between them, a patch is left to the cut."""
SURE_PEAK = 0.8
"""A higher one counts as this, so that a perfect match does not hide other objects of its kind."""
CLEAR_LEAD = 0.1
"""By how much a patch must be nearer to one class than to the next, to count as marked."""
TWIN = 0.6
"""An unselected patch this like an object is another of its kind, and no sample of background."""


class LearnedStrokes(Strokes):
    default_recipe = base_recipe = learned_recipe = PatchRecipe
    labelers = (Independent,)

    def fit(self, features: StrokeFeatures, settings: ImageSettings, task: Task) -> ImageFit:
        recipe, marked, numbers = features.recipe, features.taught, class_numbers(features)
        extractor = extractor_of(recipe)

        def points_at(picture: Picture, positions: Array) -> Array:
            return extractor.at(picture, recipe, positions, task)

        ground, *objects = fitting.selected_points(
            features.pictures, recipe, numbers, points_at, task
        )
        if any(map(len, objects)):
            ground = ground[(ground @ np.concatenate(objects)[::2].T).max(axis=1) < TWIN]
        painted = marked.points[marked.known == BACKGROUND]
        # What was painted as background weighs as much as the rest of it, however alike it is.
        ground = np.concatenate([ground, painted[even_sample(len(painted), fitting.SAMPLE_SIZE)]])
        floor = extractor.variance_floor(recipe)
        taught = fitting.taught_features(marked, [ground, *objects], numbers, floor)
        fitted, fit = fit_classes(taught, COMPONENTS, "spherical", fitting.ROUGHLY, task)
        classes = fitted.classes(numbers, NAMES)
        return Fitted(Model(recipe, fitted.mixture, Independent(), classes), fit)

    def label(self, model: AnyModel, picture: Picture, task: Task, *, preview: bool) -> Posterior:
        recipe, numbers = model.recipe, [c.number for c in model.classes]
        if recipe.options.reach == "near" and numbers_in(picture.marks) & set(numbers):
            selection = marked_selection(picture, recipe, numbers, task)
        else:
            selection = select(picture, recipe, numbers, task, _resemblances(model, picture, task))
        return selection.posterior(
            model, picture, extractor_of(recipe).points(picture, recipe, task)
        )

    def for_other_files(self, model: AnyModel) -> tuple[AnyModel, str]:
        options = model.recipe.options
        recipe = replace(model.recipe, options=replace(options, reach="everywhere"))
        return replace(model, recipe=recipe), OTHER_FILES_NOTE if options.reach == "near" else ""

    def feature_names(self, recipe: Any) -> tuple[str, ...]:
        return Method.feature_names(self, recipe)


def _resemblances(model: AnyModel, picture: Picture, task: Task) -> Array:
    """For each superpixel, the number of the class that it clearly resembles, or else 0."""
    recipe, means = model.recipe, model.mixture.means
    patches = semantics_of(picture, graph_of(picture, recipe.color_axes), task).patches
    cosines = (means / lengths(means).clip(1e-9)[:, None]) @ (patches @ recipe.axes).T
    nearest = np.full((len(model.classes) + 1, len(patches)), -1.0)
    np.maximum.at(nearest, class_indices(model)[: len(means)], cosines)
    second, first = np.sort(nearest, axis=0)[-2:]
    winners, peaks = nearest.argmax(axis=0), np.zeros(len(nearest))
    is_clear = first - second > CLEAR_LEAD
    np.maximum.at(peaks, winners, np.minimum(first, SURE_PEAK) * is_clear)
    peaks[0] = SURE_PEAK
    is_clear &= (peaks[winners] > LEAST_PEAK) & (first > SAME_KIND * peaks[winners])
    unlike = (nearest < OTHER_KIND * np.maximum(peaks, LEAST_PEAK)[:, None])[1:].all(axis=0)
    numbers = np.array([c.number for c in model.classes])
    return np.where(unlike, BACKGROUND, numbers[winners] * is_clear)
