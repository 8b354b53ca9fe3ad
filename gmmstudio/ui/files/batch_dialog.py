"""Apply the open model to a folder, or export all the open files."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPoint, QRect, QSize, QUrl
from PySide6.QtGui import QDesktopServices, QImage
from PySide6.QtWidgets import QDialog, QFormLayout, QGridLayout, QLineEdit, QTabWidget, QWidget

from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.opening import Opener
from gmmstudio.state.saving import document_of
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed
from gmmstudio.ui.files import dialogs, preferences
from gmmstudio.ui.widgets.boxes import SPACING, column, holding, row
from gmmstudio.ui.widgets.controls import ProgressBar, button, check_box, described, plain_label
from gmmstudio.ui.widgets.gallery import Card, Gallery
from gmmstudio.ui.widgets.grid import Grid
from gmmstudio.ui.workspace import workspace_type
from gmmstudio.workflow.batch.apply import Batch, apply_document
from gmmstudio.workflow.batch.unit import FileResult
from gmmstudio.workflow.inputs import as_tree
from gmmstudio.workflow.label import Applier

BATCH = Purpose("Applying the model", outlives_work=True)
EXPORT_COLUMNS = 3
FULL_SIZE = QSize(980, 660)  # from the start, so that no button moves when the results come
BUTTON_WIDTH = 100  # pixels: room for each of a button's texts
OVERLAY = QSize(180, 132)
ASIDE_MARGIN = QPoint(16, 40)
SCREEN_MARGINS = QSize(16, 40)  # with room for a title bar


def show_batch(controller: Controller, opener: Opener, parent: QWidget, open_files: bool) -> None:
    running = [dialog for dialog in parent.findChildren(BatchDialog) if dialog.isVisible()]
    if running:
        (dialog := running[0]).step_aside(False)
    else:
        dialog = BatchDialog(controller, opener, parent, open_files=open_files)
    dialog.show()
    dialog.activateWindow()


def _counts(result: FileResult) -> list[str]:
    """As "331 objects", or for the last of the kinds, "positive: 21 of 331"."""
    cells = result.cells
    if len(result.rows) > 1 or (objects := cells.get("objects")) is None:
        return []
    kinds = [t.rpartition(": ")[0] for t in cells if t.endswith(": share of objects")]
    if not kinds:
        return [counted(int(objects), "object")]
    return [f"{kinds[-1]}: {cells[f'{kinds[-1]}: objects']:,.0f} of {objects:,.0f}"]


def _status(result: FileResult) -> str:
    if result.status == "failed":
        return f"failed: {result.cause or result.message}"
    if result.kept_aside:
        return f"{result.status} ({counted(result.kept_aside, 'file')} kept aside)"
    return f"{result.status} (unfamiliar)" if result.caution else result.status


class FolderField(QWidget):
    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        self.edit = described(QLineEdit(), name, tip)
        self.browse = button("Browse…", tip, lambda: self._browse(name))
        self.setLayout(row(self.edit, self.browse))

    @property
    def path(self) -> Path | None:
        text = self.edit.text().strip()
        return Path(text).expanduser().absolute() if text else None

    def _browse(self, title: str) -> None:
        if folder := dialogs.ask_folder(self, title):
            self.edit.setText(str(folder))


class BatchDialog(QDialog):
    """A run takes the model as it is at the start, while the window stays usable."""

    def __init__(
        self, controller: Controller, opener: Opener, parent: QWidget, *, open_files: bool
    ) -> None:
        super().__init__(parent)
        self._controller, self._opener = controller, opener
        self._state = state = controller.state
        assert state.model is not None
        self._own = [item.source.path for item in state.inputs] if open_files else []
        self._results: list[FileResult] = []
        self._listed = 0
        self._on_sheet: list[FileResult] = []
        workspace = workspace_type(state.open_kind.name)
        self._thumbnail = workspace.thumbnail
        self._written: Path | None = None
        self._running = False
        self.setWindowTitle("Export all open files" if open_files else "Apply to folder")

        self.source = FolderField("Folder to label", "Its files and those of its subfolders")
        self.out = FolderField("Folder for the results", "It is made if it does not exist")
        pooled = state.open_kind.pools_classes(state.model)
        offered = [e for e in state.open_kind.exports if workspace.has_export(e.name, state)]
        self._key = f"batch/{state.open_kind.name}"
        usual = [each.name for i, each in enumerate(offered) if not i or (each.joined and pooled)]
        ticked = preferences.stored_list(f"{self._key}/exports") or usual
        tip = "Write this for each file"
        self.exports = {
            each.name: check_box(each.title, tip, self._enable, checked=each.name in ticked)
            for each in offered
        }
        self.message = plain_label("Press Start, and each file is listed here.", wrap=True)
        self.table = Grid("Results", "One row for each file, as in the summary that is written")
        tip = "The least familiar come first. Click one to open it, and paint a correction."
        self.sheet = Gallery(controller.jobs, "Contact sheet", tip)
        self.sheet.clicked.connect(self._open_picture)
        self.sheet.activated.connect(self._open_picture)
        self.tabs = QTabWidget(documentMode=True, tabBarAutoHide=True)
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.addTab(self.table, "Table")
        self._bar = ProgressBar("How many of the files are done")
        self.start = button("Start", "Label the files; finished ones are skipped", self._start)
        self._open_folder = button("Open the folder", "See what was written", self._show_folder)
        self._back = button("All pictures", "Back to the sheet", partial(self.step_aside, False))
        self._place = QRect()
        self._close = button("Close", "Stop, keeping the finished files", self._stop_or_close)
        self._lay_out()

        remark = "" if open_files else state.open_kind.for_other_files(state.model)[1]
        if remark:
            self.message.setText(f"{remark} The window now shows that result for the open file.")
            controller.rehearse(True)
        self.source.edit.textChanged.connect(self._suggest_out)
        self.out.edit.textChanged.connect(self._enable)
        self.source.edit.setText(self._first_source())
        controller.jobs.progressed.connect(self._show_progress)
        self._enable()

    def _first_source(self) -> str:
        """The folder that holds all of several open files, or else the last one labelled."""
        folders = [item.source.path.absolute().parent for item in self._state.inputs]
        if self._own or len(folders) > 1:
            with suppress(ValueError):  # drives have no folder in common
                return str(os.path.commonpath(folders))
        return str(preferences.stored().value(f"{self._key}/source", ""))

    def step_aside(self, aside: bool) -> None:
        """Shrink to the window's corner, for a correction to be painted; or come back."""
        if aside == self._back.isVisibleTo(self):
            return
        self._form.setHidden(aside)
        self.tabs.setHidden(aside)
        self._back.setVisible(aside)
        self._rows.activate()
        if aside and (window := self.parentWidget()):
            self._place, corner = self.geometry(), QRect(QPoint(), self.minimumSizeHint())
            corner.setSize(corner.size().expandedTo(self.minimumSize()))
            corner.moveBottomRight(window.mapToGlobal(window.rect().bottomRight()) - ASIDE_MARGIN)
            self.setGeometry(corner)
            window.activateWindow()
        else:
            self.setGeometry(self._place)

    def done(self, result: int) -> None:
        self.sheet.clear()
        if self._start in self._controller.after_fit:
            self._controller.after_fit.remove(self._start)
        if self._running:
            self._controller.jobs.cancel(BATCH)
        self._controller.rehearse(False)
        self._controller.jobs.progressed.listeners.remove(self._show_progress)
        super().done(result)
        self.deleteLater()

    def _lay_out(self) -> None:
        boxes = QGridLayout()
        boxes.setHorizontalSpacing(3 * SPACING)
        for index, box in enumerate(self.exports.values()):
            boxes.addWidget(box, *divmod(index, EXPORT_COLUMNS))
        form = QFormLayout()
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Label the files in", self.source)
        form.addRow("Put the results in", self.out)
        form.addRow("Write", boxes)
        form.setRowVisible(self.source, not self._own)
        self._form = holding(form)
        self.start.setDefault(True)
        for each in (self._close, self.start):
            each.setMinimumWidth(BUTTON_WIDTH)
        buttons = row(
            self._back, self._open_folder, self._bar, None, self._close, self.start, grow=[2]
        )
        parts = (self._form, self.message, self.tabs, buttons)
        self._rows = column(*parts, margin=14, spacing=10)
        self.setLayout(self._rows)
        self._back.hide()
        self.setMinimumWidth(620)
        self.resize(FULL_SIZE.boundedTo(self.screen().availableSize() - SCREEN_MARGINS))

    def _suggest_out(self) -> None:
        if (source := self.source.path) and source.name and not self.out.edit.isModified():
            beside = preferences.writable(source.with_name(f"{source.name} results"))
            self.out.edit.setText(str(preferences.destination(self._key, source) or beside))
        self._enable()

    def _enable(self) -> None:
        chosen = any(box.isChecked() for box in self.exports.values())
        ready = chosen and self.out.path and (self._own or self.source.path)
        self.start.setEnabled(bool(ready) and not self._running)
        self._form.setEnabled(not self._running)
        self._bar.setVisible(self._running)
        self._open_folder.setVisible(self._written is not None)
        self._close.setText("Stop" if self._running else "Close")

    def _start(self) -> None:
        now = self._controller.state
        if now.identity is self._state.identity:
            if now.fitting:  # the last stroke counts too
                if self._start not in self._controller.after_fit:
                    self._controller.after_fit.append(self._start)
                return
            self._state = now if now.model else self._state
        own, source, out = self._own, self.source.path or Path(), self.out.path or Path()
        names = tuple(name for name, box in self.exports.items() if box.isChecked())
        preferences.stored().setValue(f"{self._key}/exports", list(names))
        preferences.remember_destination(self._key, source, out)
        if not own:
            preferences.stored().setValue(f"{self._key}/source", str(source))
        state, results = self._state, list[FileResult]()

        def work(task: Task) -> tuple[Batch, Applier] | InputError:
            try:
                document = document_of(state, task.quiet())
                paths = as_tree(own) if own else [source]
                batch = apply_document(
                    document, paths, out, task, exports=names, on_result=results.append
                )
                return batch, Applier.of(document)
            except InputError as error:
                return error  # shown here, beside the fields that it is about

        self._results, self._written = results, None
        self._controller.jobs.run(BATCH, work, self._finish)
        self._running = True
        self.step_aside(False)
        self.sheet.clear()
        self.tabs.setCurrentWidget(self.table)
        self._enable()

    def _show_progress(self) -> None:
        if not self._running:
            return
        if job := self._controller.jobs.job(BATCH):
            self._bar.show_share(job.progress[0])
            self.message.setText(job.progress[1] or "Looking for files…")
        else:
            self._running = False
            self.message.setText("Stopped. Start again to do the files that are left.")
            self._enable()
        if self._listed != len(self._results):
            self._show_results()

    def _finish(self, outcome: tuple[Batch, Applier] | InputError) -> None:
        self._running = False
        if isinstance(outcome, InputError):
            self.message.setText(str(outcome))
        else:
            batch, applier = outcome
            self._results, self._written = list(batch.results), batch.summary.parent
            tables = listed([path.name for path in (*batch.joined, batch.summary)])
            self.message.setText(f"{batch.sentence()} For all files together, see {tables}.")
            self._controller.inform(batch.sentence())
            self.start.setText("Run again")
            self._show_sheet(batch, applier)
        self.table.clear()  # so that the columns are sized anew
        self._show_results()
        self._enable()

    def _show_sheet(self, batch: Batch, applier: Applier) -> None:
        if (thumbnail := self._thumbnail) is None:
            return
        self._on_sheet = results = batch.least_familiar_first()

        def card(index: int) -> Card:
            result = results[index]

            def draw(side: int, task: Task) -> QImage:
                (labelled,) = applier.label_files([result.path], task)
                return thumbnail(labelled.source, labelled, side, task)

            lines = (result.path.name, *_counts(result))
            if result.familiarity is not None:
                lines += (f"familiarity {result.familiarity:.2f}",)
            badge = "warning" if result.caution or result.kept_aside else ""
            return Card(result.path, lines, result.message, draw, badge)

        self.sheet.show_cards(len(results), card, 3, OVERLAY)
        if results:
            self.start.setDefault(False)  # Enter now opens a picture
            self.tabs.insertTab(0, self.sheet, "Pictures")
            self.tabs.setCurrentWidget(self.sheet)
            self.message.setText(f"{batch.sentence()} Click a picture to open and correct it.")

    def _open_picture(self, index: QModelIndex) -> None:
        if self._controller.state.identity is not self._state.identity:
            self.message.setText("The window now holds other work. Open this model again first.")
        else:
            path = self._on_sheet[index.row()].path
            self._controller.rehearse(False)
            self._opener.apply([path])
            self.message.setText(f"Paint a correction on {path.name}, and run again.")
            self.step_aside(True)

    def _show_results(self) -> None:
        self._listed = len(results := self._results[:])
        rows = [(result, cells) for result in results for cells in result.rows]
        titles = list(dict.fromkeys(title for _, cells in rows for title in cells))
        # The whole file's figures come first, and those of the pixels' numbered classes last.
        titles.sort(key=lambda title: (":" in title, title[0].isdigit()))
        has_twins = len({result.path.name for result in results}) < len(results)
        note = ["Note"] if any(r.message for r in results if r.status != "failed") else []

        def cell(index: int, place: int) -> object:
            result, cells = rows[index]
            name = "/".join(result.path.parts[-2:]) if has_twins else result.path.name
            value = (name, _status(result), *map(cells.get, titles), result.message)[place]
            return f"{value:,.0f}" if isinstance(value, float) and value.is_integer() else value

        self.table.show_cells(["File", "Status", *titles, *note], len(rows), cell)

    def _stop_or_close(self) -> None:
        if self._running:
            self._controller.jobs.cancel(BATCH)
        else:
            self.reject()

    def _show_folder(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._written))):
            self.message.setText(f"No program here shows folders. It is {self._written}.")
