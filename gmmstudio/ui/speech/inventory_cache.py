"""The inventory of all open recordings, and the panels that show it."""

from collections.abc import Callable

from gmmstudio.speech.units.inventory import Inventory, take_inventory
from gmmstudio.state.jobs import Notifier, Purpose
from gmmstudio.state.labelling import labels_alike
from gmmstudio.state.snapshot import State, same
from gmmstudio.support.task import Task
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.workspace import Panel, Workspace
from gmmstudio.workflow.label import label_inputs

INVENTORY = Purpose("Going through the recordings")


class InventoryCache:
    """Labelling every recording takes time, so it waits until something asks for the inventory."""

    def __init__(self, workspace: Workspace) -> None:
        self.controller = workspace.controller
        self.changed = Notifier[[]]()
        """The inventory, or how it is to be shown."""
        self._inventory: Inventory | None = None
        self._begun: State | None = None
        """The state whose inventory is there, or on its way."""
        self._then: Callable[[Inventory], None] | None = None
        shown = ("selected", "shares", "invisible")
        workspace.watch(self._follow, "model", "inputs", "fitting", "settings", *shown)

    def latest(self) -> Inventory | None:
        """After an edit the last one stays until there is a new one, so that nothing blinks."""
        state = self.controller.state
        is_ready = state.is_open("speech") and not state.fitting
        if is_ready and not self._begun and (model := state.model):
            self._begun, inputs, options = state, state.inputs, state.options

            def work(task: Task) -> Inventory:
                # The window has already named the recordings that cannot be read.
                found = label_inputs(state.open_kind, model, inputs, options, task, lambda _: None)
                return take_inventory(found, options.tier or "")

            self.controller.jobs.run(INVENTORY, work, self._take)
        return self._inventory

    def with_inventory(self, then: Callable[[Inventory], None]) -> None:
        """With that of the present model, now or once it is there."""
        if (found := self.latest()) and not self.controller.jobs.job(INVENTORY):
            then(found)
        elif self._begun:
            self._then = then

    def forget(self) -> None:
        self.controller.jobs.cancel(INVENTORY)
        self._inventory = self._begun = self._then = None
        self.changed.emit()

    def _take(self, found: Inventory) -> None:
        self._inventory, waiting, self._then = found, self._then, None
        self.changed.emit()
        if waiting is not None:
            waiting(found)

    def _follow(self, state: State) -> None:
        if state.fitting or state.model is None:
            self.forget()
            return
        if (known := self._begun) and known.model:
            is_same = same(known.inputs, state.inputs) and known.options.tier == state.options.tier
            if not (is_same and labels_alike(known.model, state.model)):
                self.controller.jobs.cancel(INVENTORY)
                self._begun = None
        if self._then:
            self.latest()
        self.changed.emit()


class InventoryPanel(Panel):
    kind_name = "speech"

    def __init__(self, cache: InventoryCache) -> None:
        super().__init__(cache.controller)
        self.cache = cache
        cache.changed.connect(self.refresh)
        theme.on_change(self.refresh)
