"""The vowel chart and the feature space: a point for each interval, an ellipse for each group."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Signal

from gmmstudio.speech.units.interval_plots import (
    BY_UNIT,
    Group,
    IntervalPoints,
    drawing_of,
    groups_of,
)
from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.charts import label
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted
from gmmstudio.ui.files.exporting import chart_actions
from gmmstudio.ui.speech.inventory_cache import InventoryCache, InventoryPanel
from gmmstudio.ui.speech.setting_rows import speaker_setting, speakers_are_folders
from gmmstudio.ui.speech.timeline import clock
from gmmstudio.ui.widgets.boxes import row, side_column
from gmmstudio.ui.widgets.controls import plain_label
from gmmstudio.ui.widgets.drawing_view import DrawingView
from gmmstudio.ui.widgets.forms import ChoiceBox, SettingsForm
from gmmstudio.ui.widgets.grid import Grid

MEANS_WIDTH = 300  # pixels
NORMALIZED = object()
ALL_SPEAKERS = {"": "All speakers", NORMALIZED: "All, normalized (Lobanov)"}
LETTERS = "With no dictionary, the aligned phones are letters. One may stand for several sounds."
BY_FILE = "Each file is normalized as a speaker of its own. For one person, choose One per folder."
TIP = (
    "Click a point to hear it and go there. Drag to move, scroll to zoom, double-click to go back. "
    "An ellipse spans one standard deviation."
)


def _cautions(state: State) -> Iterator[str]:
    options = state.model.recipe.options if state.model else state.options
    if options.align and not options.dictionary:
        yield LETTERS
    if state.inputs[1:] and options.speaker is None and not speakers_are_folders(state):
        yield BY_FILE


class IntervalPanel(InventoryPanel):
    chosen = Signal(object, int)
    """An `Example`, and its unit."""

    def __init__(
        self,
        cache: InventoryCache,
        title: str,
        compute: Callable[[Inventory, Task], IntervalPoints],
        noun: str,
    ) -> None:
        super().__init__(cache)
        self._title, self._compute, self._noun = title, compute, noun
        self._purpose = Purpose("Describing the intervals")
        self._wanted: Inventory | None = None
        self._measured: IntervalPoints | None = None
        self.groups: Sequence[Group] = ()
        self.figures = chart_actions(
            self.controller, self, title, f".{noun}s", lambda: self.plot.chart()
        )

    def _build(self) -> None:
        """Once it is looked at: a plot takes long enough to build to be felt."""
        self.plot = DrawingView(self._title, TIP, self.jobs)
        self.plot.hovered.connect(self._hover)
        self.plot.clicked.connect(self._click)
        self.coloring = ChoiceBox("Colors", "What the colors stand for", self._draw)
        self.speaker = ChoiceBox("Speaker", "Whose vowels are shown", self._draw)
        self.speaker.hide()
        sides, tip = ("Horizontal axis", "Vertical axis"), "What is plotted along it"
        self.axes = [ChoiceBox(side, tip, self._draw) for side in sides]
        self.remark = plain_label(role="muted", wrap=True)
        self._speakers = form = SettingsForm(self.controller, self.kind_name)
        self.speaker_per = speaker_setting(form)
        form.refresh()
        form.hide()
        side = side_column(self.speaker, self.coloring, row(*self.axes), form, self.remark, None)
        self.means = Grid("Means", "Each group's count and mean")
        self.means.setFixedWidth(MEANS_WIDTH)
        self.setLayout(row(self.plot, self.means, side, margin=6, grow=[0]))

    def refresh(self, _: object = None) -> None:
        """The last points stay on show until there are new ones."""
        if self.isVisible() and not self.layout():
            self._build()
        found = self.cache.latest() if self.isVisible() else None
        if found is None:
            self.jobs.cancel(self._purpose)
            self._measured = None
        elif found is not self._wanted and found.tracks:
            self.jobs.run(self._purpose, partial(self._compute, found), self._take)
        self._wanted = found
        for each in self.figures:
            each.setEnabled(False)
        if self.layout():
            self._draw()

    def _take(self, measured: IntervalPoints) -> None:
        for default, box in enumerate(self.axes):
            if box.count() != len(measured.axes):
                box.offer(dict(enumerate(measured.axes)))
                box.show_value(default)
        if self.coloring.count() != len(measured.groupings):  # the first is the most telling
            self.coloring.offer({name: f"Colored by {name}" for name in measured.groupings})
            self.coloring.show_value(next(iter(measured.groupings)))
        names = np.unique(measured.groupings.get("speaker", [])).tolist()
        self.speaker.offer(ALL_SPEAKERS | {name: label(name) for name in names if names[1:]})
        self.coloring.setVisible(len(measured.groupings) > 1)
        for each in (self.speaker, self._speakers):
            each.setVisible("speaker" in measured.groupings)
        self._measured = measured
        self._draw()

    def _draw(self) -> None:
        state, axes, groups = self.state, [box.value for box in self.axes], []
        self._summary = "Describing the intervals…"
        if (measured := self._measured) and state.model:
            if (speaker := self.speaker.value) is NORMALIZED:
                measured = measured.normalized()
            elif speaker:
                measured = measured.of_speaker(speaker)
            classes = [each for each in state.model.classes if each.number not in state.invisible]
            groups = groups_of(measured, axes, classes, state.selected, self.coloring.value)
            self._summary = f"{counted(sum(len(g.rows) for g in groups), self._noun)} in all files"
            if measured.share < 1:
                self._summary += f", from a sample of {measured.share:.0%}"
            if measured.is_inverted:
                self._summary = "\n\n".join([self._summary, *_cautions(state)])
        self.remark.setText(self._summary)
        for box in self.axes:
            box.setVisible(box.count() > 2)
        for each in self.figures:
            each.setEnabled(bool(groups))
        self.groups = groups
        if measured and groups and state.model:
            drawing = drawing_of(self._title, measured, axes, groups)
            self.plot.show_drawing(drawing, (id(state.model.recipe), axes, self.speaker.value))
            self._list_means([measured.axes[axis] for axis in axes], measured.is_inverted)
        else:
            self.plot.show_drawing(None)
            self.means.clear()

    def _list_means(self, titles: Sequence[str], is_vowel_chart: bool) -> None:
        """A vowel chart has F2 along the bottom, but a table of formants begins with F1."""
        order = [1, 0] if is_vowel_chart else [0, 1]
        means = np.array([group.points.mean(axis=0)[order] for group in self.groups])
        decimals = 0 if np.abs(means).max() >= 100 else 2
        rows = [
            (group.name, len(group.rows), *(f"{mean:.{decimals}f}" for mean in own))
            for group, own in zip(self.groups, means, strict=True)
        ]
        header = (self.coloring.value.title(), "Count", *(titles[axis] for axis in order))
        self.means.show_table(Spreadsheet(header, rows))

    def _hover(self, at: int | None) -> None:
        text = self._summary
        if self._measured and at is not None:
            place, groupings = self._measured.places[at], self._measured.groupings
            unit = next(
                (c.name for c in self.state.classes if c.number == self._measured.units[at]), ""
            )
            names = (unit if by == BY_UNIT else names[at] for by, names in groupings.items())
            text = ", ".join(
                f"{by} {label(name)}" for by, name in zip(groupings, names, strict=True) if name
            )
            text += f"\n{label(place.recording.path.name)}, {clock(round(place.start, 2))}"
        self.remark.setText(text)

    def _click(self, at: int | None) -> None:
        if self._measured and at is not None:
            self.chosen.emit(self._measured.places[at], int(self._measured.units[at]))
        else:
            self.controller.select(())
