"""Waveform, picture, units and reference tiers on one time axis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPixmap, QTransform

from gmmstudio.speech.audio.sound import Sound
from gmmstudio.speech.labels.tiers import Tier
from gmmstudio.speech.options import RATE
from gmmstudio.support.arrays import Array
from gmmstudio.ui.speech import lane_painting
from gmmstudio.ui.speech.contours import Contours, draw_contours
from gmmstudio.ui.speech.lane_painting import LaneArea, UnitLooks
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.plots import Plot, ViewItem

SHARES_HEIGHT, UNITS_HEIGHT, TIER_HEIGHT = 30, 46, 26  # pixels
WAVEFORM_SHARE = 0.3  # of what they leave
SHORTEST_VIEW = 0.02  # seconds
AXIS_WIDTHS = (64, 170)  # pixels: at the least, and for the longest names of tiers
GRAB_PIXELS = 5  # to each side of a boundary
TIP = (
    "Click an interval to hear it, double-click to relabel it, or drag its boundary. "
    "A right-click offers more. Drag over the sound to select a stretch. The wheel zooms; "
    "Shift with the wheel, or dragging with the right button, scrolls."
)


@dataclass(frozen=True)
class Content:
    sound: Sound | None = None
    units: UnitLooks | None = None
    words: Tier | None = None
    tiers: tuple[Tier, ...] = ()
    contours: Contours | None = None
    cepstra: Array | None = None
    """(frames, cepstra), to show instead of the spectrogram."""
    top_frequency: int = RATE // 2
    range_db: int | None = None
    """None suits it to the recording's noise."""

    @property
    def highest(self) -> int:
        """Hz, at the top of the spectrogram. A sound that lies above speech is shown whole."""
        return self.sound.rate // 2 if self.sound and self.sound.rate > RATE else self.top_frequency


class Lane(NamedTuple):
    what: Tier | str
    """A reference tier, or "waveform", "picture", "shares" or "classes"."""
    top: float
    bottom: float
    """As shares of the height."""


class TimeBox(pg.ViewBox):  # type: ignore[misc]
    clicked = Signal(object)
    dragged = Signal(object)
    """Both with pyqtgraph's event."""

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        self.clicked.emit(event)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if event.button() == Qt.MouseButton.LeftButton and axis is None:
            self.dragged.emit(event)
        else:
            now = self.mapSceneToView(event.scenePos()).x()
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
    return f"{front}:{rest:07.4f}".rstrip("0").removesuffix(".")


class _Layer(ViewItem):
    """Keeps its picture until it is told otherwise, so a moving cursor is cheap."""

    def __init__(self, draw: Callable[[QPainter, LaneArea], None]) -> None:
        super().__init__()
        self._draw = draw
        self._picture: QPixmap | None = None

    def invalidate(self) -> None:
        self._picture = None
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        view = self.boundingRect()
        screen = painter.transform().mapRect(view).toRect()
        if screen.isEmpty():
            return
        ratio = painter.device().devicePixelRatioF()
        if self._picture is None or self._picture.size() != screen.size() * ratio:
            self._picture = picture = QPixmap(screen.size() * ratio)
            picture.setDevicePixelRatio(ratio)
            picture.fill(Qt.GlobalColor.transparent)
            whole = QRectF(0, 0, screen.width(), screen.height())
            with QPainter(picture) as inner:
                self._draw(inner, LaneArea(whole, view.left(), view.right(), picture.width()))
        painter.setTransform(QTransform())
        painter.drawPixmap(screen.topLeft(), self._picture)


