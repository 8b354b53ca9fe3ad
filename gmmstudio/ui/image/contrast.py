"""Each channel's color, black point and white point. They never reach a fit or a measurement."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import QColorDialog, QMenu, QWidgetAction

from gmmstudio.image.features.scale import names_of, stored_sample
from gmmstudio.image.results.display import Contrast, Levels, contrast_of, stretching_levels
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.support.arrays import Array
from gmmstudio.support.drawing import Drawing, Layer, Line, Markers, Scale, bars, padded
from gmmstudio.ui.widgets.boxes import column, holding, row
from gmmstudio.ui.widgets.controls import action, button, described, plain_label
from gmmstudio.ui.widgets.drawing_view import DrawingView
from gmmstudio.ui.widgets.forms import LARGEST_NUMBER, ChoiceBox, NumberBox
from gmmstudio.ui.widgets.lists import swatch_icon
from gmmstudio.ui.workspace import Panel
from gmmstudio.workflow.document.contents import Display

STRETCH, SAMPLE = Purpose(), Purpose()
BINS, HISTOGRAM_SIZE = 128, QSize(460, 150)
LEAST_SPAN = 1e-4  # of the usual one, between black and white


class ContrastControl(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._page = 0
        self._usual: Contrast | None = None
        self._sample: Array = np.zeros((0, 1))
        self.channel = ChoiceBox("Channel", "The channel to adjust", self._show, width=12)
        self.color = button("Color…", "This channel's color in the picture", self._ask_color)
        self.black, self.white = (NumberBox(-LARGEST_NUMBER, LARGEST_NUMBER) for _ in range(2))
        described(self.black, "Black", "Values below this are shown as black")
        described(self.white, "White", "Values above this are shown in full color")
        for box in (self.black, self.white):
            box.setFixedWidth(84)
            box.valueChanged.connect(self._move)
        self.auto = button("Auto", "Stretch this page's values over all the shades", self._stretch)
        self.reset = button("Reset", "Go back to the usual contrast", lambda: self._set({}))
        self.plot: DrawingView | None = None
        ends = (plain_label("Black"), self.black, plain_label("White"), self.white)
        self._room = column()
        (frame := holding(self._room)).setFixedSize(HISTOGRAM_SIZE)
        points = row(*ends, None, self.auto, self.reset)
        self.setLayout(column(row(self.channel, None, self.color), frame, points, margin=8))

    def make_action(self, parent: Panel) -> QAction:
        """An action whose menu holds these controls."""
        tip = "Each channel's color, histogram and contrast; they change no result"
        opener, menu = action(parent, "Contrast", tip, icon="contrast"), QMenu(parent)
        holder = QWidgetAction(menu)
        holder.setDefaultWidget(self)
        menu.addAction(holder)
        menu.aboutToShow.connect(self._build)
        opener.setMenu(menu)
        return opener

    def follow(self, channel: int | None, page: int) -> None:
        """The channel and the page on show."""
        source, self._page = self.state.source, page
        titles: dict[int | None, str] = {None: "All"} if source.header.is_rgb else {}
        self.channel.offer(titles | dict(enumerate(names_of(source))))
        if channel is not None:
            self.channel.show_value(channel)
        self.channel.setVisible(source.header.channels > 1)
        self.color.setVisible(source.header.channels > 1 and not source.header.is_rgb)
        self._usual = None
        if self.isVisible():
            self.refresh()

    def refresh(self, _: object = None) -> None:
        source, page = self.state.source, self._page

        def done(found: tuple[Contrast, Array]) -> None:
            if self.state.source is source:
                self._usual, self._sample = found
                self._show()

        if source is not None:
            self.jobs.run(
                SAMPLE, lambda _: (contrast_of(source), stored_sample(source.page(page))), done
            )

    def _build(self) -> None:
        """Once it is looked at: a plot takes long enough to build to be felt."""
        if self.plot is None:
            tip, boxes = "Drag the markers to set black and white", (self.black, self.white)
            self.plot = DrawingView("Histogram", tip, self.jobs)
            self.plot.dragged.connect(lambda end, value: boxes[end].setValue(value))
            self._room.addWidget(self.plot)

    @property
    def _channels(self) -> list[int]:
        chosen = self.channel.value
        return [*range(self.state.source.header.channels)] if chosen is None else [chosen]

    def _show(self) -> None:
        if (usual := self._usual) is None:
            return
        display = self.state.display
        first, now = self._channels[0], usual.adjusted(display.levels, display.colors)
        span, ends = usual.highs[first] - usual.lows[first], (now.lows[first], now.highs[first])
        decimals = max(0, 3 - int(np.log10(span))) if self._sample.dtype.kind == "f" else 0
        for box, value in zip((self.black, self.white), ends, strict=True):
            box.blockSignals(True)
            box.setDecimals(decimals)
            box.setSingleStep(max(10.0**-decimals, round(span / 100, decimals)))
            box.blockSignals(False)
            box.show_value(value)
        self.color.setIcon(swatch_icon(now.colors[first]))
        if self.plot is not None and len(self._sample):
            color = now.colors[first] if self.color.isVisible() else "muted"
            values, whole = self._sample[:, self._channels], usual.lows[first] + np.array([0, span])
            self.plot.show_drawing(_histogram(values, whole, ends, color), (usual, first))

    def _move(self) -> None:
        if (usual := self._usual) is not None:
            first = self._channels[0]
            ends = np.array([self.black.value(), self.white.value()]) - usual.lows[first]
            low, high = (ends / (usual.highs[first] - usual.lows[first])).tolist()
            self._set(dict.fromkeys(self._channels, (low, max(high, low + LEAST_SPAN))))

    def _stretch(self) -> None:
        source, page = self.state.source, self._page
        self.jobs.run(STRETCH, lambda _: stretching_levels(source, page), self._set)

    def _ask_color(self) -> None:
        channel, dialog = self._channels[0], QColorDialog(self.window().parentWidget())
        dialog.colorSelected.connect(partial(self.set_color, channel))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def set_color(self, channel: int, color: QColor) -> None:
        display = self.state.display
        self.controller.set_display(
            Display(display.levels, display.colors | {channel: color.name()})
        )
        self._show()

    def _set(self, levels: Levels) -> None:
        display, channels = self.state.display, self._channels
        others = {c: old for c, old in display.levels.items() if c not in channels}
        chosen = {c: new for c, new in levels.items() if c in channels}
        self.controller.set_display(Display(others | chosen, display.colors))
        self._show()


def _histogram(values: Array, usual: Array, ends: tuple[float, float], color: str) -> Drawing:
    """The counts are on a logarithmic scale, or the background would flatten the objects."""
    low, high = padded(np.append(usual, np.percentile(values, [0, 99.99])))
    width = (high - low) / BINS
    if values.dtype.kind != "f":  # whole numbers would comb
        width, low = np.ceil(width), np.floor(low) - 0.5
    edges = np.arange(low, high + width, width)
    heights = np.log10(1 + np.histogram(values, edges)[0])
    top = heights.max()
    layers: list[Layer] = [bars(edges, heights, color, 0.7), Line(ends, (0, top), "ink", 1)]
    layers.append(Markers(ends, (0, top), "ink", 11, items=(0, 1), draggable=True))
    ticks = [(power, f"{10**power:,}") for power in range(1, int(top) + 1)]
    y = Scale("", (-0.08 * top, 1.08 * top), ticks=ticks)
    return Drawing("Histogram", Scale("", (low, high)), y, layers)
