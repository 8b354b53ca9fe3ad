"""The tools that turn the mouse into marks."""

from functools import partial
from typing import Literal

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup, QColor, QPainter, QPen
from PySide6.QtWidgets import QMenu, QWidget, QWidgetAction

from gmmstudio.image.marks import BACKGROUND, FIRST_OBJECT, Box, Mark, Marks, Stroke
from gmmstudio.image.spatial.drawing import erasing, numbers_in
from gmmstudio.model.classes import default_name
from gmmstudio.state.image import painting, set_marks
from gmmstudio.state.image.feedback import StrokeReport, measure_brush
from gmmstudio.state.snapshot import State
from gmmstudio.ui.image.canvas import contrasting_pens
from gmmstudio.ui.image.tiles import Subject, color_of
from gmmstudio.ui.image.viewer import Viewer
from gmmstudio.ui.widgets.controls import MenuItem, action, described, plain_label
from gmmstudio.ui.widgets.forms import ChoiceBox, NumberBox
from gmmstudio.ui.widgets.lists import swatch_icon
from gmmstudio.ui.workspace import Workspace

Tool = Literal["pointer", "click", "brush", "eraser", "box"]

TOOLS: dict[Tool, tuple[str, str, str]] = {
    "pointer": ("Select", "V", "Click to select an object and its class"),
    "click": ("Click", "C", "Click an object; right-click background"),
    "brush": ("Brush", "B", "Paint a class; right-drag for background"),
    "eraser": ("Eraser", "E", "Drag over marks to remove them"),
    "box": ("Box", "X", "Drag a box around an object"),
}
CLICK_RADIUS = 4
"""In screen pixels, as is the brush's size: zooming in makes both finer."""
WIDEST_FIRST_BRUSH = 12
SMALLEST_BOX = 6
MAX_RADIUS = 10_000


