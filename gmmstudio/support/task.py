"""The link between long work and whoever waits for it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from threading import Event
from typing import TypeVar

from gmmstudio.support.errors import Cancelled

Item = TypeVar("Item")


@dataclass(frozen=True)
class Task:
    """Progress and partial results go out; requests to stop or cancel come in.

    Callbacks run on the working thread, so they must return at once.
    """

    on_progress: Callable[[float, str], None] | None = None
    on_partial: Callable[[object], None] | None = None
    _span: tuple[float, float] = (0.0, 1.0)
    _stop: Event = field(default_factory=Event)
    _cancel: Event = field(default_factory=Event)

    def stop(self) -> None:
        """Ask fits and sweeps to end now and return what they have."""
        self._stop.set()

    def cancel(self) -> None:
        """Make the work raise `Cancelled` at its next check."""
        self._cancel.set()

    @property
    def stopping(self) -> bool:
        return self._stop.is_set()

    def check(self) -> None:
        if self._cancel.is_set():
            raise Cancelled

    def report(self, fraction: float, message: str) -> None:
        """Say how much of this task is done, from 0 to 1. Also a point of cancellation."""
        self.check()
        if self.on_progress is not None:
            self.on_progress(self._overall(fraction), message)

    def publish(self, partial: object) -> None:
        """Hand over an immutable partial result."""
        if self.on_partial is not None:
            self.on_partial(partial)

    def part(self, start: float, end: float) -> "Task":
        """The task for a step that takes this stretch of the whole."""
        return replace(self, _span=(self._overall(start), self._overall(end)))

    def divided(self, cut: float) -> tuple["Task", "Task"]:
        """The tasks for two steps, of which the first takes this share."""
        return self.part(0, cut), self.part(cut, 1)

    def each(self, items: Collection[Item]) -> Iterator[tuple[Item, "Task"]]:
        """Each item, with an equal part of this task."""
        for index, item in enumerate(items):
            yield item, self.part(index / len(items), (index + 1) / len(items))

    def tracked(self, items: Collection[Item], message: str) -> Iterator[Item]:
        """Each item, after a report of how many came before it."""
        for index, item in enumerate(items):
            self.report(index / len(items), message)
            yield item

    def quiet(self) -> "Task":
        """The task for inner work that can be stopped but has nothing to show."""
        return replace(self, on_progress=None, on_partial=None)

    def _overall(self, fraction: float) -> float:
        start, end = self._span
        return start + fraction * (end - start)


UNWATCHED = Task()
"""The default for callers that neither watch nor cancel."""
