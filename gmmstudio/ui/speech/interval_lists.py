"""Lists of intervals in all recordings, whose rows lead there: Occurrences, and Words."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QSignalBlocker, Signal

from gmmstudio.speech.audio.sound import Example
from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.support.arrays import Integers
from gmmstudio.support.words import counted
from gmmstudio.ui.speech.inventory_cache import InventoryCache, InventoryPanel
from gmmstudio.ui.widgets.boxes import column, row, side_column
from gmmstudio.ui.widgets.controls import plain_label, stepping, text_button
from gmmstudio.ui.widgets.grid import Grid

OCCURRENCE_HEADERS = ("File", "Start (s)", "Duration (ms)", "Confidence", "Reference")
WORD_HEADERS = ("Word", "Misfit", "File", "Start (s)", "Speaker")
HINT = "the least likely first. Listen to those at the top to find mistakes in the transcripts."


class IntervalList(InventoryPanel):
    chosen = Signal(object)
    """An `Example`."""

    def __init__(self, cache: InventoryCache, name: str) -> None:
        super().__init__(cache)
        self._inventory: Inventory | None = None
        self.table = Grid(name, "Click one to hear it and go there")
        self.table.setSelectionBehavior(Grid.SelectionBehavior.SelectRows)
        self.table.selectionModel().currentRowChanged.connect(self._choose)
        self.table.doubleClicked.connect(self._choose)
        self.summary = plain_label(role="muted", wrap=True)
        self._side = column(self.summary)
        self.setLayout(row(self.table, side_column(self._side, None), margin=6))

    def _place(self, found: Inventory, line: int) -> Example:
        raise NotImplementedError

    def _list(
        self, headers: Sequence[str], count: int, cells: Callable[[int], Sequence[object]], at: int
    ) -> None:
        """Fill the table, and mark the line `at` without going there."""
        self.table.show_cells(headers, count, lambda line, place: cells(line)[place])
        with QSignalBlocker(self):
            self.table.selectRow(at)

    def _choose(self) -> None:
        if self._inventory is not None and (line := self.table.currentIndex().row()) >= 0:
            self.chosen.emit(self._place(self._inventory, line))


class OccurrenceList(IntervalList):
    """The intervals of the selected classes."""

    def __init__(self, cache: InventoryCache) -> None:
        super().__init__(cache, "Occurrences")
        self._selected: tuple[int, ...] = ()
        self._rows = np.zeros(0, int)
        self.steps = stepping(self, "occurrence", self._step, "N", "Shift+N")
        for each in self.steps:
            each.setIconText(each.text().split()[0])
        self._side.addLayout(row(*map(text_button, reversed(self.steps)), None))
        self.refresh()

    def refresh(self, _: object = None) -> None:
        found = self.cache.latest() if (selected := self.state.selected) else None
        for each in self.steps:
            each.setEnabled(found is not None)
        if found is None:
            self.summary.setText("Select a class to list where it occurs, in all files.")
            self.table.clear()
        elif (found, selected) != (self._inventory, self._selected):
            line = self.table.currentIndex().row() if selected == self._selected else -1
            self._fill(found, np.flatnonzero(np.isin(found.units, selected)), line)
        self._inventory, self._selected = found, selected

    def _fill(self, found: Inventory, rows: Integers, line: int) -> None:
        # After a correction the steps go on from there, and skip nothing if it has left.
        line, self._rows = line - (len(rows) < len(self._rows)), rows
        folders = {labelled.source.path.parent for labelled, _ in found.tracks}

        def cells(line: int) -> tuple[object, ...]:
            recording, track, start, end, _ = found.example(at := rows[line])
            name = "/".join(recording.path.parts[-min(len(folders), 2) :])
            name += f", speaker {track + 1}" if track else ""
            sure = "corrected" if found.corrected[at] else f"{found.confidence[at]:.2f}"
            return name, f"{start:.3f}", round(1000 * (end - start)), sure, found.phones[at]

        headers = OCCURRENCE_HEADERS if found.agreement.pairs else OCCURRENCE_HEADERS[:-1]
        self._list(headers, len(rows), cells, line)
        files = len({found.tracks[at][0].source for at in np.unique(found.places[rows])})
        self.summary.setText(f"{counted(len(rows), 'occurrence')} in {counted(files, 'file')}")

    def _place(self, found: Inventory, line: int) -> Example:
        return found.example(self._rows[line])

    def _step(self, step: int) -> None:
        if count := len(self._rows):
            line = self.table.currentIndex().row()
            target = (line + step if line >= 0 else min(step, 0)) % count
            self.table.setCurrentIndex(self.table.model().index(target, 0))
            if target == line:
                self._choose()


class WordReview(IntervalList):
    """The aligned words, the least likely first."""

    def __init__(self, cache: InventoryCache) -> None:
        super().__init__(cache, "Words")

    def refresh(self, _: object = None) -> None:
        found = self.cache.latest() if self.isVisible() else None
        words = found.words if found else []

        def cells(line: int) -> tuple[object, ...]:
            misfit, text, speaker, place = words[line]
            return text, round(misfit), place.recording.path.name, f"{place.start:.2f}", speaker

        if found is not self._inventory:
            self._inventory = found
            self._list(WORD_HEADERS, len(words), cells, self.table.currentIndex().row())
        self.summary.setText(f"{counted(len(words), 'word')}, {HINT}" if found else "Aligning…")

    def _place(self, found: Inventory, line: int) -> Example:
        return found.words[line].place
