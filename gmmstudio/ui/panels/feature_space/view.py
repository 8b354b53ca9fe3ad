"""The feature-space widget: a shared panel, and the main view for tables."""

from collections.abc import Callable, Sequence
from functools import partial
from html import escape

import pyqtgraph as pg
from pyqtgraph.GraphicsScene.mouseEvents import MouseClickEvent
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath, QPen

from gmmstudio.model.classes import class_color
from gmmstudio.state.continuity import component_classes
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.support.arrays import Array
from gmmstudio.support.charts import Chart
from gmmstudio.ui.panels.feature_space.chart import space_chart
from gmmstudio.ui.panels.feature_space.point_pixels import Viewport
from gmmstudio.ui.panels.feature_space.projection import axis_titles, default_axes
from gmmstudio.ui.panels.feature_space.scene import NAMED_GROUPS, Point, Request, Scene, compose
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import column, row, side_column
from gmmstudio.ui.widgets.controls import check_box, plain_label, tool_button
from gmmstudio.ui.widgets.forms import ChoiceBox
from gmmstudio.ui.widgets.plots import Plot, ViewItem
from gmmstudio.ui.workspace import Panel

HOVER, CLICK = Purpose(), Purpose()
TIP = "Drag to move, scroll to zoom, click a point to select its class"


