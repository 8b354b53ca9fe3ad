"""What the window tells a painter: what a stroke did, and how wide a brush suits the picture."""

from collections.abc import Callable

from gmmstudio.image.assignment import ImageAssignment
from gmmstudio.image.features.picture import PAINTED_GRID_PIXELS
from gmmstudio.image.marks import BACKGROUND, Stroke
from gmmstudio.image.small_objects import inner_width
from gmmstudio.image.spatial.drawing import numbers_in
from gmmstudio.state.controller import Controller
from gmmstudio.state.image import shows_threshold
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task

COMPARE, MEASURE = Purpose(), Purpose()
FLOOD = 0.5
"""A selection that takes more of the picture than this has probably run over its object."""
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
        if self._waiting is None or shown is None or labels is None or not is_final:
            return
        (source, page, before), self._waiting = self._waiting, None
        if source is not state.source or not state.is_painted:
            return
        options = shown.model.recipe.options
        marked = [numbers_in(item.marks.items) for item in state.inputs if item.marks]
        needs_background = not options.from_threshold and BACKGROUND not in set().union(*marked)
        marks = labels.item.marks.items if labels.item.marks else ()
        is_first_stroke = len(marks) == 1 and any(
            isinstance(m, Stroke) and m.points[1:] for m in marks
        )

        def work(task: Task) -> float:
            now = _labels(shown.assignment, page, task)
            then = BACKGROUND if before is None else _labels(before, page, task)
            return float(((now != then) & (now > 0)).mean())

        def done(share: float) -> None:
            amount = "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
            is_flood = options.reach == "near" and share > FLOOD
            is_unchanged = self._controller.state.revision == state.revision
            if is_flood and is_first_stroke and state.options.reach is None and is_unchanged:
                # The stroke lies on no object with an outline, so it means a kind of thing.
                self._waiting = source, page, None
                self._controller.set_setting("reach", "everywhere")
                return
            asks = needs_background and (is_flood or options.reach == "everywhere")
            advice = NEEDS_BACKGROUND if asks else ""
            self._controller.inform(f"That changed {amount} of the picture.{advice}")

        self._controller.jobs.run(COMPARE, work, done)


def _labels(assignment: ImageAssignment, index: int, task: Task) -> Array:
    page = assignment.page(index, task)
    return page.labels_on(page.picture.reduced(PAINTED_GRID_PIXELS), task)


def measure_brush(controller: Controller, page: int, use: Callable[[float], None]) -> None:
    """Hand over a width, in the picture's pixels, that fits inside its usual object."""
    if (shown := controller.state.shown) is not None:
        controller.jobs.run(
            MEASURE, lambda task: inner_width(shown.assignment.page(page, task).picture), use
        )
