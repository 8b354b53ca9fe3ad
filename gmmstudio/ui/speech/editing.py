"""Correct the intervals of the timeline, by mouse and by keyboard."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCompleter, QLineEdit, QMenu

from gmmstudio.speech import marks
from gmmstudio.speech.labels.tiers import SHORTEST_INTERVAL, Annotation
from gmmstudio.speech.marks import Marks
from gmmstudio.state.snapshot import State
from gmmstudio.state.speech import correct
from gmmstudio.ui.speech.player import Player
from gmmstudio.ui.speech.timeline import Timeline
from gmmstudio.ui.widgets.controls import action, described
from gmmstudio.ui.workspace import Workspace

NUDGE = 0.005  # seconds
NAME_WIDTH = 90  # pixels


def _is_editable(state: State) -> object:
    """The units of a fit under way, or of a replay, have no lasting names."""
    return state.shown and not state.fitting and not state.passing_mixture


class Editor(QObject):
    """Keys act at the cursor. An edit is of the intervals as they were when it was begun."""

    def __init__(self, workspace: Workspace, timeline: Timeline, player: Player) -> None:
        super().__init__(workspace)
        self._workspace, self._timeline, self._player = workspace, timeline, player
        self.track = 0
        self._naming: Annotation | None = None
        self._held: tuple[Annotation, Annotation] | None = None
        tip = "Enter gives the interval this name; Escape leaves it as it is"
        self.name_box = described(QLineEdit(timeline, maxLength=200), "Interval name", tip)
        self.name_box.hide()
        self.name_box.returnPressed.connect(self._take_name)
        self.name_box.installEventFilter(self)
        self._completer = QCompleter([], self)
        self._completer.activated.connect(lambda _: self._take_name())
        self.name_box.setCompleter(self._completer)
        earlier, later = (partial(self._nudge, by) for by in (-NUDGE, NUDGE))
        self.commands = [
            action(self, text, tip, partial(self._at_cursor, edit), keys=keys)
            for text, tip, edit, keys in (
                ("Relabel interval", "Name the interval, or the selection", self._ask_name, "L"),
                ("Add boundary", "Divide the interval at the cursor", self._add, "B"),
                ("Remove boundary", "Join at the nearest boundary", self._remove, "Shift+B"),
                ("Move boundary left", "Move the nearest one by 5 ms", earlier, "Shift+Left"),
                ("Move boundary right", "Move the nearest one by 5 ms", later, "Shift+Right"),
                ("Remove correction", "Let the model label this again", self._clear, "Shift+L"),
            )
        ]
        self.menu = QMenu("Correct", workspace)
        self.menu.addActions(self.commands)
        timeline.double_clicked.connect(self.commands[0].trigger)
        timeline.menu_wanted.connect(self.menu.popup)
        timeline.boundary_grabbed.connect(self._grab)
        timeline.boundary_dropped.connect(self._drop)
        workspace.bind(_is_editable, self._enable, *(each.setEnabled for each in self.commands))

    def abandon(self) -> None:
        self._naming = self._held = None
        if self.name_box.hasFocus():
            self._timeline.setFocus()
        self.name_box.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_pressed = event.type() == QEvent.Type.KeyPress
        if isinstance(event, QKeyEvent) and is_pressed and event.key() == Qt.Key.Key_Escape:
            self.abandon()
            return True
        if event.type() == QEvent.Type.FocusOut and not self.name_box.hasFocus():
            self.abandon()
        return False

    def _enable(self, editable: bool) -> None:
        self._timeline.editable = editable
        if not editable:
            self.abandon()

    def _at_cursor(self, edit: Callable[[float], None]) -> None:
        self._player.stop()  # which puts the cursor back
        if self._timeline.content.units is not None:
            self._timeline.move_cursor(self._timeline.cursor_time)
            edit(self._timeline.cursor_time)

    def _apply(
        self, text: str, edit: Callable[..., Marks], *arguments: object, merge: bool = False
    ) -> None:
        state = self._workspace.state
        old = state.inputs[state.current].marks or Marks()
        new, spans = (
            edit(old, *arguments, self.track),
            [a for a in arguments if isinstance(a, Annotation)],
        )
        if units := self._timeline.content.units:
            touched = marks.Correction(spans[0].start, spans[-1].end, "", self.track)
            new = marks.overruling(new, units.track.read_back, touched)
        if new != old:
            correct(self._workspace.controller, text, new, merge=merge)

    def _interval(self, time: float) -> Annotation:
        units = self._timeline.content.units
        assert units is not None
        return units.track.intervals.entry(int(units.track.intervals.index_at(time)), units.classes)

    def _span(self, time: float) -> Annotation:
        entry, selection = self._interval(time), self._timeline.selection
        return Annotation(*selection, entry.text) if selection else entry

    def _neighbors(self, time: float) -> tuple[Annotation, Annotation] | None:
        """The intervals on both sides of the nearest boundary."""
        units = self._timeline.content.units
        if units is None or len(edges := units.track.intervals.edges) < 3:
            return None
        left, entry = int(np.abs(edges[1:-1] - time).argmin()), units.track.intervals.entry
        return entry(left, units.classes), entry(left + 1, units.classes)

    def _ask_name(self, time: float) -> None:
        box, self._naming = self.name_box, self._span(time)
        names = sorted({each.name for each in self._workspace.state.classes})
        self._completer.model().setStringList(names)  # type: ignore[attr-defined]
        box.setText(self._naming.text)
        box.selectAll()
        box.resize(NAME_WIDTH, box.sizeHint().height())
        middle = self._timeline.point_in_units((self._naming.start + self._naming.end) / 2)
        corner = middle - box.rect().center()
        box.move(min(max(corner.x(), 0), self._timeline.width() - NAME_WIDTH), corner.y())
        box.show()
        box.setFocus()

    def _take_name(self) -> None:
        entry = self._naming
        self.abandon()
        if entry is not None:
            self._timeline.select(None)
            self._apply("Relabel", marks.relabelled, entry, self.name_box.text())

    def _clear(self, time: float) -> None:
        self._apply("Remove correction", marks.relabelled, self._span(time), "")

    def _add(self, time: float) -> None:
        entry = self._interval(time)
        if min(time - entry.start, entry.end - time) < SHORTEST_INTERVAL:
            self._workspace.controller.inform("There is a boundary here already.")
        else:
            self._apply("Add boundary", marks.with_boundary_added, entry, time)

    def _remove(self, time: float) -> None:
        if pair := self._neighbors(time):
            self._apply("Remove boundary", marks.with_boundary_removed, *pair)

    def _nudge(self, by: float, time: float) -> None:
        if pair := self._neighbors(time):
            moved, again = pair[0].end + by, time == pair[0].end
            self._apply("Nudge boundary", marks.with_boundary_moved, *pair, moved, merge=again)
            if pair := self._neighbors(moved):
                self._timeline.move_cursor(pair[0].end)

    def _grab(self, time: float) -> None:
        self._held = pair = self._neighbors(time)
        if pair:
            self._timeline.guide.setBounds((pair[0].start, pair[1].end))

    def _drop(self, time: float) -> None:
        if pair := self._held:
            self._apply("Move boundary", marks.with_boundary_moved, *pair, time)
