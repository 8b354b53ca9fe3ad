"""The window's own commands, in menus and on the toolbar with those of the panels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import get_args

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QToolBar

from gmmstudio.state import deferred
from gmmstudio.state.controller import Controller
from gmmstudio.state.opening import Opener
from gmmstudio.state.snapshot import State
from gmmstudio.ui.files import dialogs, preferences
from gmmstudio.ui.files.documents import Documents
from gmmstudio.ui.files.exporting import export_result
from gmmstudio.ui.shell import help_pages
from gmmstudio.ui.shell.welcome import samples
from gmmstudio.ui.widgets import controls, theme
from gmmstudio.ui.widgets.boxes import holding, row
from gmmstudio.ui.widgets.controls import MenuItem, action, fill, text_button, tool_button
from gmmstudio.ui.workspace import Panel, Workspace, workspace_type

Key = QKeySequence.StandardKey
ICON_SIZE = QSize(18, 18)


def _has_work(state: State) -> bool:
    return state.kind is not None


def _is_finished(state: State) -> bool:
    return state.model is not None and not state.fitting


class Menus(Panel):
    """As a widget, it is the toolbar."""

    def __init__(
        self, window: QMainWindow, controller: Controller, documents: Documents, opener: Opener
    ) -> None:
        super().__init__(controller)
        self._window, self._opener = window, opener
        self.by_title: dict[str, QMenu] = {}
        self._results: dict[str, list[QAction]] = {}
        self._make_file_actions(documents)
        self._make_model_actions()
        self._export, self._figures, self._recent, self._samples, self.themes = (
            QMenu(title, self)
            for title in ("Export", "Figures", "Open recent", "Open sample", "Theme")
        )
        self._recent.aboutToShow.connect(self._list_recent)
        for sample in samples():
            open_it = partial(opener.open, sample.paths)
            self._samples.addAction(action(self, sample.title, sample.tip, open_it))
        schemes = {scheme: scheme.title() for scheme in get_args(theme.Scheme)}
        tip = "The window's colors"
        controls.add_choices(self.themes, schemes, tip, self._choose_theme, preferences.scheme())
        self._help = help_pages.actions(window)
        self._make_toolbar()
        self.arrange(None, [])

    def _make_file_actions(self, documents: Documents) -> None:
        made, opener = self.action, self._opener
        tip, ask = "Open images, recordings, a table or saved work", self._ask_files
        self.open = made("Open…", tip, lambda: opener.open(ask("Open")), icon="open", keys=Key.Open)
        tip, keys = "Open the files of a folder and its subfolders", "Ctrl+Shift+O"
        self.open_folder = made("Open folder…", tip, self._ask_folder, icon="folder", keys=keys)
        tip, title = "Open more files beside these, for the same model", "Add files"
        self.add = made(f"{title}…", tip, lambda: opener.add(ask(title)), _has_work, icon="plus")
        tip = "Save the model, the settings and your edits"
        self._save = made("Save", tip, documents.save, _has_work, icon="save", keys=Key.Save)
        tip = "Save under another name"
        self._save_as = made("Save as…", tip, documents.save_as, _has_work, keys="Ctrl+Shift+S")
        tip, export = "Export each open file's results into one folder", partial(self._batch, True)
        self._all = made("All open files…", tip, export, lambda s: _is_finished(s) and s.inputs[1:])
        tip, apply = "Label every file of a folder with this model", partial(self._batch, False)
        self._apply = made("Apply to folder…", tip, apply, _is_finished, keys="Ctrl+Shift+B")
        tip = "Close the files and the model, to start anew"
        self._close = made("Close", tip, documents.close, _has_work, keys="Ctrl+W")
        self._quit = made("Quit", "Leave GMM Studio", self._window.close, keys="Ctrl+Q")

    def _make_model_actions(self) -> None:
        made, controller = self.action, self.controller
        tip = "Take back the last change"
        self._undo = made("Undo", tip, controller.undo, icon="undo", keys=Key.Undo)
        tip = "Make the change again"
        self._redo = made("Redo", tip, controller.redo, icon="redo", keys="Ctrl+Shift+Z; Ctrl+Y")
        tip = "Make a new model from the open files"
        self._fit = made("Fit", tip, controller.refit, lambda state: state.inputs, keys="Ctrl+R")
        tip = "End the fit now, and keep what it has"
        self._stop = made("Stop", tip, controller.stop, keys="Ctrl+.")
        tip = "Give up the work that the status line shows"
        self._cancel = made("Cancel", tip, controller.cancel)
        self.watch(self._name_steps, "identity", "revision", "model")
        self.jobs.progressed.connect(self._show_running)

    def _make_toolbar(self) -> None:
        export = self.action("Export", "Write the results to files", None, _has_work, icon="export")
        export.setMenu(self._export)
        self.bind(_has_work, self._export.setEnabled)
        self._tools = row()
        tools = controls.sized(holding(self._tools), "Ignored", "Ignored")
        self._fit_or_stop = text_button(self._fit, "primary")
        files = (tool_button(each, with_text=True) for each in (self.open, self._save, export))
        self.setLayout(layout := row(*files, tools, self._fit_or_stop, spacing=2, grow=[3]))
        layout.setContentsMargins(8, 0, 8, 2)
        self.setObjectName("main")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._show_running()

    def arrange(self, workspace: Workspace | None, panels: Sequence[Panel]) -> None:
        """Each panel's entries, and first the workspace's, are a group of their own in a menu."""
        panels = [workspace, *panels] if workspace else panels

        def theirs(title: str) -> list[MenuItem]:
            return [entry for panel in panels for entry in (None, *panel.menus.get(title, ()))]

        fill(self._figures, [figure for panel in panels for figure in panel.figures])
        exports = [export for panel in panels for export in panel.exports]
        batches = (self._all, self._apply)
        fill(self._export, [*self._result_actions(), None, *batches, None, self._figures, *exports])
        contents: dict[str, Sequence[MenuItem]] = {
            "File": [
                *(self.open, self.open_folder, self._recent, self._samples, None, self.add),
                *theirs("File"),
                *(None, self._save, self._save_as, self._export, self._apply),
                *(None, self._close, self._quit),
            ],
            "Edit": [self._undo, self._redo, *theirs("Edit")],
            "View": [*theirs("View"), None, self.themes],
            "Model": [self._fit, self._stop, self._cancel, *theirs("Model")],
        }
        own = {title: theirs(title) for p in panels for title in p.menus if title not in contents}
        contents |= {**own, "Help": self._help}
        for title in {**self.by_title, **contents}:  # Qt hides the separators that part nothing
            if title not in self.by_title:
                self.by_title[title] = QMenu(f"&{title}", self)
            fill(self.by_title[title], contents.get(title, []))
        fill(self._window.menuBar(), [self.by_title[title] for title in contents])

    def add_tools(self, workspace: Workspace) -> QToolBar:
        bar = controls.sized(QToolBar("Workspace tools", iconSize=ICON_SIZE), "Ignored")
        for tool in (None, *workspace.tools):
            if tool is None:
                bar.addSeparator()
            elif isinstance(tool, QAction):
                bar.addAction(tool)
                bar.widgetForAction(tool).setAccessibleName(tool.iconText())
            else:
                bar.addWidget(tool)
        self._tools.addWidget(bar)
        return bar

    def _result_actions(self) -> list[QAction]:
        if (kind := self.state.kind) is None:
            return []
        if kind.name not in self._results:
            self._results[kind.name] = [
                self.action(
                    f"{export.title}…",
                    "Write this for the current file",
                    partial(export_result, self.controller, self._window, export),
                    lambda state: _is_finished(state) and state.shown,
                    keys="" if place else "Ctrl+E",
                )
                for place, export in enumerate(kind.exports)
            ]
            for export, entry in zip(kind.exports, self._results[kind.name], strict=True):
                holds = partial(workspace_type(kind.name).has_export, export.name)
                self.controller.bind(holds, entry.setVisible, lambda state: state.kind is kind)
        return self._results[kind.name]

    def _ask_files(self, title: str) -> list[Path]:
        return dialogs.ask_open_paths(self._window, title, dialogs.file_filter())

    def _ask_folder(self) -> None:
        if folder := dialogs.ask_folder(self._window, "Open folder"):
            self._opener.open([folder])

    def _batch(self, open_files: bool) -> None:
        show = deferred.load("ui.files.batch_dialog").show_batch
        show(self.controller, self._opener, self._window, open_files)

    def _list_recent(self) -> None:
        menu = self._recent
        menu.clear()
        for path in (paths := preferences.recent_paths()):
            text, reopen = path.name.replace("&", "&&"), partial(self._opener.open, [path])
            menu.addAction(action(menu, text, str(path), reopen))
        menu.addSeparator()
        menu.addAction("Clear this list", preferences.forget_recent).setEnabled(bool(paths))

    def _choose_theme(self, scheme: theme.Scheme) -> None:
        preferences.stored().setValue("theme", scheme)
        theme.apply(scheme, self._window)

    def _name_steps(self, state: State) -> None:
        for each, word, steps in (
            (self._undo, "Undo", self.controller.undo_steps),
            (self._redo, "Redo", self.controller.redo_steps),
        ):
            each.setEnabled(bool(steps))
            last = steps[-1].text.replace("&", "&&") if steps else ""
            each.setText(f"{word} {last[:1].lower()}{last[1:]}".strip())

    def _show_running(self) -> None:
        self._stop.setEnabled(any(job.purpose.stoppable for job in self.jobs.pending))
        self._cancel.setEnabled(self.jobs.foremost is not None)
        button, wanted = self._fit_or_stop, self._stop if self._stop.isEnabled() else self._fit
        if button.defaultAction() is not wanted:
            button.removeAction(button.defaultAction())
            button.setDefaultAction(wanted)
            button.setAccessibleName(wanted.text())
