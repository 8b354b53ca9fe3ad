"""The plot of a sweep, whose fits can be picked with the mouse and the arrow keys."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent

from gmmstudio.mixture.results import SweepCell
from gmmstudio.state.jobs import Jobs
from gmmstudio.ui.widgets.drawing_view import DrawingView

TIP = "Click a point to see that model; the arrow keys step on"
ARROWS = {
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Down: (0, 1),
    Qt.Key.Key_Up: (0, -1),
}


class SweepPlot(DrawingView):
    stepped = Signal(int, int)
    """The arrow keys: a step in K, and one between models."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__("Sweep plot", TIP, jobs)
        self.getAxis("left").setStyle(maxTextLevel=0)
        self.hovered.connect(self._describe)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if step := ARROWS.get(Qt.Key(event.key())):
            self.stepped.emit(*step)
        else:
            super().keyPressEvent(event)

    def _describe(self, cell: SweepCell | None) -> None:
        self.setToolTip(f"K = {cell.k}, {cell.fit.mixture.describe()}" if cell else TIP)
