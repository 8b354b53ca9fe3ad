"""The image workspace: automatic regions, a few clicks, and measurements."""

from collections.abc import Iterator

from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from gmmstudio.bundled import resource

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


def click(studio, x: int, y: int, button: Qt.MouseButton = LEFT) -> None:
    canvas = studio.workspace.canvas
    QTest.mouseClick(canvas, button, pos=canvas.to_screen(QPointF(x, y)).toPoint())
    studio.settle()


def scenes(studio) -> Iterator[str]:
    studio.open(resource("samples", "coffee.png"))
    yield "image-regions"

    studio.open(resource("samples", "cell.png"))
    click(studio, 430, 375)
    click(studio, 200, 200, RIGHT)
    studio.trigger("Outlines")
    studio.strip.reveal("Measurements")
    yield "image-measurements"
