"""The canvas with the controls of how the picture and its mask are shown."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtGui import QActionGroup, QPainter
from PySide6.QtWidgets import QMenu

from gmmstudio.image.features.scale import names_of, value_range
from gmmstudio.image.kind import method_of
from gmmstudio.image.results.display import stretched, telling_page
from gmmstudio.image.results.object_layer import ObjectLayer
from gmmstudio.image.results.rendering import Look, View
from gmmstudio.state.image import painting
from gmmstudio.state.image.objects import marks_of
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.arrays import Array, even_sample
from gmmstudio.support.charts import label
from gmmstudio.support.task import Task
from gmmstudio.ui.image import tiles
from gmmstudio.ui.image.canvas import ZOOM_STEP, Canvas
from gmmstudio.ui.image.contrast import ContrastControl
from gmmstudio.ui.image.pages import PageSliders
from gmmstudio.ui.widgets.boxes import column, row
from gmmstudio.ui.widgets.controls import (
    MenuItem,
    action,
    described,
    plain_label,
    stepping,
    tool_button,
    zooming,
)
from gmmstudio.ui.widgets.forms import ChoiceBox, Slider
from gmmstudio.ui.workspace import Panel, Workspace

VIEWS: dict[View, tuple[str, str]] = {
    "blend": ("Soft mask", "Class colors, blended by how likely each class is"),
    "labels": ("Hard labels", "The color of each pixel's class, as in the exported mask"),
    "outlines": ("Outlines", "The borders between classes"),
    "probability": ("Probability", "How likely the selected class is, from purple 0 to yellow 1"),
    "uncertainty": ("Uncertainty", "Yellow where the model cannot decide, purple where it is sure"),
    "means": ("Mean colors", "Each class in its own average color"),
    "picture": ("No mask", "The picture alone"),
    "cutout": ("Cut-out", "What a cut-out would hold, on a checkerboard"),
}
FEATURES = "features"
LEAST_NUMBERED_AREA = 600  # screen pixels for each object in view; less leaves no room to read
DRAW, FIRST_PAGE, DRAW_FEATURES = Purpose(), Purpose(), Purpose("Drawing the features")


class Viewer(Panel):
    page_changed = Signal()
    drawn = Signal(object)
    """The subject whose tiles are now on the canvas."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.controller)
        self._subject: tiles.Subject | None = None
        self._drawn: tiles.DrawnTiles | None = None
        self._requested: tiles.Subject | None = None
        self._features: dict[str, Array] = {}
        self._objects: ObjectLayer | None = None
        self._centers: Array | None = None
        self.chosen_object: int | None = None
        self.canvas = Canvas()
        self.contrast = ContrastControl(self.controller)
        titles = {view: title for view, (title, _) in VIEWS.items()}
        self.views = ChoiceBox("Mask", "", self._view_chosen, titles, width=9)
        self.opacity = Slider("Mask opacity", "How strongly it covers the picture", self._compose)
        self.opacity.show_value(50, 0, 100)
        self.opacity.setPageStep(10)
        self.opacity.setMaximumWidth(110)
        tip = "The picture, one of its channels, or what the model sees"
        self.layers = ChoiceBox("Show", tip, self._load_features, width=9)
        self.features = ChoiceBox("Feature", "Which one to show", self._compose, width=10)
        self.features.hide()
        self.pages = PageSliders()
        self.pages.changed.connect(self._page_chosen)
        self.menu = self._make_menu()
        picture = (self.layers, self.features, tool_button(self.contrast.make_action(self)))
        mask = (
            self.views,
            plain_label("Opacity"),
            self.opacity,
            *map(tool_button, (self.show_marks, self.show_numbers)),
        )
        bar = row(*picture, *mask, None, *map(tool_button, self._zooms), margin=4)
        self.setLayout(column(self.canvas, self.pages, bar, spacing=0, grow=[0]))
        self.canvas.moved.connect(self._redraw)
        self.canvas.decorations.append(self._draw_names)
        workspace.watch(lambda _: self.show_marks.setChecked(True), "identity")
        workspace.watch(self._show_source, "source")
        workspace.watch(self._load_features, "shown")
        workspace.watch(self._follow, "input", "selected", "invisible", "anomaly_threshold")
        workspace.watch(self._compose, "display")
        self._view_chosen()

    @property
    def page(self) -> int:
        return self.pages.page

    @property
    def _channel(self) -> int | None:
        return self.layers.value if isinstance(self.layers.value, int) else None

    def leave(self) -> None:
        self._subject = self._drawn = self._requested = None
        self._features, self._objects, self.chosen_object = {}, None, None
        self.canvas.show_tiles()
        self.canvas.point_out(None)

    def show_objects(self, objects: ObjectLayer | None, chosen: int | None = None) -> None:
        if objects is not self._objects or chosen != self.chosen_object:
            self._objects, self._centers, self.chosen_object = objects, None, chosen
            self._ring_chosen()
            if self._subject is not None and self._subject.source is self.state.source:
                self._compose()

    def choose_object(self, owner: int | None) -> None:
        """Turn to a slice on which it shows."""
        if (layer := self._objects) and owner is not None:
            slices = layer.objects.runs.z[layer.objects.runs.owner == owner]
            pages = np.take(layer.objects.pages, slices)
            if len(pages) and self.page not in pages:
                self.pages.go_to(int(pages[len(pages) // 2]))
        self.show_objects(self._objects, owner)

    def _ring_chosen(self) -> None:
        layer, chosen, bounds = self._objects, self.chosen_object, None
        if layer and chosen is not None and self.page in layer.objects.pages:
            bounds = layer.objects.bounds(chosen, self.page)
        self.canvas.point_out(QRectF(*bounds) if bounds else None)

    def _make_menu(self) -> list[MenuItem]:
        views, self._view_actions = QMenu("Mask", self), QActionGroup(self)
        for index, (title, tip) in enumerate(VIEWS.values()):
            choose = partial(self.views.setCurrentIndex, index)
            entry = action(self, title, tip, choose, keys=f"Alt+{index + 1}", checkable=True)
            views.addAction(self._view_actions.addAction(entry))
        self._zooms = zooming(self, self.canvas.zoom_by, ZOOM_STEP**2, self.canvas.fit)
        actual = action(self, "Actual size", "One pixel for each", self._actual_size, keys="Z")
        self._turns = stepping(self, "page", self._turn, ".", ",")
        step = action(self, "Next channel", "Step through the channels", self.layers.step, keys="N")
        tip = "Show your clicks and strokes"
        self.show_marks = action(
            self, "Show marks", tip, self._compose, icon="brush", keys="M", checkable=True
        )
        tip = "Write each object's number on it, where there is room"
        numbers = action(self, "Number the objects", tip, keys="I", checkable=True, short="123")
        numbers.toggled.connect(lambda: self.canvas.update())
        self.show_numbers, sizes = numbers, [*self._zooms, actual]
        return [views, self.show_marks, numbers, None, *sizes, None, *self._turns, step]

    def _actual_size(self) -> None:
        self.canvas.zoom_by(1 / (self.canvas.zoom * self.devicePixelRatioF()))

    def _turn(self, by: int) -> None:
        self.pages.go_to(self.page + by)

    def _open_on(self, page: int) -> None:
        if self.page == 0:  # unless the user was quicker
            self.pages.go_to(page)

    def _draw_names(self, painter: QPainter) -> None:
        canvas, layer = self.canvas, self._objects
        for region in marks_of(self.state).regions if self.state.is_open("image") else ():
            y, start, stop = region.runs[min(len(region.runs) // 2, int(12 / canvas.zoom))].tolist()
            canvas.draw_words(painter, QPointF((start + stop) / 2, y), label(region.name))
        if not (layer and self.show_numbers.isChecked() and self.page in layer.objects.pages):
            return
        if self._centers is None:
            self._centers = layer.numbered_centers(self.page)
        area, (xs, ys, _) = canvas.visible(), self._centers.T
        is_seen = (
            (area.left() < xs) & (xs < area.right()) & (area.top() < ys) & (ys < area.bottom())
        )
        seen = self._centers[is_seen]
        if len(seen) * LEAST_NUMBERED_AREA < canvas.width() * canvas.height():
            for x, y, number in seen.tolist():
                canvas.draw_words(painter, QPointF(x, y), f"{number:.0f}")

    def _view_chosen(self) -> None:
        described(self.views, "Mask", VIEWS[self.views.value][1])
        self._view_actions.actions()[self.views.currentIndex()].setChecked(True)
        self.opacity.setEnabled(self.views.value not in ("outlines", "means", "picture", "cutout"))
        if self._subject is not None:
            self._compose()

    def _show_source(self, state: State) -> None:
        self.leave()
        header = state.source.header
        names = names_of(state.source) if header.channels > 1 else ()
        titles: dict[int | str | None, str] = {None: "Picture"}
        titles.update(enumerate(name[:1].upper() + name[1:] for name in names))
        self.layers.offer({**titles, FEATURES: "Features"})
        if self.pages.show_axes(header) and header.pages > 1:
            self.jobs.run(FIRST_PAGE, lambda _: telling_page(state.source), self._open_on)
        for turn in self._turns:
            turn.setEnabled(header.pages > 1)
        self.canvas.set_picture_size(header.width, header.height)
        self._page_chosen()

    def _page_chosen(self, _: object = None) -> None:
        self._centers = None
        self._ring_chosen()
        self._load_features()
        self.page_changed.emit()

    def _load_features(self, _: object = None) -> None:
        shown, page = self.state.shown, self.page
        self.features.setVisible(self.layers.value == FEATURES)
        self.contrast.follow(self._channel, page)
        self._compose()
        if self.layers.value != FEATURES or shown is None:
            self.jobs.cancel(DRAW_FEATURES)
            return

        def work(task: Task) -> dict[str, Array]:
            recipe, picture = shown.model.recipe, shown.assignment.page(page, task).picture
            images = method_of(recipe).feature_images(recipe, picture)
            return {name: _as_bytes(image) for name, image in images.items()}

        def done(images: dict[str, Array]) -> None:
            self._features = images
            self.features.offer({name: name for name in images})
            self._compose()

        self.jobs.run(DRAW_FEATURES, work, done)

    def _follow(self, state: State) -> None:
        # A tile of the old mask would hold up the one that a new stroke is about to bring.
        if not (state.fitting and painting(state)):
            self._compose()

    def _compose(self, _: object = None) -> None:
        state, layer = self.state, self.layers.value
        if state.input is None:
            return
        selected = () if painting(state) else state.selected  # there it is the class to paint
        if self.views.value == "probability":
            selected = state.selected or tuple(c.number for c in state.classes)[:1]
        look = Look(
            view=self.views.value,
            opacity=self.opacity.value() / 100,
            channel=self._channel,
            levels=state.display.levels,
            colors=state.display.colors,
            selected=selected,
            invisible=state.invisible,
            anomaly_threshold=state.anomaly_threshold,
        )
        marks = state.input.marks if painting(state) and self.show_marks.isChecked() else None
        self._subject = tiles.Subject(
            source=state.source,
            page=min(self.page, state.source.pages - 1),
            assignment=state.shown.assignment if state.shown else None,
            classes=state.classes,
            look=look,
            marks=marks.on_page(self.page) if marks else (),
            feature=self._features.get(self.features.value) if layer == FEATURES else None,
            objects=self._objects,
            chosen_object=self.chosen_object,
        )
        self._redraw()

    def _redraw(self) -> None:
        subject, known, canvas = self._subject, self._drawn, self.canvas
        if subject is None or (area := canvas.visible()).isEmpty():
            return
        level = tiles.level_for(subject, area, canvas.zoom * self.devicePixelRatioF())
        if known and known.shows(subject, area, level) and not self.jobs.job(DRAW):
            return

        def done(ready: tiles.DrawnTiles) -> None:
            if self._subject is not None and self._subject.source is subject.source:
                self._drawn = ready
                canvas.show_tiles(ready.overview, ready.detail)
                self.drawn.emit(subject)

        # A preview cancels the tile of a final result, but not that of an earlier preview.
        urgent = subject.is_preview and not (self._requested and self._requested.is_preview)
        self._requested = subject
        self.jobs.run(
            DRAW, partial(tiles.draw, subject, area, level, known), done, interrupt=urgent
        )


def _as_bytes(feature: Array) -> Array:
    sample = feature.reshape(-1, 1)[even_sample(feature.size, 20_000)]
    return stretched(np.asarray(feature, np.float32), *value_range(sample))
