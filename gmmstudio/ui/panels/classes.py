"""The list of classes, and what can be done to them."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QItemSelection, QItemSelectionModel, QObject, Qt
from PySide6.QtGui import QAction, QColor, QMouseEvent
from PySide6.QtWidgets import QColorDialog, QListView, QWidget

from gmmstudio.ui.controller import Controller
from gmmstudio.ui.controls import action, column, plain_label, row, tool_button
from gmmstudio.ui.panels.class_rows import ClassDelegate, ClassRows, eye_area, swatch_area
from gmmstudio.ui.panels.lists import side_list
from gmmstudio.ui.state import State
from gmmstudio.ui.workspace import Workspace

HIT_MARGIN = 4  # pixels around the swatch and the eye that still count as a click on them
TIP = "Click to select, Ctrl-click for several, double-click to rename"


class ClassesPanel(QWidget):
    def __init__(self, controller: Controller, workspace: Callable[[], Workspace | None]) -> None:
        super().__init__()
        self._controller = controller
        self._workspace = workspace
        self._syncing = False
        self._rows = ClassRows(self, self._rename_to)
        self.list = side_list("Classes", TIP, self._rows)
        self.list.setItemDelegate(ClassDelegate(self._rows))
        self.list.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.list.setEditTriggers(QListView.EditTrigger.DoubleClicked)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.list.setMinimumHeight(72)
        self.list.viewport().installEventFilter(self)
        self.list.selectionModel().selectionChanged.connect(self._select)
        self._make_actions()
        self.list.addActions([*self.edits, *self.views])
        self._heading = plain_label("Classes", "heading")
        buttons = (self._rename, self._merge, self._split, self._solo)
        top = row(self._heading, None, *map(tool_button, buttons))
        top.setSpacing(0)
        layout = column(top, self.list)
        layout.setSpacing(2)
        self.setLayout(layout)
        controller.watch(
            self._show, "classes", "shares", "selected", "hidden", "solo", "passing_mixture"
        )

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The swatch and the eye act without changing the selection."""
        presses = (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick)
        if not isinstance(event, QMouseEvent) or event.type() not in presses:
            return False
        point = event.position().toPoint()
        index = self.list.indexAt(point)
        if not index.isValid() or event.button() != Qt.MouseButton.LeftButton:
            return False
        number, area = self._rows.classes[index.row()].number, self.list.visualRect(index)
        if point.x() >= eye_area(area).left() - HIT_MARGIN:
            self._toggle_hidden((number,))
        elif point.x() <= swatch_area(area).right() + HIT_MARGIN:
            self._ask_color(number)
        else:
            return False
        return True

    @property
    def _selected(self) -> tuple[int, ...]:
        known = {each.number for each in self._rows.classes}
        return tuple(number for number in self._controller.state.selected if number in known)

    def _make_actions(self) -> None:
        def made(text: str, tip: str, slot: Callable[[], object], icon: str, keys: str) -> QAction:
            return action(self, text, tip, slot, icon=icon, shortcut=keys)

        self._rename = made("Rename class", "Name the selected class", self._edit, "rename", "F2")
        self._recolor = made(
            "Class color…",
            "Choose the selected class's color",
            lambda: self._ask_color(self._selected[0]),
            "color",
            "",
        )
        self._merge = made(
            "Merge classes",
            "Make one class of the selected ones; Ctrl-click to select several",
            lambda: (self._workspace() or self).merge_classes(self._selected),
            "merge",
            "Ctrl+J",
        )
        self._split = made(
            "Split class",
            "Divide the selected class in two",
            self._split_selected,
            "split",
            "Ctrl+Shift+J",
        )
        self._hide = made(
            "Hide or show class",
            "Hide the selected classes, or show them again",
            lambda: self._toggle_hidden(self._selected),
            "eye-off",
            "Ctrl+Shift+H",
        )
        self._solo = made(
            "Solo class", "Show the selected class alone", self._toggle_solo, "solo", "Ctrl+Shift+L"
        )
        self._solo.setCheckable(True)
        self._show_all = made(
            "Show all classes",
            "Undo hiding and solo",
            lambda: self._controller.update(hidden=frozenset(), solo=None),
            "eye",
            "",
        )
        self._deselect = made(
            "Select no class",
            "Clear the selection",
            lambda: self._controller.select(()),
            "",
            "Ctrl+D",
        )
        self.edits = [self._rename, self._recolor, self._merge, self._split, self._deselect]
        self.views = [self._hide, self._solo, self._show_all]

    def merge_classes(self, numbers: tuple[int, ...]) -> None:
        """Without its data, a model has no workspace."""
        self._controller.merge(numbers)

    def _split_selected(self) -> None:
        if workspace := self._workspace():
            workspace.split_class(self._selected[0])

    def _edit(self) -> None:
        if rows := self.list.selectionModel().selectedRows():
            self.list.setFocus()
            self.list.edit(rows[0])

    def _rename_to(self, number: int, name: str) -> None:
        if self._controller.state.passing_mixture is None:
            self._controller.rename(number, name)

    def _ask_color(self, number: int) -> None:
        old = next(each.color for each in self._rows.classes if each.number == number)
        color = QColorDialog.getColor(QColor(old), self, "Class color")
        if color.isValid():
            self._controller.recolor(number, color.name())

    def _toggle_hidden(self, numbers: tuple[int, ...]) -> None:
        self._controller.update(hidden=self._controller.state.invisible ^ set(numbers), solo=None)

    def _toggle_solo(self) -> None:
        self._controller.update(solo=self._selected[0] if self._solo.isChecked() else None)

    def _select(self) -> None:
        if self._syncing:
            return
        rows = self.list.selectionModel().selectedRows()
        numbers = [self._rows.classes[index.row()].number for index in rows]
        self._controller.select(numbers)
        if numbers and self._controller.state.solo is not None:
            self._controller.update(solo=numbers[-1])

    def _show(self, state: State) -> None:
        self._syncing = True
        self._rows.show_state(state)
        self._show_selection(state)
        self._syncing = False
        self.list.viewport().update()
        self._heading.setText(f"Classes ({len(state.classes)})" if state.classes else "Classes")
        count, settled = len(self._selected), state.passing_mixture is None
        for single in (self._rename, self._recolor):
            single.setEnabled(settled and count == 1)
        self._split.setEnabled(settled and count == 1 and bool(state.inputs))
        self._merge.setEnabled(settled and count > 1)
        self._hide.setEnabled(count > 0)
        self._deselect.setEnabled(count > 0)
        self._solo.setEnabled(count > 0 or state.solo is not None)
        self._solo.setChecked(state.solo is not None)
        self._show_all.setEnabled(bool(state.invisible))

    def _show_selection(self, state: State) -> None:
        selecting = self.list.selectionModel()
        wanted = [i for i, each in enumerate(state.classes) if each.number in state.selected]
        if wanted == sorted(index.row() for index in selecting.selectedRows()):
            return
        selection = QItemSelection()
        for place in wanted:
            selection.select(self._rows.index(place), self._rows.index(place))
        selecting.select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        if wanted:
            last = self._rows.index(wanted[-1])
            selecting.setCurrentIndex(last, QItemSelectionModel.SelectionFlag.NoUpdate)
