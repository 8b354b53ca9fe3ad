"""What is particular to work on images."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from gmmstudio.image.marks import FIRST_OBJECT, Marks, Painting, Stroke
from gmmstudio.image.methods import regions
from gmmstudio.image.methods.method import PictureFeatures
from gmmstudio.image.options import ImageOptions
from gmmstudio.image.recipe import RegionSearch
from gmmstudio.image.spatial.drawing import numbers_in, renumbered
from gmmstudio.image.training import ImageInput, resolved, training_pictures
from gmmstudio.model.classes import ancestors_of, carry_over, class_numbers
from gmmstudio.model.kind import Input
from gmmstudio.model.model import AnyModel
from gmmstudio.state.continuity import lineage_of
from gmmstudio.state.controller import EDIT, Controller
from gmmstudio.state.deferred import Rules
from gmmstudio.state.image.objects import has_strokes, kinds_of, with_kinds
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.modelling import features_of
from gmmstudio.state.snapshot import State, with_values
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

PREPARE = Purpose()


def _adopted(state: State, model: AnyModel, task: Task) -> AnyModel:
    """A sweep's point becomes K regions, which the slider can then make more or fewer."""
    if model.recipe.options.by != "regions":
        return model
    mixture, features = model.mixture, state.features or features_of(state, model.recipe, task)
    assert isinstance(features, PictureFeatures)
    covariance, how = mixture.covariance_type, state.settings.fit
    search = RegionSearch(count=mixture.k, covariance=covariance, fit=how)
    return regions.regions_from(mixture, features.pictures[0], model.recipe, search, task)


def _check(inputs: Sequence[ImageInput], options: ImageOptions, task: Task) -> object:
    """A single picture is only decoded, so it shows while its features wait for the compiler."""
    is_alone = resolved(options, inputs).by == "regions"
    return is_alone and training_pictures(inputs, options, task, None)


RULES = Rules(
    check=_check,
    adopted=_adopted,
    inherited=lambda old, new: with_kinds(new, old.labeler.kinds),
    sample_densities=lambda assignment, task: (
        assignment.log_density if assignment.preview else assignment.sample_densities(task)
    ),
)


def options_in(state: State) -> ImageOptions:
    """With the method and the reach that a fit would use."""
    options = resolved(state.options, state.training_inputs or state.inputs)
    return replace(options, by="color") if _shows_small_objects(state, options) else options


def _shows_small_objects(state: State, options: ImageOptions) -> bool:
    """Whether the fit found many small objects, and so went by color in place of regions."""
    is_open = state.options.by is None and options.by == "regions"
    return is_open and state.model is not None and state.model.recipe.options.by == "color"


def shows_threshold(state: State) -> bool:
    """Whether the model is the automatic Background and Objects."""
    model, is_open = state.model, state.options.by is None and state.settings.k is None
    return bool(
        is_open and model and model.recipe.options.by == "color" and len(model.classes) == 2
    )


def painting(state: State) -> bool:
    return options_in(state).by == "strokes"


def set_marks(controller: Controller, text: str, marks: Marks | None) -> None:
    """On the current input. The method follows: strokes while there are any."""
    state = controller.state
    values: dict[str, object] = {"by": None}
    if _shows_small_objects(state, resolved(state.options, state.inputs)):
        values["reach"] = state.options.reach or "everywhere"  # nobody marks hundreds one by one
    if not state.is_painted and not painting(state):
        values["from_threshold"] = shows_threshold(state)
    controller.set_marks(text, {state.current: marks}, **values)


def prepare_for_marks(controller: Controller) -> None:
    """Try a click, which computes what the first will need, while the user looks at the picture."""
    state, kind = controller.state, controller.state.open_kind
    height, width = state.source.shape
    click = Stroke(FIRST_OBJECT, 1, ((width / 2, height / 2),))
    settings = with_values(state.settings, by="strokes", reach=options_in(state).reach)

    def work(task: Task) -> None:
        with suppress(InputError):  # the middle may be transparent
            features = kind.extract([Input(state.source, Marks((click,)))], settings.options, task)
            kind.fit(features, settings, task)

    if state.source.pages == 1 and not state.is_painted:
        controller.jobs.run(PREPARE, lambda task: work(task.quiet()))


def merge_classes(controller: Controller, numbers: tuple[int, ...]) -> None:
    """Painted classes are merged in their marks, or the next stroke would part them again."""
    marks = {
        index: item.marks.painted(renumbered(m, numbers, min(numbers)) for m in item.marks.items)
        for index, item in enumerate(controller.state.inputs)
        if item.marks and item.marks.items
    }
    if not (controller.state.is_painted and marks):
        controller.merge(numbers)
    elif controller.model_to_edit(*numbers):
        controller.set_marks("Merge", marks, by=None)
        controller.select([min(numbers)])


def delete_classes(controller: Controller, numbers: tuple[int, ...]) -> None:
    """Take their marks off every input, which leaves their pixels to the other classes."""

    def without(marks: Marks) -> Marks | None:
        kept = [
            Painting(m.runs[~np.isin(m.runs[:, 3], numbers)], m.page)
            if isinstance(m, Painting)
            else m
            for m in marks.items
            if isinstance(m, Painting) or m.number not in numbers
        ]
        pages = {mark.page for mark in kept if numbers_in([mark])}  # not those with erasers alone
        return marks.painted(mark for mark in kept if mark.page in pages) or None

    inputs = enumerate(controller.state.inputs)
    marks = {index: without(item.marks) for index, item in inputs if item.marks}
    if model := controller.model_to_edit(*numbers):
        controller.set_marks("Delete class", marks, by=None)
        controller.select([c.number for c in model.classes if c.number not in numbers][-1:])


def set_method(controller: Controller, name: str, by: object) -> None:
    if by == "strokes" and not has_strokes(controller.state):
        controller.inform("Click or paint on an object, and the mask follows your marks.")
    else:
        controller.set_setting(name, by)


def set_region_count(controller: Controller, count: int) -> None:
    if (old := controller.state.model) is None or controller.state.fitting:
        return
    new = regions.with_count(old, count)
    pieces = old.labeler.pieces[::2, ::2]
    before, after = (class_numbers(m.classes, m.mixture.k)[pieces] for m in (old, new))
    ancestors = ancestors_of(before, after)
    model = carry_over(old.classes, ancestors, new)
    lineage = lineage_of(controller.state, model, ancestors)
    controller.jobs.cancel(EDIT)
    controller.record(
        "Change “Regions”", merge=True, model=model, lineage=lineage, regroupings=(), iteration=None
    )


def set_without_refit(controller: Controller, name: str, value: object) -> None:
    """An option of the measurements. Kinds that went by another pixel size are dropped."""
    state, values = controller.state, {name: value}
    if name in ("pixel_size", "unit") and (size := state.source.pixel_size_under(state.options)):
        values = {"pixel_size": size.x, "unit": size.unit} | values  # the file may have told them

    model, kinds = state.model, kinds_of(state)
    if model and kinds and "unit" in values and any(title.endswith(")") for title in kinds.columns):
        model, values = with_kinds(model, None), values | {"kinds": None, "kinds_by": ()}
        controller.inform("The kinds went by the old pixel size. Sort the objects again.")
    controller.set_without_refit(name, values, model=model)
