"""The black and the white point of the display. They never reach a fit or a measurement."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFormLayout, QMenu, QWidgetAction

from gmmstudio.image.results.display import Levels, stretching_levels
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.ui.widgets.boxes import row
from gmmstudio.ui.widgets.controls import action, button
from gmmstudio.ui.widgets.forms import Slider
from gmmstudio.ui.workspace import Panel

STRETCH = Purpose()
STEPS = 1000
"""Between the usual black and the usual white. The sliders reach past both."""
LOWEST, HIGHEST = -STEPS // 4, 2 * STEPS


class ContrastControl(Panel):
    changed = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.levels: Levels = {}
        self._channels, self._page = range(1), 0
        self.black = Slider("Black", "Values below this are shown as black", self._move)
        self.white = Slider("White", "Values above this are shown as white", self._move)
        self.auto = button("Auto", "Stretch this page's values over all the grays", self._stretch)
        self.reset = button("Reset", "Go back to the usual contrast", lambda: self._set({}))
        form = QFormLayout(self)
        for slider in (self.black, self.white):
            slider.setMinimumWidth(220)
            slider.setSingleStep(STEPS // 100)
            slider.setPageStep(STEPS // 10)
            form.addRow(slider.accessibleName(), slider)
        form.addRow(row(None, self.auto, self.reset))

    def make_action(self, parent: Panel) -> QAction:
        """An action whose menu holds these controls."""
        tip = "The contrast of the picture or the channel on show; it changes no result"
        opener, menu = action(parent, "Contrast", tip, icon="contrast"), QMenu(parent)
        holder = QWidgetAction(menu)
        holder.setDefaultWidget(self)
        menu.addAction(holder)
        opener.setMenu(menu)
        return opener

    def follow(self, channel: int | None, page: int) -> None:
        """Set one channel from now on, or all."""
        count, self._page = self.state.source.header.channels, page
        self._channels = range(count) if channel is None else range(channel, channel + 1)
        self.refresh()

    def refresh(self, _: object = None) -> None:
        levels = self.levels.get(self._channels[0], (0, 1))
        for slider, level in zip((self.black, self.white), levels, strict=True):
            slider.show_value(round(level * STEPS), LOWEST, HIGHEST)

    def _move(self, _: int) -> None:
        low = self.black.value()
        high = max(low + 1, self.white.value())
        self._set(dict.fromkeys(self._channels, (low / STEPS, high / STEPS)))

    def _stretch(self) -> None:
        source, page = self.state.source, self._page
        self.jobs.run(STRETCH, lambda _: stretching_levels(source, page), self._set)

    def _set(self, levels: Levels) -> None:
        others = {c: old for c, old in self.levels.items() if c not in self._channels}
        self.levels = others | {c: new for c, new in levels.items() if c in self._channels}
        self.refresh()
        self.changed.emit()
