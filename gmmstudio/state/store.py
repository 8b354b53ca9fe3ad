"""Hold the state, tell its watchers what changed, and keep its history."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

from gmmstudio.state.continuity import with_selection
from gmmstudio.state.jobs import Jobs, Notifier
from gmmstudio.state.snapshot import State, Work, same

UNDO_STEPS = 200
STEPS_WITH_FEATURES = 2  # features are large, and older steps can extract theirs again

Condition = Callable[[State], object]


class UndoStep(NamedTuple):
    text: str
    work: Work


@dataclass
class _Watcher:
    callback: Callable[[State], object]
    parts: list[Condition]
    when: Condition | None
    seen: list[object] | None = None

    def tell(self, state: State) -> None:
        if self.when is not None and not self.when(state):
            self.seen = None
            return
        values = [part(state) for part in self.parts]
        if self.seen is None or not all(map(same, self.seen, values)):
            self.seen = values
            self.callback(state)


class Store:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.state = State()
        self.failed = Notifier[[str]]()
        """With a message for the error bar."""
        self.lost = Notifier[[str]]()
        """With a message about what the last step cost, which Undo brings back."""
        self.offered = Notifier[[str, str, Callable[[], object]]]()
        """With a message for the error bar, the text of a button, and what that does."""
        self.informed = Notifier[[str]]()
        """With a message for the status line."""
        self.inform = self.informed.emit
        self.undo_steps: list[UndoStep] = []
        self.redo_steps: list[UndoStep] = []
        self.watchers: list[_Watcher] = []
        self._queued: deque[dict[str, Any]] = deque()
        self._telling = False
        self._revisions = count(1)

    def watch(
        self, callback: Callable[[State], object], *fields: str, when: Condition | None = None
    ) -> None:
        """Call back at the next update, and at each one that changes any of these fields."""
        self.watchers.append(_Watcher(callback, list(map(attrgetter, fields)), when))

    def bind(
        self, test: Condition, show: Callable[[bool], object], when: Condition | None = None
    ) -> None:
        """Show whether a test holds, at the next update and whenever that changes."""
        holds: list[Condition] = [lambda state: bool(test(state))]
        self.watchers.append(_Watcher(lambda state: show(bool(test(state))), holds, when))

    def announce(self) -> None:
        """Give new watchers their first call."""
        self.update()

    def update(self, **changes: Any) -> None:
        """Change the state without a step in the history.

        All watchers see the same state: an update that one of them makes waits for the others.
        """
        self._queued.append(changes)
        if self._telling:
            return
        self._telling = True
        try:
            while self._queued:
                changed = replace(self.state, **self._queued.popleft())
                self.state = with_selection(self.state, changed)
                for watcher in self.watchers:
                    watcher.tell(self.state)
        finally:
            self._telling = False

    def record(self, text: str, *, merge: bool = False, **changes: Any) -> None:
        """Change the state as one step that can be undone."""
        steps = self.undo_steps
        if not (merge and steps and steps[-1].text == text and not self.redo_steps):
            steps.append(UndoStep(text, self.state.work()))
            del steps[:-UNDO_STEPS]
            if len(steps) > STEPS_WITH_FEATURES:
                old = steps[-STEPS_WITH_FEATURES - 1]
                lighter = replace(old.work, features=None, fresh_features=False)
                steps[-STEPS_WITH_FEATURES - 1] = UndoStep(old.text, lighter)
        self.redo_steps.clear()
        self.update(revision=next(self._revisions), **changes)
