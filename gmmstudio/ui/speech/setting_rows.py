"""The rows of the speech settings, which depend on the label files beside the recordings."""

from functools import partial
from pathlib import PurePath

from PySide6.QtWidgets import QLineEdit

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.labels.phones import tier_names
from gmmstudio.speech.options import SpeechOptions
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.state.speech import set_align, set_tier
from gmmstudio.support.declarations import settings_of, with_fields
from gmmstudio.support.errors import InputError
from gmmstudio.ui.files import dialogs
from gmmstudio.ui.workspace import Workspace

TIERS = Purpose()
ADVANCED = ("normalize", "window_ms", "hop_ms", "mel_bands", "cepstra", "deltas")
CHOOSE_FILE = ""  # the entry of the dictionary's box that asks for one


class SettingRows:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._controller = workspace, workspace.controller
        self._tiers: list[str] = []
        self._sources: list[Recording] = []
        form, advanced = workspace.options, workspace.advanced

        def tiers(_: State) -> dict[str, str]:
            return {name: name for name in self._tiers}

        form.setting(
            "align",
            when=lambda state: not state.options.teach,
            change=partial(set_align, self._controller),
        )
        self.dictionary = form.setting(
            "dictionary",
            when=lambda state: state.options.align,
            titles=_dictionaries,
            change=self._set_dictionary,
        )
        form.setting(
            "transcript_tier", when=lambda s: s.options.align and len(self._tiers) > 1, titles=tiers
        )
        form.setting("teach", when=self._can_teach)
        form.setting(
            "tier",
            when=lambda state: len(self._tiers) > 1 or state.options.tier is not None,
            titles=tiers,
            change=partial(set_tier, self._controller),
        )
        advanced.setting("formant_ceiling")
        self.pitch_range, shown = (
            QLineEdit(placeholderText="Auto, or 75-600"),
            settings_of(SpeechOptions)["pitch_range"].shown,
        )
        advanced.add(shown.title, self.pitch_range, shown.help)
        self.pitch_range.editingFinished.connect(self._set_pitch_range)
        advanced.setting("sequence", when=lambda state: not state.options.align)
        for name in ADVANCED:
            advanced.setting(name)
        reading = workspace.reading_form
        reading.setting("speaker", in_force=_speaker)
        reading.setting("channel", when=_has_channels)
        workspace.watch(
            lambda state: self.pitch_range.setText(state.options.pitch_range), "settings"
        )
        workspace.watch(self._find_tiers, "inputs")

    def forget(self) -> None:
        self._sources = []

    def _can_teach(self, state: State) -> bool:
        has_corrections = any(item.marks and item.marks.corrections for item in state.inputs)
        return not state.options.align and bool(
            self._tiers or has_corrections or state.options.teach
        )

    def _set_dictionary(self, name: str, path: str | None) -> None:
        if path == CHOOSE_FILE:
            chosen = dialogs.ask_open_paths(self._workspace, "Choose a dictionary", "All files (*)")
            path = str(chosen[0]) if chosen else self._controller.state.options.dictionary
        self._controller.set_setting(name, path)

    def _set_pitch_range(self) -> None:
        state, text = self._controller.state, "".join(self.pitch_range.text().split()) or None
        if not state.is_open("speech"):
            return
        try:
            with_fields(state.options, {"pitch_range": text}).check()
        except InputError:
            self.pitch_range.setText(state.options.pitch_range)
            self._controller.inform("Give the lowest and the highest pitch in Hz, as in 75-600.")
        else:
            self._controller.set_setting("pitch_range", text)

    def _find_tiers(self, state: State) -> None:
        def show(names: list[str]) -> None:
            self._tiers = names
            self._workspace.options.refresh()

        if self._sources != (sources := [item.source for item in state.inputs]):
            self._sources = sources
            self._workspace.jobs.run(TIERS, partial(tier_names, sources), show)


def speakers_are_folders(state: State) -> bool:
    paths = [item.source.path for item in state.inputs]
    return bool(state.options.speakers_of(paths) != paths)


def _speaker(state: State) -> str:
    return state.options.speaker or ("folder" if speakers_are_folders(state) else "file")


def _dictionaries(state: State) -> dict[str, str]:
    path = state.options.dictionary
    return ({path: PurePath(path).name} if path else {}) | {CHOOSE_FILE: "Choose a file…"}


def _has_channels(state: State) -> bool:
    return state.options.channel != "mix" or any(i.source.channels > 1 for i in state.inputs)
