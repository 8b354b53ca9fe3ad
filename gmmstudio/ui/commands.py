"""The actions of the window itself, which are there whatever is open."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

from gmmstudio.ui import dialogs, help_pages, preferences, theme
from gmmstudio.ui.controller import STOPPABLE
from gmmstudio.ui.controls import action
from gmmstudio.ui.opening import file_filter
from gmmstudio.ui.state import State
from gmmstudio.ui.welcome import samples

if TYPE_CHECKING:
    from gmmstudio.ui.window import MainWindow

Key = QKeySequence.StandardKey


class Commands(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window = window
        self._controller = window.controller
        self._make_file_actions()
        self._make_model_actions()
        self._make_submenus()
        self.help = [
            action(self, text, tip, partial(show, window), shortcut=keys)
            for text, tip, show, keys in (
                ("What the plots mean", "A one-page guide", help_pages.show_guide, "F1"),
                ("Keyboard shortcuts", "List every shortcut", help_pages.show_shortcuts, "Ctrl+/"),
                ("About GMM Studio", "The version, and credits", help_pages.show_about, ""),
            )
        ]
        self._controller.watch(self._enable, "kind", "inputs", "model", "revision", "fitting")
        self._controller.jobs.progressed.connect(self._show_running)

    def _make_file_actions(self) -> None:
        window, made = self._window, partial(action, self)
        tip = "Open images, recordings, a table or saved work"
        self.open = made("Open…", tip, self._ask_files, icon="open", shortcut=Key.Open)
        tip = "Open the files of a folder and its subfolders"
        self.open_folder = made(
            "Open folder…", tip, self._ask_folder, icon="folder", shortcut="Ctrl+Shift+O"
        )
        tip = "Open more files beside these, for the same model"
        self.add = made("Add files…", tip, self._ask_more_files, icon="plus")
        tip = "Save the model, the settings and your edits"
        self.save = made("Save", tip, window.documents.save, icon="save", shortcut=Key.Save)
        tip = "Save under another name"
        self.save_as = made("Save as…", tip, window.documents.save_as, shortcut="Ctrl+Shift+S")
        tip = "Export the results of each open file into one folder"
        self.export_all = made("All open files…", tip, partial(window.apply, open_files=True))
        self.apply = made(
            "Apply to folder…",
            "Label every file of a folder with this model",
            partial(window.apply, open_files=False),
            shortcut="Ctrl+Shift+B",
        )
        tip = "Close the files and the model, to start anew"
        self.close = made("Close", tip, window.documents.close, shortcut="Ctrl+W")
        self.quit = made("Quit", "Leave GMM Studio", window.close, shortcut="Ctrl+Q")

    def _make_model_actions(self) -> None:
        controller, made = self._controller, partial(action, self)
        tip = "Take back the last change"
        self.undo = made("Undo", tip, controller.undo, icon="undo", shortcut=Key.Undo)
        self.redo = made("Redo", "Make the change again", controller.redo, icon="redo")
        self.redo.setShortcuts(["Ctrl+Shift+Z", "Ctrl+Y"])  # type: ignore[list-item]
        tip = "Make a new model from the open files"
        self.fit = made("Fit", tip, controller.refit, shortcut="Ctrl+R")
        tip = "End the fit now, and keep what it has"
        self.stop = made("Stop", tip, controller.stop, shortcut="Ctrl+.")
        tip = "Give up the work that the status line shows"
        self.cancel = made("Cancel", tip, self._window.status.cancel_foremost)
        self.fit_or_stop = made("Fit", "", self._fit_or_stop)

    def _make_submenus(self) -> None:
        window = self._window
        self.samples = QMenu("Open sample", window)
        for sample in samples():
            open_it = partial(window.opener.open, sample.paths)
            self.samples.addAction(action(self, sample.title, sample.tip, open_it))
        self.recent = QMenu("Open recent", window)
        self.recent.aboutToShow.connect(self._list_recent)
        self.themes = QMenu("Theme", window)
        group = QActionGroup(self)
        for scheme in get_args(theme.Scheme):
            choose = partial(self._choose_theme, scheme)
            choice = action(
                self, scheme.title(), f"Use the {scheme} colors", choose, checkable=True
            )
            choice.setChecked(scheme == preferences.scheme())
            self.themes.addAction(group.addAction(choice))

    def _ask_files(self) -> None:
        self._window.opener.open(dialogs.ask_open_paths(self._window, "Open", file_filter()))

    def _ask_more_files(self) -> None:
        self._window.opener.add(dialogs.ask_open_paths(self._window, "Add files", file_filter()))

    def _ask_folder(self) -> None:
        if folder := dialogs.ask_folder(self._window, "Open folder"):
            self._window.opener.open([folder])

    def _list_recent(self) -> None:
        self.recent.clear()
        paths = preferences.recent_paths()
        for path in paths:
            self.recent.addAction(self._reopening(path))
        self.recent.addSeparator()
        forget = action(self.recent, "Clear this list", "Forget them", preferences.forget_recent)
        forget.setEnabled(bool(paths))
        self.recent.addAction(forget)

    def _reopening(self, path: Path) -> QAction:
        text = path.name.replace("&", "&&")
        return action(self.recent, text, str(path), partial(self._window.opener.open, [path]))

    def _choose_theme(self, scheme: theme.Scheme) -> None:
        preferences.stored().setValue("theme", scheme)
        theme.apply(scheme)

    def _fit_or_stop(self) -> None:
        (self.stop if self.stop.isEnabled() else self.fit).trigger()

    def _enable(self, state: State) -> None:
        for each in (self.save, self.save_as, self.close, self.add):
            each.setEnabled(state.kind is not None)
        finished = state.model is not None and not state.fitting
        self.apply.setEnabled(finished)
        self.export_all.setEnabled(finished and len(state.inputs) > 1)
        self.fit.setEnabled(bool(state.inputs))
        controller = self._controller
        for each, word, steps in (
            (self.undo, "Undo", controller.undo_steps),
            (self.redo, "Redo", controller.redo_steps),
        ):
            each.setEnabled(bool(steps))
            last = steps[-1].text.replace("&", "&&") if steps else ""
            each.setText(f"{word} {last[:1].lower()}{last[1:]}".strip())
        self._show_running()

    def _show_running(self) -> None:
        jobs = self._controller.jobs
        self.stop.setEnabled(jobs.any_running(*STOPPABLE))
        self.cancel.setEnabled(jobs.foremost is not None)
        mirrored = self.stop if self.stop.isEnabled() else self.fit
        self.fit_or_stop.setText(mirrored.text())
        self.fit_or_stop.setToolTip(mirrored.toolTip())
        self.fit_or_stop.setEnabled(mirrored.isEnabled())
