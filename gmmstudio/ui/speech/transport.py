"""Move about the timeline and play it: the cursor, the selection, zoom and scrolling."""

from PySide6.QtCore import QObject, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QScrollBar

from gmmstudio.speech.labels.tiers import Tier
from gmmstudio.ui.speech.player import Player
from gmmstudio.ui.speech.timeline import Timeline
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.controls import action, described, plain_tip, stepping, zooming

ZOOM_STEP = 2.0
STEPS_PER_SECOND = 1000  # of the scroll bar
CURSOR_STEP = 0.01  # seconds
READABLE_SECONDS = 3.5  # seconds: little enough for each phone to have room for its label
READABLE_SHARE = 1 / 60  # of the view, for the same reason


class Transport(QObject):
    unit_chosen = Signal(int)

    def __init__(self, timeline: Timeline, player: Player) -> None:
        super().__init__(timeline)
        self._timeline, self._player = timeline, player
        self._resting: float | None = None
        """Where the cursor goes back to after an interval has been played."""
        self.cursor_steps = stepping(self, "10 ms", self._step_cursor, "Right", "Left")
        for each in self.cursor_steps:
            each.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            timeline.addAction(each)
        tip = "Play the selection, or from the cursor on"
        self.play = action(self, "&Play", tip, self._toggle, icon="play", keys="Space")
        self._play_tip = self.play.toolTip()
        self.steps = stepping(self, "interval", self._step, "Alt+Right", "Alt+Left")
        tip, keys = "Select the stretch that the timeline shows", "Ctrl+Shift+A"
        self.select_view = action(self, "Select what is in &view", tip, self._select, keys=keys)
        self.zooms = zooming(self, timeline.zoom, ZOOM_STEP, timeline.show_all)
        self.scroll_bar = QScrollBar(Qt.Orientation.Horizontal)
        described(self.scroll_bar, "Time", "Scroll through the recording.")
        self.scroll_bar.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.scroll_bar.valueChanged.connect(self._scroll)
        timeline.getViewBox().sigXRangeChanged.connect(self.place_scroll_bar)
        timeline.clicked.connect(self._click)
        player.moved.connect(self._follow)
        player.changed.connect(self._show_player)
        self._show_player()

    def place_scroll_bar(self) -> None:
        start, end = (round(time * STEPS_PER_SECOND) for time in self._timeline.span)
        bar, page = self.scroll_bar, end - start
        with QSignalBlocker(bar):
            bar.setRange(0, max(round(self._timeline.duration * STEPS_PER_SECOND) - page, 0))
            bar.setPageStep(page)
            bar.setSingleStep(max(page // 8, 1))
            bar.setValue(start)

    def visit(self, start: float, end: float) -> None:
        """Bring an interval into view, wide enough for its name, and play it."""
        self._player.stop()
        timeline, middle = self._timeline, (start + end) / 2
        left, right = timeline.span
        widest = min(READABLE_SECONDS, max(end - start, CURSOR_STEP) / READABLE_SHARE)
        if not left <= start < end <= right or right - left > widest:
            half = min(right - left, widest) / 2
            timeline.show_span(middle - half, middle + half)
        timeline.select(None)
        timeline.move_cursor(middle)
        self._hear_and_return(start, end)

    def _hear_and_return(self, start: float, end: float) -> None:
        cursor = self._timeline.cursor_time
        self._hear(start, end)
        self._resting = None if self._player.sound is None else cursor

    def _step_cursor(self, step: int) -> None:
        self._player.stop()
        time = self._timeline.cursor_time + step * CURSOR_STEP
        self._timeline.move_cursor(min(max(time, 0), self._timeline.duration))

    def _select(self) -> None:
        self._timeline.select(self._timeline.span)

    def _scroll(self, value: int) -> None:
        start, end = self._timeline.span
        self._timeline.show_span(value / STEPS_PER_SECOND, value / STEPS_PER_SECOND + end - start)

    def _toggle(self) -> None:
        timeline = self._timeline
        if self._player.sound is not None:
            self._player.stop()
            return
        cursor = timeline.cursor_time if timeline.cursor_time < timeline.duration - 0.01 else 0
        self._hear(*timeline.selection or (cursor, timeline.duration))

    def _hear(self, start: float, end: float) -> None:
        if (sound := self._timeline.content.sound) is not None:
            self._player.play(sound, start, end)

    def _click(self, time: float, lane: Tier | str) -> None:
        timeline, units = self._timeline, self._timeline.content.units
        self._player.stop()
        timeline.select(None)
        timeline.move_cursor(time)
        if lane == "classes" and units is not None:
            intervals = units.track.intervals
            index = int(intervals.index_at(time))
            self.unit_chosen.emit(int(intervals.units[index]))
            self._hear_and_return(*intervals.edges[index : index + 2].tolist())
        elif isinstance(lane, Tier) and (index := int(lane.index_at(time))) >= 0:
            self._hear_and_return(*lane.entries[index][:2])

    def _step(self, step: int) -> None:
        if (units := self._timeline.content.units) is not None:
            intervals = units.track.intervals
            self._player.stop()
            index = int(intervals.index_at(self._timeline.cursor_time)) + step
            index = min(max(index, 0), len(intervals) - 1)
            self.unit_chosen.emit(int(intervals.units[index]))
            self.visit(*intervals.edges[index : index + 2].tolist())

    def _follow(self, seconds: float) -> None:
        if self._player.sound is self._timeline.content.sound:
            self._timeline.move_cursor(seconds)

    def _show_player(self) -> None:
        playing, problem = self._player.sound is not None, self._player.problem
        if not playing and self._resting is not None:
            self._timeline.move_cursor(self._resting)
            self._resting = None
        self.play.setEnabled(not problem)
        self.play.setText("Sto&p playing" if playing else "&Play")
        self.play.setIconText("No sound" if problem else "Stop" if playing else "Play")
        self.play.setIcon(theme.icon("pause" if playing else "play"))
        self.play.setToolTip(plain_tip(problem) if problem else self._play_tip)
