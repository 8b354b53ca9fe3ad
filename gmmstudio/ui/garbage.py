"""Collect garbage on the GUI thread alone, and in short steps.

A collection that began on a worker would destroy widgets there, which crashes Qt.
"""

import gc
import sys

from PySide6.QtCore import QObject, QTimer

INTERVAL_MILLISECONDS = 100
TICKS_PER_FULL_COLLECTION = 50


class Collector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self._ticks = 0
        self._modules = 0
        timer = QTimer(self, interval=INTERVAL_MILLISECONDS)
        timer.timeout.connect(self._collect)
        timer.start()

    def set_aside(self) -> None:
        """Exempt all present objects, such as the compiler's, from the search for cycles."""
        gc.freeze()

    def _collect(self) -> None:
        self._ticks += 1
        if len(sys.modules) != self._modules:
            # What imports make lives for ever, and searching it would take 100 ms or more.
            self._modules = len(sys.modules)
            self.set_aside()
        elif self._ticks % TICKS_PER_FULL_COLLECTION == 0:
            gc.collect()
        elif gc.get_count()[0] > gc.get_threshold()[0]:
            gc.collect(0)
