from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from gmmstudio.support.drawing import Cloud, Drawing, Line, Markers, Rule, Scale, Text
from gmmstudio.ui.widgets.drawing_view import DrawingView

LEFT = Qt.MouseButton.LeftButton
RED = np.array([[255, 255], [0, 0], [0, 0]], np.uint8)
LAYERS = (
    Cloud(np.array([[2.0, 2.0], [8.0, 3.0]]), RED, rows=np.array([10, 20])),
    Line([0, 10], [9, 9], "#123456", 3, name="<mean>"),
    Markers([5], [5], "#00ff00", 12, items=["center"], draggable=True),
    Text(3, 7, "a label", boxed=True),
    Rule(1, "a stage"),
)


@pytest.fixture
def view(studio, qtbot):
    qtbot.addWidget(view := DrawingView("Plot", "", studio.controller.jobs))
    view.resize(400, 300)
    view.show()
    x, y = Scale("across", (0, 10), inverted=True), Scale("up", (0, 10), ticks=[(1, "4 kHz")])
    view.show_drawing(Drawing("Plot", x, y, LAYERS))
    studio.settle()
    return view


def at(view, x, y):
    return view.mapFromScene(view.getViewBox().mapViewToScene(QPointF(x, y)))


def test_the_screen_and_the_file_show_the_same_layers(view):
    screen, svg = view.viewport().grab().toImage(), view.chart().encoded("svg")
    for place, color in {(5, 9): "#123456", (5, 5): "#00ff00"}.items():
        assert screen.pixelColor(at(view, *place)).name() == color
        assert color.encode() in svg
    assert screen.pixelColor(at(view, 8, 3)).green() < 100
    words = set(ElementTree.fromstring(svg).itertext())
    assert {"<mean>", "4 kHz", "a label", "a stage", "across"} <= words
    assert "&lt;mean&gt;" in view.legend.text()


def test_a_click_reports_what_lies_there(view, qtbot):
    clicks = []
    view.clicked.connect(clicks.append)
    for place in (8, 3), (5, 5), (6, 1):
        qtbot.mouseClick(view.viewport(), LEFT, pos=at(view, *place))
    assert clicks == [20, "center", None]


def test_dragging_a_marker_moves_it_and_not_the_view(view, qtbot):
    moves = []
    view.dragged.connect(lambda *move: moves.append(move))
    qtbot.mousePress(view.viewport(), LEFT, pos=at(view, 5, 5))
    for x in (6, 7):
        qtbot.wait(20)  # pyqtgraph drops moves that come too fast
        qtbot.mouseMove(view.viewport(), at(view, x, 5))
    qtbot.mouseRelease(view.viewport(), LEFT, pos=at(view, 7, 5))
    assert moves[-1] == ("center", pytest.approx(7, abs=0.1), pytest.approx(5, abs=0.1), True)
    assert view.zoom is None


def test_an_axis_of_counts_has_ticks_at_counts_only(view):
    view.show_drawing(Drawing("Plot", Scale("K", (-1.2, 2.2), whole=True), Scale(), []))
    assert sorted(t for level in view.getAxis("bottom")._tickLevels for _, t in level) == [*"012"]


def test_a_zoom_lasts_until_the_subject_changes(view, studio):
    view.setRange(xRange=(1, 2), padding=0)
    view.show_drawing(view.drawing)
    studio.settle()
    assert view.viewRange()[0] == [1, 2]
    view.show_drawing(view.drawing, "another")
    studio.settle()
    assert view.viewRange()[0] == [0, 10]
