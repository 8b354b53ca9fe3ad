"""The layout around open work: inputs and settings, the data, the classes, and the panels."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QPoint, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QScrollArea, QSplitter, QStackedWidget, QTabWidget, QWidget

from gmmstudio.state.controller import Controller
from gmmstudio.state.snapshot import State
from gmmstudio.support.words import listed
from gmmstudio.ui.files import preferences
from gmmstudio.ui.panels.choose_k import ChooseKPanel
from gmmstudio.ui.panels.classes import ClassesPanel
from gmmstudio.ui.panels.feature_space.view import FeatureSpace
from gmmstudio.ui.panels.inputs import InputsPanel
from gmmstudio.ui.panels.likelihood import LikelihoodPanel
from gmmstudio.ui.panels.model_form import SettingsPanel
from gmmstudio.ui.panels.parameters import ParametersPanel
from gmmstudio.ui.panels.points import AnomalyPanel, CursorPanel
from gmmstudio.ui.shell.menus import Menus
from gmmstudio.ui.widgets import controls, theme
from gmmstudio.ui.widgets.boxes import column, holding, row
from gmmstudio.ui.widgets.controls import action, plain_label, sized, tool_button
from gmmstudio.ui.workspace import Panel, Readout, Workspace, workspace_type

LEFT_WIDTH, RIGHT_WIDTH = 240, 232  # pixels, until the user moves them
STRIP_SHARE, LARGE_STRIP_SHARE = 0.38, 0.62  # of the height
ABOVE_STRIP = 480  # pixels that a low window keeps for the data and the bars
MARGIN = 8
UNLIMITED = 2**24 - 1  # Qt's largest size


class Strip(QTabWidget):
    """The tabs under the data: the shared panels, and then those of the workspace."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.likelihood = LikelihoodPanel(controller)
        self.choose_k = ChooseKPanel(controller)
        self.feature_space = FeatureSpace(controller, compact=True)
        self.parameters = ParametersPanel(controller)
        self.shared = (self.likelihood, self.choose_k, self.feature_space, self.parameters)
        titles = ("Likelihood", "Choose K", "Feature space", "Parameters")
        for panel, title in zip(self.shared, titles, strict=True):
            self.addTab(panel, title)
        self.panels: dict[str, QWidget] = {}
        """The tabs that are on offer."""
        self.menu = QMenu("Panels", self)
        controls.described(self.tabBar(), "Panels", "Choose what to see under the data")
        self._pages = sized(self.findChildren(QStackedWidget)[0], "Ignored", "Ignored")
        self._pages.setMinimumHeight(140)
        self._next = action(self, "Next panel", "Show the next panel", self._step, keys="Ctrl+Tab")
        tip, keys = "Give the panels more of the window", "Shift+F9"
        self.enlarge = action(self, "Large panels", tip, icon="enlarge", keys=keys, checkable=True)
        tip = "Show or hide the panels under the data"
        self._toggle = action(self, "", tip, lambda: self._fold(self._pages.isVisible()), keys="F9")
        self._fold(False)
        self.setCornerWidget(holding(row(*map(tool_button, (self.enlarge, self._toggle)))))
        for signal in (self.tabBarClicked, self.enlarge.triggered):
            signal.connect(lambda: self._fold(False))
        self.choose_k.start.triggered.connect(lambda: self.reveal("Choose K"))
        for command in (self.likelihood.compare, self.likelihood.watching.start):
            command.triggered.connect(lambda: self.reveal("Likelihood"))

    def add_panels(self, workspace: Workspace) -> None:
        for title, panel in workspace.panels.items():
            self.setTabVisible(self.addTab(panel, title), False)

    def offer(self, workspace: Workspace | None, state: State) -> None:
        """Show only the tabs that do something for this workspace's present model."""
        chosen = self.tabText(self.currentIndex())
        if workspace is not None:
            self.setTabText(self.indexOf(self.feature_space), workspace.feature_space_title)
        tabs: dict[str, QWidget] = {self.tabText(self.indexOf(p)): p for p in self.shared}
        tabs |= workspace.panels if workspace else {}
        offered = {t: p for t, p in tabs.items() if self._is_on_offer(t, p, workspace, state)}
        if offered == self.panels:
            return
        self.panels = offered
        # The current tab is chosen first, or Qt would show each neighbor as the others are hidden.
        current = offered.get(chosen) or next(iter(offered.values()), self.likelihood)
        self.setTabVisible(self.indexOf(current), True)
        self.setCurrentWidget(current)
        for tab in range(self.count()):
            self.setTabVisible(tab, self.widget(tab) in offered.values())
        self.menu.clear()
        for title in self.panels:
            self.menu.addAction(title, partial(self.reveal, title))
        self.menu.addSeparator()
        self.menu.addActions([self._next, self.enlarge, self._toggle])

    def _is_on_offer(
        self, title: str, panel: QWidget, workspace: Workspace | None, state: State
    ) -> bool:
        if workspace is None:
            return panel is not self.feature_space
        if panel is self.parameters:
            return self.parameters.wanted.isChecked()
        is_doubled = panel is self.feature_space and workspace.shows_feature_space
        return not is_doubled and workspace.offers(title, state)

    def reveal(self, title: str) -> None:
        if title in self.panels:
            self.setCurrentWidget(self.panels[title])
            self._fold(False)

    def _step(self) -> None:
        titles = list(self.panels)
        self.reveal(titles[(titles.index(self.tabText(self.currentIndex())) + 1) % len(titles)])

    def _fold(self, folded: bool) -> None:
        self._pages.setVisible(not folded)
        self.setMaximumHeight(self.tabBar().sizeHint().height() if folded else UNLIMITED)
        self._toggle.setIcon(theme.icon("up" if folded else "down"))
        self._toggle.setText("Show panels" if folded else "Hide panels")


