"""The vowel chart and the feature space: a point for each interval, an ellipse for each group."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter, QPolygonF, QTransform

from gmmstudio.speech.units.clouds import Cloud, Group, groups_of
from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.state.jobs import Purpose
from gmmstudio.support.arrays import Array
from gmmstudio.support.charts import Chart, label
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted
from gmmstudio.ui.files.exporting import chart_actions
from gmmstudio.ui.panels.feature_space.scene import under_cursor
from gmmstudio.ui.speech.inventory_cache import InventoryCache, InventoryPanel
from gmmstudio.ui.speech.timeline import clock
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import row, side_column
from gmmstudio.ui.widgets.controls import plain_label
from gmmstudio.ui.widgets.forms import ChoiceBox
from gmmstudio.ui.widgets.plots import Plot, ViewItem

FRAMED_PERCENT = 0.3  # of the points may lie beyond each side of the first view
COLORINGS = {False: "Colored by unit", True: "Colored by reference phone"}
TIP = (
    "Click a point to hear it and go there. Drag to move, scroll to zoom, double-click to see all. "
    "An ellipse spans one standard deviation."
)


class CloudPanel(InventoryPanel):
    chosen = Signal(object, int)
    """An `Example`, and its unit."""

    def __init__(
        self,
        cache: InventoryCache,
        title: str,
        compute: Callable[[Inventory, Task], Cloud],
        noun: str,
    ) -> None:
        super().__init__(cache)
        self._title, self._compute, self._noun = title, compute, noun
        self._purpose = Purpose("Describing the intervals")
        self._wanted: Inventory | None = None
        self._cloud: Cloud | None = None
        self._framed: object = None
        self.figures = chart_actions(self.controller, self, title, f".{noun}s", self._chart)

    def _build(self) -> None:
        """Once it is looked at: a plot takes long enough to build to be felt."""
        self.plot, self.item = Plot(self._title, TIP, framed=True), _Groups()
        self.plot.addItem(self.item, ignoreBounds=True)
        self.plot.scene().sigMouseMoved.connect(self._hover)
        self.plot.scene().sigMouseClicked.connect(self._click)
        self.coloring = ChoiceBox("Colors", "What the colors stand for", self._draw, COLORINGS)
        sides, tip = ("Horizontal axis", "Vertical axis"), "What is plotted along it"
        self.axes = [ChoiceBox(side, tip, self._draw) for side in sides]
        self.remark = plain_label(role="muted", wrap=True)
        side = side_column(self.coloring, row(*self.axes), self.remark, None)
        self.setLayout(row(self.plot, side, margin=6))

    def refresh(self, _: object = None) -> None:
        """The last points stay on show until there are new ones."""
        if self.isVisible() and not self.layout():
            self._build()
        found = self.cache.latest() if self.isVisible() else None
        if found is None:
            self.jobs.cancel(self._purpose)
            self._cloud = None
        elif found is not self._wanted and found.tracks:
            self.jobs.run(self._purpose, partial(self._compute, found), self._take)
        self._wanted = found
        for each in self.figures:
            each.setEnabled(False)
        if self.layout():
            self._draw()

    def _take(self, cloud: Cloud) -> None:
        for default, box in enumerate(self.axes):
            if box.count() != len(cloud.axes):
                box.offer(dict(enumerate(cloud.axes)))
                box.show_value(default)
        self.plot.invertX(cloud.is_inverted)
        self.plot.invertY(cloud.is_inverted)
        has_phones = bool(cloud.inventory.agreement.pairs)
        self.coloring.show_value(self.coloring.value and has_phones)
        self.coloring.setVisible(has_phones)
        self._cloud = cloud
        self._draw()

    def _draw(self) -> None:
        state, axes, groups = self.state, [box.value for box in self.axes], []
        self._summary = "Describing the intervals…"
        if (cloud := self._cloud) and state.model:
            classes = [each for each in state.model.classes if each.number not in state.invisible]
            groups = groups_of(cloud, axes, classes, state.selected, by_phone=self.coloring.value)
            self.plot.set_titles(*(cloud.axes[axis] for axis in axes))
            self._summary = f"{counted(sum(len(g.rows) for g in groups), self._noun)} in all files"
            if len(cloud.rows) < (count := len(cloud.inventory.units)):
                self._summary += f", from a sample of {len(cloud.rows) / count:.0%}"
        self.remark.setText(self._summary)
        for box in self.axes:
            box.setVisible(box.count() > 2)
        for each in self.figures:
            each.setEnabled(bool(groups))
        self.item.show_groups(groups)
        if groups and state.model and self._framed != (subject := (id(state.model.recipe), axes)):
            self._framed = subject
            self._frame(FRAMED_PERCENT)

    def _frame(self, percent: float) -> None:
        points = np.vstack([group.points for group in self.item.groups])
        across, up = np.percentile(points, [percent, 100 - percent], axis=0).T
        self.plot.setRange(xRange=across, yRange=up, padding=0.04)

    def _row_at(self, position: QPointF) -> int | None:
        box, groups = self.plot.getViewBox(), self.item.groups
        if not groups or not box.sceneBoundingRect().contains(position):
            return None
        points = np.vstack([group.points for group in groups])
        offsets = (points - box.mapSceneToView(position).toTuple()) / box.viewPixelSize()
        rows = np.concatenate([group.rows for group in groups])
        return None if (nearest := under_cursor(offsets)) is None else int(rows[nearest])

    def _hover(self, position: QPointF) -> None:
        text = self._summary
        if self._cloud and (at := self._row_at(position)) is not None:
            found, example = self._cloud.inventory, self._cloud.inventory.example(at)
            unit = next((c.name for c in self.state.classes if c.number == found.units[at]), "")
            phone = f" (reference: {label(found.phones[at])})" if found.phones[at] else ""
            text = f"{label(unit)}{phone}\n{label(example.recording.path.name)}, "
            text += clock(round(example.start, 2))
        self.remark.setText(text)

    def _click(self, event: Any) -> None:
        if event.button() != Qt.MouseButton.LeftButton or not (self._cloud and self.item.groups):
            return
        if (at := self._row_at(event.scenePos())) is not None:
            inventory = self._cloud.inventory
            self.chosen.emit(inventory.example(at), int(inventory.units[at]))
        elif event.double():
            self._frame(0)
        else:
            self.controller.select(())

    def _chart(self) -> Chart:
        groups, axes_only = self.item.groups, self.plot.chart()
        has_chosen = any(group.chosen.any() for group in groups)

        def draw(figure: Any) -> None:
            axes_only.draw(figure)
            axes = figure.axes[0]
            axes.xaxis.set_inverted(backward)
            for group in groups:
                strong: Any = np.where(group.chosen | (not has_chosen), 0.7, 0.2)
                across, up = group.points.T
                axes.scatter(across, up, 7, group.color, alpha=strong, linewidths=0)
                if len(group.ellipse):
                    width = 2 if _stands_out(group) else 0.8
                    axes.plot(*group.ellipse.T, color=group.color, linewidth=width)
                    center = group.points.mean(axis=0)
                    axes.annotate(label(group.name), center, ha="center", va="center")

        backward = self.plot.getViewBox().xInverted()
        return Chart(axes_only.title, draw, (7.0, 5.5))


def _stands_out(group: Group) -> bool:
    """Whether the selected units hold much of it."""
    return bool(group.chosen.mean() > 1 / 3)


def _polygon(points: Array) -> QPolygonF:
    polygon: QPolygonF = pg.functions.create_qpolygonf(len(points))
    if len(points):  # an empty one has no memory to write to
        pg.functions.ndarray_from_qpolygonf(polygon)[:] = points
    return polygon


def _faded(color: str, opacity: float) -> QColor:
    made = QColor(color)
    made.setAlphaF(opacity)
    return made


class _Groups(ViewItem):
    groups: Sequence[Group] = ()

    def show_groups(self, groups: Sequence[Group]) -> None:
        self.groups = groups
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        to_screen, colors = QTransform(painter.transform()), theme.colors()
        painter.setTransform(QTransform())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        has_chosen = any(group.chosen.any() for group in self.groups)

        def dots(points: Array, color: QColor, size: float) -> None:
            painter.setPen(pg.mkPen(color, width=size, cosmetic=False))
            painter.drawPoints(to_screen.map(_polygon(points)))

        for group in self.groups:
            dots(group.points, _faded(group.color, 0.4 if has_chosen else 0.75), 3.5)
        for group in self.groups:
            dots(group.points[group.chosen], QColor(colors.text), 7)
            dots(group.points[group.chosen], QColor(group.color), 5)
        outlined = sorted((g for g in self.groups if len(g.ellipse)), key=_stands_out, reverse=True)
        for group in reversed(outlined):
            strong = _stands_out(group)
            faint = _faded(group.color, 0.45 if has_chosen else 0.9)
            painter.setPen(pg.mkPen(colors.text, width=2) if strong else pg.mkPen(faint))
            painter.setBrush(_faded(group.color, 0.25 * strong))
            painter.drawPolygon(to_screen.map(_polygon(group.ellipse)))
        taken: list[QRectF] = []
        for group in outlined:  # a name that would cover a larger group's waits for a closer view
            font, name = QFont(painter.font()), label(group.name)
            font.setWeight(QFont.Weight.Bold if _stands_out(group) else QFont.Weight.Normal)
            painter.setFont(font)
            box = QRectF(QPointF(), painter.fontMetrics().size(0, name)).adjusted(-3, 1, 3, -1)
            box.moveCenter(to_screen.map(QPointF(*group.points.mean(axis=0))))
            if not any(map(box.intersects, taken)):
                taken.append(box)
                painter.setPen(group.color)
                painter.setBrush(_faded(colors.base, 0.8))
                painter.drawRoundedRect(box, 4, 4)
                painter.setPen(colors.muted if has_chosen and not font.bold() else colors.text)
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, name)
