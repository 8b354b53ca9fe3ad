"""The tools that turn the mouse into marks."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QAction, QColor, QPainter, QPen
from PySide6.QtWidgets import QMenu, QWidget

from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT, Box, Stroke
from gmmstudio.image.methods.strokes import NAMES
from gmmstudio.image.objects.gestures import Point
from gmmstudio.image.spatial.drawing import erasing, numbers_in
from gmmstudio.model.classes import default_name
from gmmstudio.state.image import painting, set_marks
from gmmstudio.state.image.feedback import StrokeReport, measure_brush
from gmmstudio.state.image.objects import marks_of
from gmmstudio.state.snapshot import State
from gmmstudio.ui.image.canvas import contrasting_pens
from gmmstudio.ui.image.tiles import Subject, color_of
from gmmstudio.ui.image.toolbox import Toolbox
from gmmstudio.ui.image.viewer import Viewer
from gmmstudio.ui.widgets.controls import MenuItem, action, described
from gmmstudio.ui.widgets.forms import ChoiceBox, NumberBox
from gmmstudio.ui.widgets.lists import swatch_icon
from gmmstudio.ui.workspace import Workspace

TOOLS = {
    "pointer": ("Select", "V", "Click to select an object and its class"),
    "click": ("Click", "C", "Click an object; right-click background"),
    "brush": ("Brush", "B", "Paint a class; right-drag for background"),
    "eraser": ("Eraser", "E", "Drag over marks to remove them"),
    "box": ("Box", "X", "Drag a box around an object"),
}
BRUSHES = ("brush", "eraser")
STEP_TEXTS = {"brush": "Paint", "eraser": "Erase", "box": "Draw a box"}
CLICK_RADIUS = 4
"""In screen pixels, as is the brush's size: zooming in makes both finer."""
WIDEST_FIRST_BRUSH = 12
SMALLEST_BOX = 6
MAX_RADIUS = 10_000


