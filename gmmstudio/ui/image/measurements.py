"""The table of the classes and objects of the current page, or of its Z stack."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QModelIndex, Qt

from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.options import By
from gmmstudio.image.results.exports import EXPORTS
from gmmstudio.image.results.measurements import Measurements, measure, names_in
from gmmstudio.model.kind import Labelled
from gmmstudio.state.image import set_without_refit
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.arrays import Array
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted, listed
from gmmstudio.ui.files.exporting import export_result
from gmmstudio.ui.image.viewer import Viewer
from gmmstudio.ui.widgets.boxes import column, row, side_column
from gmmstudio.ui.widgets.controls import Line, button, plain_label
from gmmstudio.ui.widgets.forms import SettingsForm
from gmmstudio.ui.widgets.grid import Grid
from gmmstudio.ui.workspace import Panel, Workspace

MEASURE, SORT = Purpose("Measuring"), Purpose()
TIP = (
    "Click a row to see its object, or with the Select tool an object to see its row. "
    "Click a header to sort."
)
NO_OBJECT = -1


@dataclass(frozen=True, eq=False)
class Listing:
    objects: Objects
    table: Measurements
    owners: Array
    """For each of the table's rows, its place in `objects`, or `NO_OBJECT` for a whole class."""
    rows: Array
    """Those on show, in order."""
    count: str

    @property
    def titles(self) -> list[str]:
        """Sizes and shapes come before places and intensities, to be seen without scrolling."""
        unshown = ("class", "objects", "id", "page" if len(self.objects.pages) == 1 else "")
        titles = [title for title in self.table.columns if title not in unshown]
        return sorted(titles, key=lambda title: title.startswith(("centroid", "mean ", "share")))

    def sorted_by(self, title: str, descending: bool) -> "Listing":
        if title not in self.table.columns:
            return self
        rows = np.sort(self.rows)
        values = self.table.columns[title][rows]
        order = np.lexsort((-values if descending else values, self.owners[rows] != NO_OBJECT))
        return replace(self, rows=rows[order])


