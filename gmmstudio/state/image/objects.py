"""What changes an image's objects: edits, regions, kinds and axes."""

from collections.abc import Callable
from dataclasses import replace as replace_fields
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from gmmstudio.image import sorting
from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.marks import Edit, Example, Marks, Region
from gmmstudio.image.objects.gestures import Gestures
from gmmstudio.image.recipe import ImageModel, ObjectKinds
from gmmstudio.image.training import ImageInput
from gmmstudio.model.kind import Input
from gmmstudio.state.continuity import with_settings
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.labelling import label
from gmmstudio.state.snapshot import NO_MODEL, Basis, State, with_values
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted
from gmmstudio.workflow.document.contents import Display
from gmmstudio.workflow.rows import cluster_rows

SORT = Purpose("Sorting the objects")
SORT_TEXT, TEACH_TEXT = "Sort into kinds", "Teach a kind"

_rows: WeakKeyDictionary[ImageSource, tuple[object, sorting.ObjectRows]] = WeakKeyDictionary()
"""Each file's objects, with what they came from, so that an example measures only its own file."""


def marks_of(state: State) -> Marks:
    return (state.input and state.input.marks) or Marks()


def has_strokes(state: State) -> bool:
    return any(item.marks and item.marks.items for item in state.inputs)


def kinds_of(state: State) -> ObjectKinds | None:
    return state.model.labeler.kinds if state.model else None


def with_kinds(model: ImageModel, kinds: ObjectKinds | None) -> ImageModel:
    return replace(model, labeler=replace(model.labeler, kinds=kinds))


def make_gesture(
    controller: Controller, text: str, page: int, make: Callable[[Gestures], Edit | Example]
) -> None:
    """On the objects as the edits so far have left them, even if those are not yet on show."""
    state = controller.state
    if (model := state.model) is None or state.fitting or state.passing_mixture or state.is_preview:
        controller.inform("Nothing was changed: the objects on show are not yet final.")
        return

    def work(task: Task) -> Edit | Example | InputError:
        objects = label(state, model, task).labelled.assignment.objects(page, task)
        try:
            return make(Gestures(objects, state.source, page))
        except InputError as hint:
            return hint

    def done(made: Edit | Example | InputError) -> None:
        marks = marks_of(controller.state)
        if isinstance(made, InputError):
            controller.inform(made.cause)
        elif controller.state.source is not state.source:
            return
        elif isinstance(made, Edit):
            set_object_marks(controller, text, replace(marks, edits=(*marks.edits, made)))
            controller.inform(f"This image has {counted(len(marks.edits) + 1, 'edit')}.")
        else:
            set_object_marks(controller, text, replace(marks, examples=(*marks.examples, made)))
            sort_again(controller, text, only_if_taught=True)

    controller.jobs.run(Purpose(), work, done)  # each has its own, so that none drops another


def set_object_marks(controller: Controller, text: str, marks: Marks) -> None:
    """Marks from which the pixels' classes learn nothing, so there is no refit."""
    state = controller.state
    controller.change(
        text, refit=False, is_reused=True, **_with_marks(state, {state.current: marks})
    )


def set_regions(controller: Controller, text: str, regions: tuple[Region, ...]) -> None:
    state, old = controller.state, marks_of(controller.state)
    marks = replace(old, regions=regions)
    only_names = [id(each.runs) for each in regions] == [id(each.runs) for each in old.regions]
    if only_names or state.source.path in state.applied:
        set_object_marks(controller, text, marks)
    else:
        controller.set_marks(text, {state.current: marks or None})


def set_kinds(controller: Controller, name: str, value: object) -> None:
    """`name` is "kinds" or "kinds_by". Another number of kinds drops the examples."""
    state = controller.state
    if state.model is None or state.setting(name) == value:
        return
    fields = with_settings(state, {name: value})
    if name == "kinds":
        taught = {n: i.marks for n, i in enumerate(state.inputs) if i.marks and i.marks.examples}
        bare = {place: replace(marks, examples=()) for place, marks in taught.items()}
        fields |= _with_marks(replace_fields(state, **fields), bare)
    if fields["settings"].options.kinds is None:
        fields["model"] = with_kinds(state.model, None)
    controller.change(SORT_TEXT, refit=False, **fields)
    sort_again(controller)


