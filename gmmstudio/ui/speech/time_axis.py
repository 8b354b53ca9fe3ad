"""An axis of time: how it reads, and how the mouse moves along it."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal


class TimeBox(pg.ViewBox):  # type: ignore[misc]
    clicked = Signal(QPointF)
    dragged = Signal(float, float, bool)

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            event.accept()
            self.clicked.emit(self.mapToView(event.pos()))

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        now = self.mapSceneToView(event.scenePos()).x()
        if event.button() == Qt.MouseButton.LeftButton and axis is None:
            first = self.mapSceneToView(event.buttonDownScenePos()).x()
            self.dragged.emit(min(first, now), max(first, now), event.isFinish())
        else:
            self.translateBy(x=self.mapSceneToView(event.lastScenePos()).x() - now)

    def wheelEvent(self, event: Any, axis: int | None = None) -> None:
        shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if shifted or event.orientation() == Qt.Orientation.Horizontal:
            event.accept()
            self.translateBy(x=-event.delta() / 120 * self.viewRect().width() / 8)
        else:
            super().wheelEvent(event, axis=0)


class TimeAxis(pg.AxisItem):  # type: ignore[misc]
    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        least = (high - low) * 70 / max(size, 1)  # seconds in the room that a label needs
        if least <= 10:
            return list(super().tickSpacing(low, high, size))[:2]
        steps = (15, 30, 60, 120, 300, 600, 1800, 3600, 7200)
        return [(next((step for step in steps if step >= least), 14400), 0)]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [clock(value) for value in values]


def clock(seconds: float) -> str:
    """Such as "2.5 s", or "12:02.5" from a minute on."""
    minutes, rest = divmod(round(seconds, 4), 60)
    if minutes < 1:
        return f"{round(seconds, 4) + 0:g} s"
    hours, minutes = divmod(int(minutes), 60)
    front = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{front}:{'0' * (rest < 10)}{round(rest, 4):g}"
