"""The tools that edit objects, teach their kinds and draw regions."""

from collections.abc import Callable
from functools import partial
from itertools import count

import cv2
import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import QObject, QPointF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QLineEdit, QWidget

from gmmstudio.image.io.region_files import read_regions
from gmmstudio.image.marks import FIRST_OBJECT, MAX_REGIONS, Edit, Example, Region
from gmmstudio.image.objects.gestures import Gestures, Point
from gmmstudio.image.objects.runs import Runs
from gmmstudio.image.within import region_of
from gmmstudio.state.image import objects as intents
from gmmstudio.state.image.objects import kinds_of, marks_of
from gmmstudio.state.jobs import Purpose
from gmmstudio.ui.files import dialogs
from gmmstudio.ui.image.canvas import contrasting_pens
from gmmstudio.ui.image.counting import Counting
from gmmstudio.ui.image.marking import Marking
from gmmstudio.ui.image.toolbox import Toolbox
from gmmstudio.ui.image.viewer import Viewer
from gmmstudio.ui.widgets.controls import MenuItem, described
from gmmstudio.ui.widgets.forms import ChoiceBox
from gmmstudio.ui.widgets.lists import swatch_icon
from gmmstudio.ui.workspace import Workspace

TOOLS = {
    "delete": ("Delete objects", "D", "Click an object to delete it"),
    "cut": ("Cut objects", "K", "Draw a line across an object"),
    "join": ("Join objects", "J", "Drag from one object to another"),
    "add": ("Add objects", "O", "Click a missed object, or draw around it"),
    "kind": ("Teach kinds", "T", "Click an object of this kind"),
    "region": ("Draw regions", "R", "Draw around an area; right-click removes it"),
}
CLICK_SLACK = 3  # screen pixels that the mouse may slip; a small object spans little more
IMPORT = Purpose("Reading regions")
REGION_FILES = "Regions (*.geojson *.json *.png *.tif *.tiff)"


