"""The left column: what to find, and how."""

from functools import partial

from PySide6.QtWidgets import QMenu, QPushButton

from gmmstudio.image.features.scale import names_of
from gmmstudio.image.recipe import RegionTree
from gmmstudio.state.image import options_in, painting, set_method, set_region_count
from gmmstudio.state.snapshot import State
from gmmstudio.ui.widgets.boxes import holding, row
from gmmstudio.ui.widgets.controls import plain_label, sized
from gmmstudio.ui.widgets.forms import Slider
from gmmstudio.ui.workspace import Workspace

SLIDER_REGIONS = 40
"""The slider's end, unless the model already has more."""


class Choices:
    def __init__(self, workspace: Workspace) -> None:
        form, controller = workspace.options, workspace.controller
        choose = partial(set_method, controller)
        self.method = form.setting("by", in_force=lambda s: options_in(s).by, change=choose)
        self.reach = form.setting("reach", in_force=lambda s: options_in(s).reach, when=painting)
        tip = "How many regions. Moving it needs no new fit."
        self.count = Slider("Number of regions", tip, partial(set_region_count, controller))
        self._count_label = plain_label()
        self._count_label.setMinimumWidth(18)
        form.add("Regions", holding(row(self.count, self._count_label)), tip, when=_has_tree)
        form.setting("texture_scale", when=lambda s: options_in(s).by == "texture")
        form.setting("smoothing", when=lambda s: not painting(s) or _is_everywhere(s))
        self.channels, colors = ChannelChoice(workspace), ChannelChoice(workspace)
        tip = "The channels that the model uses. All are still shown and measured."
        form.add("Channels", self.channels, tip, when=_has_channels)
        workspace.advanced.add("Channels", colors, tip, when=lambda s: s.source.header.is_rgb)
        workspace.advanced.setting("texture_scale", when=_is_everywhere)
        workspace.advanced.setting("fixed_scale", when=_is_everywhere)
        workspace.watch(self._show_count, "model", "fitting")

    def _show_count(self, state: State) -> None:
        self.count.setEnabled(not state.fitting)
        if state.model is not None and _has_tree(state):
            count, pieces = len(state.model.classes), state.model.mixture.k
            self.count.show_value(count, 1, min(pieces, max(count, SLIDER_REGIONS)))
            self._count_label.setText(str(count))


class ChannelChoice(QPushButton):
    """A menu of the file's channels to tick. With none ticked, all are used."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._controller, self._menu = workspace.controller, QMenu(self)
        self._names: tuple[str, ...] = ()
        self.setMenu(self._menu)
        sized(self, "Ignored", "Fixed")
        self._menu.triggered.connect(self._choose)
        workspace.watch(self._show, "source", "settings")

    def _show(self, state: State) -> None:
        if (names := names_of(state.source)) != self._names:
            self._names = names
            self._menu.clear()
            for name in names:
                self._menu.addAction(name.replace("&", "&&")).setCheckable(True)
        chosen = {name.casefold() for name in state.options.channels}
        for number, (name, tick) in enumerate(zip(names, self._menu.actions(), strict=True), 1):
            tick.setChecked(bool({name.casefold(), str(number)} & chosen))
        self.setText(", ".join(state.options.channels).replace("&", "&&") or "All")

    def _choose(self) -> None:
        names, ticks = self._names, self._menu.actions()
        are_distinct = len({name.casefold() for name in names}) == len(names)
        chosen = tuple(
            names[index] if are_distinct else str(index + 1)
            for index, tick in enumerate(ticks)
            if tick.isChecked()
        )
        self._controller.set_setting("channels", chosen)


def _has_channels(state: State) -> bool:
    return bool(state.source.header.channels > 1 and not state.source.header.is_rgb)


def _has_tree(state: State) -> bool:
    return state.model is not None and isinstance(state.model.labeler, RegionTree)


def _is_everywhere(state: State) -> bool:
    return painting(state) and options_in(state).reach == "everywhere"
