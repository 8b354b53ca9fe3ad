"""Images as a kind of data. Each step goes to the method that the recipe's options name."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from gmmstudio.encoders import weights
from gmmstudio.encoders.download import download_for_fit
from gmmstudio.image import familiarity, sorting
from gmmstudio.image.assignment import ImageAssignment
from gmmstudio.image.entry import ENTRY
from gmmstudio.image.features.catalog import EXTRACTORS, extractor_of
from gmmstudio.image.features.picture import Picture
from gmmstudio.image.io.region_files import read_regions
from gmmstudio.image.io.source import ImageSource, image_from_array
from gmmstudio.image.io.stroke_files import read_strokes, strokes_beside
from gmmstudio.image.marks import Marks
from gmmstudio.image.methods.color import Color, ColorFeatures, background_component
from gmmstudio.image.methods.method import ImageFit, Method, PictureFeatures, model_for
from gmmstudio.image.methods.regions import Regions
from gmmstudio.image.methods.strokes import Strokes
from gmmstudio.image.methods.texture import Texture
from gmmstudio.image.options import By, ImageOptions
from gmmstudio.image.recipe import Exposure, ImageModel, ImageSettings, Labeler, ObjectSize, Recipe
from gmmstudio.image.results.exports import EXPORTS
from gmmstudio.image.results.summary import summary_rows
from gmmstudio.image.small_objects import threshold_of
from gmmstudio.image.training import ImageInput, training_pictures
from gmmstudio.model.kind import ClusterRows, Features, Input, Kind, Labelled
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import UNWATCHED, Task

SIZED_PICTURES = 3
METHODS: dict[By, Method[Any]] = {
    "regions": Regions(),
    "color": Color(),
    "texture": Texture(),
    "strokes": Strokes(),
}


def method_of(recipe: Recipe) -> Method[Any]:
    if recipe.options.by is None:
        raise InputError("The model does not say how it segments.")
    return METHODS[recipe.options.by]


class ImageKind(Kind[ImageSource, ImageAssignment, ImageOptions, Recipe, Labeler, Marks]):
    entry = ENTRY
    point_name = "pixel"
    exports = EXPORTS
    from_array = staticmethod(image_from_array)
    model_for = staticmethod(model_for)

    def extract(
        self,
        inputs: Sequence[ImageInput],
        options: ImageOptions,
        task: Task,
        recipe: Recipe | None = None,
    ) -> Features[Recipe]:
        reading, rest = task.divided(0.5)
        learning, sampling = rest.divided(0.5)
        pictures, start = training_pictures(inputs, options, reading, recipe)
        threshold = None
        if recipe is None and options.by is None:
            is_confined = any(item.marks and item.marks.regions for item in inputs)
            if start.options.by != "strokes":
                threshold = threshold_of(pictures, is_confined=is_confined)
        if threshold is not None:
            smoothing = start.smoothing if threshold.is_noisy else options.smoothing
            start = replace(start, options=replace(start.options, by="color", smoothing=smoothing))
        method = method_of(start)
        learned = method.learned_recipe if start.options.features == "learned" else None
        if learned and recipe is None:
            download_for_fit(weights.DINOV2, reading)
        used, extractor = method.learns_from(pictures), EXTRACTORS[learned or method.default_recipe]
        recipe = recipe or extractor.learn(used, start, learning)
        features: Features[Recipe] = method.extract(used, recipe, sampling)
        if threshold is None or not isinstance(features, ColorFeatures):
            return features
        known = threshold.classes(features.points, start.scale.lab)
        exposure = Exposure(threshold.ground, threshold.lightness)
        return dataclasses.replace(features, known=known, exposure=exposure)

    def fit(self, features: Features[Recipe], settings: ImageSettings, task: Task) -> ImageFit:
        settings = replace(settings, options=features.recipe.options)
        fitted = method_of(features.recipe).fit(features, settings, task)
        model, options = fitted.model, settings.options
        if isinstance(features, ColorFeatures):
            labeler = replace(model.labeler, background=background_component(model, features))
            model = replace(model, labeler=labeler)
        if options.split_touching and options.split_by == "learned":
            download_for_fit(weights.SAM, task)
        is_sized = options.split_touching and not options.object_size and options.by != "regions"
        if is_sized and isinstance(features, PictureFeatures):
            sizes = self._object_sizes(model, features.pictures, task.quiet())
            model = replace(model, labeler=replace(model.labeler, object_sizes=sizes))
        return dataclasses.replace(fitted, model=model)

    def _object_sizes(
        self, model: ImageModel, pictures: Sequence[Picture], task: Task
    ) -> tuple[ObjectSize, ...]:
        """For each class, the median over a few of the fitted pictures."""
        found: dict[int, list[tuple[float, float]]] = {}
        for picture in (pictures[i] for i in even_sample(len(pictures), SIZED_PICTURES)):
            (assignment,) = self.assign(model, [Input(picture.source, Marks(picture.marks))], task)
            for size in assignment.object_sizes(picture.page, task):
                found.setdefault(size.number, []).append((size.width, size.area))
        return tuple(ObjectSize(n, *np.median(own, axis=0).tolist()) for n, own in found.items())

    def fetch_for(self, values: Mapping[str, Any]) -> None:
        if values.get("split_by") == "learned":
            download_for_fit(weights.SAM, UNWATCHED)

    def assign(
        self, model: ImageModel, inputs: Sequence[ImageInput], task: Task, *, preview: bool = False
    ) -> list[ImageAssignment]:
        method = method_of(model.recipe)
        return [ImageAssignment(model, method, item, task, preview=preview) for item in inputs]

    def revise(
        self, assignment: ImageAssignment, model: ImageModel, item: ImageInput
    ) -> ImageAssignment | None:
        return assignment.revised(model, item.marks or Marks())

    def sort_results(
        self,
        model: ImageModel,
        inputs: Sequence[ImageInput],
        options: ImageOptions,
        cluster: ClusterRows,
        task: Task,
    ) -> tuple[ImageModel, tuple[str, ...]]:
        if options.kinds is None:
            return model, ()
        measuring, clustering = task.divided(0.8)
        files = [
            (item, sorting.ObjectRows.of(self.assign(model, [item], step)[0], step))
            for item, step in measuring.each(sorting.inputs_to_sort(inputs))
        ]
        model, sentence = sorting.with_kinds(model, files, options, cluster, clustering)
        return model, (sentence,)

    def confine(self, marks: Marks | None, path: Path, source: ImageSource) -> Marks:
        return replace(marks or Marks(), regions=read_regions(path, source))

    def read_marks(self, path: Path, relative: Path, source: ImageSource) -> Marks | None:
        file = strokes_beside(path, relative) if path.is_dir() else path
        return read_strokes(file, source) if file else None

    def validate(self, model: ImageModel) -> None:
        recipe, method = model.recipe, method_of(model.recipe)
        if not (isinstance(recipe, method.base_recipe) and type(model.labeler) in method.labelers):
            raise InputError("The model's parts do not belong to its method.")
        components = model.mixture.component_count
        if any(member >= components for each in model.classes for member in each.members):
            raise InputError("The model's classes name components that it does not have.")
        recipe.validate(model.mixture)
        extractor_of(recipe).validate(recipe)
        method.validate(model)
        if (exposure := model.labeler.exposure) and exposure.ground == exposure.threshold:
            raise InputError("The model's threshold does not differ from its ground.")
        if model.labeler.kinds is not None:
            model.labeler.kinds.validate()

    def feature_names(self, recipe: Recipe) -> tuple[str, ...]:
        return method_of(recipe).feature_names(recipe)

    def is_painted(self, model: ImageModel) -> bool:
        return model.recipe.options.by == "strokes"

    def pools_classes(self, model: ImageModel) -> bool:
        return model.recipe.options.by != "regions"

    def for_other_files(self, model: ImageModel) -> tuple[ImageModel, str]:
        general, note = method_of(model.recipe).for_other_files(model)
        if (own := model.labeler) is not general.labeler:
            labeler = replace(general.labeler, kinds=own.kinds, object_sizes=own.object_sizes)
            general = replace(general, labeler=labeler)
        return general, note

    def split(
        self, model: ImageModel, number: int, features: Features[Recipe], task: Task
    ) -> ImageModel:
        return method_of(model.recipe).split(model, number, features, task)

    def summarize(self, labelled: Labelled[ImageSource, ImageAssignment]) -> list[dict[str, float]]:
        pooled = self.pools_classes(labelled.model)
        rows = summary_rows(labelled.model, labelled.assignment, UNWATCHED, pooled=pooled)
        figure = familiarity.familiarity_of(labelled.assignment)
        cells = {} if figure is None else {familiarity.COLUMN: round(figure, 3)}
        return [row | cells for row in rows]

    def caution(self, summary: dict[str, float]) -> str:
        return familiarity.warning(summary.get(familiarity.COLUMN))

    def locate(self, labelled: Labelled[ImageSource, Any], indices: Array) -> dict[str, Array]:
        source = labelled.source
        page, y, x = np.unravel_index(indices, (source.pages, *source.shape))
        return ({"page": page + 1} if source.pages > 1 else {}) | {"x": x, "y": y}


KIND = ImageKind()
