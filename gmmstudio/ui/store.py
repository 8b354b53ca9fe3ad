"""Hold the state, tell its watchers what changed, and keep its history."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from operator import attrgetter
from typing import Any

from PySide6.QtCore import QObject, Signal

from gmmstudio.ui.jobs import Jobs
from gmmstudio.ui.state import State, Work, without_features

UNDO_STEPS = 200
STEPS_WITH_FEATURES = 2  # features are large, and older steps can extract theirs again


@dataclass(frozen=True)
class Step:
    text: str
    work: Work


@dataclass
class _Watcher:
    callback: Callable[[State], None]
    fields: tuple[str, ...]
    when: Callable[[State], bool] | None
    seen: list[object] | None = None


def same(old: object, new: object) -> bool:
    """Plain values by equality; records and arrays, which are never changed, by identity."""
    if old is new:
        return True
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(same, old, new))
    return isinstance(old, int | float | str | frozenset) and old == new


class Store(QObject):
    failed = Signal(str)
    """A message for the error bar."""
    informed = Signal(str)
    """A message for the status line."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.jobs = Jobs(self)
        self.state = State()
        self.undo_steps: list[Step] = []
        self.redo_steps: list[Step] = []
        self._watchers: list[_Watcher] = []
        self._revisions = count(1)

    def watch(
        self,
        callback: Callable[[State], None],
        *fields: str,
        when: Callable[[State], bool] | None = None,
    ) -> None:
        """Call back at the next update, and at each one that changes any of these fields."""
        self._watchers.append(_Watcher(callback, fields, when))

    def update(self, **changes: Any) -> None:
        """Change the state without a step in the history."""
        self.state = replace(self.state, **changes)
        for watcher in self._watchers:
            state = self.state  # a callback may have updated it again
            if watcher.when is not None and not watcher.when(state):
                watcher.seen = None
                continue
            values = [attrgetter(name)(state) for name in watcher.fields]
            if watcher.seen is None or not all(map(same, watcher.seen, values)):
                watcher.seen = values
                watcher.callback(state)

    def inform(self, message: str) -> None:
        self.informed.emit(message)

    def record(self, text: str, *, merge: bool = False, **changes: Any) -> None:
        """Change the state as one step that can be undone."""
        steps = self.undo_steps
        if not (merge and steps and steps[-1].text == text and not self.redo_steps):
            steps.append(Step(text, self.state.work()))
            del steps[:-UNDO_STEPS]
            if len(steps) > STEPS_WITH_FEATURES:
                old = steps[-STEPS_WITH_FEATURES - 1]
                steps[-STEPS_WITH_FEATURES - 1] = Step(old.text, without_features(old.work))
        self.redo_steps.clear()
        self.update(revision=next(self._revisions), **changes)

    def travel(self, source: list[Step], destination: list[Step]) -> Work:
        """Take the last step off one stack, and put the present on the other."""
        step = source.pop()
        destination.append(Step(step.text, self.state.work()))
        return step.work
