"""Classes from clicks, strokes and boxes: the marked objects, or all that looks like them."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.catalog import even_points, extractor_of
from gmmstudio.image.features.picture import Picture, in_turn
from gmmstudio.image.features.working_grid import color_names
from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT
from gmmstudio.image.methods import everywhere
from gmmstudio.image.methods.method import ImageFit, Method, PictureFeatures
from gmmstudio.image.methods.seeds import marked_positions
from gmmstudio.image.methods.selection.fitting import fit_colors
from gmmstudio.image.methods.selection.select import selected_posterior
from gmmstudio.image.posterior import Posterior
from gmmstudio.image.recipe import (
    ClickSelection,
    ColorsRecipe,
    Everywhere,
    ImageSettings,
    Independent,
    Labeler,
    Recipe,
    SurroundingsRecipe,
)
from gmmstudio.image.spatial.drawing import numbers_in
from gmmstudio.mixture.fit_settings import MAX_COMPONENTS
from gmmstudio.model.kind import Features, Fitted
from gmmstudio.model.model import NO_CLASS, AnyModel, Model
from gmmstudio.support.arrays import Array
from gmmstudio.support.blas import single_threaded
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

SAMPLE_SIZE = 600
"""Pixels for each class. Twice as many stand for the pictures as a whole."""
MAX_CLASSES = MAX_COMPONENTS // 4
NAMES = {BACKGROUND: "Background", FIRST_OBJECT: "Object"}
OTHER_FILES_NOTE = (
    "The strokes belong to one picture, so other files get the model's 'everywhere' form: "
    "all that looks like what was marked."
)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class StrokeFeatures(PictureFeatures):
    """The points are an even sample of the pictures, whatever is marked."""

    taught: Features[Any]
    """The sample and the marked points, with all the extractor's features and the known classes."""
    beside: Array
    """All the features of a pixel near each of the sample's, which tell how thin classes are."""


class Strokes(Method[StrokeFeatures]):
    default_recipe: type[Recipe] = SurroundingsRecipe
    base_recipe: type[Recipe] = ColorsRecipe
    labelers: tuple[type[Labeler], ...] = (ClickSelection, Everywhere, Independent)

    def learns_from(self, pictures: Sequence[Picture]) -> Sequence[Picture]:
        return [picture for picture in pictures if picture.marks] or pictures[:1]

    @single_threaded()
    def extract(self, pictures: Sequence[Picture], recipe: Any, task: Task) -> StrokeFeatures:
        extractor, count = extractor_of(recipe), max(100, SAMPLE_SIZE // len(pictures))
        names, floor = extractor.names(recipe), extractor.variance_floor(recipe)
        samples, numbers, beside = [], [], []
        for picture, part in in_turn(pictures, task):
            marked, own = marked_positions(picture, recipe.color_axes, count)
            sample = partial(even_points, picture, recipe, 2 * count, len(names), part)
            anywhere = sample()
            beside.append(sample(shift=everywhere.BORDER_REACH))
            samples += [extractor.at(picture, recipe, marked, part), anywhere]
            numbers += [own, np.full(len(anywhere), NO_CLASS)]
        points, known = np.concatenate(samples, dtype=np.float64), np.concatenate(numbers)
        d = len(self.feature_names(recipe))
        return StrokeFeatures(
            recipe=recipe,
            points=points[known == NO_CLASS, :d],
            names=names[:d],
            variance_floor=floor[:d],
            sweep_note="Your strokes set the classes. This counts the picture's own clusters.",
            pictures=pictures,
            beside=np.concatenate(beside),
            taught=Features(
                recipe=recipe, points=points, names=names, variance_floor=floor, known=known
            ),
        )

    @single_threaded()
    def fit(self, features: StrokeFeatures, settings: ImageSettings, task: Task) -> ImageFit:
        recipe, known = features.recipe, features.taught.known
        numbers = class_numbers(features)
        assert known is not None
        looks, labeler, fit = everywhere.fit_everywhere(features.taught, known, features.beside)
        if recipe.options.reach != "near":
            return Fitted(Model(recipe, looks.mixture, labeler, looks.classes(numbers, NAMES)), fit)
        colors, fit = fit_colors(features.pictures, features.taught, numbers, task)
        counterparts = tuple(np.searchsorted(colors.owners, looks.owners).tolist())
        form = ClickSelection(mixture=looks.mixture, labeler=labeler, counterparts=counterparts)
        return Fitted(Model(recipe, colors.mixture, form, colors.classes(numbers, NAMES)), fit)

    @single_threaded()
    def label(self, model: AnyModel, picture: Picture, task: Task, *, preview: bool) -> Posterior:
        numbers = [c.number for c in model.classes]
        if isinstance(model.labeler, ClickSelection) and numbers_in(picture.marks) & set(numbers):
            return selected_posterior(model, picture, task)
        model = self.for_other_files(model)[0]
        return everywhere.posterior_everywhere(model, picture, task)

    def validate(self, model: AnyModel) -> None:
        labeler, levels = model.labeler, extractor_of(model.recipe).levels(model.recipe)
        sound = model.mixture.d in levels
        if isinstance(labeler, ClickSelection):
            labeler.mixture.validate()
            sound &= model.mixture.d == model.recipe.colors and labeler.mixture.d == levels[-1]
            sound &= (
                len(labeler.counterparts) == labeler.mixture.k == labeler.mixture.component_count
            )
            sound &= all(each < model.mixture.k for each in labeler.counterparts)
            sound &= labeler.labeler.features <= labeler.mixture.d
        elif isinstance(labeler, Everywhere):
            sound &= labeler.features <= model.mixture.d
        if not sound:
            raise InputError("The model's mixtures do not fit its features.")

    def for_other_files(self, model: AnyModel) -> tuple[AnyModel, str]:
        form = model.labeler
        if not isinstance(form, ClickSelection):
            return model, ""
        classes = tuple(
            replace(
                c, members=tuple(i for i, own in enumerate(form.counterparts) if own in c.members)
            )
            for c in model.classes
        )
        recipe = replace(model.recipe, options=replace(model.recipe.options, reach="everywhere"))
        return Model(recipe, form.mixture, form.labeler, classes), OTHER_FILES_NOTE

    def split(self, model: AnyModel, number: int, features: Features[Any], task: Task) -> AnyModel:
        if model.recipe.options.reach == "near":
            raise InputError("To split a marked object, add a class and click on one of its parts.")
        return super().split(model, number, features, task)

    def feature_names(self, recipe: Any) -> tuple[str, ...]:
        is_near = recipe.options.reach == "near"
        return color_names(recipe) if is_near else super().feature_names(recipe)


def class_numbers(features: StrokeFeatures) -> list[int]:
    """The background's number, and then those of the marked classes."""
    known = features.taught.known
    if known is None or not known.any():
        raise InputError("Nothing is marked yet. Click on an object, or paint over it.")
    numbers = sorted({BACKGROUND, *np.unique(known).tolist()} - {NO_CLASS})
    if len(numbers) > MAX_CLASSES:
        raise InputError(
            f"The strokes have {len(numbers)} classes, and the limit is {MAX_CLASSES}. "
            "Paint each class with one number."
        )
    return numbers
