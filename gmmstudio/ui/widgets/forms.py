"""Controls that each show one setting and change it."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import inspect
from PySide6 import QtWidgets
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QComboBox, QFormLayout, QWidget

from gmmstudio.state.controller import Controller
from gmmstudio.state.snapshot import State, declaration
from gmmstudio.state.store import Condition
from gmmstudio.support.declarations import Setting
from gmmstudio.ui.widgets.boxes import SPACING, column
from gmmstudio.ui.widgets.controls import Slot, Widget, check_box, described, plain_label
from gmmstudio.workflow.kinds import KINDS

Change = Callable[[str, Any], None]
"""Takes a setting's name and its new value."""

LARGEST_NUMBER = 2**32 - 1  # for a setting with no bound of its own
FINEST_DECIMALS = 4  # for a setting that may be any number above 0


def _turn_wheel(control: QWidget, event: QWheelEvent, usual: Callable[[QWheelEvent], None]) -> None:
    """The wheel scrolls the column behind a control, unless the control has the focus."""
    event.setAccepted(control.hasFocus())
    if control.hasFocus():
        usual(event)


class ChoiceBox(QComboBox):
    """Titles that stand for values."""

    def __init__(
        self,
        name: str,
        tip: str,
        slot: Slot,
        titles: Mapping[Any, str] | None = None,
        width: int = 6,
    ) -> None:
        super().__init__(minimumContentsLength=width)
        described(self, name, tip)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._values: list[Any] = []
        self.offer(titles or {})
        self.currentIndexChanged.connect(lambda: slot())

    def offer(self, titles: Mapping[Any, str]) -> None:
        """The chosen value stays so, if it is among them."""
        chosen, self._values = self.value, list(titles)
        with QSignalBlocker(self):
            self.clear()
            self.addItems(list(titles.values()))
        if chosen in titles:
            self.show_value(chosen)

    def step(self) -> None:
        self.setCurrentIndex((self.currentIndex() + 1) % self.count())

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None

    def show_value(self, value: object) -> None:
        with QSignalBlocker(self):
            if value is not None and value not in self._values:  # set on the command line
                self._values.append(value)
                self.addItem(str(value))
            self.setCurrentIndex(self._values.index(value) if value in self._values else -1)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 4 * SPACING)
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        _turn_wheel(self, event, super().wheelEvent)


class NumberBox(QtWidgets.QDoubleSpinBox):
    """A number that counts once it is typed in full. One step below the lowest may mean None."""

    def __init__(
        self, low: float, high: float, step: float = 1, decimals: int = 0, unset: str = ""
    ) -> None:
        super().__init__(decimals=decimals, singleStep=step)
        self.setKeyboardTracking(False)
        self.setRange(low - (10**-decimals if unset else 0), high)
        self.setSpecialValueText(unset)
        self.setMinimumWidth(64)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    @property
    def number(self) -> Any:
        if self.specialValueText() and self.value() == self.minimum():
            return None
        return self.value() if self.decimals() else round(self.value())

    def show_value(self, value: float | None) -> None:
        with QSignalBlocker(self):
            self.setValue(self.minimum() if value is None else value)

    def wheelEvent(self, event: QWheelEvent) -> None:
        _turn_wheel(self, event, super().wheelEvent)