class ObjectTools(QObject):
    def __init__(
        self,
        workspace: Workspace,
        viewer: Viewer,
        toolbox: Toolbox,
        marking: Marking,
        counting: Counting,
    ) -> None:
        super().__init__(workspace)
        self._controller, self._viewer, self._canvas = workspace.controller, viewer, viewer.canvas
        self._toolbox, self._marking, self._counting = toolbox, marking, counting
        self._named: Region | None = None
        self.actions = toolbox.add(TOOLS, "object-")
        self.kind = ChoiceBox("Kind to teach", "The kind that a click gives", lambda: None, width=9)
        tip = "Of the region that you last drew or clicked"
        self.name = described(QLineEdit(), "Region's name", tip)
        self.name.setFixedWidth(110)
        self.name.editingFinished.connect(self._rename)
        self.accessories = (
            toolbox.accessory(self.kind, "kind"),
            toolbox.accessory(self.name, "region"),
        )
        self._make_menus(workspace)
        self._canvas.decorations.append(self._decorate)
        self._canvas.traced.connect(self._trace)
        toolbox.chosen.connect(partial(self._follow_tool, workspace))
        workspace.watch(self._start_afresh, "identity")
        workspace.watch(self._list_kinds, "model")
        workspace.watch(lambda _: self._show_name(self._named), "input")

    def _make_menus(self, workspace: Workspace) -> None:
        made, tip = workspace.action, "Delete the object that is chosen in the picture or the table"
        delete = made("Delete object", tip, self._delete_chosen, keys="Del; Backspace")
        for signal in (self._counting.chosen, self._counting.counted):
            signal.connect(lambda: delete.setEnabled(self._counting.owner is not None))
        tip = "Take back all the edits of this image's objects"
        edits = made("Clear edits", tip, self._clear_edits, lambda s: marks_of(s).edits)
        clear = partial(intents.set_regions, self._controller, "Clear regions", ())
        regions = made(
            "Clear regions", "Count the whole image", clear, lambda s: marks_of(s).regions
        )
        self.edit_menu: list[MenuItem] = [delete, edits, regions]
        tip = "Count only within a mask, or within the polygons of a GeoJSON file"
        self.load = made("Import regions…", tip, partial(self._import, workspace))

    def _follow_tool(self, workspace: Workspace) -> None:
        tool = self._toolbox.tool
        self._counting.need(self, tool in TOOLS and tool != "region")
        if tool == "kind":
            intents.provide_kinds(self._controller)
            workspace.panel_wanted.emit("Kinds")

    def _start_afresh(self, _: object) -> None:
        if self._toolbox.tool in TOOLS:
            self._toolbox.choose("click")

    def _list_kinds(self, _: object) -> None:
        classes = kinds.classes if (kinds := kinds_of(self._controller.state)) else ()
        self.kind.offer({each.number: each.name for each in classes})
        for index, each in enumerate(classes):
            self.kind.setItemIcon(index, swatch_icon(each.color))

    def _trace(self, trail: list[Point], button: Qt.MouseButton) -> None:
        if not self._controller.state.is_open("image"):
            return
        first, last, kind = trail[0], trail[-1], self.kind.value
        is_click = np.ptp(trail, axis=0).sum() * self._canvas.zoom < CLICK_SLACK
        number = self._marking.number if self._controller.state.is_painted else 0
        number = max(number, FIRST_OBJECT)
        match self._toolbox.tool:
            case "region" if is_click:
                self._pick_region(first, button)
            case "region":
                self._add_region(trail)
            case "delete":
                self._make("Delete object", lambda g: g.delete(first))
            case "cut":
                self._make("Cut object", lambda g: g.cut(trail))
            case "join" if is_click and (chosen := self._counting.owner) is not None:
                self._make("Join objects", lambda g: g.join(chosen, first))
            case "join" if is_click:
                self._counting.choose_at(*map(int, first))
            case "join":
                self._make("Join objects", lambda g: g.join(first, last))
            case "add" if is_click:
                self._make("Add object", lambda g: g.add(first, number))
            case "add":
                self._make("Add object", lambda g: g.outline(trail, number))
            case "kind" if kind is None:
                intents.provide_kinds(self._controller)
            case "kind":
                self._make(intents.TEACH_TEXT, lambda g: g.example(first, kind))

    def _make(self, text: str, make: Callable[[Gestures], Edit | Example]) -> None:
        intents.make_gesture(self._controller, text, self._viewer.page, make)

    def _delete_chosen(self) -> None:
        if (owner := self._counting.owner) is not None:
            self._make("Delete object", lambda g: g.delete(owner))

    def _clear_edits(self) -> None:
        marks = replace(marks_of(self._controller.state), edits=())
        intents.set_object_marks(self._controller, "Clear edits", marks)

    def _add_region(self, trail: list[Point]) -> None:
        """A drag that encloses next to nothing is the diagonal of a rectangle."""
        (x0, y0), (x1, y1), state = trail[0], trail[-1], self._controller.state
        if 4 * cv2.contourArea(np.array(trail, np.float32)) < abs((x1 - x0) * (y1 - y0)):
            trail = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
        regions, runs = marks_of(state).regions, Runs.of_polygon([trail], state.source.shape)
        if len(runs) and len(regions) < MAX_REGIONS:
            names = (f"Region {number}" for number in count(1))
            new = region_of(next(n for n in names if all(n != r.name for r in regions)), runs)
            intents.set_regions(self._controller, "Draw a region", (*regions, new))
            self._show_name(new)

    def _pick_region(self, point: Point, button: Qt.MouseButton) -> None:
        regions, (x, y) = marks_of(self._controller.state).regions, map(int, point)

        def holds(region: Region) -> bool:
            rows, starts, stops = region.runs.T
            return bool(((rows == y) & (starts <= x) & (x < stops)).any())

        picked = min(filter(holds, regions), key=lambda region: len(region.runs), default=None)
        if picked and button == Qt.MouseButton.RightButton:
            others = tuple(each for each in regions if each is not picked)
            intents.set_regions(self._controller, "Remove a region", others)
        self._show_name(picked)

    def _show_name(self, region: Region | None) -> None:
        self._named = region if region in marks_of(self._controller.state).regions else None
        self.name.setText(self._named.name if self._named else "")
        self.name.setEnabled(self._named is not None)

    def _rename(self) -> None:
        old, name = self._named, self.name.text().strip()
        if old and name and name != old.name:
            self._named = new = replace(old, name=name)
            regions = (new if r is old else r for r in marks_of(self._controller.state).regions)
            intents.set_regions(self._controller, "Name a region", tuple(regions))
        self._canvas.setFocus()

    def _import(self, parent: QWidget) -> None:
        source = self._controller.state.source
        paths = dialogs.ask_open_paths(parent, "Import regions", REGION_FILES)

        def done(regions: tuple[Region, ...]) -> None:
            if self._controller.state.source is source:
                intents.set_regions(self._controller, "Import regions", regions)

        if paths:
            self._controller.jobs.run(IMPORT, lambda _: read_regions(paths[0], source), done)

    def _decorate(self, painter: QPainter) -> None:
        tool, trail = self._toolbox.tool, self._canvas.trail
        if len(trail) < 2 or tool not in ("cut", "join", "add", "region"):
            return
        points = [QPointF(*point) for point in ((trail[0], trail[-1]) if tool == "join" else trail)]
        for pen in contrasting_pens():
            painter.setPen(pen)
            (painter.drawPolyline if tool == "cut" else painter.drawPolygon)(points)
