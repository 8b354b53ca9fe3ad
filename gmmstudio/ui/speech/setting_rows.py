"""The rows of the speech settings, which depend on the label files beside the recordings."""

from functools import partial
from pathlib import PurePath
from typing import Any

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.phones import tier_names
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.state.speech import set_measuring, set_pitch_range, set_source_of_classes, set_tier
from gmmstudio.ui.files import dialogs
from gmmstudio.ui.widgets.forms import SettingsForm
from gmmstudio.ui.workspace import Workspace

TIERS = Purpose()
ADVANCED = ("normalize", "window_ms", "hop_ms", "mel_bands", "cepstra", "deltas")
CHOOSE_FILE = ""  # the entry of the dictionary's box that asks for one


class SettingRows:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, controller = workspace, workspace.controller
        self.tiers: list[str] = []
        """The names of the reference tiers beside the open recordings."""
        self._sources: list[Recording] = []
        form, advanced = workspace.options, workspace.advanced

        def tiers(_: State) -> dict[str, str]:
            return {name: name for name in self.tiers}

        # These two are always there, so that neither moves from under the pointer.
        set_source = partial(set_source_of_classes, controller)
        form.setting("align", change=set_source)
        self._teach = form.setting("teach", change=set_source)
        self.dictionary = form.setting(
            "dictionary",
            when=lambda state: state.options.align,
            titles=_dictionaries,
            change=self._set_dictionary,
        )
        form.setting(
            "transcript_tier", when=lambda s: s.options.align and len(self.tiers) > 1, titles=tiers
        )
        form.setting(
            "tier",
            when=lambda state: len(self.tiers) > 1 or state.options.tier is not None,
            titles=tiers,
            change=partial(set_tier, controller),
        )
        advanced.setting("formant_ceiling", change=partial(set_measuring, controller))
        self.pitch_range = advanced.setting(
            "pitch_range", change=partial(set_pitch_range, controller)
        )
        self.pitch_range.setPlaceholderText("Auto, or 75-600")
        advanced.setting("sequence", when=lambda state: not state.options.align)
        for name in ADVANCED:
            advanced.setting(name)
        reading = workspace.reading_form
        speaker_setting(reading)
        reading.setting("channel", when=_has_channels)
        workspace.watch(self._offer_teaching, "inputs", "settings")
        workspace.watch(self._find_tiers, "inputs")

    def forget(self) -> None:
        self._workspace.jobs.cancel(TIERS)
        self._sources = []

    def _offer_teaching(self, state: State) -> None:
        has_corrections = any(item.marks and item.marks.corrections for item in state.inputs)
        self._teach.setEnabled(bool(self.tiers or has_corrections or state.options.teach))

    def _set_dictionary(self, name: str, path: str | None) -> None:
        if path == CHOOSE_FILE:
            chosen = dialogs.ask_open_paths(self._workspace, "Choose a dictionary", "All files (*)")
            path = str(chosen[0]) if chosen else self._workspace.state.options.dictionary
        self._workspace.controller.set_setting(name, path)

    def _find_tiers(self, state: State) -> None:
        def show(names: list[str]) -> None:
            self.tiers = names
            self._workspace.options.refresh()
            self._offer_teaching(self._workspace.state)
            self._workspace.offers_changed.emit()

        if self._sources != (sources := [item.source for item in state.inputs]):
            self._sources = sources
            self._workspace.jobs.run(TIERS, partial(tier_names, sources), show)


def speakers_are_folders(state: State) -> bool:
    paths = [item.source.path for item in state.inputs]
    return bool(state.options.speakers_of(paths) != paths)


def speaker_setting(form: SettingsForm) -> Any:
    def in_force(state: State) -> str:
        return state.options.speaker or ("folder" if speakers_are_folders(state) else "file")

    return form.setting("speaker", in_force=in_force, when=lambda state: state.inputs[1:])


def _dictionaries(state: State) -> dict[str, str]:
    path = state.options.dictionary
    return ({path: PurePath(path).name} if path else {}) | {CHOOSE_FILE: "Choose a file…"}


def _has_channels(state: State) -> bool:
    return state.options.channel != "mix" or any(i.source.channels > 1 for i in state.inputs)
