"""The left column: what to find, and how."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import permutations
from typing import Any

from PySide6.QtWidgets import QMenu, QPushButton

from gmmstudio.image.features.scale import names_of
from gmmstudio.image.io.axes import UNNAMED, stored_axes
from gmmstudio.image.io.writing import TIFF_SUFFIXES
from gmmstudio.image.options import METHOD_TITLES
from gmmstudio.image.recipe import RegionTree
from gmmstudio.state.controller import Controller
from gmmstudio.state.image import options_in, painting, set_method, set_region_count
from gmmstudio.state.image.objects import set_axes
from gmmstudio.state.snapshot import State
from gmmstudio.state.store import Condition
from gmmstudio.ui.panels.download_card import LearnedOffer
from gmmstudio.ui.widgets.boxes import holding, row
from gmmstudio.ui.widgets.controls import plain_label, sized
from gmmstudio.ui.widgets.forms import SettingsForm, Slider
from gmmstudio.ui.workspace import Workspace

PLANES = {"Z": "slices", "T": "frames", "C": "channels", "P": "pictures"}
SLIDER_REGIONS = 40
"""The slider's end, unless the model already has more."""


class Choices:
    def __init__(self, workspace: Workspace) -> None:
        form, controller = workspace.options, workspace.controller
        choose = partial(set_method, controller)
        self.channels, colors = ChannelChoice(workspace), ChannelChoice(workspace)
        tip = "The channels that the model uses. All are still shown and measured."
        form.add("Channels", self.channels, tip, when=_has_channels)
        workspace.advanced.add("Channels", colors, tip, when=lambda s: s.source.header.is_rgb)
        self.method = form.setting(
            "by", titles=_method_titles, in_force=lambda s: options_in(s).by, change=choose
        )
        self.reach = form.setting("reach", in_force=lambda s: options_in(s).reach, when=painting)
        tip = "How many regions. Moving it needs no new fit."
        self.count = Slider("Number of regions", tip, partial(set_region_count, controller))
        self._count_label = plain_label()
        self._count_label.setMinimumWidth(18)
        form.add("Regions", holding(row(self.count, self._count_label)), tip, when=_has_tree)
        form.setting("texture_scale", when=lambda s: options_in(s).by == "texture")
        form.setting("smoothing", when=lambda s: not painting(s) or _is_everywhere(s))
        self.axes = axes_setting(workspace.reading_form, controller, _has_axes)
        workspace.advanced.setting("texture_scale", when=_is_everywhere)
        workspace.advanced.setting("fixed_scale", when=_corrects_exposure)
        workspace.advanced.setting("from_threshold", when=_is_everywhere)
        workspace.watch(self._show_count, "model", "fitting")

    def _show_count(self, state: State) -> None:
        self.count.setEnabled(not state.fitting)
        if state.model is not None and _has_tree(state):
            count, pieces = len(state.model.classes), state.model.mixture.k
            self.count.show_value(count, 1, min(pieces, max(count, SLIDER_REGIONS)))
            self._count_label.setText(str(count))


class TickMenu(QPushButton):
    """A menu of names to tick. `choose` takes those that are ticked."""

    def __init__(self, choose: Callable[[tuple[str, ...]], object]) -> None:
        super().__init__()
        self._menu = QMenu(self)
        self._names: tuple[str, ...] = ()
        self.setMenu(self._menu)
        sized(self, "Ignored", "Fixed")
        self._menu.triggered.connect(lambda: choose(self._ticked()))

    def show_ticks(self, names: tuple[str, ...], ticked: Collection[str], text: str) -> None:
        if names != self._names:
            self._names = names
            self._menu.clear()
            for name in names:
                self._menu.addAction(name.replace("&", "&&")).setCheckable(True)
        for name, tick in zip(names, self._menu.actions(), strict=True):
            tick.setChecked(name in ticked)
        self.setText(text.replace("&", "&&"))

    def _ticked(self) -> tuple[str, ...]:
        ticks = zip(self._names, self._menu.actions(), strict=True)
        return tuple(name for name, tick in ticks if tick.isChecked())


class ChannelChoice(TickMenu):
    """The file's channels. With none ticked, all are used."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(partial(workspace.controller.set_setting, "channels"))
        workspace.watch(self._show, "source", "settings")

    def _show(self, state: State) -> None:
        names, chosen = names_of(state.source), {name.casefold() for name in state.options.channels}
        if len({name.casefold() for name in names}) < len(names):
            names = tuple(str(number + 1) for number in range(len(names)))
        ticked = [name for n, name in enumerate(names, 1) if {name.casefold(), str(n)} & chosen]
        self.show_ticks(names, ticked, ", ".join(state.options.channels) or "All")


def learned_offer(workspace: Workspace) -> LearnedOffer:
    """Not unasked over the automatic Background and Objects, which they would replace."""

    def gain(state: State) -> str:
        options = options_in(state)
        if state.source.header.is_rgb and options.by != "color" and options.reach == "near":
            return "Learned features find whole objects in photos, with fewer clicks."
        return "Learned features tell classes apart by their shape and their surroundings."

    return LearnedOffer(
        workspace, gain, lambda s: s.options.by != "color", lambda s: options_in(s).by != "color"
    )


def axes_setting(form: SettingsForm, controller: Controller, when: Condition | None = None) -> Any:
    change = partial(set_axes, controller)
    return form.setting("axes", titles=_axes_titles, when=when, change=change)


def _axes_titles(state: State) -> dict[str | None, str]:
    """Every way to read the open file's planes."""
    stored = stored_axes(state.source.stored_header)
    is_unnamed = any(letter in UNNAMED for letter, _ in stored)
    titles: dict[str | None, str] = {None: "Not known"} if is_unnamed else {}
    for letters in permutations(PLANES, len(stored)):
        parts = (f"{size} {PLANES[a]}" for a, (_, size) in zip(letters, stored, strict=True))
        titles["".join(letters) + "YX"] = ", ".join(parts)
    return titles


def _method_titles(state: State) -> dict[str, str]:
    is_colored = state.model.recipe.scale.lab if state.model else state.source.header.is_rgb
    return METHOD_TITLES if is_colored else METHOD_TITLES | {"color": "Intensities"}


def _has_axes(state: State) -> bool:
    """A TIFF of three planes passes for a color picture."""
    header = state.source.stored_header
    is_tiff = state.source.path.suffix.lower() in TIFF_SUFFIXES
    return bool(header.pages > 1 or (header.channels > 1 and is_tiff))


def _has_channels(state: State) -> bool:
    return bool(state.source.header.channels > 1 and not state.source.header.is_rgb)


def _has_tree(state: State) -> bool:
    return state.model is not None and isinstance(state.model.labeler, RegionTree)


def _corrects_exposure(state: State) -> bool:
    is_matched = state.model is not None and state.model.labeler.exposure is not None
    return _is_everywhere(state) or is_matched or state.options.fixed_scale


def _is_everywhere(state: State) -> bool:
    return painting(state) and options_in(state).reach == "everywhere"
