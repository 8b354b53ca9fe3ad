"""The Words panel: the aligned words of all recordings, the least likely first."""

from PySide6.QtCore import QSignalBlocker, Signal

from gmmstudio.speech.alignment.review import AlignedWord
from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.support.words import counted
from gmmstudio.ui.speech.inventory_cache import InventoryCache, InventoryPanel
from gmmstudio.ui.widgets.boxes import row, side_column
from gmmstudio.ui.widgets.controls import plain_label
from gmmstudio.ui.widgets.grid import Grid

HEADERS = ("Word", "Misfit", "File", "Start (s)", "Speaker")
HINT = "the least likely first. Listen to those at the top to find mistakes in the transcripts."


class WordReview(InventoryPanel):
    chosen = Signal(object)
    """An `Example`."""

    def __init__(self, cache: InventoryCache) -> None:
        super().__init__(cache)
        self._inventory: Inventory | None = None
        self.words: list[AlignedWord] = []
        self.table = Grid("Words", "Click one to hear it and go there")
        self.table.setSelectionBehavior(Grid.SelectionBehavior.SelectRows)
        self.table.selectionModel().currentRowChanged.connect(self._choose)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.doubleClicked.connect(self._choose)
        self.summary = plain_label(role="muted", wrap=True)
        self.setLayout(row(self.table, side_column(self.summary, None), margin=6))

    def refresh(self, _: object = None) -> None:
        aligns = self.state.is_open("speech") and self.state.options.align
        found = self.cache.latest() if aligns and self.isVisible() else None
        if found is not self._inventory:
            line = self.table.currentIndex().row()
            self._inventory, self.words = found, found.words if found else []
            self.table.show_cells(HEADERS if found else (), len(self.words), self._cell)
            with QSignalBlocker(self):
                self.table.selectRow(line)
        self.summary.setText(
            f"{counted(len(self.words), 'word')}, {HINT}" if found else "Aligning…"
        )

    def _cell(self, line: int, column: int) -> object:
        misfit, text, speaker, place = self.words[line]
        return (text, round(misfit), place.recording.path.name, f"{place.start:.2f}", speaker)[
            column
        ]

    def _choose(self) -> None:
        if 0 <= (line := self.table.currentIndex().row()) < len(self.words):
            self.chosen.emit(self.words[line].place)
