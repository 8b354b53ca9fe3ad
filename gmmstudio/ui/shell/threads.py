"""Give each job a thread, and keep the collection of garbage off those threads."""

import gc
import os
import sys

from PySide6.QtCore import QObject, Qt, QThread, QTimer

from gmmstudio.state.jobs import Job, Jobs
from gmmstudio.state.opening import OPEN

STACK_BYTES = 16 * 2**20  # BLAS and the compiler overflow the default stack on some systems
NICENESS = 8  # while all cores work, the GUI thread still gets most of one
POLL_MILLISECONDS = 33  # partial results are drawn at 30 Hz at most, however fast they come
FIRST_PAINT_MILLISECONDS = 5
COLLECTION_MILLISECONDS = 100
TICKS_PER_FULL_COLLECTION = 50


class Worker(QThread):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.setStackSize(STACK_BYTES)
        self.job = job

    def run(self) -> None:
        # Qt's priorities do nothing on Linux, where this lowers one thread and those it starts.
        if sys.platform == "linux":
            os.nice(NICENESS)
        self.job.run()


class Threads(QObject):
    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.jobs = Jobs(self._start)
        self._workers: list[Worker] = []
        self._has_opened = False
        """Jobs that follow an opening start after its first paint, which they would slow."""
        self._poll = QTimer(self, interval=POLL_MILLISECONDS)
        self._poll.timeout.connect(self.jobs.deliver_partials)

    def shut_down(self) -> None:
        """Cancel everything, and wait for the threads."""
        self.jobs.close()
        self._poll.stop()
        while self._workers:
            self._workers.pop().wait()

    def _start(self, job: Job) -> None:
        self._workers.append(worker := Worker(job))
        worker.finished.connect(self._finish, Qt.ConnectionType.QueuedConnection)
        if self._has_opened:
            QTimer.singleShot(FIRST_PAINT_MILLISECONDS, self, lambda: self._launch(worker))
        else:
            self._launch(worker)
        if not self._poll.isActive():
            self._poll.start()

    def _launch(self, worker: Worker) -> None:
        if worker in self._workers:  # unless the window has closed meanwhile
            worker.start(QThread.Priority.LowPriority)

    def _finish(self) -> None:
        if isinstance(worker := self.sender(), Worker) and worker in self._workers:
            worker.wait()
            self._workers.remove(worker)
            if not self._workers:
                self._poll.stop()
            self._has_opened = worker.job.purpose is OPEN
            try:
                self.jobs.finish(worker.job)
            finally:
                self._has_opened = False


class Collector(QObject):
    """Collects in short steps, and here alone: destroying widgets on a worker crashes Qt."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self._ticks = 0
        self._modules = 0
        timer = QTimer(self, interval=COLLECTION_MILLISECONDS)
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
