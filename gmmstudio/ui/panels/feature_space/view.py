"""The feature-space widget: a shared panel, and the main view for tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication

from gmmstudio.state import watching
from gmmstudio.state.continuity import component_classes
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.support.arrays import Array
from gmmstudio.support.charts import Chart
from gmmstudio.support.printing import print_drawing
from gmmstudio.support.task import UNWATCHED
from gmmstudio.ui.panels.feature_space.projection import axis_titles, default_axes
from gmmstudio.ui.panels.feature_space.scene import Handle, Request, Scene, compose
from gmmstudio.ui.widgets.boxes import column, row, side_column
from gmmstudio.ui.widgets.controls import check_box, plain_label, tool_button
from gmmstudio.ui.widgets.drawing_view import DrawingView
from gmmstudio.ui.widgets.forms import ChoiceBox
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
        self._subject: object = None
        self._codes: Array | None = None
        self._code_names: Sequence[str] = ()
        self.scene: Scene | None = None
        self.plot = DrawingView("Feature space plot", TIP, self.jobs)
        self.plot.zoomed.connect(self._follow_zoom)
        self.plot.hovered.connect(self._hover)
        self.plot.clicked.connect(self._click)
        self.plot.dragged.connect(self._drag)
        self._compact = compact
        self._lay_out()
        watched = ("mixture", "watched", "resting_model", "selected", "invisible", "anomaly_share")
        controller.watch(self.refresh, "identity", "mixture_features", "fitting", *watched)

    def color_by(self, codes: Array | None, names: Sequence[str] = ()) -> None:
        """Color each point by its index into `names`, -1 for none; or by class again."""
        self._codes, self._code_names = codes, names if codes is not None else ()
        self.refresh()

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
        self.show_all = self.action("Show all points", tip, self.plot.reframe, icon="zoom-fit")
        self.menus = {"View": [self.show_all] if self._compact else []}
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
            self.plot.legend.setContentsMargins(8, 0, 8, 4)
            self.setLayout(column(controls, self.plot, self.plot.legend, self._remark, spacing=0))

    def _chart(self) -> Chart:
        """Composed anew, since the panel may be out of sight or show only some of the points."""
        request = replace(self._request(), moving=False)

        def draw(figure: object) -> None:
            print_drawing(compose(request, None, UNWATCHED).drawing.within(request.zoom), figure)

        return Chart("Feature space", draw, (7.0, 4.8))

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
            self.plot.show_drawing(None, self._subject)
        if is_drawn:
            draw = partial(compose, self._request(), self.scene)
            self.jobs.run(self._purpose, draw, self._show, interrupt=False)

    def _request(self) -> Request:
        state, codes = self.state, self._codes
        features, mixture = state.mixture_features, state.mixture
        assert features is not None
        if self._identity is not state.identity:
            self._identity, self._names = state.identity, ()
        if features.names != self._names:
            self._offer_axes(features.names)
        if mixture is not None and mixture.width != len(features.names):
            mixture = None
        owner = state.mixture_model
        classes = component_classes(state.open_kind, owner, mixture) if mixture else ()
        shared = classes == state.classes or (state.model and classes is state.model.classes)
        axes = tuple(box.value for box in (self.across, self.up) if box.value is not None)
        return Request(
            features=features,
            axes=axes,
            mixture=mixture,
            colored_by=mixture and (state.watched.assigned_by if state.watched else mixture),
            classes=classes,
            is_round=bool(state.model and state.model.mixture.storage.is_round),
            has_handles=bool(state.watched) and not features.levels,
            are_model_classes=bool(shared),
            moving=state.fitting or state.passing_mixture is not None,
            codes=codes if codes is not None and len(codes) == len(features.points) else None,
            code_names=self._code_names,
            selected=state.selected if shared else (),
            invisible=state.invisible if shared else frozenset(),
            anomaly_share=state.anomaly_share,
            ellipses=self.ellipses.isChecked(),
            contours=self.contours.isChecked(),
            zoom=self.plot.zoom
            if self._subject == (state.identity, axes, features.names)
            else None,
        )

    def _follow_zoom(self) -> None:
        """Bars and contours are worked out for what is in view."""
        request = self.scene.request if self.scene else None
        if request and (request.contours or len(request.axes) == 1):
            self.refresh()

    def _show(self, scene: Scene) -> None:
        self.scene, request, drawing = scene, scene.request, scene.drawing
        if self._compact:  # there the boxes beside the plot name the axes
            drawing = replace(
                drawing,
                x=replace(drawing.x, title=""),
                y=replace(drawing.y, title=""),
                equal_units=False,
            )
        self._subject = (self._identity, request.axes, request.features.names)
        self.plot.show_drawing(drawing, self._subject)
        self.plot.legend.setVisible(request.codes is not None and not self._compact)
        for box in (self.ellipses, self.contours):
            box.setEnabled(len(request.axes) == 2)
        remarks = []
        if absent := scene.projection.absent:
            remarks.append(f"{absent:,} not drawn: a value is missing.")
        if request.mixture is not None and not request.are_model_classes and not request.moving:
            remarks.append("Colored by component, not by class.")
        self._remark.setText(" ".join(remarks))
        self._remark.setVisible(bool(remarks))

    def _probe(
        self, purpose: Purpose, point: int | None, use: Callable[[dict[int, float]], None]
    ) -> None:
        if (scene := self.scene) is not None:
            self.jobs.run(purpose, lambda _: scene.shares_of(point), use, interrupt=False)

    def _drag(self, handle: Handle, x: float, y: float, is_finished: bool) -> None:
        if self.scene and (steps := self.state.watched):
            mean = self.scene.projection.moved_to(steps.mixture.means[handle.component], x, y)
            watching.move_mean(self.controller, handle.component, mean, held=not is_finished)

    def _hover(self, point: int | Handle | None) -> None:
        is_handle = isinstance(point, Handle)
        self.plot.setCursor(
            Qt.CursorShape.SizeAllCursor if is_handle else Qt.CursorShape.ArrowCursor
        )
        point = None if isinstance(point, Handle) else point
        self._probe(HOVER, point, partial(self.hovered.emit, -1 if point is None else point))

    def _click(self, point: int | Handle | None) -> None:
        if isinstance(point, Handle):
            return
        toggles = QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ControlModifier

        def select(shares: dict[int, float]) -> None:
            likeliest = set(sorted(shares, key=shares.__getitem__)[-1:])
            self.controller.select(sorted(likeliest ^ set(self.state.selected if toggles else ())))

        self._probe(CLICK, point, select)
