"""The plot that every panel draws on."""

import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QFrame, QGraphicsScene

from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.controls import described

SPARES = 7  # for the shared panels and any one workspace
_spares: list[pg.PlotItem] = []


def make_spare() -> None:
    """Do most of the work of a later `Plot` now: building several at once is a felt stall."""
    if len(_spares) < SPARES:
        _spares.append(pg.PlotItem(enableMenu=False))


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """A pyqtgraph plot in the theme's colors, without pyqtgraph's own menu, button or range."""

    def __init__(self, name: str, tip: str, **options: object) -> None:
        spare = _spares.pop() if _spares and not options else None
        super().__init__(plotItem=spare, enableMenu=False, **options)
        described(self, name, tip)
        # Qt's index can keep a removed item whose bounds had changed, and crash at the next paint.
        self.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.plotItem.setContentsMargins(2, 6, 10, 2)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setStyle(maxTickLevel=1, tickLength=4)
        self.hideButtons()
        self.disableAutoRange()
        self._follow_theme()
        theme.on_change(self._follow_theme)

    def _follow_theme(self) -> None:
        colors = theme.colors()
        self.setBackground(colors.base)
        for side in ("left", "bottom"):
            # pyqtgraph's widths are in device pixels, which halves them on a sharp screen.
            self.getAxis(side).setPen(colors.faint, width=self.devicePixelRatioF())
            self.getAxis(side).setTextPen(colors.muted)


class ViewItem(pg.GraphicsObject):  # type: ignore[misc]
    """Covers whatever its plot has in view."""

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()

    def boundingRect(self) -> QRectF:
        box = self.getViewBox()
        return QRectF(box.viewRect()) if isinstance(box, pg.ViewBox) else QRectF()
