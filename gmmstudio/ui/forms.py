"""Controls that each show one setting and change it."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QWidget

from gmmstudio.ui.controls import SPACING, Widget, described, plain_label
from gmmstudio.ui.state import State

if TYPE_CHECKING:
    from gmmstudio.ui.controller import Controller

Condition = Callable[[State], bool]


def _scrolls_past(control: QWidget, event: QWheelEvent) -> bool:
    """The wheel scrolls the column behind a control, unless the control has the focus."""
    event.setAccepted(control.hasFocus())
    return not control.hasFocus()


class ChoiceBox(QComboBox):
    """Titles that stand for values."""

    def __init__(self, titles: Mapping[Any, str]) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.offer(titles)

    def offer(self, titles: Mapping[Any, str]) -> None:
        self._values = list(titles)
        with QSignalBlocker(self):
            self.clear()
            self.addItems(list(titles.values()))

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None

    def show_value(self, value: object) -> None:
        if isinstance(value, float) and value not in self._values:  # set on the command line
            self._values.append(value)
            self.addItem(f"{value:g}")
        with QSignalBlocker(self):
            self.setCurrentIndex(self._values.index(value) if value in self._values else -1)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 4 * SPACING)
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not _scrolls_past(self, event):
            super().wheelEvent(event)


class NumberBox(QDoubleSpinBox):
    """A number that counts once it is typed in full. One step below the lowest may mean None."""

    def __init__(
        self,
        low: float,
        high: float,
        *,
        decimals: int = 0,
        step: float = 1,
        suffix: str = "",
        automatic: str | None = None,
    ) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setKeyboardTracking(False)
        self.setDecimals(decimals)
        self.setRange(low - (10**-decimals if automatic else 0), high)
        self.setSingleStep(step)
        self.setSuffix(suffix)
        self.setSpecialValueText(automatic or "")
        self.setMinimumWidth(64)

    @property
    def number(self) -> Any:
        if self.specialValueText() and self.value() == self.minimum():
            return None
        return self.value() if self.decimals() else round(self.value())

    def show_value(self, value: float | None) -> None:
        with QSignalBlocker(self):
            self.setValue(self.minimum() if value is None else value)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not _scrolls_past(self, event):
            super().wheelEvent(event)


class SettingsForm(QWidget):
    """Rows of controls. A `path` names a field of the settings, such as "fit.seed".

    A row with `when` shows only in the states for which that holds.
    """

    def __init__(self, controller: "Controller", when: Condition | None = None) -> None:
        super().__init__()
        self._controller = controller
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setSpacing(SPACING)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._bound: list[tuple[str, Callable[[Any], None]]] = []
        self._conditions: list[tuple[QWidget, Condition]] = []
        controller.watch(self._show, "settings", "model", "inputs", "current", when=when)

    def add(self, label: str, widget: Widget, tip: str, *, when: Condition | None = None) -> Widget:
        """A row for any widget; without a label, it takes the whole width."""
        described(widget, label or widget.accessibleName(), tip)
        if label:
            caption = plain_label(label, "field")
            caption.setToolTip(widget.toolTip())
            self._rows.addRow(caption, widget)
        else:
            self._rows.addRow(widget)
        if when is not None:
            self._conditions.append((widget, when))
        return widget

    def choice(
        self,
        label: str,
        path: str,
        titles: Mapping[Any, str],
        tip: str,
        *,
        when: Condition | None = None,
        refit: bool = True,
    ) -> ChoiceBox:
        box = ChoiceBox(titles)
        box.currentIndexChanged.connect(lambda: self._set(label, path, box.value, refit))
        self._bound.append((path, box.show_value))
        return self.add(label, box, tip, when=when)

    def number(
        self,
        label: str,
        path: str,
        low: float,
        high: float,
        tip: str,
        *,
        decimals: int = 0,
        step: float = 1,
        suffix: str = "",
        automatic: str | None = None,
        when: Condition | None = None,
        refit: bool = True,
    ) -> NumberBox:
        box = NumberBox(low, high, decimals=decimals, step=step, suffix=suffix, automatic=automatic)
        box.valueChanged.connect(lambda: self._set(label, path, box.number, refit))
        self._bound.append((path, box.show_value))
        return self.add(label, box, tip, when=when)

    def switch(
        self, label: str, path: str, tip: str, *, when: Condition | None = None, refit: bool = True
    ) -> QCheckBox:
        box = QCheckBox(label)
        box.setAccessibleName(label)
        box.clicked.connect(lambda: self._set(label, path, box.isChecked(), refit))
        self._bound.append((path, box.setChecked))
        return self.add("", box, tip, when=when)

    def _set(self, label: str, path: str, value: object, refit: bool) -> None:
        self._controller.set_setting(path, value, refit=refit, text=f"Change “{label}”")

    def _show(self, state: State) -> None:
        for path, show in self._bound:
            show(attrgetter(path)(state.settings))
        for widget, holds in self._conditions:
            self._rows.setRowVisible(widget, holds(state))