class Desk(Panel):
    def __init__(self, controller: Controller, menus: Menus, strip: Strip) -> None:
        super().__init__(controller)
        self.workspace: Workspace | None = None
        self._menus = menus
        self._workspaces: dict[str, Workspace] = {}
        self.watch(self._follow_kind, "kind", "has_inputs")
        self.inputs = InputsPanel(controller, menus.add, self._caption)
        self.settings = sized(SettingsPanel(controller), "Preferred", "Fixed")
        self.notes = sized(plain_label(role="muted", wrap=True), "Ignored")
        self.notes.setAccessibleName("Notes")
        self.classes = ClassesPanel(controller, lambda: self.workspace)
        self.pointed = CursorPanel(controller)
        self.anomalies = AnomalyPanel(controller)
        self.strip = strip
        self.strip.feature_space.hovered.connect(self._show_point)
        self._details, self._cards = column(), column(spacing=0)
        self._views = QStackedWidget()
        self._views.addWidget(_without_data(menus.open))
        pointed = column(plain_label("Under the cursor", "heading"), self.pointed, spacing=2)
        right = column(
            self.classes, self._details, self.anomalies, pointed, margin=MARGIN, grow=[0]
        )
        side = sized(holding(right), "Ignored")  # or a new button there would narrow the view
        side.setMinimumWidth(RIGHT_WIDTH)
        self._top = _splitter("view and classes", self._views, side, grow=[0])
        self._rows = _splitter("view and panels", self._top, self.strip, grow=[0, 1])
        self._rows.setOrientation(Qt.Orientation.Vertical)
        self._columns = _splitter("settings and view", self._left_column(), self._rows, grow=[1])
        self._splitters = (self._columns, self._rows, self._top)
        self.setLayout(column(self._columns))
        self._is_sized = False
        tip = "Give the columns and the panels their usual sizes"
        reset = self.action("Reset layout", tip, self._reset_sizes)
        self.menus = {
            "File": [self.inputs.remove],
            "View": [*self.inputs.steps, None, self.strip.menu, self.settings.unfold, reset],
        }
        self.strip.enlarge.toggled.connect(self._share_height)
        self.strip.parameters.wanted.toggled.connect(self._offer_panels)
        for command in (strip.parameters.wanted, strip.parameters.sampling):
            command.triggered.connect(lambda: strip.reveal("Parameters"))
        self.watch(self._show_notes, "notes", "missing")
        self.watch(self._offer_panels, "model", "fit", "settings", "shown")

    def refresh(self, _: object = None) -> None:
        """Only in a window is there a size to share out."""
        if not self._is_sized:
            self._is_sized = True
            self._reset_sizes()
            for splitter in self._splitters:
                sizes = preferences.stored().value(splitter.objectName())
                if isinstance(sizes, QByteArray):
                    splitter.restoreState(sizes)

    def put_away(self) -> None:
        """The window is closing."""
        if self.workspace is not None:
            self.workspace.leave()
        if self._is_sized:
            self.strip.enlarge.setChecked(False)
            for splitter in self._splitters:
                preferences.stored().setValue(splitter.objectName(), splitter.saveState())

    def prepare(self, kind_name: str) -> Workspace:
        """The kind's workspace, which stays out of sight until its kind is open."""
        if kind_name not in self._workspaces:
            workspace = self._workspaces[kind_name] = workspace_type(kind_name)(self.controller)
            workspace.readout.connect(self.pointed.show_readout)
            workspace.offers_changed.connect(self._offer_panels)
            workspace.panel_wanted.connect(self.strip.reveal)
            self._views.addWidget(workspace)
            self.settings.add(workspace)
            forms = (workspace.options, workspace.advanced, workspace.reading_form)
            parts: list[QWidget] = [*forms, self._menus.add_tools(workspace)]
            if workspace.class_details is not None:
                parts.append(holding(column(workspace.class_details)))  # it may hide itself at will
                self._details.addWidget(parts[-1])
            if workspace.card is not None:
                parts.append(holding(column(workspace.card)))
                self._cards.addWidget(parts[-1])
            self.strip.add_panels(workspace)
            for part in (workspace, *parts):
                part.hide()
            self.bind(lambda state: state.is_open(kind_name), *(p.setVisible for p in parts))
        return self._workspaces[kind_name]

    def _reset_sizes(self) -> None:
        rest = self.window().width() - LEFT_WIDTH
        self._columns.setSizes([LEFT_WIDTH, rest])
        self._top.setSizes([rest - RIGHT_WIDTH, RIGHT_WIDTH])
        self.strip.enlarge.setChecked(False)
        self._share_height(False)

    def _share_height(self, large: bool) -> None:
        height = self.window().height()  # this widget has none until it is shown
        usual = min(STRIP_SHARE * height, height - ABOVE_STRIP)
        strip = round(LARGE_STRIP_SHARE * height if large else usual)
        self._rows.setSizes([height - strip, strip])

    def _left_column(self) -> QWidget:
        parts = column(self.inputs, self.settings, self.notes, None, margin=MARGIN)
        area = QScrollArea(widgetResizable=True)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setWidget(sized(holding(parts), "Ignored"))
        area.setMinimumWidth(LEFT_WIDTH - 20)
        # In a low window they would unfold out of sight. The column has grown by the next turn.
        reveal = partial(self._reveal_advanced, area)
        self.settings.unfold.triggered.connect(lambda on: on and QTimer.singleShot(1, area, reveal))
        self._cards.setContentsMargins(MARGIN, 0, MARGIN, MARGIN)
        return holding(column(area, self._cards, spacing=0, grow=[0]))

    def _reveal_advanced(self, area: QScrollArea) -> None:
        top = self.settings.folded.mapTo(area.widget() or area, QPoint()).y()
        area.ensureVisible(0, top, 0, area.height() // 2)

    def _caption(self, source: object) -> str:
        return self.workspace.caption(source) if self.workspace else ""

    def _follow_kind(self, state: State) -> None:
        if self.workspace is not None:
            self.workspace.leave()
        self.workspace = workspace = self.prepare(state.open_kind.name) if state.inputs else None
        self._views.setCurrentIndex(self._views.indexOf(workspace) if workspace else 0)
        self.settings.setVisible(workspace is not None)
        self.strip.offer(workspace, state)
        panels = list[Panel](self.strip.shared)
        if workspace is None or workspace.shows_feature_space:
            panels.remove(self.strip.feature_space)
            panels += workspace.findChildren(FeatureSpace) if workspace else ()
        self._menus.arrange(workspace, [self.classes, self.anomalies, *panels, self])

    def _offer_panels(self, _: object = None) -> None:
        if self.workspace is not None and self.state.is_open(self.workspace.kind_name):
            self.strip.offer(self.workspace, self.state)

    def _show_point(self, index: int, responsibilities: dict[int, float]) -> None:
        place = f"One {self.state.kind.point_name} of the fit" if self.state.kind else ""
        self.pointed.show_readout(Readout(place, responsibilities) if index >= 0 else None)

    def _show_notes(self, state: State) -> None:
        notes = list(state.notes)
        if state.missing:
            notes.append(f"Not open: {listed([Path(r.path).name for r in state.missing], 3)}.")
        self.notes.setText("\n\n".join(notes))


def _splitter(name: str, *parts: QWidget, grow: list[int]) -> QSplitter:
    """`grow` holds the places of the parts that take any spare room."""
    splitter = QSplitter(childrenCollapsible=False, handleWidth=1)
    splitter.setObjectName(name)
    for part in parts:
        splitter.addWidget(part)
    for place in grow:
        splitter.setStretchFactor(place, 1)
    return splitter


def _without_data(open_files: QAction) -> QWidget:
    words = "This model is open without its data.\nOpen a file, and the model will label it."
    label = controls.centered(plain_label(words, "muted"))
    return holding(column(None, label, row(None, controls.text_button(open_files), None), None))
