"""The speech workspace: keeps the timeline in step with the state, and offers its actions."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from msgspec.structs import replace
from PySide6.QtWidgets import QMenu

from gmmstudio.speech.audio.recording import Recording
from gmmstudio.speech.audio.sound import Example, Sound, load_sound
from gmmstudio.speech.marks import Marks, Stretch
from gmmstudio.speech.options import RATE, Channel
from gmmstudio.speech.units.assignment import LabelledSpeech
from gmmstudio.speech.units.discovery import fits_sequences
from gmmstudio.speech.units.interval_plots import feature_points, formant_points
from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.speech.units.labelling import static_by_frame
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.charts import label
from gmmstudio.ui.panels.download_card import LearnedOffer
from gmmstudio.ui.speech.editing import Editor
from gmmstudio.ui.speech.interval_lists import OccurrenceList, WordReview
from gmmstudio.ui.speech.interval_panel import IntervalPanel
from gmmstudio.ui.speech.inventory_cache import InventoryCache
from gmmstudio.ui.speech.lane_painting import UnitLooks
from gmmstudio.ui.speech.overlays import Overlays
from gmmstudio.ui.speech.phones import PhonesPanel
from gmmstudio.ui.speech.player import Player
from gmmstudio.ui.speech.setting_rows import SettingRows, speakers_are_folders
from gmmstudio.ui.speech.timeline import Timeline, clock
from gmmstudio.ui.speech.transport import READABLE_SECONDS, Transport
from gmmstudio.ui.speech.unit_details import EXAMPLES, UnitDetails
from gmmstudio.ui.widgets.boxes import column
from gmmstudio.ui.widgets.controls import action, add_choices, tool_button
from gmmstudio.ui.workspace import Readout, Workspace

SOUND, CEPSTRA = Purpose(), Purpose()
PICTURE_CHOICES: dict[str, dict[int | None, str]] = {
    "top_frequency": {hertz: f"Up to {hertz // 1000} kHz" for hertz in (2000, 4000, 5000, 8000)},
    "range_db": {
        None: "Contrast to suit the noise",
        35: "Highest contrast (35 dB)",
        45: "High contrast (45 dB)",
        55: "Usual contrast (55 dB)",
        70: "Low contrast (70 dB)",
        90: "Lowest contrast (90 dB)",
    },
}


class SpeechWorkspace(Workspace):
    kind_name = "speech"
    feature_space_title = "Frames"

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.timeline = Timeline()
        self.player = Player(self)
        self.transport = Transport(self.timeline, self.player)
        self.cache = cache = InventoryCache(self)
        self.class_details = self.details = UnitDetails(cache, self.player)
        self.vowels = IntervalPanel(cache, "Vowel chart", formant_points, "vowel")
        self.space = IntervalPanel(cache, "Intervals", feature_points, "interval")
        self.occurrences, self.phones = OccurrenceList(cache), PhonesPanel(cache)
        self.words = WordReview(cache)
        self.editor = Editor(self, self.timeline, self.player)
        self._shown: LabelledSpeech | None = None
        self._awaited: Example | None = None
        """Where to go, once its recording has been read."""
        self._visited: set[Example] = set()
        self._by_folder: tuple[State | None, bool] = None, False
        self._loaded: tuple[Recording, Channel, int, int] | None = None
        self._cepstra_of: object = None
        self._track, self._track_count = 0, 1
        self.setLayout(column(self.timeline, self.transport.scroll_bar, spacing=0))
        self.rows, self.overlays = SettingRows(self), Overlays(self, self.timeline)
        self.learned = LearnedOffer(self, _learned_gain, lambda _: True, lambda _: True)
        self._add_actions()
        self.panels = {"Vowels": self.vowels, "Words": self.words, "Intervals": self.space}
        self.panels |= {"Occurrences": self.occurrences, "Phones": self.phones}

        self.timeline.hovered.connect(self._read_out)
        self.timeline.selection_changed.connect(lambda: self._show_stretch(self.state))
        self.transport.unit_chosen.connect(self.details.select_silently)
        self.player.changed.connect(self.details.refresh)
        self.watch(self.details.play_new_selection, "selected")
        self.watch(self._show_recording, "source", "settings", "model", "shown")
        for panel in (self.vowels, self.space, self.occurrences, self.words):
            panel.chosen.connect(self.go_to)
        self.watch(self._show_overlays, "settings")
        self.watch(self._show_units, "input", "shown", "selected", "invisible", "anomaly_threshold")
        self.watch(self._show_stretch, "input")

    def _add_actions(self) -> None:
        timeline, transport, details = self.timeline, self.transport, self.details
        made, tip = partial(action, self), "Show the model's cepstra in place of the spectrogram"
        keys = "Ctrl+Shift+M"
        self.show_cepstra = made("&MFCCs", tip, self._show_units, keys=keys, checkable=True)
        tip = "Find the classes in the selected stretch only"
        self.fit_stretch = made("Fit on se&lection", tip, lambda: self._fit_on(timeline.selection))
        tip = "Stop fitting on the dashed stretch only"
        self.fit_whole = made("Fit on &whole recording", tip, lambda: self._fit_on(None))
        tip = "Show the recording's next channel, or its next speaker"
        self.next_track = made("Next &channel or speaker", tip, self._show_next_track)
        tip = "Hear the interval of this file that the model is least sure of; again for the next"
        here = made("Least certain interval", tip, self._doubt_here, keys="U")
        tip, anywhere = "The same, in all files", partial(self.cache.with_inventory, self._doubt)
        doubts = [here, made("Least certain of all files", tip, anywhere, keys="Shift+U")]
        self.editor.menu.addSeparator()
        self.editor.menu.addActions(doubts)
        picture, tiers = self._picture_menu(), self.overlays.menu
        fitting = [self.fit_stretch, self.fit_whole]
        self.tools = [tool_button(transport.play, with_text=True), None, *transport.zooms, None]
        self.tools += [tool_button(picture.menuAction()), self.show_cepstra, self.next_track, None]
        self.tools += [tool_button(each.menuAction()) for each in (tiers, self.editor.menu)]
        self.tools += [None, *fitting]
        for panel in (self.vowels, self.space, self.phones, details):
            self.figures += panel.figures
        self.menus = {
            "File": [details.save],
            "Edit": [*self.editor.commands, None, transport.select_view],
            "View": [*transport.zooms, None, picture, tiers, self.show_cepstra, self.next_track],
            "Model": [*fitting, self.phones.name_units],
            "Listen": [
                *(transport.play, *transport.steps, *transport.cursor_steps, None),
                *(*doubts, *self.occurrences.steps, None, details.play, details.autoplay),
            ],
        }

    def _picture_menu(self) -> QMenu:
        menu = QMenu("Spectrogram", self)
        menu.addAction(self.overlays.show_contours)
        menu.addSeparator()
        for field, titles in PICTURE_CHOICES.items():
            show, now = partial(self._show_picture, field), getattr(self.timeline.content, field)
            add_choices(menu, titles, "How the spectrogram is drawn", show, now)
            menu.addSeparator()
        return menu

    def _show_picture(self, field: str, value: int | None) -> None:
        self.timeline.show_content(**{field: value})

    def caption(self, source: Recording) -> str:
        seconds, count = source.stated_seconds, source.channels
        length = [] if seconds is None else [clock(round(seconds, 1 if seconds < 60 else 0))]
        channels = [f"{count} channels"] if count > 1 else []
        if self._by_folder[0] is not self.state:  # asked once for each row of the list
            self._by_folder = self.state, speakers_are_folders(self.state)
        speaker = [source.path.absolute().parent.name] if self._by_folder[1] else []
        return ", ".join([*speaker, *length, f"{source.sample_rate / 1000:g} kHz", *channels])

    def uses_k(self, state: State) -> bool:
        return not (state.options.teach or state.options.align)

    def offers(self, title: str, state: State) -> bool:
        has_use: dict[str, bool] = {
            "Choose K": self.uses_k(state),
            "Words": state.options.align,
            "Phones": bool(self.rows.tiers),
        }
        return has_use.get(title, super().offers(title, state))

    @staticmethod
    def has_export(name: str, state: State) -> bool:
        return name != "words" or state.options.align

    def uses_setting(self, name: str, state: State) -> bool:
        if state.options.align:
            return name == "max_iterations"
        if state.options.teach:
            return name == "covariance"
        is_for_frames = name in ("parameter_tolerance", "accelerate")  # Baum-Welch has neither
        return not (is_for_frames and fits_sequences(state.settings))

    def go_to(self, example: Example, unit: int | None = None) -> None:
        """Show an interval of any open recording, and play it."""
        if example.recording not in (sources := [item.source for item in self.state.inputs]):
            return
        if unit is not None:
            self.details.select_silently(unit)
        self._awaited, self._track = example, example.track
        self.controller.set_current(sources.index(example.recording))
        self._show_recording(self.state)
        self._show_units()
        self._arrive()

    def _arrive(self) -> None:
        if self._awaited is not None and self.timeline.content.sound is not None:
            example, self._awaited = self._awaited, None
            if example.recording is self.state.source:
                self.transport.visit(example.start, example.end)

    def _doubt_here(self) -> None:
        if (units := self.timeline.content.units) is not None:
            found, here = units.track.intervals, (self.state.source, self._track)
            self._visit_next(
                (
                    Example(*here, found.edges[i], found.edges[i + 1], units.track.channel),
                    found.units[i],
                )
                for i in found.least_certain()
            )

    def _doubt(self, found: Inventory) -> None:
        """What a reference label has taught is in no doubt."""
        is_known = found.corrected | (self.state.is_painted & (found.phones != ""))
        rows = np.argsort(found.confidence, kind="stable")
        self._visit_next((found.example(i), found.units[i]) for i in rows[~is_known[rows]])

    def _visit_next(self, doubts: Iterable[tuple[Example, int]]) -> None:
        for example, unit in doubts:
            if example not in self._visited:
                self._visited.add(example)
                self.go_to(example, int(unit))
                return
        self._visited.clear()
        self.controller.inform("You have been to every interval that is not corrected.")

    def leave(self) -> None:
        self._clear()
        self.jobs.cancel(EXAMPLES)
        self._visited.clear()
        self._awaited, self._by_folder = None, (None, False)
        self.rows.forget()
        self.cache.forget()

    def _clear(self) -> None:
        self.player.stop()
        self.jobs.cancel(SOUND, CEPSTRA)
        self.overlays.clear()
        self.editor.abandon()
        self._loaded = self._cepstra_of = self._shown = None
        self.timeline.show_content(sound=None, units=None, words=None, cepstra=None)

    def _show_recording(self, state: State) -> None:
        self.player.set_up(self.jobs)
        recording: Recording = state.source
        channel, shown = state.options.channel, state.shown
        # Until the labels are there, the speakers of a transcript are not known.
        tracks = shown.assignment.tracks if shown else ()
        self._track_count = count = len(tracks) or recording.track_count(channel)
        if tracks or not state.options.align:
            self._track = self._track if self._track < count else 0
        track = self.editor.track = min(self._track, count - 1)
        index = min(tracks[track].channel if tracks else track, recording.track_count(channel) - 1)
        name = label(tracks[track].speaker) if tracks else ""
        self.next_track.setVisible(count > 1)
        self.next_track.setIconText(
            f"{name + ',' if name else 'Channel'} {track + 1} of {count}".replace("&", "&&")
        )
        rate = state.model.recipe.rate if state.model else RATE
        if self._loaded == (recording, channel, index, rate):
            return
        is_new = self._loaded is None or self._loaded[0] is not recording
        self._clear()
        self._loaded = (recording, channel, index, rate)
        if is_new:
            self.timeline.select(None)
            self.timeline.move_cursor(0)

        def show(sound: Sound) -> None:
            is_first = self.timeline.duration != sound.duration
            self.timeline.set_duration(sound.duration)
            if is_new or is_first:
                self.timeline.show_span(0, min(READABLE_SECONDS, self.timeline.duration))
            self.transport.place_scroll_bar()
            self.timeline.show_content(sound=sound)
            self._show_overlays(self.state)
            self._arrive()

        self.jobs.run(SOUND, lambda task: load_sound(recording, channel, index, task, rate), show)
        self._show_units(state)

    def _show_overlays(self, state: State) -> None:
        if self._loaded and self._loaded[0] is state.source:
            self.overlays.read_tiers(state)
            self.overlays.follow_sound(state, self.timeline.content.sound, self._loaded[2])

    def _show_next_track(self) -> None:
        self._track = (self._track + 1) % self._track_count
        self._show_recording(self.state)
        self._show_units()

    def _show_units(self, _: object = None) -> None:
        state, shown, number = self.state, self.state.shown, self._track
        last = self._shown
        is_sketch = state.is_preview and not state.passing_mixture
        if is_sketch and shown and last and last.model.recipe is shown.model.recipe:
            shown = last  # an edit must not make a long recording's intervals blink
        self._shown = None if state.fitting or state.passing_mixture else shown
        looks = wanted = None
        if shown is not None and number < len(tracks := shown.assignment.tracks):
            classes, threshold = shown.model.classes, state.anomaly_threshold
            track = tracks[number].corrected(_marks(state), classes)
            looks = UnitLooks(track, classes, state.selected, state.invisible, threshold)
            wanted = self.show_cepstra.isChecked() and (shown.source, shown.model.recipe, number)
        show = self.timeline.show_content
        show(units=looks)
        words = looks.track.word_tier("aligned words") if looks and looks.track.words else None
        if words != self.timeline.content.words:
            show(words=words)
        if wanted != self._cepstra_of:
            self._cepstra_of = wanted
            self.jobs.cancel(CEPSTRA)
            show(cepstra=None)
            if shown and wanted:
                work = partial(static_by_frame, shown, number)
                self.jobs.run(CEPSTRA, work, lambda cepstra: show(cepstra=cepstra))

    def _show_stretch(self, state: State) -> None:
        stretch = _marks(state).stretch
        self.timeline.show_fitted(None if stretch is None else (stretch.start, stretch.end))
        self.fit_stretch.setVisible(self.timeline.selection is not None and not state.options.align)
        self.fit_whole.setVisible(stretch is not None)

    def _fit_on(self, span: tuple[float, float] | None) -> None:
        self.timeline.select(None)
        marks = replace(_marks(self.state), stretch=Stretch(*span) if span else None)
        text = "Fit on selection" if span else "Fit on whole recording"
        self.controller.set_marks(text, {self.state.current: marks})

    def _read_out(self, time: float | None, hertz: float | None) -> None:
        units = self.timeline.content.units
        if time is None:
            self.readout.emit(None)
            return
        place = clock(round(time, 3)) + ("" if hertz is None else f", {hertz:.0f} Hz")
        if (contours := self.timeline.content.contours) and (text := contours.readout(time)):
            place = f"{text}\n{place}"
        self.readout.emit(Readout(place, units.track.shares_at(time) if units else {}))


def _learned_gain(state: State) -> str:
    if state.options.align:
        return "Learned features place the boundaries of words more exactly."
    return "Learned features bring the classes closer to phones, and learn more from labels."


def _marks(state: State) -> Marks:
    return (state.input and state.input.marks) or Marks()


WORKSPACE = SpeechWorkspace
