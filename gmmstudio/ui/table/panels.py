"""The tabs under a table's plot: its rows, and its clusters beside known groups."""

import math
from dataclasses import replace

from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task
from gmmstudio.table.groups import GroupAgreement, compare_groups
from gmmstudio.table.insight.relations import relations_of
from gmmstudio.table.reading.table import Table
from gmmstudio.ui.widgets.boxes import SPACING, column, row
from gmmstudio.ui.widgets.controls import described, plain_label
from gmmstudio.ui.widgets.forms import ChoiceBox
from gmmstudio.ui.widgets.grid import COLUMN_WIDTH, Grid
from gmmstudio.ui.workspace import Panel, Workspace

GROUPS, RELATIONS = Purpose(), Purpose("Relating the classes")
_RELATIONS = "Corrected for rows in the wrong class, by the three-step methods."
_RESULTS = ("Row", "Class", "Confidence", "Log-density")
_TAUGHT = "\nThis column taught the classes, so they agree."


class RowsPanel(Grid):
    """The cells as they were read, after each row's cluster."""

    def __init__(self) -> None:
        super().__init__("Rows", "The table's rows, each with its class. Ctrl+C copies.")

    def show_rows(self, table: Table | None, state: State) -> None:
        if table is None:
            self.clear()
            return
        columns = list(table.cells.values())
        names = {each.number: each.name for each in state.classes}
        shown = state.shown
        is_whole = shown and shown.source.loaded is table and not state.is_preview
        assignment = shown.assignment if shown and is_whole else None

        def cell(row: int, column: int) -> str:
            if column >= len(_RESULTS):
                return str(columns[column - len(_RESULTS)][row])
            if column == 0:
                return f"{row + 1:,}"
            if assignment is None:
                return ""
            if column == 1:
                return names.get(int(assignment.labels[row]), "none")
            value = (assignment.confidence, assignment.log_density)[column - 2][row]
            return "" if math.isnan(value) else f"{value:.3f}"

        self.show_cells((*_RESULTS, *table.names), table.rows, cell)
        self.setColumnWidth(0, self.fontMetrics().horizontalAdvance(f"Row{table.rows:,}"))
        widths = map(self.fontMetrics().horizontalAdvance, ("Class", *names.values()))
        self.setColumnWidth(1, min(max(widths) + 3 * SPACING, 2 * COLUMN_WIDTH))


class RelationsPanel(Panel):
    """The outcomes' means and the covariates' odds ratios."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.controller)
        self.words = plain_label(role="muted", wrap=True)
        self.outcomes = Grid("Outcomes", "Each class's mean, and a test that they are all equal.")
        self.covariates = Grid("Covariates", "How one more unit changes the odds of each class.")
        grids = row(self.outcomes, self.covariates)
        self.setLayout(column(self.words, grids, margin=SPACING, grow=[1]))
        workspace.watch(self.refresh, "shown")

    def refresh(self, _: object = None) -> None:
        state = self.state
        self.jobs.cancel(RELATIONS)
        if not state.is_open("table") or not self.isVisible():
            return
        shown, is_asked = state.shown, state.options.outcomes or state.options.covariates
        self._show("Working…")
        if not is_asked or shown is None or state.is_preview or state.fitting:
            return

        def work(task: Task) -> tuple[Spreadsheet, Spreadsheet] | str:
            try:
                found = relations_of(replace(shown, history=state.history), task)
            except InputError as error:
                return error.cause
            return found.for_reading(shown.model.classes)

        self.jobs.run(RELATIONS, work, self._show)

    def _show(self, found: tuple[Spreadsheet, Spreadsheet] | str) -> None:
        self.words.setText(found if isinstance(found, str) else _RELATIONS)
        tables = (None, None) if isinstance(found, str) else found
        for grid, table in zip((self.outcomes, self.covariates), tables, strict=True):
            grid.show_table(table)
            grid.setVisible(bool(table and table.rows))


class ComparePanel(Panel):
    """A confusion table, and the adjusted Rand index."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.controller)
        tip = "The column of known groups that the classes are compared with."
        self.column = ChoiceBox("Compare with", tip, self._compare, width=14)
        tip = "The adjusted Rand index is 1 when classes and groups agree, and near 0 by chance."
        self.agreement = described(plain_label(wrap=True), "Agreement", tip)
        self.counts = Grid("Confusion table", "How many rows of each group are in each class.")
        side = column(plain_label("Compare with", "field"), self.column, self.agreement, None)
        self.setLayout(row(side, self.counts, margin=SPACING, grow=[1]))
        workspace.watch(self._compare, "shown")

    def offer(self, names: tuple[str, ...]) -> None:
        self.column.offer({name: name for name in names})
        self._compare()

    def _compare(self, _: object = None) -> None:
        shown, name = self.state.shown, self.column.value
        self.jobs.cancel(GROUPS)
        if shown is None or name is None or self.state.is_preview:
            self._show("")
            return

        def work(task: Task) -> GroupAgreement | str:
            labels, classes = shown.assignment.labels, shown.model.classes
            try:
                return compare_groups(shown.source.table(task), name, labels, classes)
            except InputError as error:
                return error.cause

        self.jobs.run(GROUPS, work, self._show)

    def _show(self, found: GroupAgreement | str) -> None:
        if isinstance(found, str):
            self.agreement.setText(found)
            self.counts.clear()
        else:
            remark = _TAUGHT if self.column.value == self.state.options.teach else ""
            self.agreement.setText(found.sentence() + remark)
            self.counts.show_table(found.confusion_table())
