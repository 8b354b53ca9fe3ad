"""Classes from clicks, strokes and boxes: the marked objects, or all that looks like them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from gmmstudio.encoders import weights as pretrained
from gmmstudio.encoders.download import download_for_fit
from gmmstudio.image.features.catalog import even_points, extractor_of
from gmmstudio.image.features.picture import Picture, in_turn
from gmmstudio.image.features.working_grid import LEAST_SAMPLE, color_names
from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT
from gmmstudio.image.methods import everywhere
from gmmstudio.image.methods.method import ImageFit, Method, PictureFeatures
from gmmstudio.image.methods.seeds import Seeds, marked_seeds, threshold_seeds
from gmmstudio.image.methods.selection.fitting import fit_colors, fit_likeness
from gmmstudio.image.methods.selection.select import selected_posterior
from gmmstudio.image.posterior import Posterior
from gmmstudio.image.recipe import (
    ClickSelection,
    ColorsRecipe,
    Everywhere,
    ImageSettings,
    Independent,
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
"""Pixels for each class. Four times as many stand for the pictures as a whole."""
MAX_CLASSES = MAX_COMPONENTS // 4
NAMES = {BACKGROUND: "Background", FIRST_OBJECT: "Object"}
OTHER_FILES_NOTE = (
    "The strokes belong to one picture, so other files get the model's 'everywhere' form: "
    "all that looks like what was marked."
)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class StrokeFeatures(PictureFeatures):
    """The points are an even sample of the pictures, whatever is marked."""

    marked: Features[Any]
    """The sample and the marked points, with all the extractor's features and the known classes."""
    strokes: Array
    """For each of those points that is marked, a number that its stroke's points share."""


class Strokes(Method[StrokeFeatures]):
    default_recipe = learned_recipe = SurroundingsRecipe
    base_recipe = ColorsRecipe
    labelers = (ClickSelection, Everywhere, Independent)

    def learns_from(self, pictures: Sequence[Picture]) -> Sequence[Picture]:
        return [picture for picture in pictures if picture.marks] or pictures[:1]

    @single_threaded()
    def extract(self, pictures: Sequence[Picture], recipe: Any, task: Task) -> StrokeFeatures:
        extractor, count = extractor_of(recipe), max(LEAST_SAMPLE, SAMPLE_SIZE // len(pictures))
        names, floor = extractor.names(recipe), extractor.variance_floor(recipe)
        samples, numbers, weights = [], [], []
        strokes: list[Array] = []
        for picture, part in in_turn(pictures, task):
            seeds = marked_seeds(picture, recipe.color_axes, count)
            if recipe.options.from_threshold and recipe.options.reach != "near":
                seeds += threshold_seeds(picture, count)
            samples.append(even_points(picture, recipe, 4 * count, part))
            if seeds:
                positions = np.concatenate([own.positions for own in seeds])
                samples.append(extractor.at(picture, recipe, positions, part))
            nothing = np.zeros(len(samples[-1 - bool(seeds)]), np.int64)
            for own in (Seeds(NO_CLASS, nothing, nothing, 1), *seeds):
                numbers.append(np.full(len(own.strokes), own.number))
                strokes.append(own.strokes.astype(np.int64) + (len(strokes) << 32))
                weights.append(np.full(len(own.strokes), own.weight / max(1, len(own.strokes))))
        points, known = np.concatenate(samples, dtype=np.float64), np.concatenate(numbers)
        d = len(self.feature_names(recipe))
        return StrokeFeatures(
            recipe=recipe,
            points=points[known == NO_CLASS, :d],
            names=names[:d],
            variance_floor=floor[:d],
            sweep_note="Your strokes set the classes. This counts the picture's own clusters.",
            pictures=pictures,
            strokes=np.concatenate(strokes, dtype=np.int64),
            marked=Features(
                recipe=recipe,
                points=points,
                names=names,
                variance_floor=floor,
                known=known,
                weights=np.concatenate(weights),
            ),
        )

    @single_threaded()
    def fit(self, features: StrokeFeatures, settings: ImageSettings, task: Task) -> ImageFit:
        recipe, numbers = features.recipe, class_numbers(features)
        if (recipe.options.reach, recipe.options.features) == ("near", "learned"):
            download_for_fit(pretrained.SAM, task)
            looks = fit_likeness(features.pictures, features.marked, numbers, task)
        else:
            looks, fit = everywhere.fit_everywhere(features.marked, features.strokes)
        if recipe.options.reach != "near":
            return Fitted(
                Model(recipe, looks.mixture, Everywhere(), looks.classes(numbers, NAMES)), fit
            )
        colors, fit = fit_colors(features.pictures, features.marked, numbers, task)
        counterparts = tuple(np.searchsorted(colors.owners, looks.owners).tolist())
        form = ClickSelection(
            mixture=looks.mixture, labeler=Everywhere(), counterparts=counterparts
        )
        return Fitted(Model(recipe, colors.mixture, form, colors.classes(numbers, NAMES)), fit)

    @single_threaded()
    def label(self, model: AnyModel, picture: Picture, task: Task, *, preview: bool) -> Posterior:
        numbers = [c.number for c in model.classes]
        if isinstance(model.labeler, ClickSelection) and numbers_in(picture.marks) & set(numbers):
            return selected_posterior(model, picture, task)
        model = self.for_other_files(model)[0]
        return everywhere.posterior_everywhere(model, picture, task, preview=preview)

    def validate(self, model: AnyModel) -> None:
        super().validate(model)
        if not isinstance(form := model.labeler, ClickSelection):
            return
        form.mixture.validate()
        sound = form.mixture.d == len(extractor_of(model.recipe).names(model.recipe))
        sound &= len(form.counterparts) == form.mixture.k == form.mixture.component_count
        sound &= all(each < model.mixture.k for each in form.counterparts)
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
    known = features.marked.known
    if known is None or not known.any():
        raise InputError("Nothing is marked yet. Click on an object, or paint over it.")
    numbers = sorted({BACKGROUND, *np.unique(known).tolist()} - {NO_CLASS})
    if len(numbers) > MAX_CLASSES:
        raise InputError(
            f"The strokes have {len(numbers)} classes, and the limit is {MAX_CLASSES}. "
            "Paint each class with one number."
        )
    return numbers