class Timeline(Plot):
    clicked = Signal(float, object)
    """The time, and `Lane.what`."""
    double_clicked = Signal()
    """On an interval of the units."""
    menu_wanted = Signal(QPoint)
    boundary_grabbed = Signal(float)
    boundary_dropped = Signal(float)
    hovered = Signal(object, object)
    """The time and the frequency, or None for either."""
    selection_changed = Signal()

    def __init__(self) -> None:
        box = TimeBox(invertY=True, enableMenu=False, defaultPadding=0)
        super().__init__("Timeline", TIP, viewBox=box, axisItems={"bottom": TimeAxis("bottom")})
        self.duration = 1.0
        self.selection: tuple[float, float] | None = None
        self._box, self.content, self.lanes = box, Content(), [Lane("waveform", 0, 1)]
        self._layers = _Layer(self._draw_sound), _Layer(self._draw_labels)
        self.editable = False
        self._cursor, self.guide = pg.InfiniteLine(), pg.InfiniteLine()
        self._selected, self._fitted = (pg.LinearRegionItem(movable=False) for _ in range(2))
        for item in (*self._layers, self._fitted, self._selected, self._cursor, self.guide):
            self.addItem(item, ignoreBounds=True)
        for item in (self._selected, self._fitted, self.guide):
            item.hide()
        self.length = pg.InfLineLabel(self._selected.lines[1], position=0.04)
        self.scene().setMoveDistance(3)
        self.getAxis("left").setStyle(tickLength=0, hideOverlappingLabels=False)
        box.setMouseEnabled(y=False)
        box.setRange(xRange=(0, 1), yRange=(0, 1))
        box.sigXRangeChanged.connect(self._invalidate)
        box.sigResized.connect(self._arrange)
        box.clicked.connect(self._click)
        box.dragged.connect(self._drag)
        self.scene().sigMouseMoved.connect(self._hover)
        self._restyle()
        theme.on_change(self._restyle)

    @property
    def span(self) -> tuple[float, float]:
        start, end = self._box.viewRange()[0]
        return float(start), float(end)

    @property
    def cursor_time(self) -> float:
        return float(self._cursor.value())

    def show_content(self, **changes: Any) -> None:
        self.content = replace(self.content, **changes)
        is_same_lanes = changes.keys() <= {"units", "contours"} and self.content.cepstra is None
        if is_same_lanes:
            self._layers[1].invalidate()  # as at each step of a fit, when the sound stays as it is
        else:
            self._arrange()

    def set_duration(self, seconds: float) -> None:
        self.duration = max(seconds, SHORTEST_VIEW)
        self._box.setLimits(xMin=0, xMax=self.duration, minXRange=SHORTEST_VIEW)

    def show_span(self, start: float, end: float) -> None:
        self._box.setXRange(start, end, padding=0)

    def show_all(self) -> None:
        self.show_span(0, self.duration)

    def zoom(self, factor: float) -> None:
        """About the cursor, if that is in view."""
        start, end = self.span
        center = self.cursor_time if start <= self.cursor_time <= end else (start + end) / 2
        self.show_span(center - (center - start) / factor, center + (end - center) / factor)

    def move_cursor(self, seconds: float) -> None:
        """Turn the page when the cursor leaves the view."""
        self._cursor.setValue(seconds)
        start, end = self.span
        if not start <= seconds <= end:
            self._box.translateBy(x=seconds - start - (end - start) / 20)

    def select(self, span: tuple[float, float] | None) -> None:
        self.selection = span
        _place(self._selected, span)
        if span is not None:
            seconds = span[1] - span[0]
            self.length.setFormat(f"{1000 * seconds:.1f} ms" if seconds < 1 else f"{seconds:.3f} s")
        self.selection_changed.emit()

    def show_fitted(self, span: tuple[float, float] | None) -> None:
        _place(self._fitted, span)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None, None)

    def point_in_units(self, seconds: float) -> QPoint:
        _, top, bottom = next(lane for lane in self.lanes if lane.what == "classes")
        place = self._box.mapViewToScene(QPointF(seconds, (top + bottom) / 2))
        return QPoint(self.mapFromScene(place))

    def _arrange(self) -> None:
        tiers = (*filter(None, [self.content.words]), *self.content.tiers)
        height = max(
            self._box.height(), 2 * (SHARES_HEIGHT + UNITS_HEIGHT + TIER_HEIGHT * len(tiers))
        )
        units, tier = UNITS_HEIGHT / height, TIER_HEIGHT / height
        shares = SHARES_HEIGHT / height
        low = 1 - shares - units - tier * len(tiers)
        high = WAVEFORM_SHARE * low
        arranged = [Lane("waveform", 0, high), Lane("picture", high, low)]
        arranged.append(Lane("shares", low, low + shares))
        arranged.append(Lane("classes", low + shares, low + shares + units))
        for each in tiers:
            arranged.append(Lane(each, arranged[-1].bottom, arranged[-1].bottom + tier))
        self._cursor.setSpan(0, low)  # so that it hides no name
        self.lanes = arranged
        self._invalidate()

        if (cepstra := self.content.cepstra) is None:
            highest = self.content.highest
            step = 1000 * max(highest // 4000, 1)
            scale = [(f / highest, f"{f // 1000} kHz") for f in range(step, highest, step)]
        else:
            count = cepstra.shape[1]
            scale = [((c + 0.5) / count, f"c{c}") for c in range(0, count, -(-count // 5))]
        ticks = [(low - share * (low - high), text) for share, text in scale]
        metrics, (narrowest, widest) = self.fontMetrics(), AXIS_WIDTHS
        for what, top, bottom in arranged[2:]:
            name = what.name[:100] if isinstance(what, Tier) else what
            # The ends of a name tell its speaker and its kind.
            ticks.append(
                ((top + bottom) / 2, metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, widest))
            )
        self.getAxis("left").setWidth(
            max(narrowest, *(metrics.horizontalAdvance(t) + 12 for _, t in ticks))
        )
        self.getAxis("left").setTicks([ticks])

    def _invalidate(self) -> None:
        for layer in self._layers:
            layer.invalidate()

    def _draw_sound(self, painter: QPainter, whole: LaneArea) -> None:
        content, sound = self.content, self.content.sound
        if sound is None or not sound.duration:
            return
        above, below = (whole.part(top, bottom) for _, top, bottom in self.lanes[:2])
        lane_painting.draw_waveform(painter, replace(above, columns=int(above.box.width())), sound)
        if content.cepstra is not None and content.units:
            lane_painting.draw_cepstra(painter, below, content.cepstra, content.units.track)
        else:
            lane_painting.draw_spectrogram(painter, below, sound, content.highest, content.range_db)

    def _draw_labels(self, painter: QPainter, whole: LaneArea) -> None:
        for what, top, bottom in self.lanes if self.content.sound else ():
            area = whole.part(top, bottom)
            if isinstance(what, Tier):
                lane_painting.draw_tier(painter, area, what)
            elif what == "shares" and (units := self.content.units):
                lane_painting.draw_responsibilities(painter, area, units)
            elif what == "classes" and (units := self.content.units):
                lane_painting.draw_units(painter, area, units)
                lane_painting.draw_highlights(painter, whole.part(0, self.lanes[1].bottom), units)
            elif what == "picture" and self.content.contours and self.content.cepstra is None:
                painter.save()
                draw_contours(
                    painter, whole.part(0, top), area, self.content.contours, self.content.highest
                )
                painter.restore()
            painter.setPen(QColor(theme.colors().border))
            painter.drawLine(area.box.bottomLeft(), area.box.bottomRight())

    def _lane_at(self, point: QPointF) -> Lane:
        return next((lane for lane in self.lanes if point.y() <= lane.bottom), self.lanes[-1])

    def _is_on_boundary(self, point: QPointF) -> bool:
        units = self.content.units
        if units is None or not self.editable or self._lane_at(point).what != "classes":
            return False
        edges = units.track.intervals.edges[1:-1]
        first, last = np.searchsorted(edges, self.span)
        is_drawn = 0 < (last - first) * lane_painting.PIXELS_PER_BORDER < self._box.width()
        reach = GRAB_PIXELS * self._box.viewPixelSize()[0]
        return bool(is_drawn and np.abs(edges[first:last] - point.x()).min() <= reach)

    def _click(self, event: Any) -> None:
        point = self._box.mapSceneToView(event.scenePos())
        time, what = point.x(), self._lane_at(point).what
        if event.button() == Qt.MouseButton.RightButton:
            if not (self.selection and self.selection[0] <= time <= self.selection[1]):
                self.clicked.emit(time, "")
            self.menu_wanted.emit(event.screenPos().toPoint())
        elif event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(time, what)
            if event.double() and what == "classes":
                self.double_clicked.emit()

    def _drag(self, event: Any) -> None:
        first = self._box.mapSceneToView(event.buttonDownScenePos())
        now = self._box.mapSceneToView(event.scenePos()).x()
        if event.isStart() and self._is_on_boundary(first):
            self.boundary_grabbed.emit(first.x())
            self.guide.show()
        if self.guide.isVisible():
            self.guide.setValue(now)
            if event.isFinish():
                self.guide.hide()
                self.boundary_dropped.emit(now)
            return
        start, end = max(min(first.x(), now), 0), min(max(first.x(), now), self.duration)
        self.select((start, end) if end > start else None)
        if event.isFinish():
            self._cursor.setValue(start)

    def _hover(self, position: QPointF) -> None:
        point = self._box.mapSceneToView(position)
        what, top, bottom = self._lane_at(point)
        hertz = None
        if what == "picture" and self.content.cepstra is None:
            hertz = self.content.highest * (bottom - point.y()) / (bottom - top)
        can_drag = self.guide.isVisible() or self._is_on_boundary(point)
        shapes = Qt.CursorShape
        self.viewport().setCursor(shapes.SplitHCursor if can_drag else shapes.ArrowCursor)
        inside = self._box.sceneBoundingRect().contains(position)
        self.hovered.emit(point.x() if inside else None, hertz)

    def _restyle(self) -> None:
        colors = theme.colors()
        self._cursor.setPen(pg.mkPen(colors.warning, width=2))
        self._selected.setBrush(f"{colors.accent}30")
        self.guide.setPen(pg.mkPen(colors.accent, width=2))
        self.length.setColor(colors.on_accent)
        self.length.fill = pg.mkBrush(colors.accent)
        self._fitted.setBrush(f"{colors.muted}18")
        for line in self._selected.lines:
            line.setPen(colors.accent)
        for line in self._fitted.lines:
            line.setPen(pg.mkPen(colors.text, style=Qt.PenStyle.DashLine))
        self._invalidate()


def _place(region: pg.LinearRegionItem, span: tuple[float, float] | None) -> None:
    region.setVisible(span is not None)
    if span is not None:
        region.setRegion(span)