class MeasurementsPanel(Panel):
    """It measures only while it can be seen."""

    def __init__(self, workspace: Workspace, viewer: Viewer) -> None:
        super().__init__(workspace.controller)
        self._viewer = viewer
        self._listing: Listing | None = None
        self._sorting = ("", False)
        """A column's title, and whether it falls."""
        self.count = Line("heading")
        self.grid = Grid("Measurements", TIP)
        self.grid.setSelectionBehavior(Grid.SelectionBehavior.SelectRows)
        self.grid.selectionModel().currentRowChanged.connect(self._point_out)
        self.grid.horizontalHeader().sectionClicked.connect(self._sort_by)
        self.grid.horizontalHeader().setSortIndicatorShown(True)
        forms = [SettingsForm(self.controller, workspace.kind_name) for _ in range(2)]
        change = partial(set_without_refit, self.controller)
        finding, sizing = (partial(form.setting, change=change) for form in forms)
        self.split_touching = finding("split_touching")
        self.object_size = finding("object_size", when=lambda state: state.options.split_touching)
        self.split_by = finding("split_by", when=_splits_pages, in_force=_split_by)
        self.min_area = finding("min_area")
        self.exclude_border = finding("exclude_border")
        self.pixel_size = sizing("pixel_size", in_force=lambda state: _pixel_size(state)[0])
        self.unit = sizing(
            "unit", in_force=lambda s: _pixel_size(s)[1], when=lambda s: bool(_pixel_size(s)[0])
        )
        export = button("Export CSV…", "Write the table, with every page", self._export)
        sides = side_column(forms[0], None), side_column(forms[1], None, export)
        hint = plain_label("Select (V) finds an object's row", "muted")
        table = column(row(self.count, hint, grow=[0]), self.grid, spacing=2)
        self.setLayout(row(table, *sides, margin=6, spacing=12))
        viewer.page_changed.connect(self._follow_page)
        workspace.watch(self.refresh, "shown")

    def refresh(self, _: object = None) -> None:
        shown, page = self.state.shown, self._viewer.page
        self.forget()
        if shown is None or not self.isVisible():
            self.grid.clear()
            self.count.say("")
        elif not self.state.is_preview and page < shown.source.pages:
            self._measure(shown)

    def _measure(self, shown: Labelled[Any, Any]) -> None:
        page = self._viewer.page

        def work(task: Task) -> Listing:
            census = shown.assignment.census(page, task.part(0, 0.6))
            table = measure(census, task.part(0.6, 1))
            table = replace(table, names=names_in(shown.model, shown.assignment))
            return _listing(census.objects, table, shown.model.recipe.options.by)

        def done(listing: Listing) -> None:
            self._listing = listing
            self._sort()

        self.jobs.run(MEASURE, work, done)

    def forget(self) -> None:
        self.jobs.cancel(MEASURE, SORT)
        self.grid.setEnabled(False)
        self._listing = None
        self._viewer.show_objects(None)

    def hideEvent(self, event: object) -> None:
        self.forget()

    def select_at(self, x: int, y: int) -> None:
        if listing := self._listing:
            found = listing.objects.owners_on(self._viewer.page, np.array([y]), np.array([x]))
            self._select(listing, found.item())

    def _select(self, listing: Listing, owner: int | None) -> None:
        places = np.flatnonzero(listing.owners[listing.rows] == owner)
        if owner == NO_OBJECT or not len(places):
            self.grid.selectionModel().clear()
        else:
            self._viewer.show_objects(listing.objects, owner)
            self.grid.selectRow(int(places[0]))

    def _follow_page(self) -> None:
        if not (self._listing and self._viewer.page in self._listing.objects.pages):
            self.refresh()

    def _export(self) -> None:
        export_result(self.controller, self, next(e for e in EXPORTS if e.name == "measurements"))

    def _show(self, listing: Listing) -> None:
        self._listing, titles = listing, listing.titles
        whole = "stack" if len(listing.objects.pages) > 1 else "page"
        headers = [f"share of {whole}" if title == "share" else title for title in titles]

        def cell(place: int, index: int) -> str:
            return _for_people(
                titles[index],
                listing.table.cells(
                    titles[index], slice(listing.rows[place], listing.rows[place] + 1)
                )[0],
            )

        chosen = self._viewer.chosen_object
        self.grid.setEnabled(True)
        self.grid.show_cells(headers, len(listing.rows), cell)
        title, descending = self._sorting
        order = Qt.SortOrder.DescendingOrder if descending else Qt.SortOrder.AscendingOrder
        place = titles.index(title) if title in titles else -1
        self.grid.horizontalHeader().setSortIndicator(place, order)
        self.count.say(listing.count)
        self._viewer.show_objects(listing.objects)
        self._select(listing, chosen)

    def _sort_by(self, index: int) -> None:
        if listing := self._listing:
            title = listing.titles[index]
            self._sorting = (title, self._sorting == (title, False))
            self._sort()

    def _sort(self) -> None:
        if listing := self._listing:
            self.jobs.run(SORT, lambda _: listing.sorted_by(*self._sorting), self._show)

    def _point_out(self, index: QModelIndex) -> None:
        if (listing := self._listing) is None:
            return
        row = listing.rows[index.row()]
        owner = int(listing.owners[row]) if index.isValid() else NO_OBJECT
        if owner != self._viewer.chosen_object:
            if owner != NO_OBJECT and "page" in listing.table.columns:
                self._viewer.pages.setValue(int(listing.table.columns["page"][row]) - 1)
            self._viewer.show_objects(listing.objects, None if owner == NO_OBJECT else owner)


def _listing(objects: Objects, table: Measurements, by: By) -> Listing:
    """Without a Z stack's rows for each page, or the background's pieces."""
    owners = np.flatnonzero(objects.is_counted)
    owners = np.append(np.full(len(table) - len(owners), NO_OBJECT), owners)
    if by == "regions":  # each is a class of its own, so its row for the class would say no more
        regions = counted(len(np.unique(objects.classes[objects.is_counted])), "region")
        return Listing(objects, table, owners, np.flatnonzero(owners != NO_OBJECT), regions)
    is_shown = ~np.isnan(table.columns["id"]) | ((owners == NO_OBJECT) & (len(objects.pages) == 1))
    counts = np.bincount(objects.classes[objects.ids > 0])
    words = counted(int(counts.sum()), "object")
    if len(objects.pages) > 1:
        words += f" in {len(objects.pages)} slices"
    if np.count_nonzero(counts) > 1:
        words += ": " + listed(
            [f"{n:,} of {table.names['name'][c]}" for c, n in enumerate(counts) if n]
        )
    if objects.widths:
        words += f", split for a size of {listed([f'{w:.0f}' for w in objects.widths.values()])} px"
    left_out = ~objects.is_counted & ~objects.is_noise & (objects.classes != objects.background)
    if left_out.any():
        words += f"; {left_out.sum():,} more at the border"
    if objects.is_noise.any():
        words += f"; {counted(int(objects.is_noise.sum()), 'faint speck')} left out"
    background = table.names["name"].get(objects.background, "Background")
    if by != "strokes" and background != "Background":
        words += f"; {background} is the background"
    return Listing(objects, table, owners, np.flatnonzero(is_shown), words)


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
