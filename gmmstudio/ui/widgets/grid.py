"""A read-only table of any length, whose cells are made as they are shown."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QCursor, QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QTableView, QTextEdit, QToolTip

from gmmstudio.support.spreadsheet import Spreadsheet, brief
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.controls import described, plain_tip

Index = QModelIndex | QPersistentModelIndex
DISPLAY, FOREGROUND = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ForegroundRole

ROW_HEIGHT, COLUMN_WIDTH = 22, 150  # pixels
MEASURED_ROWS = 20  # columns are sized to this many rows, which is quick at any length
MEASURED_COLUMNS = 32
PADDING = 22  # pixels beside a column's widest text
MAX_COPIED_CELLS = 100_000  # more would hold up the window; whole tables are exported instead


class Prose(QTextEdit):  # a low QPlainTextEdit shows and hides its scroll bar over and over
    """The sentences beside a table. They scroll, can be selected, and are whole in the tooltip."""

    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True)
        self.setAccessibleName(name)
        self.setProperty("role", "prose")
        self.document().setDocumentMargin(0)

    def say(self, text: str) -> None:
        if text != self.toPlainText():
            self.setPlainText(text)
            self.setToolTip(plain_tip(text))


class _Cells(QAbstractTableModel):
    headers: Sequence[str] = ()
    row_count = 0
    cell: Callable[[int, int], str]
    faint_rows: Collection[int] = ()

    def rowCount(self, parent: Index | None = None) -> int:
        return self.row_count

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.headers)

    def data(self, index: Index, role: int = DISPLAY) -> object:
        if role == FOREGROUND and index.row() in self.faint_rows:
            return QColor(theme.colors().faint)
        return self.cell(index.row(), index.column()) if role == DISPLAY else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY) -> Any:
        is_shown = role == DISPLAY and orientation == Qt.Orientation.Horizontal
        return self.headers[section] if is_shown else None


class Grid(QTableView):
    def __init__(self, name: str, tip: str) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        described(self, name, tip)
        self._cells = _Cells(self)
        self.setModel(self._cells)
        self.setAlternatingRowColors(True)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.horizontalHeader().setDefaultSectionSize(COLUMN_WIDTH)
        self.horizontalHeader().setHighlightSections(False)

    def show_cells(
        self, headers: Sequence[str], row_count: int, cell: Callable[[int, int], object]
    ) -> None:
        cells = self._cells
        is_other = list(headers) != list(cells.headers)
        scrolled = 0 if is_other else self.verticalScrollBar().value()
        cells.beginResetModel()
        cells.headers, cells.row_count = headers, row_count
        cells.cell = lambda row, column: brief(cell(row, column))
        cells.endResetModel()
        self.verticalScrollBar().setValue(scrolled)
        # Qt's own measuring calls into Python for every role of every cell, which stalls.
        measure = self.fontMetrics().horizontalAdvance
        for column, header in enumerate(headers[:MEASURED_COLUMNS]):
            texts = (cells.cell(row, column) for row in range(min(row_count, MEASURED_ROWS)))
            width = max(map(measure, (header, *texts))) + PADDING
            if is_other or width > self.columnWidth(column):
                self.setColumnWidth(column, width)

    def show_table(self, table: Spreadsheet | None) -> None:
        header, rows = (table.header, list(table.rows)) if table else ((), [])
        self.show_cells(header, len(rows), lambda row, column: rows[row][column])

    def clear(self) -> None:
        self.show_table(None)

    def copy(self) -> None:
        """Put the selection, or else the whole table, on the clipboard under its headers."""
        cells = self._cells
        rows, columns = range(cells.row_count), range(len(cells.headers))
        selection = self.selectionModel().selection()
        if spans := [selection.at(i) for i in range(selection.count())]:
            rows = range(min(s.top() for s in spans), max(s.bottom() for s in spans) + 1)
            columns = range(min(s.left() for s in spans), max(s.right() for s in spans) + 1)
        if len(rows) * len(columns) > MAX_COPIED_CELLS:
            QToolTip.showText(QCursor.pos(), "That is too much to copy. Export the table instead.")
            return
        table = Spreadsheet(
            tuple(cells.headers[column] for column in columns),
            tuple(tuple(cells.cell(row, column) for column in columns) for row in rows),
        )
        QGuiApplication.clipboard().setText(table.to_text("\t"))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)


class SortedGrid(Grid):
    """A short table that a click on a header sorts. Rows are known by their places as given."""

    picked = Signal(int)

    def __init__(self, name: str, tip: str) -> None:
        super().__init__(name, tip)
        self._table = Spreadsheet((), ())
        self._order: list[int] = []
        self._marked: int | None = None
        self.faint: Collection[int] = ()
        """The rows to play down, from the next `show_sorted` on."""
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        header = self.horizontalHeader()
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(lambda: header.setSortIndicatorShown(True))
        header.sortIndicatorChanged.connect(lambda: self.show_sorted(self._table))
        for signal in (self.clicked, self.activated):
            signal.connect(lambda index: self.picked.emit(self._order[index.row()]))

    def show_sorted(self, table: Spreadsheet) -> None:
        """Empty cells go last, whichever way it is sorted."""
        self._table, rows, header = table, list(table.rows), self.horizontalHeader()
        self._order = list(range(len(rows)))
        if 0 <= (column := header.sortIndicatorSection()) < len(table.header):
            keys: list[Any] = [row[column] for row in rows]
            filled = [place for place in self._order if keys[place] is not None]
            falling = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            empty = [place for place in self._order if keys[place] is None]
            self._order = sorted(filled, key=keys.__getitem__, reverse=falling) + empty
        self._cells.faint_rows = {n for n, place in enumerate(self._order) if place in self.faint}
        self.show_table(Spreadsheet(table.header, [rows[place] for place in self._order]))
        self.mark(self._marked)

    def mark(self, place: int | None) -> None:
        self._marked = place
        self.clearSelection()
        if place in self._order:
            self.selectRow(self._order.index(place))
