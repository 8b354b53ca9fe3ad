"""The plot that every panel draws on."""

import pyqtgraph as pg
from PySide6.QtWidgets import QFrame

from gmmstudio.ui import theme
from gmmstudio.ui.controls import described


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """A pyqtgraph plot in the theme's colors, without pyqtgraph's own menu."""

    def __init__(self, name: str, tip: str, **options: object) -> None:
        super().__init__(enableMenu=False, **options)
        described(self, name, tip)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.plotItem.setContentsMargins(2, 6, 10, 2)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
        self._follow_theme()
        theme.on_change(self._follow_theme)

    def _follow_theme(self) -> None:
        colors = theme.colors()
        self.setBackground(colors.base)
        for side in ("left", "bottom", "right", "top"):
            self.getAxis(side).setPen(colors.faint)
            self.getAxis(side).setTextPen(colors.muted)
