"""The left column: how a file is read, and the columns that are clustered by."""

import re
from collections.abc import Iterable
from functools import partial
from typing import get_args

from PySide6.QtCore import QEvent, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QApplication, QListWidget, QListWidgetItem

from gmmstudio.state.snapshot import State
from gmmstudio.state.table import Overview, Role, column_roles, set_reading, use_as, use_columns
from gmmstudio.support.declarations import settings_of
from gmmstudio.table.options import TableOptions
from gmmstudio.table.reading.source import ENCODINGS
from gmmstudio.ui.widgets.boxes import holding, row
from gmmstudio.ui.widgets.controls import action, plain_label, plain_tip, tool_button
from gmmstudio.ui.widgets.forms import ChoiceBox
from gmmstudio.ui.widgets.lists import plain_list
from gmmstudio.ui.workspace import Workspace

SHOWN_ROWS = 10
PAUSE_MILLISECONDS = 1500  # after the last tick, unless the mouse or the focus leaves sooner
_NAME = Qt.ItemDataRole.UserRole
_ROLES = {role: role.capitalize() for role in get_args(Role)} | {"unused": "Not used"}
_TICKS = {True: Qt.CheckState.Checked, False: Qt.CheckState.Unchecked}


class ColumnList(QListWidget):
    """It adds itself to the workspace's form, between its heading and the box "Use as"."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        plain_list(self, "Columns", "", role="")
        self.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self._workspace, self._last_ticked = workspace, 0
        self._overview: Overview | None = None
        self._is_ticking = False
        """The ticks are ahead of the state, so a fit that ends must leave them alone."""
        self.pause = QTimer(self, singleShot=True, interval=PAUSE_MILLISECONDS)
        self.pause.timeout.connect(self._finish)
        tip, tick = "Cluster by every column that can be used", partial(self._tick_all, True)
        every = action(self, "Tick all columns", tip, tick, short="All")
        tip, tick = "Untick every column, to tick a few anew", partial(self._tick_all, False)
        none = action(self, "Tick no columns", tip, tick, short="None")
        tip = "Cluster by the columns that hold measurements."
        self.commands = [action(self, "Use default columns", tip, self._use), every, none]
        form, shown = workspace.options, settings_of(TableOptions)["columns"].shown
        buttons = (tool_button(each, with_text=True) for each in (every, none))
        heading = row(plain_label(shown.title, "field"), None, *buttons, spacing=0)
        form.add("", holding(heading), shown.help)
        form.add("", self, shown.help)
        tip = "What the columns that are selected in the list are used as."
        self.use_as = form.add("Use as", ChoiceBox("", "", self._role_chosen, _ROLES), tip)
        self.use_as.setPlaceholderText("Select a column")
        self.itemChanged.connect(self._changed)
        self.itemSelectionChanged.connect(self._show_selected_role)
        workspace.watch(self._show_roles, "settings", "model", "phase")
        workspace.watch(self._follow_state, "revision")

    def show_columns(self, overview: Overview | None) -> None:
        """The columns that can be used come first, and of those the ones that are by default."""
        self.pause.stop()
        self._overview, self._last_ticked = overview, 0
        with QSignalBlocker(self):
            self.clear()
            if overview is not None:
                for name in sorted(
                    overview.table.names,
                    key=lambda n: (n not in overview.usable, n in overview.left_out),
                ):
                    self.addItem(_item(name, overview))
        self._follow_state()
        height = max(self.sizeHintForRow(0), self.fontMetrics().height())
        rows = min(max(self.count(), 1), SHOWN_ROWS)
        self.setFixedHeight(rows * height + 2 * self.frameWidth())

    def leaveEvent(self, event: QEvent) -> None:
        if self.pause.isActive():
            self._finish()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.leaveEvent(event)

    @property
    def _selected(self) -> list[str]:
        return [item.data(_NAME) for item in self.selectedItems()]

    def _follow_state(self, _: object = None) -> None:
        self._is_ticking = self.pause.isActive()
        self._show_roles()

    def _roles(self) -> dict[str, Role]:
        state, overview = self._workspace.state, self._overview
        return column_roles(state, overview) if overview and state.is_open("table") else {}

    def _show_selected_role(self) -> None:
        roles = self._roles()
        selected = {roles.get(name, "unused") for name in self._selected}
        self.use_as.setEnabled(bool(selected))
        self.use_as.show_value(selected.pop() if len(selected) == 1 else None)

    def _show_roles(self, _: object = None) -> None:
        self._show_selected_role()
        if self._is_ticking or (overview := self._overview) is None:
            return
        roles = self._roles()
        with QSignalBlocker(self):
            for item in map(self.item, range(self.count())):
                name = item.data(_NAME)
                role, reason = roles.get(name), overview.left_out.get(name, "")
                item.setCheckState(_TICKS[role in ("measurement", "category")])
                remark = "" if role == "measurement" else role or re.split("[,:]", reason)[0]
                item.setText(f"{name} ({remark})" if remark else name)
        self.viewport().update()

    def _role_chosen(self) -> None:
        assert self._overview is not None
        role = None if self.use_as.value == "unused" else self.use_as.value
        use_as(self._workspace.controller, self._overview, self._selected, role)
        self._follow_state()
        if role in ("outcome", "covariate"):
            self._workspace.panel_wanted.emit("Outcomes")

    def _tick_all(self, ticked: bool) -> None:
        self._tick(range(self.count()), _TICKS[ticked])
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
        self._is_ticking = True
        with QSignalBlocker(self):
            for item in map(self.item, places):
                if item.flags() & Qt.ItemFlag.ItemIsEnabled:
                    item.setCheckState(state)
        self.viewport().update()

    def _finish(self) -> None:
        self.pause.stop()
        items = map(self.item, range(self.count()))
        # With none ticked, the user is about to choose anew.
        if names := tuple(i.data(_NAME) for i in items if i.checkState() == _TICKS[True]):
            self._use(names)

    def _use(self, names: tuple[str, ...] | None = None) -> None:
        if self._overview is not None:
            use_columns(self._workspace.controller, self._overview, names)
        self._follow_state()


def _item(name: str, overview: Overview) -> QListWidgetItem:
    reason = overview.left_out.get(name)
    item = QListWidgetItem(name)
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
