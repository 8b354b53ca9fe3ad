"""The main window."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QMimeData, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QGridLayout, QMainWindow, QStackedWidget, QWidget

from gmmstudio.state import deferred, pretrained
from gmmstudio.state.controller import Controller
from gmmstudio.state.opening import Opener
from gmmstudio.state.snapshot import State
from gmmstudio.support.errors import GmmStudioError
from gmmstudio.ui.files import preferences
from gmmstudio.ui.files.documents import Documents, Recovery
from gmmstudio.ui.shell.menus import Menus
from gmmstudio.ui.shell.messages import CrashDialog, ErrorBar, StatusBar
from gmmstudio.ui.shell.threads import Threads
from gmmstudio.ui.shell.welcome import Welcome
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import column, holding
from gmmstudio.ui.workspace import workspace_type

if TYPE_CHECKING:
    from gmmstudio.ui.shell.desk import Desk, Strip

FIRST_SIZE = QSize(1440, 900)
FRAME = QSize(0, 32)  # room for a title bar, whose height is unknown until the window is shown
RETRY_MILLISECONDS = 100
LONGEST_FURNISHING_SECONDS = 0.5
OUT_OF_MEMORY = "There is not enough memory for that. Close other programs, or use less data."


class MainWindow(QMainWindow):
    _wanted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._may_close = False
        self._desk: Desk | None = None
        self._follow_theme()
        pretrained.set_up(preferences.stored())
        self.threads = Threads(self)
        self.controller = controller = Controller(self.threads.jobs, self.furnish)
        self.documents = Documents(controller, self)
        self.opener = Opener(controller, self.documents)
        self.recovery = Recovery(controller, self.documents, self)
        self.status = StatusBar(controller)
        self.errors = ErrorBar(controller)
        self.crash = CrashDialog(self)
        self.menus = Menus(self, controller, self.documents, self.opener)
        self.welcome = Welcome(self.opener.open, self.menus.open, self.menus.open_folder)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        layers = QGridLayout()
        layers.addWidget(self._pages, 0, 0)
        foot = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter
        layers.addWidget(self.errors, 0, 0, foot)
        self.setCentralWidget(holding(column(self.menus, layers, spacing=0, grow=[1])))
        self.setStatusBar(self.status)
        self.setAcceptDrops(True)
        self._restore_layout()
        self._pages.setFocus()  # or the first button would look chosen
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_theme)
        self._wanted.connect(self._take_steps)
        self.opener.began.connect(self._remember)
        controller.watch(lambda state: preferences.remember_recent(state.path), "path")
        controller.jobs.failed.connect(self.report)
        controller.watch(self._show_work, "kind", "title", "dirty")
        controller.announce()

    @property
    def desk(self) -> "Desk":
        """Built on first use: the welcome page appears sooner without the plotting library."""
        if self._desk is None:
            build: type[Desk] = deferred.load("ui.shell.desk").Desk
            self._desk = build(self.controller, self.menus, self._strip)
            self._pages.addWidget(self._desk)
            self.controller.announce()
        return self._desk

    @cached_property
    def _strip(self) -> "Strip":
        build: type[Strip] = deferred.load("ui.shell.desk").Strip
        return build(self.controller)

    def furnish(self, kind_name: str = "") -> None:
        """For a job: import the panels and a kind's views, and wait while the window builds them.

        Beside a busy thread, that would stall it for twice as long.
        """
        for name in ("ui.shell.desk", "ui.files.batch_dialog", "state.modelling"):
            deferred.load(name)
        plots, built = deferred.load("ui.widgets.plots"), Event()
        steps = [*[plots.make_spare] * plots.SPARES, lambda: self._strip, lambda: self.desk]
        if kind_name:
            workspace_type(kind_name)
            steps += [lambda: self.desk.prepare(kind_name), self.controller.announce, self._polish]
        self._wanted.emit([*steps, built.set])
        built.wait(LONGEST_FURNISHING_SECONDS)

    def report(self, error: BaseException) -> None:
        """In words where the error is the input's fault, and else in full."""
        if isinstance(error, GmmStudioError):
            self.controller.failed.emit(str(error))
        elif isinstance(error, MemoryError):
            self.controller.failed.emit(OUT_OF_MEMORY)
        else:
            self.crash.report(error)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_paths(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        """Files dropped on the list of inputs join it."""
        target = self.childAt(event.position().toPoint())
        joining = self._desk and target and self._desk.inputs.isAncestorOf(target)
        (self.opener.add if joining else self.opener.open)(_dropped_paths(event.mimeData()))
        event.acceptProposedAction()

    def closeEvent(self, event: QCloseEvent) -> None:
        writing = any(job.purpose.writes_file for job in self.controller.jobs.pending)
        if not self._may_close and writing:
            QTimer.singleShot(RETRY_MILLISECONDS, self, self.close)  # let the file be finished
        elif not self._may_close:
            self.documents.confirm_leaving(self._agree_to_close)
        event.setAccepted(self._may_close)
        if self._may_close:
            self.shut_down()

    def shut_down(self) -> None:
        """Remember the layout, and wait for every thread."""
        self._may_close = True
        preferences.stored().setValue("geometry", self.saveGeometry())
        self.hide()
        if self._desk is not None:
            self._desk.put_away()
        self.threads.shut_down()
        self.recovery.close()

    def _take_steps(self, steps: list[Callable[[], object]]) -> None:
        theme.in_turns(self, *steps)

    def _polish(self) -> None:
        for widget in self.desk.findChildren(QWidget):
            widget.ensurePolished()

    def _agree_to_close(self) -> None:
        self._may_close = True
        QTimer.singleShot(0, self, self.close)  # for when a save came in between

    def _remember(self, path: Path) -> None:
        """Not in the turn that shows the file, since Qt waits for the disk."""
        QTimer.singleShot(1, self, lambda: preferences.remember_recent(path))

    def _restore_layout(self) -> None:
        room = self.screen().availableSize()
        self.resize(FIRST_SIZE.boundedTo(room - FRAME))
        if isinstance(geometry := preferences.stored().value("geometry"), QByteArray):
            self.restoreGeometry(geometry)

    def _follow_theme(self) -> None:
        theme.apply(preferences.scheme(), self)

    def _show_work(self, state: State) -> None:
        self._pages.setCurrentWidget(self.desk if state.kind else self.welcome)
        name = state.title.replace("[*]", "[*][*]")  # Qt's own mark for unsaved work
        self.setWindowTitle(f"{name}[*] — GMM Studio" if state.kind else "GMM Studio[*]")
        self.setWindowModified(state.dirty)


def _dropped_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
