"""The list of classes, and what can be done to them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QItemSelectionModel, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QColorDialog, QHeaderView, QToolButton, QTreeWidget, QTreeWidgetItem

from gmmstudio.state.controller import Controller
from gmmstudio.state.snapshot import State
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import column, row
from gmmstudio.ui.widgets.controls import plain_label, plain_tip, tool_button
from gmmstudio.ui.widgets.lists import RIGHT, percent, plain_list, swatch_icon
from gmmstudio.ui.workspace import Panel, Workspace

SWATCH, NAME, SHARE, EYE = range(4)  # the columns
WIDTHS = {SWATCH: 24, SHARE: 50, EYE: 24}  # pixels
TIP = "Click to select, Ctrl-click for several, double-click to rename"


class ClassList(QTreeWidget):
    icon_pressed = Signal(int, int)
    """The row, and `SWATCH` or `EYE`. These act without changing the selection."""
    _is_on_icon = False

    def __init__(self) -> None:
        super().__init__(columnCount=4)
        plain_list(self, "Classes", TIP)
        self.setHeaderHidden(True)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.setMinimumHeight(72)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for place, width in WIDTHS.items():
            self.setColumnWidth(place, width)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scrollTo(self.currentIndex())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._is_on_icon = is_left and index.column() in (SWATCH, EYE)
        if self._is_on_icon:
            self.icon_pressed.emit(index.row(), index.column())
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not (self._is_on_icon and event.buttons()):
            super().mouseMoveEvent(event)


class ClassesPanel(Panel):
    def __init__(self, controller: Controller, workspace: Callable[[], Workspace | None]) -> None:
        super().__init__(controller)
        self._workspace = workspace
        self._items: dict[int, QTreeWidgetItem] = {}
        self.list = ClassList()
        self.list.itemSelectionChanged.connect(self._select)
        self.list.itemDoubleClicked.connect(self._edit)
        self.list.itemChanged.connect(self._take_name)
        self.list.icon_pressed.connect(self._press)
        self._heading, self.note = plain_label("Classes", "heading"), plain_label(role="muted")
        top = row(self._heading, None, *self._make_buttons(), spacing=0)
        self.setLayout(column(top, self.note, self.list, spacing=2))
        self.watch(self._forget_typing, "editable_model")
        self.watch(self.refresh, "classes", "shares", "selected", "invisible")
        theme.on_change(self.refresh)

    @property
    def _selected(self) -> tuple[int, ...]:
        known = {each.number for each in self.state.classes}
        return tuple(number for number in self.state.selected if number in known)

    def _make_buttons(self) -> list[QToolButton]:
        made, controller = self.action, self.controller

        def chosen(state: State) -> int:
            return len(self._selected) if state.editable_model else 0

        def one(state: State) -> bool:
            return chosen(state) == 1

        def several(state: State) -> bool:
            return chosen(state) > 1

        tip = "Name the selected class"
        rename = made("Rename class", tip, self._edit, one, icon="rename", keys="F2")
        tip = "Choose the selected class's color"
        recolor = made("Class color…", tip, self._ask_color, one, icon="color")
        tip = "Make one class of several; Ctrl-click to select them"
        merge = made("Merge classes", tip, self._merge, several, icon="merge", keys="Ctrl+J")
        tip, keys = "Divide the selected class in two", "Ctrl+Shift+J"
        split = made(
            "Split class", tip, self._split, lambda s: one(s) and s.inputs, icon="split", keys=keys
        )
        tip = "Remove the selected classes, with their marks"
        self._delete = made("Delete class", tip, self._remove, icon="delete", keys="Ctrl+Del")
        tip, clear = "Clear the selection", partial(controller.select, ())
        deselect = made("Select no class", tip, clear, lambda _: self._selected, keys="Ctrl+D")
        tip, keys = "Hide the selected classes, or show them again", "Ctrl+Shift+H"
        hide = made("Hide or show class", tip, self._toggle_hidden, icon="eye-off", keys=keys)
        self.bind(lambda _: self._selected, hide.setEnabled)
        tip, keys = "Show the selected class alone", "Ctrl+Shift+L"
        solo = made("Solo class", tip, self._toggle_solo, icon="solo", keys=keys, checkable=True)
        self.bind(lambda state: state.solo or self._selected, solo.setEnabled)
        self.bind(lambda state: state.solo, solo.setChecked)
        tip = "Undo hiding and solo"
        show = made("Show all classes", tip, controller.hide, lambda s: s.invisible, icon="eye")
        edits, views = [rename, recolor, merge, split, self._delete, deselect], [hide, solo, show]
        self.menus = {"Edit": [*edits], "View": [*views]}
        self.list.addActions(edits + views)
        self._delete_button = tool_button(self._delete)
        return [self._delete_button, *map(tool_button, (rename, merge, split, solo))]

    def _merge(self) -> None:
        workspace = self._workspace()  # without its data, a model has none
        (workspace.merge_classes if workspace else self.controller.merge)(self._selected)

    def _split(self) -> None:
        if workspace := self._workspace():
            workspace.split_class(self._selected[0])

    def _remove(self) -> None:
        if workspace := self._workspace():
            workspace.delete_classes(self._selected)

    def _edit(self, item: QTreeWidgetItem | None = None) -> None:
        if self.state.editable_model:
            self.list.setFocus()
            self.list.editItem(item or self._items[self._selected[0]], NAME)

    def _take_name(self, item: QTreeWidgetItem) -> None:
        entry = self.state.classes[self.list.indexOfTopLevelItem(item)]
        name = item.text(NAME).strip()
        if name and name != entry.name:
            self.controller.rename(entry.number, name)
        self.refresh()

    def _press(self, place: int, part: int) -> None:
        (self._ask_color if part == SWATCH else self._toggle_hidden)(list(self._items)[place])

    def _ask_color(self, number: int = 0) -> None:
        number = number or self._selected[0]
        if model := self.controller.model_to_edit(number):
            old = QColor(model.class_numbered(number).color)
            color = QColorDialog.getColor(old, self, "Class color")
            if color.isValid() and self.state.model is model:  # a job may have ended meanwhile
                self.controller.recolor(number, color.name())

    def _toggle_hidden(self, *numbers: int) -> None:
        self.controller.hide(self.state.invisible ^ set(numbers or self._selected))

    def _toggle_solo(self) -> None:
        solo = None if self.state.solo else self._selected[0]
        self.controller.hide(self.state.hidden, all_but=solo)

    def _select(self) -> None:
        numbers = [number for number, item in self._items.items() if item.isSelected()]
        self.controller.select(numbers)
        if numbers and self.state.solo is not None:
            self.controller.hide(self.state.hidden, all_but=numbers[-1])

    def _forget_typing(self, state: State) -> None:
        """A name that is being typed was meant for a class of the model that is gone."""
        with QSignalBlocker(self.list):
            self.list.clearSelection()  # `reset` alone leaves the items thinking they are selected
        self.list.reset()
        self.refresh()

    def refresh(self, _: object = None) -> None:
        state = self.state
        with QSignalBlocker(self.list):
            self._show_rows(state)
        self._heading.setText(f"Classes ({len(state.classes)})" if state.classes else "Classes")
        workspace = self._workspace()
        if workspace and not state.is_open(workspace.kind_name):
            workspace = None  # the desk is about to change it
        deletes = workspace.can_delete(self._selected) if workspace else None
        for each in (self._delete, self._delete_button):
            each.setVisible(deletes is not None)
        self._delete.setEnabled(bool(state.editable_model and self._selected and deletes))
        self.note.setText(workspace.shares_note(state.source) if workspace else "")
        self.note.setVisible(bool(self.note.text()))

    def _show_rows(self, state: State) -> None:
        if list(self._items) != [each.number for each in state.classes]:
            self.list.clear()
            self._items = {each.number: QTreeWidgetItem(self.list) for each in state.classes}
        colors, invisible, shares = theme.colors(), state.invisible, state.shares
        for entry, item in zip(state.classes, self._items.values(), strict=True):
            is_seen, share = entry.number not in invisible, shares.get(entry.number, 0.0)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            item.setIcon(SWATCH, swatch_icon(entry.color, filled=is_seen))
            item.setText(NAME, entry.name)
            item.setForeground(NAME, QColor(colors.text if is_seen else colors.faint))
            facts = f"Number {entry.number}, {100 * share:.2f} % of the file"
            item.setToolTip(NAME, plain_tip(f"{entry.name}\n{facts}"))
            item.setText(SHARE, percent(share) if shares else "")
            item.setTextAlignment(SHARE, RIGHT)
            item.setForeground(SHARE, QColor(colors.muted))
            item.setIcon(EYE, theme.icon("eye", "faint") if is_seen else theme.icon("eye-off"))
            if item.isSelected() != (entry.number in state.selected):
                item.setSelected(not item.isSelected())
                if item.isSelected():
                    self.list.setCurrentItem(item, NAME, QItemSelectionModel.SelectionFlag.NoUpdate)
