"""The responsibilities of the point under the cursor."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from gmmstudio.ui import theme
from gmmstudio.ui.controller import Controller
from gmmstudio.ui.controls import described
from gmmstudio.ui.panels.lists import percent
from gmmstudio.ui.workspace import Readout

SHOWN_CLASSES = 3
SMALLEST_SHOWN = 0.005
BAR_WIDTH, SHARE_WIDTH = 56, 46  # pixels


class CursorPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.readout: Readout | None = None
        described(self, "Under the cursor", "How probable each class is for the point you point at")
        self._line = self.fontMetrics().height() + 2
        self.setFixedHeight(self._line * (1 + SHOWN_CLASSES))
        controller.watch(lambda _: self.show_readout(None), "source")

    def show_readout(self, readout: Readout | None) -> None:
        self.readout = readout
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors = theme.colors()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            place = self.readout.place if self.readout else "Point at the data"
            self._write(painter, QRect(0, 0, self.width(), self._line), place, colors.muted)
            shares = self.readout.shares if self.readout else {}
            likely = [c for c in self._controller.state.classes if c.number in shares]
            likely.sort(key=lambda each: -shares[each.number])
            for line, entry in enumerate(likely[:SHOWN_CLASSES], start=1):
                if shares[entry.number] >= SMALLEST_SHOWN:
                    self._draw_class(painter, line, entry.name, entry.color, shares[entry.number])

    def _draw_class(
        self, painter: QPainter, line: int, name: str, color: str, share: float
    ) -> None:
        colors = theme.colors()
        area = QRect(0, line * self._line, self.width(), self._line)
        self._write(
            painter, area.adjusted(0, 0, -BAR_WIDTH - SHARE_WIDTH - 4, 0), name, colors.text
        )
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        painter.drawText(area, right, percent(share))
        painter.setPen(Qt.PenStyle.NoPen)
        left = self.width() - BAR_WIDTH - SHARE_WIDTH
        for fill, length in ((colors.border, 1.0), (color, share)):
            painter.setBrush(QColor(fill))
            painter.drawRoundedRect(
                QRectF(left, area.center().y() - 2, BAR_WIDTH * length, 7), 3, 3
            )

    def _write(self, painter: QPainter, area: QRect, text: str, color: str) -> None:
        painter.setPen(color)
        short = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, area.width())
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, short)