class Marking(QObject):
    picked = Signal(QPointF)
    """A click with the tool that selects."""

    def __init__(self, workspace: Workspace, viewer: Viewer) -> None:
        super().__init__(workspace)
        self._controller, self._viewer, self._canvas = workspace.controller, viewer, viewer.canvas
        self.tool: Tool = "click"
        self.number = FIRST_OBJECT
        self._trail: list[QPointF] = []
        self._trail_number = FIRST_OBJECT
        self._undrawn: list[Mark] = []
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
        self.sizing = QWidgetAction(self)
        self.sizing.setText("Brush size")
        self.sizing.setDefaultWidget(self.size)
        self.hint = plain_label(role="muted")
        self._make_actions()
        canvas = self._canvas
        canvas.decorations.append(self._decorate)
        canvas.clicked.connect(self._click)
        canvas.pressed.connect(self._press)
        canvas.dragged.connect(self._drag)
        canvas.released.connect(self._release)
        canvas.hovered.connect(self._hover)
        viewer.drawn.connect(self._forget_drawn)
        viewer.page_changed.connect(self._undrawn.clear)
        workspace.watch(self._forget_undone, "input", "settings")
        workspace.watch(self._start_afresh, "identity")
        workspace.watch(self._measure_objects, "shown")
        workspace.watch(self._list_classes, "model", "selected")
        self.choose_tool("click")

    def choose_tool(self, tool: Tool) -> None:
        self.tool, self._trail = tool, []
        self._tools[tool].setChecked(True)
        self._canvas.draws = tool in ("brush", "eraser", "box")
        shapes = Qt.CursorShape
        self._canvas.setCursor(shapes.ArrowCursor if tool == "pointer" else shapes.CrossCursor)
        self.sizing.setVisible(tool in ("brush", "eraser"))
        self.hint.setText(TOOLS[tool][2])
        self._canvas.update()

    def lend_mouse(self, hint: str) -> None:
        """To another tool of the same group, until one of these is chosen."""
        self.tool, self._canvas.draws = "pointer", True
        self._canvas.setCursor(Qt.CursorShape.CrossCursor)
        self.sizing.setVisible(False)
        self.hint.setText(hint)

    def choose_class(self, number: int) -> None:
        self.number = number
        if self.tool in ("pointer", "eraser"):
            self.choose_tool("click" if self.tool == "pointer" else "brush")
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
        self.tools = QActionGroup(self)
        self._tools: dict[Tool, QAction] = {}
        for tool, (title, key, tip) in TOOLS.items():
            choose = partial(self.choose_tool, tool)
            entry = action(self, title, tip, choose, icon=tool, keys=key, checkable=True)
            self._tools[tool] = self.tools.addAction(entry)
        add = action(self, "New class", "Mark a new class", self.add_class, icon="plus", keys="A")
        numbers = QMenu("Class to mark", self._viewer)
        for n in range(1, 10):
            choose = partial(self.choose_class, n)
            numbers.addAction(action(self, _name(n), "Mark this class", choose, keys=str(n)))
        sizes = [
            action(self, "Smaller brush", "A finer brush", self.size.stepDown, keys="["),
            action(self, "Larger brush", "A wider brush", self.size.stepUp, keys="]"),
        ]
        tools = list(self._tools.values())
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
        self.number, self._trail = FIRST_OBJECT, []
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
        if self.tool == "pointer":
            self.picked.emit(point)
        else:
            self._add("Click", self._stroke(self._number_for(button), CLICK_RADIUS, [point]))

    def _press(self, point: QPointF, button: Qt.MouseButton) -> None:
        if self.tool == "pointer":
            return
        self._trail_number = 0 if self.tool == "eraser" else self._number_for(button)
        self._trail = [self._within_reach(point)]
        self._canvas.update()

    def _drag(self, point: QPointF) -> None:
        if self._trail and (point - self._trail[-1]).manhattanLength() * self._canvas.zoom >= 1:
            self._trail.append(self._within_reach(point))
            self._canvas.update()

    def _release(self) -> None:
        mark, self._trail = self._unfinished(), []
        if mark is not None:
            self._add({"brush": "Paint", "eraser": "Erase"}.get(self.tool, "Draw a box"), mark)
        self._canvas.update()

    def _hover(self, point: QPointF | None) -> None:
        self._cursor = point
        if self.sizing.isVisible():
            self._canvas.update()

    def _number_for(self, button: Qt.MouseButton) -> int:
        return BACKGROUND if button == Qt.MouseButton.RightButton else self.number

    def _within_reach(self, point: QPointF) -> QPointF:
        """No farther outside the picture than a brush could touch it from."""
        out, picture = self._radius(self.size.value()), self._canvas.picture
        x = min(max(point.x(), -out), picture.width() + out)
        return QPointF(x, min(max(point.y(), -out), picture.height() + out))

    def _radius(self, on_screen: float) -> float:
        return min(max(0.5, on_screen / self._canvas.zoom), MAX_RADIUS)

    def _stroke(self, number: int, radius: float, points: list[QPointF]) -> Stroke:
        places = tuple((round(point.x(), 2), round(point.y(), 2)) for point in points)
        return Stroke(number, self._radius(radius), places, self._viewer.page)

    def _unfinished(self) -> Mark | None:
        if not self._trail:
            return None
        if self.tool != "box":
            inside = any(map(self._canvas.picture.contains, self._trail))
            stroke = self._stroke(self._trail_number, self.size.value() / 2, self._trail)
            return stroke if inside else None
        box = QRectF(self._trail[0], self._trail[-1]).normalized() & self._canvas.picture
        if min(box.width(), box.height()) * self._canvas.zoom < SMALLEST_BOX:
            return None
        edges = (box.left(), box.top(), box.right(), box.bottom())
        return Box(self._trail_number, *edges, self._viewer.page)

    def _add(self, text: str, mark: Mark) -> None:
        state = self._controller.state
        if state.input is None:
            return
        marks = state.input.marks or Marks()
        if isinstance(mark, Stroke) and mark.number == 0:
            if not (marks.items and painting(state)):
                return
            marks = erasing(marks, mark, state.source.shape)
        else:
            marks = marks.adding(mark)
        if not state.is_painted:
            self._controller.select(())
            self._controller.hide()
        self._viewer.show_marks.setChecked(True)
        self._report.expect(self._viewer.page)
        set_marks(self._controller, text, marks)
        if self.tool != "eraser":
            self._undrawn.append(mark)
        self._canvas.update()

    def _forget_drawn(self, subject: Subject) -> None:
        self._undrawn[:] = [mark for mark in self._undrawn if mark not in subject.marks]

    def _forget_undone(self, state: State) -> None:
        kept = state.input.marks.items if state.input and state.input.marks else ()
        self._undrawn[:] = [mark for mark in self._undrawn if mark in kept and painting(state)]
        self._canvas.update()

    def _decorate(self, painter: QPainter) -> None:
        state = self._controller.state
        classes = state.classes if state.is_painted else ()
        marks: list[Mark | None] = [*self._undrawn, self._unfinished()]
        shows_boxes = self._viewer.show_marks.isChecked() and state.options.by in (None, "strokes")
        if state.input and state.input.marks and shows_boxes:
            marks += [m for m in state.input.marks.on_page(self._viewer.page) if isinstance(m, Box)]
        for mark in filter(None, marks):
            if isinstance(mark, Box | Stroke):
                color = color_of(mark.number, classes) if mark.number else "#80ffffff"
                _draw_mark(painter, mark, QColor(color))
        if self._cursor is not None and self.sizing.isVisible():
            radius = self._radius(self.size.value() / 2)
            for pen in contrasting_pens():
                painter.setPen(pen)
                painter.drawEllipse(self._cursor, radius, radius)


def _name(number: int) -> str:
    return {BACKGROUND: "Background", FIRST_OBJECT: "Object"}.get(number, default_name(number))


def _thin_pen(color: QColor, width: int) -> QPen:
    pen = QPen(color, width)
    pen.setCosmetic(True)
    return pen


def _draw_mark(painter: QPainter, mark: Box | Stroke, color: QColor) -> None:
    if isinstance(mark, Box):
        painter.setPen(_thin_pen(color, 2))
        painter.drawRect(QRectF(QPointF(mark.left, mark.top), QPointF(mark.right, mark.bottom)))
        return
    pen = QPen(color, 2 * mark.radius)
    pen.setCapStyle(Qt.PenCapStyle.RoundCap)
    pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    painter.setPen(pen)
    points = [QPointF(*point) for point in mark.points]
    painter.drawPoint(points[0])
    painter.drawPolyline(points)
