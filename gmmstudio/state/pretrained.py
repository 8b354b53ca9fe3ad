"""The choice of learned features for one kind: when to offer them, and getting their weights."""

import os
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Protocol

from gmmstudio.encoders import download
from gmmstudio.encoders.weights import FOLDER_VARIABLE, MissingWeights, for_kind
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Notifier, Purpose
from gmmstudio.state.snapshot import Phase, State, with_values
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


class LearnedChoice:
    """`suits` tells the work that learned features are for."""

    def __init__(self, controller: Controller, kind: str, memory: Memory, suits: Condition) -> None:
        self.changed = Notifier[[]]()
        self.weights = for_kind(kind)
        self.fetch = Purpose(outlives_work=True)
        self._controller, self._kind, self._memory = controller, kind, memory
        self._suits, self._key = suits, f"features/{kind}"
        self._is_asked = False
        self.has_failed = False
        """Work has failed for want of sound weights, whatever file may lie in their place."""
        controller.jobs.failed.connect(self._notice)
        controller.watch(self._begin, "identity", when=lambda state: state.is_open(kind))

    @property
    def is_on_offer(self) -> bool:
        """Unasked, it is offered from the user's first change until their first answer."""
        state = self._controller.state
        if not state.is_open(self._kind):
            return False
        if self._is_asked or self._controller.jobs.job(self.fetch):
            return True
        is_new = self._memory.value(self._key) is None and state.options.features == "classic"
        return bool(is_new and self._suits(state) and state.revision)

    def choose(self, features: str) -> None:
        """Weights that are missing are offered, never fetched."""
        self._is_asked = features == "learned" and self.weights.path() is None
        if not self._is_asked:
            self._memory.setValue(self._key, features)
            self._controller.set_setting("features", features)
        self.changed.emit()

    def decline(self) -> None:
        self._is_asked = False
        self._memory.setValue(self._key, "classic")
        self.changed.emit()

    def accept(self) -> None:
        def work(task: Task) -> None:
            if not self._is_sound(self.weights.path()):
                download.download(self.weights, task)

        self._get(work)

    def use_folder(self, folder: Path) -> None:
        def check(task: Task) -> None:
            if not self._is_sound(self.weights.found_in(folder)):
                cause = f"does not hold the weights of {self.weights.title}, whole"
                raise InputError(f"{cause}. Put {self.weights.address} into it.", folder)

        self._get(check, str(folder))

    def _is_sound(self, path: Path | None) -> bool:
        return path is not None and self.weights.is_sound(path)

    def _get(self, work: Callable[[Task], None], folder: str = "") -> None:
        """The work goes on meanwhile, and is changed only once the weights are here."""
        controller, identity = self._controller, self._controller.state.identity

        def done(_: None) -> None:
            self._memory.setValue(FOLDERS, _joined(folder, self._memory.value(FOLDERS)))
            set_up(self._memory)
            self._is_asked = self.has_failed = False
            state = controller.state
            self._memory.setValue(self._key, "learned")
            if state.is_open(self._kind) and state.options.features == "learned":
                # As if just opened: whatever failed for want of the weights is tried again.
                phase = Phase.behind(state.inputs) if state.outdated else state.phase
                controller.update(identity=object(), model=copy(state.model), phase=phase)
            elif state.identity is identity:
                controller.set_setting("features", "learned")
            self.changed.emit()

        self._is_asked = True
        controller.jobs.run(self.fetch, work, done)

    def _begin(self, state: State) -> None:
        """New work starts as the user last chose. Its data is on show while it is encoded."""
        self._is_asked = False
        is_new = state.model is None and not state.is_loaded and state.options.features == "classic"
        is_wanted = is_new and self._memory.value(self._key) == "learned" and self._suits(state)
        if is_wanted and self.weights.path():
            settings = with_values(state.settings, features="learned")
            self._controller.update(identity=object(), settings=settings)

    def _notice(self, error: Exception) -> None:
        if isinstance(error, MissingWeights):
            self._is_asked = self.has_failed = self._controller.state.is_open(self._kind)
            self.changed.emit()