class Marking(QObject):
    def __init__(self, workspace: Workspace, viewer: Viewer, toolbox: Toolbox) -> None:
        super().__init__(workspace)
        self._controller, self._viewer, self._canvas = workspace.controller, viewer, viewer.canvas
        self._toolbox = toolbox
        self.number = FIRST_OBJECT
        self._undrawn: list[Box | Stroke] = []
        """Finished marks that no tile shows yet."""
        self._cursor: QPointF | None = None
        tip = "The class that you mark (1 to 9)"
        self.classes = ChoiceBox("Class to mark", tip, self._class_chosen, width=10)
        self.size = described(NumberBox(1, 200, 2), "Brush size", "Its width on screen ([ and ])")
        self.size.setSuffix(" px")
        self.size.show_value(WIDEST_FIRST_BRUSH)
        self._suggested_size = WIDEST_FIRST_BRUSH
        self._measured: object = None
        self._report = StrokeReport(self._controller)
        self.sizing = toolbox.accessory(self.size, *BRUSHES)
        self._make_actions()
        canvas = self._canvas
        canvas.decorations.append(self._decorate)
        canvas.clicked.connect(self._click)
        canvas.traced.connect(self._trace)
        canvas.hovered.connect(self._hover)
        viewer.drawn.connect(self._forget_drawn)
        viewer.page_changed.connect(self._undrawn.clear)
        workspace.watch(self._forget_undone, "input", "settings")
        workspace.watch(self._start_afresh, "identity")
        workspace.watch(self._measure_objects, "shown")
        workspace.watch(self._list_classes, "model", "selected")

    def choose_class(self, number: int) -> None:
        self.number = number
        if (tool := self._toolbox.tool) not in ("click", "brush", "box"):
            self._toolbox.choose("brush" if tool == "eraser" else "click")
        if self._controller.state.is_painted:
            known = {each.number for each in self._controller.state.classes}
            self._controller.select({number} & known)
        self._list_classes(self._controller.state)

    def add_class(self) -> None:
        marks = [item.marks.items for item in self._controller.state.inputs if item.marks]
        used = {FIRST_OBJECT, self.number}.union(*map(numbers_in, marks))
        self.choose_class(next(n for n in range(FIRST_OBJECT, len(used) + 3) if n not in used))

    def _class_chosen(self) -> None:
        self.choose_class(self.classes.value)

    def _make_actions(self) -> None:
        tools = self._toolbox.add(TOOLS)
        add = action(self, "New class", "Mark a new class", self.add_class, icon="plus", keys="A")
        numbers = QMenu("Class to mark", self._viewer)
        for n in range(1, 10):
            choose = partial(self.choose_class, n)
            numbers.addAction(action(self, _name(n), "Mark this class", choose, keys=str(n)))
        sizes = [
            action(self, "Smaller brush", "A finer brush", self.size.stepDown, keys="["),
            action(self, "Larger brush", "A wider brush", self.size.stepUp, keys="]"),
        ]
        self.menu: list[MenuItem] = [*tools, None, add, numbers, None, *sizes]
        self.toolbar: list[QAction | QWidget | None] = [*tools, None, self.classes, add]

    def _measure_objects(self, state: State) -> None:
        if state.shown and self._measured is not state.source:
            self._measured = state.source
            measure_brush(self._controller, self._viewer.page, self._suggest_size)

    def _suggest_size(self, width: float) -> None:
        """Unless the user has chosen one."""
        if self.size.value() == self._suggested_size:
            self._suggested_size = min(max(2, round(width * self._canvas.zoom)), WIDEST_FIRST_BRUSH)
            self.size.show_value(self._suggested_size)

    def _start_afresh(self, state: State) -> None:
        self.number = FIRST_OBJECT
        self._list_classes(state)

    def _list_classes(self, state: State) -> None:
        classes = state.model.classes if state.model and state.is_painted else ()
        if classes and len(state.selected) == 1:
            self.number = state.selected[0]
        names = {number: _name(number) for number in (BACKGROUND, FIRST_OBJECT, self.number)}
        names = dict(sorted((names | {each.number: each.name for each in classes}).items()))
        self.classes.offer(names)
        for index, number in enumerate(names):
            self.classes.setItemIcon(index, swatch_icon(color_of(number, classes)))
        self.classes.show_value(self.number)

    def _click(self, point: QPointF, button: Qt.MouseButton) -> None:
        if self._toolbox.tool == "click":
            self._add("Click", self._stroke(CLICK_RADIUS, [(point.x(), point.y())], button))

    def _trace(self, trail: list[Point], button: Qt.MouseButton) -> None:
        if (mark := self._mark_along(trail, button)) is not None:
            self._add(STEP_TEXTS[self._toolbox.tool], mark)

    def _hover(self, point: QPointF | None) -> None:
        self._cursor = point
        if self.sizing.isVisible():
            self._canvas.update()

    def _number_for(self, button: Qt.MouseButton) -> int:
        if self._toolbox.tool == "eraser":
            return 0
        return BACKGROUND if button == Qt.MouseButton.RightButton else self.number

    def _radius(self, on_screen: float) -> float:
        return min(max(0.5, on_screen / self._canvas.zoom), MAX_RADIUS)

    def _stroke(self, radius: float, points: list[Point], button: Qt.MouseButton) -> Stroke:
        """It goes no farther outside the picture than a brush could touch it from."""
        out, picture = self._radius(self.size.value()), self._canvas.picture
        kept = np.clip(points, -out, (picture.width() + out, picture.height() + out))
        places = tuple((x, y) for x, y in kept.round(2).tolist())
        return Stroke(self._number_for(button), self._radius(radius), places, self._viewer.page)

    def _mark_along(self, trail: list[Point], button: Qt.MouseButton) -> Box | Stroke | None:
        tool, picture = self._toolbox.tool, self._canvas.picture
        if tool in BRUSHES and any(picture.contains(*point) for point in trail):
            return self._stroke(self.size.value() / 2, trail, button)
        if tool != "box" or not trail:
            return None
        box = QRectF(QPointF(*trail[0]), QPointF(*trail[-1])).normalized() & picture
        if min(box.width(), box.height()) * self._canvas.zoom < SMALLEST_BOX:
            return None
        edges = (box.left(), box.top(), box.right(), box.bottom())
        return Box(self._number_for(button), *edges, self._viewer.page)

    def _add(self, text: str, mark: Box | Stroke) -> None:
        state = self._controller.state
        marks = marks_of(state)
        if state.input is None:
            return
        if isinstance(mark, Box) or mark.number:
            marks = marks.adding(mark)
        elif marks.items and painting(state):
            marks = erasing(marks, mark, state.source.shape)
        else:
            return
        if not state.is_painted:
            self._controller.select(())
            self._controller.hide()
        self._viewer.show_marks.setChecked(True)
        self._report.expect(self._viewer.page)
        set_marks(self._controller, text, marks)
        if mark.number:
            self._undrawn.append(mark)
        self._canvas.update()

    def _forget_drawn(self, subject: Subject) -> None:
        self._undrawn[:] = [mark for mark in self._undrawn if mark not in subject.marks]

    def _forget_undone(self, state: State) -> None:
        kept = marks_of(state).items
        self._undrawn[:] = [mark for mark in self._undrawn if mark in kept and painting(state)]
        self._canvas.update()

    def _decorate(self, painter: QPainter) -> None:
        state = self._controller.state
        classes = state.classes if state.is_painted else ()
        marks = [*self._undrawn, self._mark_along(self._canvas.trail, self._canvas.button)]
        if self._viewer.show_marks.isChecked() and state.options.by in (None, "strokes"):
            marks += [m for m in marks_of(state).on_page(self._viewer.page) if isinstance(m, Box)]
        for mark in filter(None, marks):
            color = color_of(mark.number, classes) if mark.number else "#80ffffff"
            _draw_mark(painter, mark, QColor(color))
        if self._cursor is not None and self.sizing.isVisible():
            radius = self._radius(self.size.value() / 2)
            for pen in contrasting_pens():
                painter.setPen(pen)
                painter.drawEllipse(self._cursor, radius, radius)


def _name(number: int) -> str:
    return NAMES.get(number, default_name(number))


def _draw_mark(painter: QPainter, mark: Box | Stroke, color: QColor) -> None:
    if isinstance(mark, Box):
        pen = QPen(color, 2)
        pen.setCosmetic(True)
        painter.setPen(pen)
        painter.drawRect(QRectF(QPointF(mark.left, mark.top), QPointF(mark.right, mark.bottom)))
        return
    ends, corners = Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
    painter.setPen(QPen(color, 2 * mark.radius, Qt.PenStyle.SolidLine, ends, corners))
    points = [QPointF(*point) for point in mark.points]
    painter.drawPoint(points[0])
    painter.drawPolyline(points)
