"""The table of the classes and objects of the current page, or of its Z stack."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QModelIndex, Qt

from gmmstudio.encoders import weights
from gmmstudio.image.census import Census
from gmmstudio.image.io.source import axes_question
from gmmstudio.image.results.exports import EXPORTS
from gmmstudio.image.results.measurements import Measurements, measure, names_in
from gmmstudio.state.image import set_without_refit
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.pretrained import LearnedChoice, Request
from gmmstudio.state.snapshot import State
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed
from gmmstudio.ui.files.exporting import export_result
from gmmstudio.ui.image.choices import axes_setting
from gmmstudio.ui.image.counting import Counting
from gmmstudio.ui.widgets.boxes import column, row, side_column
from gmmstudio.ui.widgets.controls import Line, button
from gmmstudio.ui.widgets.forms import SettingsForm
from gmmstudio.ui.widgets.grid import Grid
from gmmstudio.ui.workspace import Panel, Workspace

MEASURE, SORT = Purpose("Measuring"), Purpose()
TIP = (
    "Click a row to see its object, or with the Select tool an object to see its row. "
    "Click a header to sort."
)
QUESTION = "This file does not say what its pages are. To count its objects, choose:"
LEARNED_GAIN = "Learned splitting sees where each object ends, even where it has no neck."
NO_OBJECT = -1
LEADING = ("name", "id", "region", "kind", "pixels", "area", "volume", "objects per", "mean ")


@dataclass(frozen=True, eq=False)
class Listing:
    census: Census
    table: Measurements
    owners: Array
    """For each of the table's rows, its object, or `NO_OBJECT` for a whole class."""
    rows: Array
    """Those on show, in order."""

    @classmethod
    def of(cls, census: Census, task: Task) -> "Listing":
        """Without the rows of classes in a Z stack, or where each class is one region."""
        table = measure(census, task, background=False)
        table = replace(table, names=names_in(census.model, census.within))
        owners = np.append(np.full(len(table) - len(census.owners), NO_OBJECT), census.owners)
        has_classes = len(census.objects.pages) == 1 and census.model.recipe.options.by != "regions"
        return cls(census, table, owners, np.flatnonzero((owners != NO_OBJECT) | has_classes))

    @property
    def titles(self) -> list[str]:
        """Sizes and intensities come before shapes and places, to be seen without scrolling."""
        columns, is_stack = self.table.columns, len(self.census.objects.pages) > 1
        titles = [title for start in LEADING for title in columns if title.startswith(start)]
        unshown = ("class", "object", "objects", "time", "" if is_stack else "page")
        rest = [title for title in columns if title not in (*titles, *unshown)]
        return titles + sorted(rest, key=lambda title: title.startswith(("centroid", "share")))

    def sorted_by(self, title: str, descending: bool) -> "Listing":
        if title not in self.table.columns:
            return self
        rows = np.sort(self.rows)
        values = self.table.columns[title][rows]
        order = np.lexsort((-values if descending else values, self.owners[rows] != NO_OBJECT))
        return replace(self, rows=rows[order])

    def text(self, place: int, title: str) -> str:
        row = self.rows[place]
        if title == "id" and self.owners[row] == NO_OBJECT:
            return "all"
        return _for_people(title, self.table.cells(title, slice(row, row + 1))[0])


