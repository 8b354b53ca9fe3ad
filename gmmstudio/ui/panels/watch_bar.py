"""The controls of Watch EM."""

from itertools import count

from PySide6.QtCore import QTimer

from gmmstudio.state import watching
from gmmstudio.state.controller import STEP, Controller
from gmmstudio.state.labelling import PREVIEW
from gmmstudio.state.snapshot import State
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import row
from gmmstudio.ui.widgets.controls import text_button, tool_button
from gmmstudio.ui.workspace import Panel

# The first steps change most, and get the longest look.
SLOWEST_MILLISECONDS, QUICKEST_MILLISECONDS, SPEED_UP = 900, 40, 0.87
STEP_WIDTH = 80  # pixels, for "E step" and "M step" alike


class WatchBar(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._attempts, self._is_paused = count(), False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._play_on)
        tip = "Run textbook EM from a rough start, slowly enough to follow"
        self.start = self.action("Watch EM", tip, self._begin, watching.can_watch, keys="F7")
        tip = "Stop and resume the steps"
        self.pause = self.action(
            "Pause or resume EM", tip, self._toggle, _is_on, icon="pause", keys="Shift+F7"
        )
        tip = "Pause, and take the next half of an iteration"
        self.step = self.action("Next E or M step", tip, self._step, _is_on, keys="F8")
        again = self.action("New start", "Begin again from other points", self._begin)
        tip = "Finish this run, and make it the model"
        self.keep = self.action("Keep this fit", tip, lambda: watching.keep(controller))
        self.leave = self.action("Close", "Show the model again", lambda: watching.end(controller))
        buttons = [text_button(each) for each in (self.step, again, self.keep, self.leave)]
        buttons[0].setFixedWidth(STEP_WIDTH)
        self.setLayout(row(tool_button(self.pause), *buttons[:2], None, *buttons[2:]))
        self.watch(self._follow, "watched", "mean_is_held")

    def _begin(self) -> None:
        watching.begin(self.controller, next(self._attempts), lambda: self._set_paused(False))

    def _toggle(self) -> None:
        self._set_paused(not self._is_paused)

    def _step(self) -> None:
        self._set_paused(True)
        watching.step(self.controller)

    def _set_paused(self, paused: bool) -> None:
        self._is_paused = paused
        self.pause.setIcon(theme.icon("play" if paused else "pause"))
        self._follow(self.state)

    def _follow(self, state: State) -> None:
        self._timer.stop()
        if (steps := state.watched) is None:
            return
        self.step.setIconText("E step" if steps.moments is None else "M step")
        if not (self._is_paused or steps.converged or state.mean_is_held):
            pace = SLOWEST_MILLISECONDS * SPEED_UP**steps.iterations_alone
            self._timer.start(max(round(pace), QUICKEST_MILLISECONDS))

    def _play_on(self) -> None:
        """Not before the last step has been drawn."""
        if self.jobs.job(PREVIEW) or self.jobs.job(STEP):
            self._timer.start(QUICKEST_MILLISECONDS)
        else:
            watching.step(self.controller)


def _is_on(state: State) -> object:
    return state.watched
