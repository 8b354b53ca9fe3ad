"""Show and log an error that nobody foresaw, and carry on."""

import platform
import traceback
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import platformdirs
from PySide6.QtCore import qVersion
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from gmmstudio import __version__
from gmmstudio.ui.controls import button, column, described, plain_label, row

MAX_LOG_BYTES = 2**20  # past this, the log starts again


def log_path() -> Path:
    return platformdirs.user_log_path("gmmstudio", appauthor=False) / "errors.log"


class CrashDialog(QDialog):
    """One for the window, so that an error that repeats does not pile up dialogs."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Unexpected error")
        self._summary = plain_label(wrap=True)
        self.details = described(QPlainTextEdit(), "Details", "What to put in a bug report")
        self.details.setReadOnly(True)
        self.copy = button("Copy details", "Copy the text above", self._copy)
        close = button("Close", "Go back to your work", self.accept)
        close.setDefault(True)
        self.setLayout(column(self._summary, self.details, row(self.copy, None, close), margin=14))
        self.resize(640, 380)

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
            self._summary.setText(summary)
            self.details.setPlainText(details)
            self.show()

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.details.toPlainText())
