"""What the window tells a painter: what a stroke did, and how wide a brush suits the picture."""

from collections.abc import Callable

from gmmstudio.image.assignment import ImageAssignment
from gmmstudio.image.features.picture import PAINTED_GRID_PIXELS
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.small_objects import inner_width
from gmmstudio.image.spatial.drawing import numbers_in
from gmmstudio.state.controller import Controller
from gmmstudio.state.image import shows_threshold
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

COMPARE, MEASURE = Purpose(), Purpose()
NEEDS_BACKGROUND = " No background is painted yet: right-drag over what should be left out."


class StrokeReport:
    """Says how much of the picture the latest marks changed, once their labels are final."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._waiting: tuple[object, int, ImageAssignment | None] | None = None
        controller.watch(self._compare, "labels")

    def expect(self, page: int) -> None:
        """Call it before a mark is added. Regions and colors count as all background."""
        state = self._controller.state
        has_classes = state.shown and (state.is_painted or shows_threshold(state))
        before = state.shown.assignment if state.shown and has_classes else None
        if self._waiting is None or self._waiting[:2] != (state.source, page):
            self._waiting = state.source, page, before

    def _compare(self, state: State) -> None:
        shown, labels = state.shown, state.labels
        is_final = labels and labels.item is state.input and not (labels.preview or state.fitting)
        if self._waiting is None or shown is None or not is_final:
            return
        (source, page, before), self._waiting = self._waiting, None
        if source is not state.source or not state.is_painted:
            return
        options = shown.model.recipe.options
        marked = [numbers_in(item.marks.items) for item in state.inputs if item.marks]
        is_open = options.reach == "everywhere" and not options.from_threshold
        advice = NEEDS_BACKGROUND if is_open and BACKGROUND not in set().union(*marked) else ""

        def work(task: Task) -> str:
            now = _labels(shown.assignment, page, task)
            then = BACKGROUND if before is None else _labels(before, page, task)
            share = ((now != then) & (now > 0)).mean()
            amount = "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
            return f"That changed {amount} of the picture.{advice}"

        self._controller.jobs.run(COMPARE, work, self._controller.inform)


def _labels(assignment: ImageAssignment, index: int, task: Task) -> Array:
    page = assignment.page(index, task)
    return page.labels_on(page.picture.reduced(PAINTED_GRID_PIXELS), task)


def measure_brush(controller: Controller, page: int, use: Callable[[float], None]) -> None:
    """Hand over a width, in the picture's pixels, that fits inside its usual object."""
    if (shown := controller.state.shown) is not None:
        controller.jobs.run(
            MEASURE, lambda task: inner_width(shown.assignment.page(page, task).picture), use
        )
