"""The left column: how a file is read, and the columns that are clustered by."""

from collections.abc import Iterable, Mapping
from functools import partial

from PySide6.QtCore import QEvent, QSignalBlocker, QSize, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QListWidget, QListWidgetItem

from gmmstudio.state.snapshot import State
from gmmstudio.state.table import Overview, Role, set_reading
from gmmstudio.table.reading.source import ENCODINGS
from gmmstudio.ui.widgets.controls import plain_label, plain_tip
from gmmstudio.ui.widgets.lists import plain_list
from gmmstudio.ui.workspace import Workspace

SHOWN_ROWS = 8
PAUSE_MILLISECONDS = 1500  # after the last tick, unless the mouse leaves the list sooner
_NAME, _REASON = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1


class ColumnList(QListWidget):
    chosen = Signal(tuple)
    """The names of the ticked columns, once the user has done ticking; never none."""

    def __init__(self) -> None:
        super().__init__()
        plain_list(self, "Columns", "", role="")
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.itemChanged.connect(self._changed)
        self._last_ticked = 0
        self.is_cleared = False
        """The user has unticked all, to choose anew. A fit that ends must not tick them again."""
        self.pause = QTimer(self, singleShot=True, interval=PAUSE_MILLISECONDS)
        self.pause.timeout.connect(self._finish)

    def sizeHint(self) -> QSize:
        rows = min(max(self.count(), 1), SHOWN_ROWS)
        height = max(self.sizeHintForRow(0), self.fontMetrics().height())
        return QSize(0, rows * height + 2 * self.frameWidth())

    def show_columns(self, overview: Overview | None) -> None:
        """The columns that can be used come first, and of those the ones that are by default."""
        self.pause.stop()
        self._last_ticked, self.is_cleared = 0, False
        with QSignalBlocker(self):
            self.clear()
            if overview is not None:
                for name in sorted(
                    overview.table.names,
                    key=lambda n: (n not in overview.usable, n in overview.left_out),
                ):
                    self.addItem(_item(name, overview))
        self.setFixedHeight(self.sizeHint().height())

    def show_roles(self, roles: Mapping[str, Role]) -> None:
        if self.pause.isActive() or self.is_cleared:
            return
        with QSignalBlocker(self):
            for item in map(self.item, range(self.count())):
                name, role = item.data(_NAME), roles.get(item.data(_NAME))
                ticked = role in ("measurement", "category")
                item.setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
                remark = None if role == "measurement" else role or item.data(_REASON)
                item.setText(f"{name} ({remark})" if remark else name)
        self.viewport().update()

    @property
    def selected(self) -> list[str]:
        return [item.data(_NAME) for item in self.selectedItems()]

    def tick_all(self, ticked: bool) -> None:
        self._tick(
            range(self.count()), Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked
        )
        self._finish()

    def leaveEvent(self, event: QEvent) -> None:
        if self.pause.isActive():
            self._finish()

    def _changed(self, changed: QListWidgetItem) -> None:
        """With Shift, a tick reaches back to the last one. Within a selection, it is for all."""
        place = self.row(changed)
        places = [self.row(item) for item in self.selectedItems()] if changed.isSelected() else []
        if QApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier:
            first, last = sorted((place, self._last_ticked))
            places = list(range(first, last + 1))
        self._last_ticked = place
        self._tick(places, changed.checkState())
        self.pause.start()

    def _tick(self, places: Iterable[int], state: Qt.CheckState) -> None:
        with QSignalBlocker(self):
            for item in map(self.item, places):
                if item.flags() & Qt.ItemFlag.ItemIsEnabled:
                    item.setCheckState(state)
        self.viewport().update()

    def _finish(self) -> None:
        self.pause.stop()
        items = map(self.item, range(self.count()))
        names = tuple(i.data(_NAME) for i in items if i.checkState() == Qt.CheckState.Checked)
        self.is_cleared = not names
        if names:
            self.chosen.emit(names)


def _item(name: str, overview: Overview) -> QListWidgetItem:
    reason = overview.left_out.get(name)
    item = QListWidgetItem(name)
    item.setData(_REASON, reason and reason.partition(",")[0])
    item.setData(_NAME, name)
    item.setCheckState(Qt.CheckState.Unchecked)
    if name not in overview.usable:
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        tip = "holds too many different texts to be clustered by."
    elif reason:
        tip = f"is left out by default: {reason}. Tick it to cluster by it."
    else:
        tip = "is used by default. Untick it to leave it out. Shift+click ticks a range."
    item.setToolTip(plain_tip(f"{name} {tip}"))
    return item


class ReadingControls:
    """Sheet, and an encoding that must be named, are in plain view; the rest is under Advanced."""

    def __init__(self, workspace: Workspace) -> None:
        change = partial(set_reading, workspace.controller)
        plain, advanced = (
            partial(f.setting, change=change) for f in (workspace.options, workspace.reading_form)
        )
        self.sheet = plain(
            "sheet",
            titles=lambda state: {name: name for name in state.source.sheet_names},
            in_force=lambda state: state.source.sheet_name,
            when=lambda state: len(state.source.sheet_names) > 1,
        )
        self.encoding = plain("encoding", titles=lambda _: ENCODINGS, when=_needs_encoding)
        workspace.reading_form.add("", plain_label("Reading the file", "heading"), "")
        advanced("encoding", titles=lambda _: ENCODINGS, when=_may_name_encoding)
        advanced("decimal", when=_has_written_cells)
        advanced("header_row", when=_has_written_cells)
        self.missing = advanced("missing")
        self.missing.setPlaceholderText("Such as -99; n/a")


def _has_written_cells(state: State) -> bool:
    return not state.source.is_statistics


def _needs_encoding(state: State) -> bool:
    return bool(state.setting("encoding"))


def _may_name_encoding(state: State) -> bool:
    return not state.source.sheet_names and not _needs_encoding(state)
