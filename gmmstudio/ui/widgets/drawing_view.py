"""Show a `Drawing`, and say what the mouse does to its points."""

from functools import partial
from html import escape
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform
from PySide6.QtWidgets import QLabel

from gmmstudio.state.jobs import Jobs, Purpose
from gmmstudio.support.charts import Chart, label
from gmmstudio.support.cloud_pixels import CloudPixels
from gmmstudio.support.drawing import Drawing, Limits, Line, Markers, Rule, Scale, Text
from gmmstudio.support.printing import chart_of
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.controls import described
from gmmstudio.ui.widgets.plots import Plot, ViewItem

REACH = 7  # pixels within which the cursor is on a point
LEGEND_ENTRIES = 12
SYMBOLS = {"o": "o", "s": "s", "^": "t1", "d": "d"}  # pyqtgraph's names
GLYPHS = {"o": "●○", "s": "■□", "^": "▲△", "d": "◆◇"}  # filled, and hollow


class DrawingView(Plot):
    """It keeps to the drawing's limits until the user zooms or pans. A double click goes back.

    The signals carry one of `Markers.items`, or a cloud's row, or None away from all points.
    """

    hovered = Signal(object)
    clicked = Signal(object)
    dragged = Signal(object, float, float, bool)
    """A draggable marker's item, where it is now, and whether it was let go."""
    zoomed = Signal()

    def __init__(self, name: str, tip: str, jobs: Jobs) -> None:
        super().__init__(name, tip)
        self.drawing: Drawing | None = None
        self.zoom: tuple[Limits, Limits] | None = None
        self.legend = described(QLabel(wordWrap=True), "Legend", "What the colors stand for")
        self._jobs, self._purpose = jobs, Purpose()
        self._subject: object = None
        self._is_framing = False
        self._layers, self._box = _Layers(self), self.getViewBox()
        self.addItem(self._layers, ignoreBounds=True)
        self._box.sigRangeChanged.connect(self._follow_zoom)
        self._box.sigResized.connect(self._redraw)
        self.scene().sigMouseMoved.connect(self._hover)
        self.scene().sigMouseClicked.connect(self._click)
        theme.on_change(self._redraw)

    def show_drawing(self, drawing: Drawing | None, subject: object = None) -> None:
        """The user's zoom lasts for as long as the `subject` is the same."""
        if subject != self._subject:
            self._subject, self.zoom = subject, None
        self.drawing = drawing
        self._redraw()

    def reframe(self) -> None:
        self.zoom = None
        self._redraw()
        self.zoomed.emit()

    def chart(self) -> Chart:
        """The drawing, as far as it is in view."""
        assert self.drawing is not None
        return chart_of(self.drawing.within(self.zoom))

    def item_at(self, position: QPointF, *, draggable: bool = False) -> Any:
        """What lies at this position in the scene. Markers go before a cloud's points."""
        drawing, cloud = self._layers.drawing, self._layers.cloud
        if drawing is None or not self._box.sceneBoundingRect().contains(position):
            return None
        x, y = self._box.mapSceneToView(position).toTuple()
        (wide, high), near = self._box.viewPixelSize(), []
        for layer in drawing.layers:
            if isinstance(layer, Markers) and len(layer.items) and layer.draggable >= draggable:
                away = np.hypot(np.subtract(layer.xs, x) / wide, np.subtract(layer.ys, y) / high)
                if away.min() <= REACH:  # of markers that cover each other, the larger wins
                    near.append((away.min() - layer.size / 2, layer.items[int(away.argmin())]))
        if near:
            return min(near, key=lambda each: each[0])[1]
        return cloud.row_near(x, y, REACH) if cloud and not draggable else None

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None)

    def _follow_zoom(self) -> None:
        if not self._is_framing:
            (left, right), (bottom, top) = self._box.viewRange()
            self.zoom = (left, right), (bottom, top)
            self._redraw()
            self.zoomed.emit()

    def _redraw(self) -> None:
        """Clouds are drawn in a job, and the rest waits for them, so that the two agree."""
        frame = max(self._box.width(), 1), max(self._box.height(), 1)
        drawing = self.drawing and self.drawing.in_frame(*frame)
        ratio, roles = self.devicePixelRatioF(), _roles()
        if drawing is None or not drawing.clouds:
            self._jobs.cancel(self._purpose)
            self._show(drawing, None)
            return
        width, height = (max(8, round(n * ratio)) for n in (self._box.width(), self._box.height()))
        limits = self.zoom or drawing.limits
        draw = partial(CloudPixels, drawing.clouds, limits, (width, height), ratio, roles)
        self._jobs.run(
            self._purpose, lambda _: draw(), partial(self._show, drawing), interrupt=False
        )

    def _show(self, drawing: Drawing | None, cloud: CloudPixels | None) -> None:
        self._layers.drawing, self._layers.cloud = drawing, cloud
        self._layers.update()
        self.legend.setText(_legend_text(drawing) if drawing else "")
        if drawing is None:
            return
        self._is_framing = True
        self._box.invertX(drawing.x.inverted)
        self._box.invertY(drawing.y.inverted)
        if self.zoom is None:
            across, up = drawing.limits
            self._box.setRange(xRange=across, yRange=up, padding=0)
        self._is_framing = False
        across, up = self._box.viewRange()
        _show_scale(self.getAxis("bottom"), drawing.x, across, self._box.width())
        _show_scale(self.getAxis("left"), drawing.y, up, self._box.height())

    def _hover(self, position: QPointF) -> None:
        self.hovered.emit(self.item_at(position))

    def _click(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton and event.double():
            self.reframe()
        elif event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.item_at(event.scenePos()))


