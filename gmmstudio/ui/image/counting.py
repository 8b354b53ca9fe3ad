"""Find the objects of the page on show, for as long as a panel or a tool needs them."""

from PySide6.QtCore import QObject, Signal

from gmmstudio.image.census import Census
from gmmstudio.image.io.source import axes_question
from gmmstudio.image.objects.finding import Objects
from gmmstudio.image.objects.gestures import Gestures
from gmmstudio.image.results.object_layer import ObjectLayer
from gmmstudio.state.jobs import Purpose
from gmmstudio.support.task import Task
from gmmstudio.ui.image.viewer import DRAW, Viewer
from gmmstudio.ui.workspace import Workspace

COUNT = Purpose("Finding objects")


class Counting(QObject):
    counted = Signal()
    """There is another `census`, or none."""
    shown = Signal()
    """The picture shows it, so slower views may now follow."""
    chosen = Signal()

    def __init__(self, workspace: Workspace, viewer: Viewer) -> None:
        super().__init__(workspace)
        self._controller, self._jobs, self._viewer = workspace.controller, workspace.jobs, viewer
        self.census: Census | None = None
        self.so_far: Objects | None = None
        """What a slow search has found until now, or until it was cancelled."""
        self.owner: int | None = None
        """The chosen object."""
        self._users: set[object] = set()
        self._is_undrawn = False
        viewer.page_changed.connect(self._follow_page)
        self._jobs.ended.connect(self._tell_if_drawn)
        workspace.watch(self.refresh, "shown")

    def need(self, user: object, is_needed: bool) -> None:
        was_needed = bool(self._users)
        (self._users.add if is_needed else self._users.discard)(user)
        if bool(self._users) != was_needed:
            self.refresh()

    def choose(self, owner: int | None) -> None:
        if owner != self.owner:
            self.owner = owner if self.census else None
            self._viewer.choose_object(self.owner)
            self.chosen.emit()

    def choose_at(self, x: int, y: int) -> None:
        if census := self.census:
            self.choose(Gestures(census.objects, census.source, self._viewer.page).owner_at((x, y)))

    def forget(self) -> None:
        self._jobs.cancel(COUNT)
        self._show(None, None)

    def refresh(self, _: object = None) -> None:
        state, page = self._controller.state, self._viewer.page
        shown = state.shown if state.is_open("image") else None
        is_wanted = self._users and not state.is_preview
        if not (shown and is_wanted and page < shown.source.pages) or axes_question(shown.source):
            self.forget()
            return

        def work(task: Task) -> tuple[Census, ObjectLayer]:
            census = shown.assignment.census(page, task)
            return census, ObjectLayer.of(census, task)

        self._jobs.run(COUNT, work, lambda found: self._show(*found), on_partial=self._show_so_far)

    def _follow_page(self) -> None:
        if not (self.census and self._viewer.page in self.census.objects.pages):
            self._show(None, None)
            self.refresh()

    def _show_so_far(self, partial: object) -> None:
        if isinstance(partial, Objects):
            self._show(None, ObjectLayer.so_far(partial))

    def _show(self, census: Census | None, layer: ObjectLayer | None) -> None:
        old, self.census = self.census, census
        self.so_far = layer.objects if layer and census is None else None
        if not (old and census and old.objects.runs is census.objects.runs):
            self.owner = None
        self._is_undrawn = census is not None
        self._viewer.show_objects(layer, self.owner)
        self.counted.emit()

    def _tell_if_drawn(self) -> None:
        if self._is_undrawn and not self._jobs.job(DRAW):
            self._is_undrawn = False
            self.shown.emit()
