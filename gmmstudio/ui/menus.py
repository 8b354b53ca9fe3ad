"""Put the actions of the window, the panels and the workspace in menus and on the toolbar."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QMenu,
    QMenuBar,
    QSizePolicy,
    QStackedWidget,
    QToolBar,
    QToolButton,
    QWidget,
)

from gmmstudio.ui.controls import action, text_button, tool_button
from gmmstudio.ui.exporting import export_result
from gmmstudio.ui.state import State
from gmmstudio.ui.workspace import Workspace

if TYPE_CHECKING:
    from gmmstudio.ui.window import MainWindow

Entry = QAction | QMenu | None
ICON_SIZE = QSize(18, 18)


def fill(menu: QMenu | QMenuBar, entries: Sequence[Entry]) -> None:
    for old in menu.actions():
        menu.removeAction(old)  # not `clear`, which would delete the workspace's submenus
    for entry in entries:
        if entry is None:
            menu.addSeparator()
        else:
            menu.addAction(entry.menuAction() if isinstance(entry, QMenu) else entry)


class Menus:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        self.by_title: dict[str, QMenu] = {}
        self._export = QMenu("Export", window)
        self._results: list[QAction] = []
        self._tools = QStackedWidget()
        self._tools.addWidget(QWidget())
        self._tools.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self._toolbars: dict[Workspace, QToolBar] = {}
        self._export_button = action(window, "Export", "Write the results to files", icon="export")
        self._panels = QMenu("Panels", window)
        tip = "Give the columns and the panels their usual sizes"
        self._reset = action(window, "Reset layout", tip, window.desk.reset_sizes)
        self._make_toolbar()
        window.desk.workspace_changed.connect(self._arrange)
        window.controller.watch(self._enable, "kind", "model", "shown", "fitting")

    def _make_toolbar(self) -> None:
        commands, bar = self._window.commands, _toolbar("Main tools")
        bar.setObjectName("main")
        for each in (commands.open, commands.save, self._export_button):
            bar.addWidget(button := tool_button(each, with_text=True))
        button.setMenu(self._export)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        bar.addSeparator()
        bar.addWidget(self._tools)
        bar.addWidget(text_button(commands.fit_or_stop, "primary"))
        bar.toggleViewAction().setVisible(False)
        self._window.addToolBar(bar)

    def _arrange(self) -> None:
        workspace = self._window.desk.workspace
        self._list_exports()
        contents = self._contents(workspace.menus if workspace else {})
        for title, entries in contents.items():
            if title not in self.by_title:
                self.by_title[title] = QMenu(f"&{title}", self._window)
            fill(self.by_title[title], entries)
        for title in self.by_title.keys() - contents.keys():
            fill(self.by_title[title], [])
        fill(self._window.menuBar(), [self.by_title[title] for title in contents])
        if workspace is not None and workspace not in self._toolbars:
            self._toolbars[workspace] = _workspace_toolbar(workspace)
            self._tools.addWidget(self._toolbars[workspace])
        self._tools.setCurrentIndex(
            self._tools.indexOf(self._toolbars[workspace]) if workspace else 0
        )

    def _contents(self, own: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        """Each menu's entries, with the workspace's `own` among them."""
        commands, desk = self._window.commands, self._window.desk
        strip, is_open = desk.strip, self._window.controller.state.kind is not None
        replay = strip.likelihood.replay
        groups: dict[str, list[Sequence[Entry]]] = {
            "File": [
                [commands.open, commands.open_folder, commands.recent, commands.samples],
                [commands.add, desk.inputs.remove, *own.get("File", [])],
                [commands.save, commands.save_as, self._export, commands.apply],
                [commands.close, commands.quit],
            ],
            "Edit": [
                [commands.undo, commands.redo],
                desk.classes.edits,
                [*own.get("Edit", []), strip.parameters.copy],
            ],
            "View": [
                own.get("View", []),
                [*desk.classes.views, desk.anomalies.toggle],
                desk.inputs.steps,
                [self._panels, desk.settings.unfold, self._reset, commands.themes],
            ],
            "Model": [
                [commands.fit, commands.stop, commands.cancel],
                own.get("Model", []),
                [strip.choose_k.start, *strip.choose_k.steps],
                [replay.play, *replay.steps, strip.likelihood.compare],
                [strip.parameters.sample],
            ],
        }
        groups |= {title: [entries] for title, entries in own.items() if title not in groups}
        groups["Help"] = [commands.help]
        fill(self._panels, [*strip.choices, None, strip.enlarge, strip.toggle])
        self._panels.setEnabled(is_open)
        return {
            title: [entry for group in parts if group for entry in (None, *group)][1:]
            for title, parts in groups.items()
        }

    def _list_exports(self) -> None:
        window = self._window
        kind, strip = window.controller.state.kind, window.desk.strip
        for old in self._results:
            old.deleteLater()
        self._results = []
        for export in kind.exports if kind else ():
            write = partial(export_result, window.controller, window, export)
            keys = "" if self._results else "Ctrl+E"
            tip = "Write this for the current file"
            self._results.append(action(window, f"{export.title}…", tip, write, shortcut=keys))
        entries = [*self._results, None, window.commands.export_all, window.commands.apply, None]
        entries += [*strip.choose_k.exports, strip.parameters.export, strip.likelihood.export]
        fill(self._export, entries)

    def _enable(self, state: State) -> None:
        for each in self._results:
            each.setEnabled(bool(state.model and state.shown and not state.fitting))
        for whole in (self._export_button, self._export):
            whole.setEnabled(state.kind is not None)


def _toolbar(name: str) -> QToolBar:
    bar = QToolBar(name, movable=False, iconSize=ICON_SIZE)
    bar.setAccessibleName(name)
    bar.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
    return bar


def _workspace_toolbar(workspace: Workspace) -> QToolBar:
    bar = _toolbar("Workspace tools")
    for tool in workspace.tools:
        if tool is None:
            bar.addSeparator()
        elif isinstance(tool, QAction):
            bar.addAction(tool)
            bar.widgetForAction(tool).setAccessibleName(tool.iconText())
        else:
            bar.addWidget(tool)
    return bar
