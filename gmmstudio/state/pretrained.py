"""The choice of learned features for one kind: when to offer them, and getting their weights."""

import os
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import NamedTuple, Protocol

from gmmstudio.encoders import download
from gmmstudio.encoders.weights import FOLDER_VARIABLE, MissingWeights, Weights, for_kind
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Notifier, Purpose
from gmmstudio.state.snapshot import Phase, State
from gmmstudio.state.store import Condition
from gmmstudio.support.errors import InputError
from gmmstudio.support.task import Task

FOLDERS = "weights/folders"


class Memory(Protocol):
    """What lasts from one launch to the next."""

    def value(self, key: str, /) -> object: ...

    def setValue(self, key: str, value: object, /) -> None: ...


def set_up(memory: Memory) -> None:
    """Let nothing be downloaded unasked, and search the folders that the user has named."""
    download.asks_first.set()
    os.environ[FOLDER_VARIABLE] = _joined(memory.value(FOLDERS), os.environ.get(FOLDER_VARIABLE))


def _joined(*lists: object) -> str:
    folders = (folder for each in lists for folder in str(each or "").split(os.pathsep))
    return os.pathsep.join(dict.fromkeys(filter(None, folders)))


def _is_sound(weights: Weights, path: Path | None) -> bool:
    return path is not None and weights.is_sound(path)


class Request(NamedTuple):
    """For weights that something other than learned features needs."""

    weights: Weights
    gain: str
    then: Callable[[], None]


class LearnedChoice:
    """It belongs to the open work. `helps` tells the work for which they are offered unasked."""

    def __init__(self, controller: Controller, kind: str, memory: Memory, helps: Condition) -> None:
        self.changed = Notifier[[]]()
        self.request: Request | None = None
        self.fetch = Purpose(outlives_work=True)
        self._controller, self._kind, self._memory = controller, kind, memory
        self._helps, self._answered = helps, f"features/{kind}"
        self._is_asked = False
        self.has_failed = False
        """Work has failed for want of sound weights, whatever file may lie in their place."""
        controller.jobs.failed.connect(self._notice)
        controller.watch(self._begin, "identity", when=lambda state: state.is_open(kind))

    @property
    def weights(self) -> tuple[Weights, ...]:
        """Those on offer."""
        return (self.request.weights,) if self.request else for_kind(self._kind)

    @property
    def are_here(self) -> bool:
        return all(each.path() for each in self.weights)

    @property
    def is_on_offer(self) -> bool:
        """Unasked, it is offered from the user's first change until their first answer."""
        state = self._controller.state
        if not state.is_open(self._kind):
            return False
        if self._is_asked or self._controller.jobs.job(self.fetch):
            return True
        is_new = not self._memory.value(self._answered) and state.options.features == "classic"
        return bool(is_new and self._helps(state) and state.revision)

    def choose(self, features: str) -> None:
        """Weights that are missing are offered, never fetched."""
        self.request = None
        self._is_asked = features == "learned" and not self.are_here
        if not self._is_asked:
            self._memory.setValue(self._answered, True)
            self._controller.set_setting("features", features)
        self.changed.emit()

    def ask(self, request: Request) -> None:
        """Go on at once if the weights are here, and else once the user has got them."""
        if request.weights.path():
            request.then()
        else:
            self._is_asked, self.request = True, request
            self.changed.emit()

    def decline(self) -> None:
        if not self.request:
            self._memory.setValue(self._answered, True)
        self._is_asked, self.request = False, None
        self.changed.emit()

    def accept(self) -> None:
        wanted = self.weights

        def work(task: Task) -> None:
            for weights, part in task.each(wanted):
                if not _is_sound(weights, weights.path()):
                    download.download(weights, part)

        self._get(work)

    def use_folder(self, folder: Path) -> None:
        wanted = self.weights

        def check(task: Task) -> None:
            for weights in wanted:
                if not _is_sound(weights, weights.found_in(folder) or weights.path()):
                    raise InputError(
                        f"does not hold the weights of {weights.title}, whole. Put "
                        f"{weights.address} into a subfolder of it named {weights.name}.",
                        folder,
                    )

        self._get(check, str(folder))

    def _get(self, work: Callable[[Task], None], folder: str = "") -> None:
        """The work goes on meanwhile, and is changed only once the weights are here."""
        controller, identity = self._controller, self._controller.state.identity

        def done(_: None) -> None:
            self._memory.setValue(FOLDERS, _joined(folder, self._memory.value(FOLDERS)))
            set_up(self._memory)
            state, request, has_failed = controller.state, self.request, self.has_failed
            self._is_asked, self.has_failed, self.request = False, False, None
            if not (request or has_failed):
                self._memory.setValue(self._answered, True)
            if request:
                request.then()
            elif state.is_open(self._kind) and (has_failed or state.options.features == "learned"):
                # As if just opened: whatever failed for want of the weights is tried again.
                phase = Phase.behind(state.inputs) if state.outdated else state.phase
                controller.update(identity=object(), model=copy(state.model), phase=phase)
            elif state.identity is identity:
                controller.set_setting("features", "learned")
            self.changed.emit()

        self._is_asked = True
        controller.jobs.run(self.fetch, work, done)

    def _begin(self, state: State) -> None:
        self._is_asked, self.request = False, None

    def _notice(self, error: Exception) -> None:
        if isinstance(error, MissingWeights):
            self.request = None
            self._is_asked = self.has_failed = self._controller.state.is_open(self._kind)
            self.changed.emit()
