"""The image workspace: automatic regions, and one click.

The click uses learned features, so their weights must have been downloaded.
"""

from collections.abc import Iterator

from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from gmmstudio.support.bundled import resource

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


def drag(studio, *points: tuple[float, float], button: Qt.MouseButton = LEFT) -> None:
    canvas = studio.workspace.canvas
    places = [canvas.to_screen(QPointF(*point)).toPoint() for point in points]
    QTest.mousePress(canvas, button, pos=places[0])
    for place in places[1:]:
        QTest.mouseMove(canvas, place)
    QTest.mouseRelease(canvas, button, pos=places[-1])
    studio.settle()


def scenes(studio) -> Iterator[object]:
    studio.open(resource("samples", "coffee.png"))
    yield "image-regions"

    studio.open(resource("samples", "chelsea.png"))
    studio.controller.set_setting("features", "learned")
    studio.settle()
    drag(studio, (218, 138))
    studio.trigger("Cut-out")
    assert studio.state.is_painted, "Run `gmmstudio download image` first"
    yield "image-clicks"

    studio.trigger("Soft mask")
    studio.trigger("Close")
