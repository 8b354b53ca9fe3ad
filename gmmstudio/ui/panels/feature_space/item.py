"""Paint a finished scene. Between scenes, panning and zooming just stretch the last one."""

import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath, QPen

from gmmstudio.ui import theme
from gmmstudio.ui.panels.feature_space.scene import Scene

UNSELECTED_OPACITY = 0.35  # so that the selected class can be found among fifty
CROWD = 5000  # points
MANY_OUTLINES = 24  # beyond this they are hairlines, which Qt draws many times faster


class SceneItem(pg.GraphicsObject):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._scene: Scene | None = None
        self._shapes: list[tuple[QPainterPath, QPen, QBrush]] = []

    def show_scene(self, scene: Scene | None) -> None:
        self._scene, self._shapes = scene, []
        outlines = scene.outlines if scene else []
        ratio = scene.view.pixel_ratio if scene else 1
        usual = 1 if len(outlines) > MANY_OUTLINES else 1.6 * ratio
        crowded = scene and scene.pixels is not None and len(scene.coloring.numbers) > CROWD
        any_strong = any(outline.strong for outline in outlines)
        for outline in sorted(outlines, key=lambda outline: outline.strong):
            color = QColor(outline.color)
            color.setAlphaF(UNSELECTED_OPACITY if any_strong and not outline.strong else 1)
            pen, brush = pg.mkPen(color, width=3 * ratio if outline.strong else usual), QBrush()
            if outline.filled:
                color.setAlphaF(0.4)
                pen, brush = pg.mkPen(None), QBrush(color)
            path = pg.arrayToQPath(outline.xs, outline.ys)
            if crowded and len(outlines) <= MANY_OUTLINES:  # or it would vanish in its own points
                halo = pg.mkPen(theme.colors().base, width=pen.widthF() + 1.6 * ratio)
                self._shapes.append((path, halo, brush))
            self._shapes.append((path, pen, brush))
        self.update()

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()

    def boundingRect(self) -> QRectF:
        box = self.getViewBox()
        return box.viewRect() if isinstance(box, pg.ViewBox) else QRectF()

    def paint(self, painter: QPainter, *_: object) -> None:
        scene = self._scene
        if scene is not None and scene.pixels is not None:
            view = scene.view
            form = QImage.Format.Format_RGBA8888_Premultiplied
            area = QRectF(view.left, view.bottom, view.right - view.left, view.top - view.bottom)
            painter.drawImage(area, QImage(scene.pixels.data, view.width, view.height, form))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for path, pen, brush in self._shapes:
            painter.setPen(pen)
            painter.setBrush(brush)
            painter.drawPath(path)
