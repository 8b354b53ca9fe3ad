"""What every panel builds on, and what a kind of data adds to the window."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QImage, QShowEvent
from PySide6.QtWidgets import QWidget

from gmmstudio.model.kind import Labelled
from gmmstudio.state import deferred
from gmmstudio.state.controller import Controller
from gmmstudio.state.snapshot import State
from gmmstudio.state.store import Condition
from gmmstudio.support.charts import Chart
from gmmstudio.support.task import Task
from gmmstudio.ui.files.exporting import chart_actions, export_file
from gmmstudio.ui.widgets.controls import MenuItem, Slot, action
from gmmstudio.ui.widgets.forms import SettingsForm


@dataclass(frozen=True)
class Readout:
    """What lies under the cursor."""

    place: str
    responsibilities: Mapping[int, float]
    """By class number."""


class Panel(QWidget):
    """Shows the state, and passes the user's intents to the controller."""

    kind_name = ""
    """With one, the panel rests unless a file of that kind is open."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller, self.jobs = controller, controller.jobs
        self.menus: dict[str, list[MenuItem]] = {}
        """What it adds to the window's menus, by their titles."""
        self.exports: list[QAction] = []
        self.figures: list[QAction] = []
        """For the Export menu: besides the kind's exports, and from `chart_actions`."""

    @property
    def state(self) -> State:
        return self.controller.state

    def refresh(self, _: object = None) -> None:
        """Draw anew. It is called as the panel comes into view, so a hidden one can skip that."""

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def watch(self, callback: Callable[[State], object], *fields: str) -> None:
        self.controller.watch(callback, *fields, when=self._is_awake)

    def bind(self, test: Condition, *shows: Callable[[bool], object]) -> None:
        """Keep setters, such as a widget's `setVisible`, in step with a test of the state."""
        for show in shows:
            self.controller.bind(test, show, self._is_awake)

    def action(
        self, text: str, tip: str, slot: Slot | None, when: Condition | None = None, **look: Any
    ) -> QAction:
        """As `controls.action`, and enabled only in the states for which `when` holds."""
        made = action(self, text, tip, slot, **look)
        if when is not None:
            made.setEnabled(False)
            self.bind(when, made.setEnabled)
        return made

    def add_export(self, text: str, tip: str, slot: Slot, when: Condition) -> None:
        """An entry of the Export menu, which is there only in the states for which `when` holds."""
        self.exports.append(made := action(self, text, tip, slot))
        self.bind(when, made.setVisible)

    def add_figure(
        self, plot: QWidget, title: str, ending: str, chart: Callable[[], Chart], when: Condition
    ) -> None:
        """Offer a plot for export, in the states for which `when` holds."""
        for each in chart_actions(self.controller, plot, title, ending, chart):
            self.figures.append(each)
            self.bind(when, each.setEnabled)

    def _is_awake(self, state: State) -> bool:
        return not self.kind_name or state.is_open(self.kind_name)

    def export_file(self, title: str, ending: str, write: Callable[[Path, Task], object]) -> None:
        export_file(self.controller, self, title, ending, write)


class Workspace(Panel):
    """The central view of one kind. Its `__init__` fills in the parts that the window places."""

    readout = Signal(object)
    """A `Readout`, or None once the cursor has left the data."""
    offers_changed = Signal()
    """`offers` has a new answer, for a reason outside the state."""
    panel_wanted = Signal(str)
    """The title of a tab to bring forward."""

    shows_feature_space = False
    feature_space_title = "Feature space"
    thumbnail: Callable[[Any, Labelled[Any, Any] | None, int, Task], QImage] | None = None
    """For a job: a source, with its labels or without, about so many pixels wide."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.tools: list[QAction | QWidget | None] = []
        self.options = SettingsForm(controller, self.kind_name)
        self.advanced = SettingsForm(controller, self.kind_name)
        self.reading_form = SettingsForm(controller, self.kind_name)
        """How files are read. It comes last under Advanced."""
        self.panels: dict[str, QWidget] = {}
        self.class_details: QWidget | None = None
        self.card: QWidget | None = None
        """An offer that comes and goes at the foot of the settings, where it moves nothing."""

    def leave(self) -> None:
        """This kind was closed: stop what is playing, and let go of what is large."""

    def offers(self, title: str, state: State) -> bool:
        """Whether the tab with this title does anything for the present model."""
        if title == "Likelihood":
            return not state.is_painted or state.fit is not None
        return title != "Choose K" or not state.is_painted

    def uses_setting(self, name: str, state: State) -> bool:
        """Whether this one of the engine's settings does anything for the present model."""
        return True

    @staticmethod
    def has_export(name: str, state: State) -> bool:
        """Whether this one of the kind's exports would hold anything."""
        return True

    def uses_k(self, state: State) -> bool:
        return True

    def merge_classes(self, numbers: tuple[int, ...]) -> None:
        self.controller.merge(numbers)

    def split_class(self, number: int) -> None:
        self.controller.split(number)

    def can_delete(self, numbers: tuple[int, ...]) -> bool | None:
        """None where no class can be deleted at all."""
        return None

    def delete_classes(self, numbers: tuple[int, ...]) -> None:
        raise NotImplementedError

    def shares_note(self, source: Any) -> str:
        """What the classes' shares are of, where that could be mistaken."""
        return ""

    def caption(self, source: Any) -> str:
        """A few words under the source's name in the list of inputs."""
        return ""


def workspace_type(kind_name: str) -> type[Workspace]:
    """Slow the first time, so a job asks first."""
    found: type[Workspace] = deferred.load(f"ui.{kind_name}.workspace").WORKSPACE
    return found
