"""The selected unit: its mean spectrum, its durations, and its examples to hear."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from gmmstudio.model.model import Class
from gmmstudio.speech.audio.sound import Sound, join_examples, write_wav
from gmmstudio.speech.features.cepstra import mean_spectrum
from gmmstudio.speech.options import RATE
from gmmstudio.speech.recipe import SpeechModel
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.arrays import Floats
from gmmstudio.support.drawing import Drawing, Line, Scale, bars
from gmmstudio.support.task import Task
from gmmstudio.ui.files.exporting import chart_actions
from gmmstudio.ui.speech.inventory_cache import InventoryCache, InventoryPanel
from gmmstudio.ui.speech.player import Player
from gmmstudio.ui.widgets.boxes import column, row
from gmmstudio.ui.widgets.controls import action, plain_label, plain_tip, tool_button
from gmmstudio.ui.widgets.drawing_view import DrawingView
from gmmstudio.ui.widgets.lists import percent

EXAMPLES = Purpose("Finding the examples")
HINT = "Shares are of this file. Click a class to hear it. Double-click an interval to correct it."
PLOTS = {
    "spectrum": "The class's mean spectrum, on a mel scale. The dashed line is that of all speech.",
    "durations": "How long the class lasts, in all recordings.",
}
PLOT_HEIGHT = 58  # pixels
TEXT_LINES = 5  # the summary, and the buttons with their margins
DURATION_EDGES = np.arange(5, 316, 20)  # ms; longer intervals count in the last bin


class UnitDetails(InventoryPanel):
    def __init__(self, cache: InventoryCache, player: Player) -> None:
        super().__init__(cache)
        self._player, made = player, partial(action, self)
        self._heard: tuple[int, ...] = ()
        tip = "Hear the selected class's most typical examples, from all files"
        self.play = made("Play &examples", tip, self._play, icon="play", keys="Shift+Space")
        self._play_tip = self.play.toolTip()
        tip = "Save the selected class's most typical examples as a sound file"
        self.save = made("Save class's e&xamples (WAV)…", tip, self._save, icon="export")
        tip = "Play a class's examples as soon as it is selected in a list or a plot"
        self.autoplay = made("Play examples on &selecting", tip, checkable=True)
        self.autoplay.setChecked(True)
        self.summary, self._body = plain_label(role="muted", wrap=True), QWidget()
        self._plots: dict[str, DrawingView] = {}
        self.figures = [each for noun in PLOTS for each in self._exports(noun)]
        self.setLayout(column(self.summary, None, self._body, spacing=0))
        # Always, or selecting a class would shorten the list and scroll it under the pointer.
        self.setFixedHeight(PLOT_HEIGHT + TEXT_LINES * self.fontMetrics().height())

    def select_silently(self, number: int) -> None:
        """For a click on an interval, which plays that interval rather than the examples."""
        self.jobs.cancel(EXAMPLES)
        self._heard = (number,) if number else ()
        self.controller.select(self._heard)

    def play_new_selection(self, state: State) -> None:
        is_new = len(state.selected) == 1 and state.selected[0] not in self._heard
        self._heard = selected = state.selected
        if is_new and self.autoplay.isChecked() and not self._player.problem:
            self.cache.with_inventory(
                lambda _: self.play.trigger() if self._heard == selected else None
            )

    def refresh(self, _: object = None) -> None:
        state, problem, unit = self.state, self._player.problem, self._unit()
        found = self.cache.latest() if unit else None
        durations = found.durations(unit.number) if found and unit else np.zeros(0)
        self._body.setVisible(unit is not None)
        for each in (*self.figures, self.save):
            each.setEnabled(bool(len(durations)))
        self.play.setEnabled(bool(len(durations)) and not problem)
        self.play.setToolTip(plain_tip(problem) if problem else self._play_tip)
        if state.model is None or unit is None:
            self.summary.setText(HINT)
            return
        self._draw(state.model, unit, durations)
        text = "Not in these recordings" if found else "Counting…"
        if found and len(durations):
            text = f"Occurs {len(durations):,}\u00d7, median {1000 * np.median(durations):.0f} ms"
            if len(state.inputs) > 1:
                overall = percent(durations.sum() / (found.ends - found.starts).sum())
                here = percent(state.shares.get(unit.number, 0))
                text += f"\n{here} of this file, {overall} of all files"
        self.summary.setText(text)

    def _exports(self, noun: str) -> list[QAction]:
        title, ending = f"Class's {noun}", f".{noun}"
        return chart_actions(
            self.controller, self, title, ending, lambda: self._plots[noun].chart()
        )

    def _build(self) -> None:
        """Once a unit is selected: a plot takes long enough to build to be felt."""
        for noun, tip in PLOTS.items():
            plot = self._plots[noun] = DrawingView(f"Class's {noun}", tip, self.jobs)
            plot.setFixedHeight(PLOT_HEIGHT)
            plot.plotItem.setContentsMargins(0, 2, 0, 0)
            plot.hideAxis("left")
            plot.setMouseEnabled(x=False, y=False)
        buttons = row(tool_button(self.play, with_text=True), None, tool_button(self.save))
        self._body.setLayout(column(row(*self._plots.values()), buttons))

    def _unit(self) -> Class | None:
        classes = self.state.model.classes if self.state.model else ()
        return next((each for each in classes if (each.number,) == self.state.selected[:1]), None)

    def _draw(self, model: SpeechModel, unit: Class, durations: Floats) -> None:
        if not self._plots:
            self._build()
        counts = np.histogram(np.minimum(1000 * durations, DURATION_EDGES[-1]), DURATION_EDGES)[0]
        ticks = [(100, "100 ms"), (200, ""), (300, "")]
        across, histogram = Scale(ticks=ticks), bars(DURATION_EDGES, counts, unit.color, 1)
        self._plots["durations"].show_drawing(Drawing("Durations", across, Scale(), [histogram]))
        hertz, average = mean_spectrum(model, range(model.mixture.k))
        bands, own = np.arange(len(hertz)), mean_spectrum(model, unit.members)[1]
        curves = Line(bands, average, "faint", 1, dashed=True), Line(bands, own, unit.color, 2)
        step = 1 if model.recipe.rate == RATE else round(hertz[-1] / 5000)  # kHz
        places = np.interp(1000 * step * np.arange(1, 5), hertz, bands)
        across = Scale(ticks=[*zip(places, (f"{step}", "", "", f"{4 * step} kHz"), strict=True)])
        self._plots["spectrum"].show_drawing(Drawing("Mean spectrum", across, Scale(), curves))

    def _examples(self) -> Callable[[Task], Sound]:
        found, model, unit = self.cache.latest(), self.state.model, self.state.selected[0]
        assert found is not None
        assert model is not None
        channel, rate = model.recipe.options.channel, model.recipe.rate
        return lambda task: join_examples(found.examples(unit), channel, task, rate)

    def _play(self) -> None:
        self.jobs.run(EXAMPLES, self._examples(), lambda s: self._player.play(s, 0, s.duration))

    def _save(self) -> None:
        examples, ending = self._examples(), f".class-{self.state.selected[0]}.examples.wav"
        self.export_file("WAV sound", ending, lambda path, task: write_wav(examples(task), path))
