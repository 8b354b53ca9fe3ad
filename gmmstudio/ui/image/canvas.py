"""The zoomable surface. It shows ready tiles and reports the mouse in picture coordinates."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QBrush,
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.controls import described

Button = Qt.MouseButton

ZOOM_STEP = 1.25
MAX_ZOOM = 64
MARGIN = RING = 6
KEY_STEP = 60
"""Screen pixels that an arrow key pans."""
_ARROWS = {
    Qt.Key.Key_Left: (1, 0),
    Qt.Key.Key_Right: (-1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}


@dataclass(frozen=True)
class Tile:
    image: QImage
    area: QRectF
    """The part of the picture that it shows."""


class Canvas(QWidget):
    moved = Signal()
    """The visible part changed."""
    hovered = Signal(object)
    """A point of the picture, or None."""
    traced = Signal(object, object)
    """While drawing is on: a finished `trail`, and its button."""
    clicked = Signal(QPointF, object)
    """While it is off: a press and release in one place, and the button."""

    def __init__(self) -> None:
        super().__init__()
        described(self, "Image", "")
        self.setToolTip("")
        self.setAccessibleDescription("The picture and its mask. Arrow keys pan.")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setMinimumSize(200, 120)
        self.trail: list[tuple[float, float]] = []
        """The points of the picture that the present drag has drawn through."""
        self.button = Button.NoButton
        self.decorations: list[Callable[[QPainter], None]] = []
        """Each draws over the tiles, in picture coordinates."""
        self.zoom = 1.0
        self.picture = QRectF()
        self._corner = QPointF()
        self._fitted = True
        self._ringed: QRectF | None = None
        self._tiles: tuple[Tile, ...] = ()
        self._anchor = QPointF()
        self._panning = self._draws = self._space = False
        self._checkers = _checkers()

    def set_picture_size(self, width: int, height: int) -> None:
        """The view stays where it is for a picture of the same size."""
        self.trail = []
        self.show_tiles()
        if self.picture.size() != QSizeF(width, height):
            self.picture = QRectF(0, 0, width, height)
            self.fit()

    def set_drawing(self, draws: bool) -> None:
        """Whether a drag draws; otherwise it pans. An unfinished trail is dropped."""
        self._draws, self.trail = draws, []
        self.update()

    def show_tiles(self, *tiles: Tile) -> None:
        """Later tiles cover earlier ones."""
        self._tiles = tiles
        self.update()

    def to_picture(self, point: QPointF) -> QPointF:
        return (point - self._corner) / self.zoom

    def to_screen(self, point: QPointF) -> QPointF:
        return point * self.zoom + self._corner

    def visible(self) -> QRectF:
        return QRectF(self.to_picture(QPointF()), QSizeF(self.size()) / self.zoom) & self.picture

    def fit(self) -> None:
        self._place(self._fitting_zoom(), self.picture.center(), QRectF(self.rect()).center())
        self._fitted = True

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        around = QRectF(self.rect()).center() if around is None else around
        fitting = self._fitting_zoom()
        zoom = min(max(self.zoom * factor, min(fitting, 1) / 2), max(MAX_ZOOM, fitting))
        self._place(zoom, self.to_picture(around), around)

    def pan_by(self, shift: QPointF) -> None:
        self._place(self.zoom, QPointF(), self._corner + shift)

    def draw_words(self, painter: QPainter, place: QPointF, words: str) -> None:
        """For a decoration: centered on a point of the picture, at the screen's own size."""
        painter.save()
        painter.resetTransform()
        box = QRectF(QPointF(), QSizeF(painter.fontMetrics().size(0, words)))
        box.moveCenter(self.to_screen(place))
        for color, shift in (("black", 1), ("white", 0)):
            painter.setPen(color)
            painter.drawText(box.translated(shift, shift), words)
        painter.restore()

    def point_out(self, area: QRectF | None) -> None:
        """Ring a part of the picture, and bring it into sight."""
        self._ringed = area
        if area is not None and not self.visible().contains(area.center()):
            self._place(self.zoom, area.center(), QRectF(self.rect()).center())
        self.update()

    def _fitting_zoom(self) -> float:
        across = (self.width() - 2 * MARGIN) / max(1, self.picture.width())
        return max(1e-6, min(across, (self.height() - 2 * MARGIN) / max(1, self.picture.height())))

    def _place(self, zoom: float, point: QPointF, on_screen: QPointF) -> None:
        """Put a point of the picture at a point of the screen, keeping the picture in sight."""
        corner, size = on_screen - point * zoom, self.picture.size() * zoom
        middle = QRectF(self.rect()).center()
        self._corner = QPointF(
            min(max(corner.x(), middle.x() - size.width()), middle.x()),
            min(max(corner.y(), middle.y() - size.height()), middle.y()),
        )
        self.zoom, self._fitted = zoom, False
        self.update()
        self.moved.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.colors().canvas))
            view = QTransform(self.zoom, 0, 0, self.zoom, self._corner.x(), self._corner.y())
            visible = self.visible()
            for index, tile in enumerate(self._tiles):
                if any(later.area.contains(visible) for later in self._tiles[index + 1 :]):
                    continue
                target = view.mapRect(tile.area).toRect()
                painter.fillRect(target & self.rect(), self._checkers)
                # Enlarged pixels of the picture itself stay square, so that they can be counted.
                crisp = self.zoom >= 3 and tile.image.width() >= tile.area.width()
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, not crisp)
                painter.drawImage(target, tile.image)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self._ringed is not None:
                ring = view.mapRect(self._ringed).adjusted(-RING, -RING, RING, RING)
                for color, width in (("black", 4), ("yellow", 2)):
                    painter.setPen(QPen(QColor(color), width))
                    painter.drawRoundedRect(ring, RING, RING)
            painter.setTransform(view)
            for decorate in self.decorations:
                decorate(painter)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._fitted:
            self.fit()
        else:
            self.moved.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.button != Button.NoButton and event.buttons() & self.button != event.button():
            return  # a second button during a drag
        self.button, self._anchor, self.trail = event.button(), event.position(), []
        self._panning = self._space or self.button == Button.MiddleButton
        if self._draws and not self._panning:
            self._extend_trail(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, shift = self.to_picture(event.position()), event.position() - self._anchor
        if self.trail:
            self._extend_trail(event.position())
        elif self.button != Button.NoButton:
            self._panning |= shift.manhattanLength() >= QApplication.startDragDistance()
            if self._panning:
                self._anchor = event.position()
                self.pan_by(shift)
                return
        self.hovered.emit(point if self.picture.contains(point) else None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() != self.button:
            return
        point, self.button = self.to_picture(event.position()), Button.NoButton
        if self.trail:
            self._extend_trail(event.position())
            trail, self.trail = self.trail, []
            self.traced.emit(trail, event.button())
            self.update()
        elif not (self._panning or self._draws) and self.picture.contains(point):
            self.clicked.emit(point, event.button())

    def _extend_trail(self, place: QPointF) -> None:
        if not self.trail or (place - self._anchor).manhattanLength() >= 1:
            self._anchor, point = place, self.to_picture(place)
            self.trail.append((point.x(), point.y()))
            self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        is_touchpad = event.phase() != Qt.ScrollPhase.NoScrollPhase
        if is_touchpad and not event.modifiers():
            self.pan_by(QPointF(event.pixelDelta()))
        else:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent):
            if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
                self.zoom_by(1 + event.value(), event.position())
            return True
        if event.type() in (QEvent.Type.Leave, QEvent.Type.FocusOut):
            self._space = False
            self.hovered.emit(None)
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._space = True
        elif direction := _ARROWS.get(Qt.Key(event.key())):
            self.pan_by(QPointF(*direction) * KEY_STEP)
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._space = False


def contrasting_pens() -> list[QPen]:
    """Drawn in turn, they give a thin line that shows on any picture."""
    pens = [QPen(QColor("black"), 3), QPen(QColor("white"), 1)]
    for pen in pens:
        pen.setCosmetic(True)
    return pens


def _checkers() -> QBrush:
    """What shows through transparent pixels."""
    tile = QImage(2, 2, QImage.Format.Format_RGB32)
    tile.fill(QColor("#b4b4b4"))
    for corner in (0, 1):
        tile.setPixelColor(corner, corner, QColor("#8c8c8c"))
    return QBrush(tile.scaled(16, 16))