class FeatureSpace(Panel):
    """`compact` puts the controls beside the plot, for a low strip; else they lie above it."""

    hovered = Signal(int, object)
    """The row of `features.points` under the cursor or -1, and its classes' responsibilities."""

    def __init__(self, controller: Controller, *, compact: bool = False) -> None:
        super().__init__(controller)
        self._purpose = Purpose()
        self._identity: object = None
        self._names: tuple[str, ...] = ()
        self._codes: Array | None = None
        self._code_names: Sequence[str] = ()
        self._framed: tuple[object, ...] = ()
        self.scene: Scene | None = None
        self.plot = Plot("Feature space plot", TIP, framed=True)
        self._item = SceneItem()
        self.plot.addItem(self._item, ignoreBounds=True)
        self._legend = self.plot.addLegend(offset=(-8, 8), verSpacing=-6)
        self._box = self.plot.getViewBox()
        self._box.sigRangeChanged.connect(self.refresh)
        self._box.sigResized.connect(self.refresh)
        self.plot.scene().sigMouseMoved.connect(self._hover)
        self.plot.scene().sigMouseClicked.connect(self._click)
        self._compact = compact
        self._lay_out()
        theme.on_change(self._restyle)
        watched = ("mixture", "resting_model", "selected", "invisible", "anomaly_share")
        controller.watch(self.refresh, "identity", "mixture_features", "fitting", *watched)

    def color_by(self, codes: Array | None, names: Sequence[str] = ()) -> None:
        """Color each point by its index into `names`, -1 for none; or by class again."""
        self._codes, self._code_names = codes, names if codes is not None else ()
        self._restyle()

    def _restyle(self) -> None:
        colors, names = theme.colors(), self._code_names[:NAMED_GROUPS]
        self._legend.clear()
        self._legend.setVisible(bool(names))
        self._legend.setColumnCount(1 + (len(names) > NAMED_GROUPS // 2))
        self._legend.setLabelTextColor(colors.text)
        self._legend.setBrush(colors.base)
        self._legend.setPen(colors.border)
        for code, name in enumerate(names):
            dot = pg.ScatterPlotItem(pen=None, brush=class_color(code))
            self._legend.addItem(dot, escape(name))
        self.refresh()

    def reframe(self) -> None:
        self._framed = ()
        self.refresh()

    def leaveEvent(self, event: QEvent) -> None:
        self.jobs.cancel(HOVER)
        self.hovered.emit(-1, {})

    def _lay_out(self) -> None:
        tip = "What runs from left to right"
        self.across: ChoiceBox = ChoiceBox("Horizontal axis", tip, lambda: self._chose(self.up))
        tip = "What runs upward, or a histogram"
        self.up: ChoiceBox = ChoiceBox("Vertical axis", tip, lambda: self._chose(self.across))
        tip = "Outline 86 % of each component: for a Gaussian, two standard deviations"
        self.ellipses = check_box("Ellipses", tip, self.refresh, checked=True)
        tip = "Lines that hold 25, 50, 75 and 95 % of the model"
        self.contours = check_box("Contours", tip, self.refresh)
        tip = "Zoom to fit the points"
        self.show_all = self.action("Show all points", tip, self.reframe, icon="zoom-fit")
        self.menus = {"View": [self.show_all] * self._compact}
        self.add_figure(self.plot, "Feature space", ".features", self._chart, lambda s: s.features)
        self._remark = plain_label(role="muted", wrap=True)
        boxes = (("X", self.across), ("Y", self.up))
        axes = [row(plain_label(name, "muted"), box, grow=[1]) for name, box in boxes]
        switches = row(self.ellipses, self.contours, tool_button(self.show_all))
        if self._compact:
            side = side_column(*axes, switches, None, self._remark)
            self.setLayout(row(self.plot, side, margin=6))
        else:
            self._remark.setContentsMargins(8, 0, 8, 0)
            controls = row(*axes, switches, margin=6, grow=[0, 1])
            self.setLayout(column(controls, self.plot, self._remark, spacing=0))

    def _chart(self) -> Chart:
        return space_chart(self._request(), tuple(self._code_names))

    def _offer_axes(self, names: tuple[str, ...]) -> None:
        """Features that are still there stay chosen."""
        titles = axis_titles(names)
        by_title = {title: axis for axis, title in titles.items()} if self._names else {}
        for box, default in zip((self.across, self.up), default_axes(len(names)), strict=True):
            chosen = by_title.get(box.currentText(), default)
            box.offer(titles | {None: "Histogram"} if box is self.up else titles)
            box.show_value(chosen)
        self._names = names
        self._keep_apart(self.up)

    def _keep_apart(self, yielding: ChoiceBox) -> None:
        """Nothing is plotted against itself: one box moves on to another axis."""
        if (taken := self.across.value) == self.up.value:
            titles = axis_titles(self._names)
            others = [axis for axis in titles if axis != taken]
            others.sort(key=lambda axis: axis.principal != taken.principal)
            (yielding if others else self.up).show_value(next(iter(others), None))

    def _chose(self, other: ChoiceBox) -> None:
        self._keep_apart(other)
        self.refresh()

    def refresh(self, *_: object) -> None:
        is_drawn = self.isVisible() and self.state.mixture_features is not None
        if not is_drawn or self._identity is not self.state.identity:
            self.jobs.cancel(self._purpose)
            self.scene = None
            self._item.show_scene(None)
        if is_drawn:
            draw = partial(compose, self._request(), self.scene)
            self.jobs.run(self._purpose, draw, self._show, interrupt=False)

    def _request(self) -> Request:
        state, codes = self.state, self._codes
        features, mixture = state.mixture_features, state.mixture
        assert features is not None
        if self._identity is not state.identity:
            self._identity, self._names, self._framed = state.identity, (), ()
        if features.names != self._names:
            self._offer_axes(features.names)
        if mixture is not None and mixture.d != len(features.names):
            mixture = None
        owner = state.mixture_model
        classes = component_classes(state.open_kind, owner, mixture) if mixture else ()
        shared = classes == state.classes or (state.model and classes is state.model.classes)
        return Request(
            features=features,
            axes=tuple(box.value for box in (self.across, self.up) if box.value is not None),
            mixture=mixture,
            classes=classes,
            are_model_classes=bool(shared),
            moving=state.fitting or state.passing_mixture is not None,
            codes=codes if codes is not None and len(codes) == len(features.points) else None,
            selected=state.selected if shared else (),
            invisible=state.invisible if shared else frozenset(),
            anomaly_share=state.anomaly_share,
            ellipses=self.ellipses.isChecked(),
            contours=self.contours.isChecked(),
            ink=theme.colors().text,
            view=self._viewport(),
            framed=self._framed,
        )

    def _viewport(self) -> Viewport:
        (left, right), (bottom, top) = self._box.viewRange()
        ratio = self.devicePixelRatioF()
        width, height = (max(8, round(n * ratio)) for n in (self._box.width(), self._box.height()))
        return Viewport(left, right, bottom, top, width, height, ratio)

    def _show(self, scene: Scene) -> None:
        self.scene, request, view = scene, scene.request, scene.view
        self._item.show_scene(scene)
        titles = axis_titles(request.features.names)
        if not self._compact:  # there the boxes beside the plot name the axes
            self.plot.set_titles(*[*(titles[axis] for axis in request.axes), "Density"][:2])
        for box in (self.ellipses, self.contours):
            box.setEnabled(len(request.axes) == 2)
        remarks = []
        if absent := scene.projection.absent:
            remarks.append(f"{absent:,} not drawn: a value is missing.")
        if request.mixture is not None and not request.are_model_classes and not request.moving:
            remarks.append("Colored by component, not by class.")
        self._remark.setText(" ".join(remarks))
        self._remark.setVisible(bool(remarks))
        if request.framed != request.subject:
            self._framed = request.subject
            self._box.setRange(_area(view), padding=0)

    def _probe(self, purpose: Purpose, position: QPointF, use: Callable[[Point], None]) -> None:
        if (scene := self.scene) is not None:
            place = self._box.mapSceneToView(position).toTuple()
            self.jobs.run(purpose, lambda _: scene.point_near(*place), use, interrupt=False)

    def _hover(self, position: QPointF) -> None:
        self._probe(HOVER, position, lambda point: self.hovered.emit(*point))

    def _click(self, event: MouseClickEvent) -> None:
        toggles = event.modifiers() & Qt.KeyboardModifier.ControlModifier

        def select(point: Point) -> None:
            likeliest = set(sorted(point.shares, key=point.shares.__getitem__)[-1:])
            self.controller.select(sorted(likeliest ^ set(self.state.selected if toggles else ())))

        if event.button() == Qt.MouseButton.LeftButton and event.double():
            self.reframe()
        elif event.button() == Qt.MouseButton.LeftButton:
            self._probe(CLICK, event.scenePos(), select)


def _area(view: Viewport) -> QRectF:
    return QRectF(view.left, view.bottom, view.right - view.left, view.top - view.bottom)


UNSELECTED_OPACITY = 0.35  # so that the selected class can be found among fifty
CROWD = 5000  # points
MANY_OUTLINES = 24  # beyond this they are hairlines, which Qt draws many times faster


class SceneItem(ViewItem):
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

    def paint(self, painter: QPainter, *_: object) -> None:
        scene = self._scene
        if scene is not None and scene.pixels is not None:
            view = scene.view
            form = QImage.Format.Format_RGBA8888_Premultiplied
            painter.drawImage(_area(view), QImage(scene.pixels.data, view.width, view.height, form))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for path, pen, brush in self._shapes:
            painter.setPen(pen)
            painter.setBrush(brush)
            painter.drawPath(path)