def provide_kinds(controller: Controller) -> None:
    """Make kinds to teach, if there are none: also where a sort was undone or cancelled."""
    if controller.state.options.kinds is None:
        set_kinds(controller, "kinds", 2)
    elif kinds_of(controller.state) is None:
        sort_again(controller)


def sort_again(
    controller: Controller, text: str = SORT_TEXT, *, only_if_taught: bool = False
) -> None:
    """Fit the kinds to the objects of the open files. It joins a last step of the same text."""
    state, old = controller.state, kinds_of(controller.state)
    given = {e.kind for item in state.inputs if item.marks for e in item.marks.examples}
    if only_if_taught and not (old and {each.number for each in old.classes} <= given):
        controller.inform("Click an object of each kind, and the others are sorted by them.")
        return
    controller.jobs.cancel(SORT)
    if (model := state.model) is None or state.options.kinds is None or not state.inputs:
        return
    if state.fitting:
        controller.after_fit.append(partial(sort_again, controller, text))
        return

    def work(task: Task) -> tuple[ImageModel, str]:
        inputs = task.part(0, 0.8).each(sorting.inputs_to_sort(state.inputs))
        files = [(item, _rows_of(state, model, item, step)) for item, step in inputs]
        return sorting.with_kinds(model, files, state.options, cluster_rows, task.part(0.8, 1))

    def done(result: tuple[ImageModel, str]) -> None:
        now = controller.state
        if now.revision < state.revision:  # it was undone
            return
        if now.model is not model or now.fitting:
            sort_again(controller, text)
        else:
            controller.record(text, merge=True, model=result[0], is_reused=True)
            controller.inform(result[1])

    controller.jobs.run(SORT, work, done)


def restyle_kind(controller: Controller, text: str, number: int, **look: str) -> None:
    """With a new `name` or `color`."""
    model, kinds = controller.state.model, kinds_of(controller.state)
    if model and kinds:
        classes = tuple(replace(c, **look) if c.number == number else c for c in kinds.classes)
        if len({each.name for each in classes}) < len(classes):
            controller.inform("Another kind has that name.")
        else:
            model = with_kinds(model, replace(kinds, classes=classes))
            controller.change(text, refit=False, model=model)


def set_axes(controller: Controller, _: str, axes: str | None) -> None:
    """Every open file is read anew. What went by the old channels goes."""
    state = controller.state
    settings = with_values(state.settings, axes=axes)
    try:
        inputs = tuple(Input(i.source.reopened(settings.options), i.marks) for i in state.inputs)
    except InputError as error:
        controller.failed.emit(str(error))
        return
    fields: dict[str, Any] = {}
    if inputs[state.current].source.header.channels != state.source.header.channels:
        settings = with_values(settings, channels=(), kinds=None, kinds_by=())
        fields = NO_MODEL | {"display": Display()}
    controller.change("Change “Pages are”", inputs=inputs, settings=settings, **fields)


def _rows_of(state: State, model: ImageModel, item: ImageInput, task: Task) -> sorting.ObjectRows:
    members = [(each.number, each.name, each.members) for each in model.classes]
    origin = (model.recipe, model.mixture, members, item.marks)
    known = _rows.get(item.source)
    if known is None or known[0] != origin:
        place = next(n for n, each in enumerate(state.inputs) if each is item)
        shown = label(replace_fields(state, current=place), model, task.part(0, 0.5)).labelled
        rows = sorting.ObjectRows.of(shown.assignment, task.part(0.5, 1))
        known = _rows[item.source] = origin, rows
    return known[1]


def _with_marks(state: State, marks: dict[int, Marks]) -> dict[str, Any]:
    """The fields for new marks at these places, with which the model stays up to date."""
    new = {id(state.inputs[n]): Input(state.inputs[n].source, m or None) for n, m in marks.items()}

    def renewed(inputs: tuple[ImageInput, ...]) -> tuple[ImageInput, ...]:
        return tuple(new.get(id(item), item) for item in inputs)

    basis = state.basis and Basis(renewed(state.basis.inputs), state.basis.settings)
    return {"inputs": renewed(state.inputs), "basis": basis}