def _show_scale(axis: pg.AxisItem, scale: Scale, limits: Limits, pixels: float) -> None:
    if axis.labelText != (title := escape(scale.title)):  # pyqtgraph reads it as HTML
        axis.setLabel(title)
    ticks = None if scale.ticks is None else [list(scale.ticks)]
    if scale.whole and ticks is None:  # of counts, such as K and iterations
        levels = axis.tickValues(*limits, max(pixels, 1))[:2]
        ticks = [[(v, f"{v:.0f}") for v in own if v >= 0 and v % 1 == 0] for _, own in levels]
    axis.setTicks(ticks)


def _roles() -> dict[str, str]:
    return theme.colors()._asdict() | {"ink": theme.colors().text}


def _color(color: str, opacity: float = 1.0) -> QColor:
    made = QColor(_roles().get(color, color))
    made.setAlphaF(opacity)
    return made


def _legend_text(drawing: Drawing) -> str:
    entries = []
    for layer in drawing.legend[:LEGEND_ENTRIES]:
        glyph = GLYPHS[layer.symbol][layer.hollow] if isinstance(layer, Markers) else "━"
        name = escape(label(layer.name)).replace(" ", "&nbsp;")
        entries.append(
            f'<span style="color: {_color(layer.color).name()}">{glyph}</span>&nbsp;{name}'
        )
    return f"<small>{'&nbsp; '.join(entries)}</small>" if entries else ""


class _Layers(ViewItem):
    def __init__(self, view: DrawingView) -> None:
        super().__init__()
        self.drawing: Drawing | None = None
        self.cloud: CloudPixels | None = None
        self._item_at, self._dragged = view.item_at, view.dragged
        self._held: object = None

    def mouseDragEvent(self, event: Any) -> None:
        if event.isStart() and event.button() == Qt.MouseButton.LeftButton:
            self._held = self._item_at(event.buttonDownScenePos(), draggable=True)
        if (held := self._held) is not None:
            event.accept()
            self._held = None if event.isFinish() else held
            self._dragged.emit(held, event.pos().x(), event.pos().y(), event.isFinish())

    def paint(self, painter: QPainter, *_: object) -> None:
        if self.cloud is not None:
            ((left, right), (bottom, top)), pixels = self.cloud.limits, self.cloud.pixels
            form = QImage.Format.Format_RGBA8888_Premultiplied
            image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], form)
            painter.drawImage(QRectF(left, bottom, right - left, top - bottom), image)
        to_screen = QTransform(painter.transform())
        painter.setTransform(QTransform())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        area, boxes, rules = to_screen.mapRect(self.boundingRect()), list[QRectF](), 0
        for layer in self.drawing.layers if self.drawing else ():
            painter.save()
            if isinstance(layer, Line):
                _paint_line(painter, to_screen, layer)
            elif isinstance(layer, Markers):
                _paint_markers(painter, to_screen, layer)
            elif isinstance(layer, Text):
                _paint_text(painter, to_screen.map(QPointF(layer.x, layer.y)), layer, boxes)
            elif isinstance(layer, Rule):
                x, rules = to_screen.map(QPointF(layer.x, 0)).x(), rules + 1
                painter.setPen(QPen(_color("muted"), 1, Qt.PenStyle.DotLine))
                painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
                # Each title is a line higher than the last, since rules may stand close together.
                baseline = area.bottom() - (rules - 0.5) * painter.fontMetrics().height()
                last_start = area.right() - painter.fontMetrics().horizontalAdvance(layer.text)
                painter.drawText(QPointF(min(x + 4, last_start), baseline), layer.text)
            painter.restore()


def _paint_line(painter: QPainter, to_screen: QTransform, line: Line) -> None:
    xs, ys = np.asarray(line.xs, float), np.asarray(line.ys, float)
    path = to_screen.map(pg.arrayToQPath(xs, ys, connect="finite"))
    if line.fill:
        painter.fillPath(path, _color(line.color, line.fill))
    if line.halo:
        painter.strokePath(path, QPen(_color("base"), line.width + 1.6))
    if line.width:
        style = Qt.PenStyle.DashLine if line.dashed else Qt.PenStyle.SolidLine
        pen = QPen(_color(line.color, line.opacity), line.width, style)
        pen.setCosmetic(line.width <= 1)  # Qt draws such hairlines many times faster
        painter.setPen(pen)
        painter.drawPath(path)


def _paint_markers(painter: QPainter, to_screen: QTransform, markers: Markers) -> None:
    shape = pg.graphicsItems.ScatterPlotItem.Symbols[SYMBOLS[markers.symbol]]
    shape = QTransform.fromScale(markers.size, markers.size).map(shape)
    painter.setPen(QPen(_color(markers.color), 1))
    painter.setBrush(_color(markers.color, float(not markers.hollow)))
    for x, y in zip(np.ravel(markers.xs), np.ravel(markers.ys), strict=True):
        painter.drawPath(shape.translated(to_screen.map(QPointF(x, y))))


def _paint_text(painter: QPainter, place: QPointF, text: Text, boxes: list[QRectF]) -> None:
    font, words = painter.font(), label(text.text)
    font.setBold(text.bold)
    painter.setFont(font)
    box = QRectF(QPointF(), painter.fontMetrics().size(0, words)).adjusted(-3, 0, 3, 0)
    box.moveCenter(place - QPointF(0, text.rise))
    painter.setPen(_color(text.color))
    if text.boxed:
        if any(map(box.intersects, boxes)):
            return
        boxes.append(box)
        painter.setBrush(_color("base", 0.8))
        painter.drawRoundedRect(box, 4, 4)
        painter.setPen(_color("ink"))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, words)
