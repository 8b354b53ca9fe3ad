"""Offer to join the classes whose components form one peak."""

from gmmstudio.mixture.peaks import peaks_of
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.words import counted
from gmmstudio.ui.widgets.boxes import row
from gmmstudio.ui.widgets.controls import text_button
from gmmstudio.ui.workspace import Panel

FIND_PEAKS = Purpose()


class PeaksButton(Panel):
    kind_name = "table"

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._peaks: list[tuple[int, ...]] = []
        tip = "Make one class of the components between which the density has no deep valley"
        self.join = self.action("Join peaks", tip, lambda: controller.merge_members(self._peaks))
        self._button = text_button(self.join)
        self.setLayout(row(self._button))
        self.watch(self._find, "editable_model")

    def _find(self, state: State) -> None:
        self.jobs.cancel(FIND_PEAKS)
        self._offer([])
        if (model := state.editable_model) and not state.is_painted:
            self.jobs.run(FIND_PEAKS, lambda _: peaks_of(model.mixture), self._offer)

    def _offer(self, peaks: list[tuple[int, ...]]) -> None:
        classes, self._peaks = self.state.classes, peaks
        is_apart = any(sum(bool({*peak} & {*c.members}) for c in classes) > 1 for peak in peaks)
        self.join.setIconText(f"Join peaks: {counted(len(peaks), 'class')}")
        self.join.setEnabled(is_apart)
        self._button.setVisible(is_apart)
