"""Tell the user what is going on and what went wrong: the status line, the error bar, the log."""

import platform
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import platformdirs
from PySide6.QtCore import QElapsedTimer, Qt, qVersion
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QMessageBox, QStatusBar, QWidget

from gmmstudio import __version__
from gmmstudio.state.controller import Controller
from gmmstudio.ui.widgets import controls
from gmmstudio.ui.widgets.boxes import row
from gmmstudio.ui.widgets.controls import Slot, action, button, plain_label, sized, tool_button

ERROR_WIDTH = 760  # pixels: it stays clear of the columns at the sides
MAX_ERROR_CHARACTERS = 900  # more would cover the data
PATIENCE_MILLISECONDS = 200  # quicker jobs show no progress bar, which would only flicker
MAX_LOG_BYTES = 2**20  # past this, the log starts again


class ErrorBar(QFrame):
    """Floats over the panels, so that nothing moves, until it is dismissed or the work moves on."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.setObjectName("error")
        self.text = sized(plain_label(role="warning", wrap=True), "Ignored")
        self.text.setAccessibleName("Error message")
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.dismiss = action(self, "Dismiss message", "Hide this message", self.hide, icon="close")
        self._remedy: Slot = self.hide
        self.remedy = button("", "Do as this says about the message", lambda: self._remedy())
        self.setLayout(row(self.text, self.remedy, tool_button(self.dismiss), margin=8, grow=[0]))
        self.setFixedWidth(ERROR_WIDTH)
        self.hide()
        controller.failed.connect(self.tell)
        controller.offered.connect(self.tell)
        controller.lost.connect(lambda message: self.tell(message, "Undo", controller.undo))
        controller.watch(lambda _: self.hide(), "identity", "revision")

    def tell(self, message: str, offer: str = "", remedy: Slot | None = None) -> None:
        """`offer` is the text of a button that calls `remedy`."""
        self._remedy = remedy or self.hide
        self.remedy.setText(offer)
        self.remedy.setAccessibleName(offer)
        self.remedy.setVisible(remedy is not None)
        cut = len(message) > MAX_ERROR_CHARACTERS
        self.text.setText(message[:MAX_ERROR_CHARACTERS] + ("…" if cut else ""))
        self.show()


class StatusBar(QStatusBar):
    """The last result in words, or the progress of the foremost job."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._message = ""
        self._busy_since = QElapsedTimer()
        self.notice = ""
        """Said in place of anything else while it is set."""
        self.line = controls.Line("muted")
        self.line.setAccessibleName("Status")
        self._bar = controls.ProgressBar("How much is done")
        self._bar.setFixedWidth(160)
        self.cancel = button("Cancel", "Give up the running work", controller.cancel)
        self.cancel.setStyleSheet("padding: 0 10px")
        self.setSizeGripEnabled(False)
        self.setContentsMargins(8, 0, 8, 0)
        self.setFixedHeight(self.fontMetrics().height() + 12)
        self.addWidget(self.line, 1)
        self.addPermanentWidget(self._bar)
        self.addPermanentWidget(self.cancel)
        controller.informed.connect(self._inform)
        controller.jobs.progressed.connect(self.refresh)
        controller.watch(lambda _: self._inform(""), "identity")
        self.refresh()

    def refresh(self) -> None:
        job = self._controller.jobs.foremost
        if job is None:
            self._busy_since.invalidate()
        elif not self._busy_since.isValid():
            self._busy_since.start()
        busy = job is not None and self._busy_since.hasExpired(PATIENCE_MILLISECONDS)
        text = self._message
        if job is not None and busy:
            fraction, detail = job.progress
            text = f"{detail or job.purpose.title}…"
            self._bar.show_share(fraction)
        self.line.say(self.notice or text)
        self._bar.setVisible(busy)
        self.cancel.setVisible(busy)

    def _inform(self, message: str) -> None:
        self._message = message
        self.refresh()


def log_path() -> Path:
    return platformdirs.user_log_path("gmmstudio", appauthor=False) / "errors.log"


class CrashDialog(QMessageBox):
    """One for the window, so that an error that repeats does not pile up dialogs."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, textFormat=Qt.TextFormat.PlainText)
        self.setWindowTitle("Unexpected error")
        self.setModal(False)
        self.setDefaultButton(self.addButton("Close", QMessageBox.ButtonRole.RejectRole))
        self.copy = self.addButton("Copy details", QMessageBox.ButtonRole.ActionRole)
        self.copy.clicked.connect(lambda: QGuiApplication.clipboard().setText(self.detailedText()))

    def report(self, error: BaseException) -> None:
        details = (
            f"{datetime.now():%Y-%m-%d %H:%M:%S}  GMM Studio {__version__}, "
            f"Python {platform.python_version()}, Qt {qVersion()}, {platform.platform()}\n"
            + "".join(traceback.format_exception(error))
        )
        summary = "GMM Studio met an error that it did not expect. Your work is still open."
        path = log_path()
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            full = path.exists() and path.stat().st_size > MAX_LOG_BYTES
            with path.open("w" if full else "a", encoding="utf-8", errors="replace") as log:
                print(details, file=log)
            summary += f" The details are also in {path}."
        if not self.isVisible():
            self.setText(summary)
            self.setDetailedText(details)
            self.show()
