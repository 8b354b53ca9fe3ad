"""The list of open files."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QSize, Qt
from PySide6.QtGui import QAction, QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QWidget

from gmmstudio.ui import theme
from gmmstudio.ui.controller import Controller
from gmmstudio.ui.controls import action, column, plain_label, plain_tip, row, tool_button
from gmmstudio.ui.grid import Index
from gmmstudio.ui.panels.lists import paint_row, side_list
from gmmstudio.ui.state import State

VISIBLE_ROWS = 3.5  # half a row shows that the list scrolls


class _Files(QAbstractListModel):
    state = State()
    caption: Callable[[Any], str]

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.state.inputs)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        source = self.state.inputs[index.row()].source
        applied = source.path in self.state.applied
        if role == Qt.ItemDataRole.DisplayRole:
            remarks = filter(None, ["Applied" * applied, self.caption(source)])
            return f"{source.path.name}\n{' · '.join(remarks)}"
        if role == Qt.ItemDataRole.ToolTipRole:
            remark = "\nThe model labels this file, but was not fitted on it." * applied
            return plain_tip(f"{source.path}\n{self.caption(source)}{remark}")
        return None


class _TwoLines(QStyledItemDelegate):
    """A name, and fainter remarks beneath it."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        area = paint_row(painter, option).adjusted(6, 3, -6, -3)
        name, _, remarks = index.data().rpartition("\n")
        colors, align = theme.colors(), Qt.AlignmentFlag
        for text, color, side in (
            (name, colors.text, align.AlignTop if remarks else align.AlignVCenter),
            (remarks, colors.muted, align.AlignBottom),
        ):
            painter.setPen(color)
            short = option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideMiddle, area.width())
            painter.drawText(area, side | Qt.TextFlag.TextSingleLine, short)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(1, 2 * option.fontMetrics.height() + 7)


class InputsPanel(QWidget):
    def __init__(self, controller: Controller, add: QAction, caption: Callable[[Any], str]) -> None:
        super().__init__()
        self._controller = controller
        self._files = _Files(self)
        self._files.caption = caption
        self.list = side_list("Inputs", "The open files; click one to see it", self._files)
        self.list.setItemDelegate(_TwoLines(self))
        self.list.selectionModel().currentChanged.connect(self._choose)
        self._heading = plain_label("Inputs", "heading")
        self.remove = action(
            self,
            "Remove file",
            "Take the current file out of the list; it stays on disk",
            lambda: controller.remove_input(controller.state.current),
            icon="minus",
        )
        self.steps = [
            action(self, f"{word} file", f"Show the {word.lower()} file", step, shortcut=keys)
            for word, step, keys in (
                ("Next", lambda: self._step(1), "Ctrl+PgDown"),
                ("Previous", lambda: self._step(-1), "Ctrl+PgUp"),
            )
        ]
        layout = column(row(self._heading, None, tool_button(add), tool_button(self.remove)))
        layout.addWidget(self.list)
        layout.setSpacing(2)
        self.setLayout(layout)
        controller.watch(self._show_files, "inputs", "applied")
        controller.watch(self._show_current, "inputs", "current")

    def _step(self, step: int) -> None:
        self._controller.set_current(self._controller.state.current + step)

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid() and index.row() != self._controller.state.current:
            self._controller.set_current(index.row())

    def _show_files(self, state: State) -> None:
        count = len(state.inputs)
        if count == len(self._files.state.inputs):
            self._files.state = state
            self.list.viewport().update()
            return
        self._files.beginResetModel()
        self._files.state = state
        self._files.endResetModel()
        self._heading.setText(f"Inputs ({count})" if count > 1 else "Inputs")
        rows = min(count, VISIBLE_ROWS)
        self.list.setFixedHeight(round(self.list.sizeHintForRow(0) * rows))

    def _show_current(self, state: State) -> None:
        self.list.setCurrentIndex(self._files.index(state.current))
        self.remove.setEnabled(len(state.inputs) > 1)
        self.steps[0].setEnabled(state.current < len(state.inputs) - 1)
        self.steps[1].setEnabled(state.current > 0)
