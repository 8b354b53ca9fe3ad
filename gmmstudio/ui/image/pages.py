"""A slider for each axis of a stack, such as Z and time."""

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from gmmstudio.image.io.raster import Header
from gmmstudio.ui.widgets.boxes import row
from gmmstudio.ui.widgets.controls import plain_label
from gmmstudio.ui.widgets.forms import Slider

AXIS_NOUNS = {"Z": "Slice", "T": "Frame", "P": "Picture"}


class PageSliders(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._axes: tuple[tuple[str, int], ...] = ()
        self.sliders: list[Slider] = []
        self._row = row(margin=4)
        self.setLayout(self._row)
        self.hide()

    @property
    def page(self) -> int:
        places = [slider.value() for slider in self.sliders]
        return int(np.ravel_multi_index(places, [size for _, size in self._axes])) if places else 0

    def show_axes(self, header: Header) -> bool:
        """Whether they are others. If not, the sliders stay where they are."""
        if header.page_axes == self._axes:
            return False
        self._axes, self.sliders = header.page_axes, []
        while (item := self._row.takeAt(0)) and (widget := item.widget()):
            widget.hide()
            widget.deleteLater()
        for letter, size in self._axes:
            self._add_slider(AXIS_NOUNS.get(letter, "Page"), size)
        self.setVisible(bool(self._axes))
        return True

    def go_to(self, page: int) -> None:
        sizes = [size for _, size in self._axes]
        if sizes and 0 <= page < np.prod(sizes) and page != self.page:
            self.blockSignals(True)
            for slider, place in zip(self.sliders, np.unravel_index(page, sizes), strict=True):
                slider.setValue(int(place))
            self.blockSignals(False)
            self.changed.emit()

    def _add_slider(self, noun: str, size: int) -> None:
        label = plain_label(f"{noun} 1 of {size}")
        label.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"{noun} {size} of {size}"))

        def moved(place: int) -> None:
            label.setText(f"{noun} {place + 1} of {size}")
            self.changed.emit()

        self.sliders.append(slider := Slider(noun, f"The {noun.lower()} on show", moved))
        slider.show_value(0, 0, size - 1)
        self._row.addWidget(label)
        self._row.addWidget(slider, 1)