class MeasurementsPanel(Panel):
    """It measures only while it can be seen."""

    def __init__(self, workspace: Workspace, counting: Counting, learned: LearnedChoice) -> None:
        super().__init__(workspace.controller)
        self._counting, self._learned = counting, learned
        self._listing: Listing | None = None
        self._sorting = ("", False)
        """A column's title, and whether it falls."""
        self.count = Line("heading")
        self.grid = Grid("Measurements", TIP)
        self.grid.setSelectionBehavior(Grid.SelectionBehavior.SelectRows)
        self.grid.selectionModel().currentRowChanged.connect(self._point_out)
        self.grid.horizontalHeader().sectionClicked.connect(self._sort_by)
        self.grid.horizontalHeader().setSortIndicatorShown(True)
        form, question = (SettingsForm(self.controller, workspace.kind_name) for _ in range(2))
        setting = partial(form.setting, change=partial(set_without_refit, self.controller))
        # Rows that come and go are below those that call them up, so none moves under the pointer.
        self.min_area = setting("min_area")
        self.exclude_border = setting("exclude_border")
        self.pixel_size = setting("pixel_size", in_force=lambda state: _pixel_size(state)[0])
        self.unit = setting(
            "unit", in_force=lambda s: _pixel_size(s)[1], when=lambda s: bool(_pixel_size(s)[0])
        )
        self.split_touching = setting("split_touching", change=self._set_splitting)
        self.split_by = setting(
            "split_by", when=_splits_pages, in_force=_split_by, change=self._set_split_by
        )
        self.object_size = setting("object_size", when=lambda state: state.options.split_touching)
        self.axes = axes_setting(question, self.controller)
        self.axes.setMaximumWidth(240)
        question.parts.addStretch(1)
        export = button("Export table…", "Write a row for each object of this file", self._export)
        side = side_column(form, None)
        hidden = (each.setHidden for each in (self.grid, side, export))
        workspace.bind(lambda s: axes_question(s.source), question.setVisible, *hidden)
        table = column(row(self.count, export, grow=[0]), question, self.grid, spacing=2)
        self.setLayout(row(table, side, margin=6, spacing=12, grow=[0]))
        counting.counted.connect(self._show_count)
        counting.shown.connect(self._measure)
        counting.chosen.connect(self._select)

    def _set_splitting(self, name: str, value: object) -> None:
        """A fit measures the objects' usual size, and keeps it in the model."""
        if value and self.state.has_same_inputs and self.state.options.by != "regions":
            self.controller.set_setting(name, value)
        else:
            set_without_refit(self.controller, name, value)

    def _set_split_by(self, name: str, way: str) -> None:
        def change() -> None:
            if self.state.is_open("image"):
                self._set_splitting(name, way)

        if way == "learned":
            self._learned.ask(Request(weights.SAM, LEARNED_GAIN, change))
        else:
            change()

    def refresh(self, _: object = None) -> None:
        self._counting.need(self, True)
        self._show_count()
        self._measure()

    def hideEvent(self, event: QEvent) -> None:
        self._counting.need(self, False)

    def _show_count(self) -> None:
        census, so_far, source = self._counting.census, self._counting.so_far, self.state.source
        self.jobs.cancel(MEASURE, SORT)
        self._listing = None
        if census is not None:
            self.count.say(_count_in_words(census))
            self._show_estimate(census)
            return
        self.grid.setEnabled(False)
        if so_far is not None:
            self.count.say(f"{counted(int(so_far.ids.max(initial=0)), 'object')} so far")
        elif not (self.state.is_open("image") and self.state.shown and self.isVisible()):
            self.grid.clear()
            self.count.say("")
        elif axes_question(source):
            self.count.say(QUESTION)

    def _show_estimate(self, census: Census) -> None:
        widths = {f"{width:.0f}" for width in census.objects.widths.values()}
        is_one = len(widths) == 1 and not self.state.options.object_size
        self.object_size.setSpecialValueText(f"About {widths.pop()} px" if is_one else "Estimated")

    def _measure(self) -> None:
        def work(task: Task) -> Listing:
            assert census is not None
            return Listing.of(census, task).sorted_by(*self._sorting)

        if (census := self._counting.census) is not None and self.isVisible():
            self.jobs.run(MEASURE, work, self._show)

    def _select(self) -> None:
        if listing := self._listing:
            places = np.flatnonzero(listing.owners[listing.rows] == self._counting.owner)
            if len(places):
                self.grid.selectRow(int(places[0]))
            else:
                self.grid.clearSelection()

    def _export(self) -> None:
        export_result(self.controller, self, next(e for e in EXPORTS if e.name == "objects-table"))

    def _show(self, listing: Listing) -> None:
        self._listing, titles = listing, listing.titles
        whole = "stack" if len(listing.census.objects.pages) > 1 else "page"
        whole = "region" if listing.census.within else whole
        headers = [{"share": f"share of {whole}", "name": "class"}.get(t, t) for t in titles]
        self.grid.setEnabled(True)
        self.grid.show_cells(headers, len(listing.rows), lambda at, n: listing.text(at, titles[n]))
        title, descending = self._sorting
        order = Qt.SortOrder.DescendingOrder if descending else Qt.SortOrder.AscendingOrder
        place = titles.index(title) if title in titles else -1
        self.grid.horizontalHeader().setSortIndicator(place, order)
        self._select()

    def _sort_by(self, index: int) -> None:
        if listing := self._listing:
            title = listing.titles[index]
            self._sorting = (title, self._sorting == (title, False))
            self.jobs.run(SORT, lambda _: listing.sorted_by(*self._sorting), self._show)

    def _point_out(self, index: QModelIndex) -> None:
        if (listing := self._listing) and index.isValid():
            owner = int(listing.owners[listing.rows[index.row()]])
            self._counting.choose(None if owner == NO_OBJECT else owner)


def _count_in_words(census: Census) -> str:
    objects, by = census.objects, census.model.recipe.options.by
    if by == "regions":
        return counted(len(np.unique(objects.classes[objects.is_counted])), "region")
    names = {each.number: each.name for each in census.model.classes}
    counts = np.bincount(objects.classes[census.owners])
    words = counted(len(census.owners), "object")
    if len(objects.pages) > 1:
        words += f" in {len(objects.pages)} slices"
    if (within := census.within) and len(within.names) == 1:
        words += f" in {within.names[0]}"
    elif within:
        inside = np.bincount(census.regions[census.owners], minlength=len(within.names))
        parts = zip(inside, within.names, strict=True)
        words += ": " + listed([f"{n:,} in {name}" for n, name in parts])
    elif np.count_nonzero(counts) > 1:
        words += ": " + listed([f"{names[c]} ({n:,})" for c, n in enumerate(counts) if n])
    if at_border := census.left_out_at_border():
        words += f"; {at_border:,} more at the border"
    if objects.is_noise.any():
        words += f"; {counted(int(objects.is_noise.sum()), 'speck')} left out"
    background = names.get(objects.background, "Background")
    if by != "strokes" and background != "Background":
        words += f"; {background} is the background"
    return words


def _for_people(title: str, cell: object) -> str:
    if not isinstance(cell, int | float):
        return str(cell or "")
    if title == "share":
        return f"{100 * cell:.3g} %"
    if title in ("circularity", "solidity"):
        return f"{cell:.2f}"
    if isinstance(cell, int) or abs(cell) >= 1000:
        return f"{cell:,.0f}"
    return f"{cell:.1f}" if abs(cell) >= 10 else f"{cell:#.3g}"


def _splits_pages(state: State) -> bool:
    return state.options.split_touching and "Z" not in dict(state.source.header.page_axes)


def _split_by(state: State) -> str:
    """A model that was saved with none goes by shape."""
    return (state.model.recipe.options.split_by or "shape") if state.model else "brightness"


def _pixel_size(state: State) -> tuple[float | None, str]:
    size = state.source.pixel_size_under(state.options)
    return (size.x, size.unit) if size else (None, state.options.unit)
