"""Put the image's viewer, tools and panels together."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QGuiApplication, QImage

from gmmstudio.image.io.source import ImageSource
from gmmstudio.image.io.stroke_files import read_strokes
from gmmstudio.image.marks import BACKGROUND
from gmmstudio.image.results.cutout import cut_out
from gmmstudio.image.results.exports import EXPORTS, write_cutout
from gmmstudio.state.controller import Controller
from gmmstudio.state.image import (
    delete_classes,
    merge_classes,
    options_in,
    prepare_for_marks,
    set_marks,
)
from gmmstudio.state.image.objects import has_strokes, marks_of
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.labelling import label
from gmmstudio.state.snapshot import State
from gmmstudio.support.task import Task
from gmmstudio.ui.files import dialogs
from gmmstudio.ui.files.exporting import export_result
from gmmstudio.ui.image.choices import PLANES, Choices, learned_offer
from gmmstudio.ui.image.counting import Counting
from gmmstudio.ui.image.kinds import KindsPanel
from gmmstudio.ui.image.marking import Marking
from gmmstudio.ui.image.measurements import MeasurementsPanel
from gmmstudio.ui.image.object_tools import ObjectTools
from gmmstudio.ui.image.tiles import thumbnail, to_image
from gmmstudio.ui.image.toolbox import Toolbox
from gmmstudio.ui.image.viewer import Viewer
from gmmstudio.ui.widgets.boxes import column
from gmmstudio.ui.workspace import Readout, Workspace

READ_OUT, SELECT = Purpose(), Purpose()
COPY, IMPORT = Purpose("Cutting out"), Purpose("Reading strokes")
SHOWN_CHANNELS = 4


class ImageWorkspace(Workspace):
    kind_name = "image"
    thumbnail = staticmethod(thumbnail)

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.viewer = Viewer(self)
        self.canvas = self.viewer.canvas
        self.toolbox = toolbox = Toolbox(self.canvas)
        self.marking = Marking(self, self.viewer, toolbox)
        self.choices = Choices(self)
        self.learned = learned_offer(self)
        self.counting = Counting(self, self.viewer)
        self.object_tools = ObjectTools(self, self.viewer, toolbox, self.marking, self.counting)
        self.measurements = MeasurementsPanel(self, self.counting, self.learned.choice)
        self.kinds = KindsPanel(self, self.counting)
        self.figures = self.kinds.figures
        self.setLayout(column(self.viewer))
        self.setFocusProxy(self.canvas)
        # What comes and goes with a tool stands after all the tools, so that none of them moves.
        self.tools = [*self.marking.toolbar, None, *self.object_tools.actions]
        self.tools += [*self.object_tools.accessories, self.marking.sizing, None, toolbox.hint]
        toolbox.choose("click")
        self.panels = {"Measurements": self.measurements, "Kinds": self.kinds}
        self._prepared: object = None
        self._hovered: QPointF | None = None
        self._make_menus()
        self.canvas.hovered.connect(self._read_out)
        self.viewer.show_numbers.toggled.connect(partial(self.counting.need, self.viewer))
        self.canvas.clicked.connect(self._select_at)
        self.watch(self._prepare_for_marks, "shown")
        self.watch(lambda _: QTimer.singleShot(0, self, self._resume_counting), "identity")
        self.watch(lambda _: self._read_out(self._hovered), "shown")

    def leave(self) -> None:
        self.viewer.leave()
        self.counting.forget()
        self.measurements.grid.clear()
        self._prepared = None

    def offers(self, title: str, state: State) -> bool:
        if title == "Kinds":  # the regions of a photo are no objects to sort
            return options_in(state).by != "regions" or state.options.kinds is not None
        if title == "Likelihood":  # painted classes come from their marks, in one step
            return not state.is_painted
        return super().offers(title, state)

    def uses_setting(self, name: str, state: State) -> bool:
        return not state.is_painted

    def uses_k(self, state: State) -> bool:
        return options_in(state).by in ("color", "texture")

    def caption(self, source: ImageSource) -> str:
        header = source.header
        channels = {1: "gray"}.get(header.channels, f"{header.channels} channels")
        facts = [f"{header.width} \u00d7 {header.height}", "color" if header.is_rgb else channels]
        if header.depth != "8-bit":
            facts.append(header.depth)
        facts += [f"{size} {PLANES.get(letter, 'pages')}" for letter, size in header.page_axes]
        return ", ".join(facts)

    def shares_note(self, source: ImageSource) -> str:
        return "Shares are of the whole stack." if source.pages > 1 else ""

    def can_delete(self, numbers: tuple[int, ...]) -> bool | None:
        """A painted class is its marks, so they must all be open."""
        if not self.state.is_painted:
            return None
        return has_strokes(self.state) and not self.state.missing and BACKGROUND not in numbers

    def delete_classes(self, numbers: tuple[int, ...]) -> None:
        delete_classes(self.controller, numbers)

    def merge_classes(self, numbers: tuple[int, ...]) -> None:
        merge_classes(self.controller, numbers)

    def split_class(self, number: int) -> None:
        """An object near its marks is divided by more marks, since they decide where it lies."""
        options = self.state.model.recipe.options if self.state.model else None
        if options is None or (options.by, options.reach) != ("strokes", "near"):
            super().split_class(number)
            return
        self.marking.add_class()
        self.controller.inform("Click on the part to split off, and it becomes a new class.")

    def _make_menus(self) -> None:
        tip = "The selected classes, or else all but the background, with transparency"
        made, keys = self.action, "Ctrl+Shift+C"
        copy = made(
            "Copy cut-out", tip, self._copy_cutout, lambda s: s.shown and s.model, keys=keys
        )
        text, tip = "Export selection as cut-out…", "The selected classes alone"
        export = made(text, tip, self._export_cutout, lambda s: s.shown and s.selected)
        tip = "Remove this image's clicks and strokes"
        clear = made("Clear marks", tip, self._clear_marks, lambda s: marks_of(s).items)
        load = made("Import strokes…", "Add strokes from a PNG", self._import_strokes)
        self.menus = {
            "File": [load, self.object_tools.load, export],
            "Edit": [copy, clear, *self.object_tools.edit_menu],
            "View": self.viewer.menu,
            "Tools": [*self.marking.menu, None, *self.object_tools.actions, self.kinds.again],
        }

    def _resume_counting(self) -> None:
        """Saved kinds, edits and splits show only with their tab, which is there a turn later."""
        state = self.state
        if state.is_open("image") and state.is_loaded:
            if state.options.kinds:
                self.panel_wanted.emit("Kinds")
            elif state.options.split_touching or marks_of(state).edits or marks_of(state).regions:
                self.panel_wanted.emit("Measurements")

    def _prepare_for_marks(self, state: State) -> None:
        if state.shown and not state.is_preview and self._prepared is not state.source:
            self._prepared = state.source
            prepare_for_marks(self.controller)

    def _probe(self, purpose: Purpose, point: QPointF, use: Callable[[Readout, int], None]) -> None:
        """Hand over the responsibilities and the class of one pixel."""
        shown, index = self.state.shown, self.viewer.page
        if shown is None or not self.state.is_open("image"):
            return
        height, width = shown.source.shape
        x, y = min(int(point.x()), width - 1), min(int(point.y()), height - 1)

        def work(task: Task) -> tuple[Readout, int]:
            page = shown.assignment.page(index, task)
            pixel = page.picture.patch(slice(y, y + 1), slice(x, x + 1))
            stored, header = pixel.stored.values.ravel(), shown.source.header
            stored = header.calibrated(stored) if header.calibration else stored
            values = [f"{value:.5g}" for value in stored.tolist()]
            text = ", ".join(values[:SHOWN_CHANNELS]) + ("…" if values[SHOWN_CHANNELS:] else "")
            found = page.probabilities(pixel).ravel().tolist()
            by_class = dict(zip(page.numbers.tolist(), found, strict=True))
            number = int(page.labels_on(pixel, task)[0, 0])
            text += "" if number else ", no class"
            return Readout(f"x {x}, y {y}: {text}", by_class), number

        def done(found: tuple[Readout, int]) -> None:
            if self.state.source is shown.source:
                use(*found)

        self.jobs.run(purpose, work, done, interrupt=False)

    def _read_out(self, point: QPointF | None) -> None:
        self._hovered = point
        if point is None:
            self.jobs.cancel(READ_OUT)
            self.readout.emit(None)
        else:
            self._probe(READ_OUT, point, lambda readout, _: self.readout.emit(readout))

    def _select_at(self, point: QPointF) -> None:
        if self.toolbox.tool != "pointer":
            return
        keys = Qt.KeyboardModifier
        extends = QGuiApplication.keyboardModifiers() & (keys.ShiftModifier | keys.ControlModifier)

        def select(_: Readout, number: int) -> None:
            selected = set(self.state.selected)
            kept = selected if extends or selected == {number} else set()
            self.controller.select(sorted((kept ^ {number}) - {0}))

        self._probe(SELECT, point, select)
        self.counting.choose_at(int(point.x()), int(point.y()))

    def _copy_cutout(self) -> None:
        state, index, numbers = self.state, self.viewer.page, self.state.selected
        if (model := state.model) is None:
            return
        if self.state.is_painted and self.toolbox.tool != "pointer":
            numbers = ()  # the selection is only the class being painted

        def work(task: Task) -> QImage:
            page = label(state, model, task).labelled.assignment.page(index, task)
            return to_image(cut_out(page, task, numbers))

        def done(image: QImage) -> None:
            QGuiApplication.clipboard().setImage(image)
            self.controller.inform("Copied the cut-out")

        self.jobs.run(COPY, work, done)

    def _export_cutout(self) -> None:
        whole = next(each for each in EXPORTS if each.name == "cutout")
        write = partial(write_cutout, numbers=self.state.selected)
        export_result(self.controller, self, replace(whole, write=write))

    def _clear_marks(self) -> None:
        set_marks(self.controller, "Clear marks", marks_of(self.state).painted(()) or None)

    def _import_strokes(self) -> None:
        source, page = self.state.source, self.viewer.page
        paths = dialogs.ask_open_paths(self, "Import strokes", "Strokes (*.png *.tif *.tiff)")

        def work(task: Task) -> list[Any]:
            return [mark for path in paths for mark in read_strokes(path, source, page).items]

        def done(imported: list[Any]) -> None:
            if self.state.source is source:
                marks = marks_of(self.state).adding(*imported)
                set_marks(self.controller, "Import strokes", marks)

        if paths:
            self.jobs.run(IMPORT, work, done)


WORKSPACE = ImageWorkspace
