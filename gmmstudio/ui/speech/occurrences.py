"""The list of the selected units' intervals in all recordings."""

import numpy as np
from PySide6.QtCore import QSignalBlocker, Signal

from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.support.words import counted
from gmmstudio.ui.speech.inventory_cache import InventoryCache, InventoryPanel
from gmmstudio.ui.widgets.boxes import row, side_column
from gmmstudio.ui.widgets.controls import plain_label, stepping, text_button
from gmmstudio.ui.widgets.grid import Grid

HEADERS = ("File", "Start (s)", "Duration (ms)", "Confidence", "Reference")


class OccurrenceList(InventoryPanel):
    chosen = Signal(object)
    """An `Example`."""

    def __init__(self, cache: InventoryCache) -> None:
        super().__init__(cache)
        self._inventory: Inventory | None = None
        self._selected: tuple[int, ...] = ()
        self._rows = np.zeros(0, int)
        self.table = Grid("Occurrences", "Click one to hear it and go there")
        self.table.setSelectionBehavior(Grid.SelectionBehavior.SelectRows)
        self.table.selectionModel().currentRowChanged.connect(self._choose)
        self.table.doubleClicked.connect(self._choose)
        self.summary = plain_label(role="muted", wrap=True)
        self.steps = stepping(self, "occurrence", self._step, "N", "Shift+N")
        for each in self.steps:
            each.setIconText(each.text().split()[0])
        buttons = row(*map(text_button, reversed(self.steps)), None)
        side = side_column(self.summary, buttons, None)
        self.setLayout(row(self.table, side, margin=6))
        self._fill()

    def refresh(self, _: object = None) -> None:
        inventory = self.cache.latest() if (selected := self.state.selected) else None
        if (inventory, selected) != (self._inventory, self._selected):
            line = self.table.currentIndex().row() if selected == self._selected else -1
            # After a correction the steps go on from there, and skip nothing if it has left.
            count = len(self._rows)
            self._inventory, self._selected = inventory, selected
            self._fill()
            with QSignalBlocker(self):
                self.table.selectRow(line - (len(self._rows) < count))

    def _fill(self) -> None:
        found, self._rows = self._inventory, np.zeros(0, int)
        for each in self.steps:
            each.setEnabled(found is not None)
        if found is None:
            self.summary.setText("Select a class to list where it occurs, in all files.")
            self.table.clear()
            return
        self._rows = rows = np.flatnonzero(np.isin(found.units, self._selected))

        folders = {labelled.source.path.parent for labelled, _ in found.tracks}
        headers = HEADERS if found.agreement.pairs else HEADERS[:-1]

        def cells(at: int) -> tuple[object, ...]:
            recording, track, start, end, _ = found.example(at)
            name = "/".join(recording.path.parts[-min(len(folders), 2) :])
            name += f", speaker {track + 1}" if track else ""
            sure = "corrected" if found.corrected[at] else f"{found.confidence[at]:.2f}"
            return name, f"{start:.3f}", round(1000 * (end - start)), sure, found.phones[at]

        self.table.show_cells(headers, len(rows), lambda line, column: cells(rows[line])[column])
        files = len({found.tracks[at][0].source for at in np.unique(found.places[rows])})
        self.summary.setText(f"{counted(len(rows), 'occurrence')} in {counted(files, 'file')}")

    def _step(self, step: int) -> None:
        if count := len(self._rows):
            line = self.table.currentIndex().row()
            target = (line + step if line >= 0 else min(step, 0)) % count
            self.table.setCurrentIndex(self.table.model().index(target, 0))
            if target == line:
                self._choose()

    def _choose(self) -> None:
        if self._inventory is not None and (line := self.table.currentIndex().row()) >= 0:
            self.chosen.emit(self._inventory.example(self._rows[line]))