class Slider(QtWidgets.QSlider):
    def __init__(self, name: str, tip: str, slot: Callable[[int], object]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setPageStep(1)
        described(self, name, tip).valueChanged.connect(lambda value: slot(value))

    def show_value(self, value: int, low: int, high: int) -> None:
        with QSignalBlocker(self):
            self.setRange(low, high)
            self.setValue(value)


class SettingsForm(QWidget):
    """Rows of controls. A row with `when` shows only in the states for which that holds.

    With the name of a kind, it also knows that kind's options, and rests while another is open.
    """

    def __init__(self, controller: Controller, kind_name: str = "") -> None:
        super().__init__()
        self._controller, self._kind_name = controller, kind_name
        self._options_type = KINDS[kind_name].options if kind_name else None
        self._rows = QFormLayout()
        self.parts = column(self._rows)
        """Wrapped text goes here, under the rows, since a row would clip it."""
        self.setLayout(self.parts)
        self._rows.setSpacing(SPACING)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._showing: list[Callable[[State], object]] = []
        fields = ("settings", "model", "inputs", "current", "applied")
        controller.watch(self.refresh, *fields, when=self._is_awake)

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
            self._showing.append(lambda state: self._rows.setRowVisible(widget, bool(when(state))))
        return widget

    def setting(
        self,
        name: str,
        *,
        when: Condition | None = None,
        titles: Callable[[State], Mapping[Any, str]] | None = None,
        in_force: Callable[[State], object] | None = None,
        change: Change | None = None,
    ) -> Any:
        """The row that a setting's declaration describes, and its control.

        `titles` gives choices that the declaration lacks, and `in_force` what None stands for.
        """
        setting = declaration(name, self._options_type)
        shown, offered = setting.shown, setting.shown.titles or {c: c for c in setting.choices}
        unset = {None: shown.unset} if setting.takes(inspect.NoneType) else {}

        def choose(value: object) -> None:
            if self._is_awake(self._controller.state):  # a text box speaks as it is closed, too
                (change or self._controller.set_setting)(name, value)
                self.refresh()  # the change may have been declined

        control: Any
        if titles or offered:
            unset = {} if in_force else unset
            control = ChoiceBox("", "", lambda: choose(control.value), {**unset, **offered})
            if titles:
                self._showing.append(lambda state: control.offer({**unset, **titles(state)}))
        elif setting.number is not None:
            control = number_box(setting, shown.unset if unset else "")
            control.valueChanged.connect(lambda: choose(control.number))
        elif setting.takes(inspect.BoolType):
            control = check_box(shown.title, "", lambda: choose(control.isChecked()))
        elif setting.takes(inspect.StrType):
            control = _TextBox(choose)
        else:
            control = _TextBox(lambda text: choose(_items_of(text)))
        is_box = isinstance(control, QtWidgets.QCheckBox)
        show = control.setChecked if is_box else control.show_value
        self._showing.append(lambda s: show(in_force(s) if in_force else s.setting(name)))
        return self.add("" if is_box else shown.title, control, shown.help, when=when)

    def refresh(self, _: object = None) -> None:
        """Call it for rows that also depend on something outside the state."""
        if self._is_awake(state := self._controller.state):
            for show in self._showing:
                show(state)

    def _is_awake(self, state: State) -> bool:
        return not self._kind_name or state.is_open(self._kind_name)


class _TextBox(QtWidgets.QLineEdit):
    """Text that counts once it is typed in full. Until then, nothing replaces it."""

    def __init__(self, take: Callable[[str], None]) -> None:
        super().__init__()
        self._take = take
        self.editingFinished.connect(self._finish)

    def _finish(self) -> None:
        self.setModified(False)
        self._take(self.text())

    def show_value(self, value: str | tuple[str, ...] | None) -> None:
        if not self.isModified():
            self.setText("; ".join(value) if isinstance(value, tuple) else value)


def _items_of(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(";"))))


def number_box(setting: Setting, unset: str = "") -> NumberBox:
    number, shown = setting.number, setting.shown
    assert number is not None
    decimals = 0 if isinstance(number, inspect.IntType) else 2 if shown.step < 1 else 1
    low = number.ge or 0
    if number.gt is not None:
        low, decimals = number.gt + 10**-FINEST_DECIMALS, FINEST_DECIMALS
    high = min(number.le or LARGEST_NUMBER, LARGEST_NUMBER)
    box = NumberBox(low, high, shown.step, decimals, unset)
    box.setSuffix(shown.unit and f" {shown.unit}")
    return box
