"""Which pages train a model, and what the options that were left open come to."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.features.picture import Picture
from gmmstudio.image.features.scale import learn_scale
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.marks import Marks
from gmmstudio.image.options import By, ImageOptions
from gmmstudio.image.recipe import Recipe
from gmmstudio.image.within import MARGIN, within_of
from gmmstudio.model.kind import Input
from gmmstudio.support.arrays import even_sample
from gmmstudio.support.task import Task

ImageInput = Input[ImageSource, Marks]

SPATIAL_PAGES = 24
"""Methods that filter whole pages learn from no more than these."""
COLOR_PAGES = (12, 200)
COLOR_PIXELS = 200_000_000
"""Color learns from as many pages as hold these pixels, within those bounds."""


def training_pictures(
    inputs: Sequence[ImageInput], options: ImageOptions, task: Task, recipe: Recipe | None
) -> tuple[list[Picture], Recipe]:
    """The pictures, with the given recipe or a new one."""
    options = recipe.options if recipe else resolved(options, inputs)
    margin = MARGIN if options.by == "strokes" else 0  # its features must match the labelling's
    pages = [(_confined(item, margin), page) for item, page in _pages(inputs, options)]
    if recipe is None:
        sources = [(item.source, page) for item, page in pages]
        learn = partial(learn_scale, sources, task, [*map(str, options.channels)])
        source, page = sources[0]
        key = "own scale", options.channels
        scale = source.memo(page, key, learn) if len(sources) == 1 else learn()
        recipe = Recipe(scale=scale, options=options)
    by_strokes = options.by == "strokes"
    pictures = [
        Picture(item.source, page, recipe.scale, item.marks if by_strokes else None)
        for item, page in pages
    ]
    return pictures, recipe


def _confined(item: ImageInput, margin: int) -> ImageInput:
    within = within_of(item.source, item.marks)
    return Input(within.confine(item.source, margin), item.marks) if within else item


def resolved(options: ImageOptions, inputs: Sequence[ImageInput]) -> ImageOptions:
    """Regions and nearness belong to one picture, so several default to what carries over."""
    alone = sum(item.source.pages for item in inputs) == 1
    marked = any(item.marks and item.marks.items for item in inputs)
    shared: By = "texture" if options.features == "learned" else "color"
    by = options.by or ("strokes" if marked else "regions" if alone else shared)
    reach = options.reach or ("near" if alone else "everywhere")
    return replace(options, by=by, reach=reach, split_by=options.split_by or "brightness")


def _pages(inputs: Sequence[ImageInput], options: ImageOptions) -> list[tuple[ImageInput, int]]:
    if options.by == "strokes" and (marked := _marked_pages(inputs)):
        return marked
    limit = SPATIAL_PAGES
    if options.by == "color":
        largest = max(item.source.shape[0] * item.source.shape[1] for item in inputs)
        limit = int(np.clip(COLOR_PIXELS // largest, *COLOR_PAGES))
    starts = np.cumsum([0, *(item.source.pages for item in inputs)])
    chosen = even_sample(int(starts[-1]), limit)
    owners = np.searchsorted(starts, chosen, side="right") - 1
    return [(inputs[i], int(page - starts[i])) for i, page in zip(owners, chosen, strict=True)]


def _marked_pages(inputs: Sequence[ImageInput]) -> list[tuple[ImageInput, int]]:
    return [
        (item, page)
        for item in inputs
        for page in sorted(item.marks.pages if item.marks else ())
        if page < item.source.pages
    ]
