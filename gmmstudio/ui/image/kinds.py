"""The kinds of object: how they are found, and a plot that is linked to the picture."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QColorDialog, QHeaderView, QTreeWidget, QTreeWidgetItem

from gmmstudio.image.census import Census
from gmmstudio.image.objects.measures import Columns
from gmmstudio.image.results.rendering import palette_of
from gmmstudio.image.sorting import usual_titles
from gmmstudio.model.classes import rgb_of
from gmmstudio.model.kind import Features
from gmmstudio.state.image import objects as intents
from gmmstudio.state.jobs import Purpose
from gmmstudio.support.arrays import Array
from gmmstudio.support.drawing import Cloud, Drawing, Layer, Markers
from gmmstudio.support.task import Task
from gmmstudio.ui.image.choices import TickMenu
from gmmstudio.ui.image.counting import Counting
from gmmstudio.ui.panels.feature_space.projection import Axis
from gmmstudio.ui.panels.feature_space.scene import NEUTRAL, Request, compose
from gmmstudio.ui.widgets.boxes import column, row, side_column
from gmmstudio.ui.widgets.controls import sized, text_button
from gmmstudio.ui.widgets.drawing_view import DrawingView
from gmmstudio.ui.widgets.forms import ChoiceBox, SettingsForm
from gmmstudio.ui.widgets.lists import RIGHT, plain_list, swatch_icon
from gmmstudio.ui.workspace import Panel, Workspace

MEASURE, PLOT = Purpose(), Purpose()
KIND_COUNTS: dict[object, str] = {"auto": "Auto (BIC)", **{n: str(n) for n in range(2, 7)}}
STRIP_HEIGHT = 0.15  # of a histogram's, for the objects themselves beneath it
SWATCH, NAME, COUNT = range(3)
KIND = Qt.ItemDataRole.UserRole


class KindsPanel(Panel):
    kind_name = "image"

    def __init__(self, workspace: Workspace, counting: Counting) -> None:
        super().__init__(workspace.controller)
        self._counting = counting
        self._measured: tuple[Census, Columns, Array] | None = None
        self._drawing: Drawing | None = None
        self._sorted_by: object = None
        form, axes = (SettingsForm(self.controller, self.kind_name) for _ in range(2))
        change = partial(intents.set_kinds, self.controller)
        self.count = form.setting("kinds", titles=lambda _: KIND_COUNTS, change=change)
        tip = "The measurements that the kinds go by"
        self.columns = form.add("Sort by", TickMenu(partial(change, "kinds_by")), tip)
        tip = "Fit the kinds anew, to the objects of all the open files"
        again = partial(intents.sort_again, self.controller)
        self.again = self.action(
            "Sort objects again", tip, again, lambda s: s.options.kinds, short="Sort again"
        )
        self.across, self.up = (ChoiceBox("", "", self._draw) for _ in range(2))
        axes.add("X axis", self.across, "What runs from left to right")
        axes.add("Y axis", self.up, "What runs upward, or a histogram")
        tip = "Double-click a kind to name it, or its swatch for a color"
        self.list = plain_list(QTreeWidget(columnCount=3), "Kinds", tip)
        self.list.setHeaderHidden(True)
        self.list.setRootIsDecorated(False)
        self.list.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        self.list.itemDoubleClicked.connect(self._edit)
        self.list.itemChanged.connect(self._rename)
        self.plot = DrawingView("Objects plot", "Click a point to see its object", self.jobs)
        self.plot.clicked.connect(counting.choose)
        self.add_figure(self.plot, "Objects plot", ".objects", self.plot.chart, lambda _: False)
        again_button = text_button(self.again)
        workspace.bind(lambda state: state.options.kinds, again_button.setVisible)
        side = side_column(
            column(form, sized(self.list, "Ignored", "Ignored"), again_button, axes, grow=[1])
        )
        self.list.setMinimumHeight(3 * self.count.sizeHint().height())
        self.setLayout(row(self.plot, side, margin=6, spacing=12))
        counting.counted.connect(self._forget_unless_counted)
        counting.shown.connect(self._measure)
        counting.chosen.connect(self._show_chosen)

    def refresh(self, _: object = None) -> None:
        self._counting.need(self, True)
        self._measure()

    def hideEvent(self, event: QEvent) -> None:
        self._counting.need(self, False)

    def _forget_unless_counted(self) -> None:
        self.jobs.cancel(MEASURE, PLOT)
        if self._counting.census is None:
            self._measured = None
            self.list.clear()
            self._show(None)

    def _measure(self) -> None:
        if (census := self._counting.census) is not None and self.isVisible():

            def work(task: Task) -> tuple[Census, Columns, Array]:
                columns = census.columns(census.owners, task)
                columns.pop("page", None)
                return census, columns, census.kinds(task)[census.owners]

            self.jobs.run(MEASURE, work, self._offer)

    def _offer(self, measured: tuple[Census, Columns, Array]) -> None:
        self._measured = census, columns, numbers = measured
        kinds = census.model.labeler.kinds
        titles = kinds.columns if kinds else self.state.options.kinds_by or usual_titles(census)
        self.columns.show_ticks(
            tuple(columns), titles, f"{len(titles)} columns" if titles[1:] else titles[0]
        )
        self.across.offer({title: title for title in columns})
        self.up.offer({None: "Histogram"} | {title: title for title in columns})
        if self._sorted_by != (titles, tuple(columns)):
            self._sorted_by, usable = (titles, tuple(columns)), [t for t in titles if t in columns]
            self.across.show_value((*usable, "pixels")[0])
            self.up.show_value(usable[1] if usable[1:] else None)
        with QSignalBlocker(self.list):
            self.list.clear()
            for each in kinds.classes if kinds else ():
                count = f"{np.count_nonzero(numbers == each.number):,} of {len(numbers):,}"
                item = QTreeWidgetItem(self.list, ["", each.name, count])
                item.setData(SWATCH, KIND, each)
                item.setIcon(SWATCH, swatch_icon(each.color))
                item.setTextAlignment(COUNT, RIGHT)
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        self._draw()

    def _draw(self) -> None:
        if self._measured is not None:
            titles = tuple(dict.fromkeys(filter(None, (self.across.value, self.up.value))))
            self.jobs.run(PLOT, partial(objects_drawing, *self._measured, titles), self._show)

    def _show(self, drawing: Drawing | None) -> None:
        self._drawing = drawing
        for each in self.figures:
            each.setEnabled(drawing is not None)
        self._show_chosen()

    def _show_chosen(self) -> None:
        drawing, subject = self._drawing, (self.state.source, self.across.value, self.up.value)
        if drawing is not None:
            cloud = drawing.clouds[0]
            xs, ys = cloud.positions[cloud.rows == self._counting.owner].T
            drawing = replace(
                drawing, layers=[*drawing.layers, Markers(xs, ys, size=14, hollow=True)]
            )
        self.plot.show_drawing(drawing, subject)

    def _edit(self, item: QTreeWidgetItem, part: int) -> None:
        if part != SWATCH:
            self.list.editItem(item, NAME)
            return
        kind = item.data(SWATCH, KIND)
        if (color := QColorDialog.getColor(QColor(kind.color), self, "Kind's color")).isValid():
            intents.restyle_kind(self.controller, "Change color", kind.number, color=color.name())

    def _rename(self, item: QTreeWidgetItem) -> None:
        if name := item.text(NAME).strip():
            number = item.data(SWATCH, KIND).number
            intents.restyle_kind(self.controller, "Name a kind", number, name=name)
        self._measure()  # the name may have been declined


def objects_drawing(
    census: Census, columns: Columns, numbers: Array, titles: tuple[str, ...], task: Task
) -> Drawing | None:
    """The table kind's plot of one or two columns, with each object in its kind's color."""
    if not len(numbers):
        return None
    kinds, points = census.model.labeler.kinds, np.column_stack([columns[t] for t in titles])
    mixture, colors = None, rgb_of(NEUTRAL)[:, None].repeat(len(points), 1)
    if kinds is not None:
        colors = palette_of(kinds.classes)[numbers].T
        if set(titles) <= set(kinds.columns):
            mixture = kinds.mixture.marginal([kinds.columns.index(title) for title in titles])
    request = Request(
        features=Features(recipe=None, points=points, names=titles),
        axes=tuple(map(Axis, range(len(titles)))),
        mixture=mixture,
        colored_by=mixture,
        classes=tuple(c for c in kinds.classes if c.members[0] < kinds.mixture.k) if kinds else (),
    )
    drawing = compose(request, None, task).drawing
    if len(titles) == 1:
        top = drawing.limits[1][1]
        depths = np.random.default_rng(0).uniform(0.2, 0.8, len(points)) * STRIP_HEIGHT * top
        points = np.column_stack([points, -depths])
        drawing = replace(
            drawing, y=replace(drawing.y, title="", ticks=(), limits=(-STRIP_HEIGHT * top, top))
        )
    layers: list[Layer] = [layer for layer in drawing.layers if not isinstance(layer, Cloud)]
    layers.insert(0, Cloud(points, colors, rows=census.owners))
    return replace(drawing, title="Objects", layers=layers, equal_units=False)
