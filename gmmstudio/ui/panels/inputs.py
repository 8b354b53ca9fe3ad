"""The list of open files."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QModelIndex, QSize
from PySide6.QtGui import QAction

from gmmstudio.state.controller import Controller
from gmmstudio.state.snapshot import State
from gmmstudio.support.arrays import even_sample
from gmmstudio.ui.widgets.boxes import column, row
from gmmstudio.ui.widgets.controls import Line, plain_label, stepping, tool_button
from gmmstudio.ui.widgets.gallery import Card, Gallery
from gmmstudio.ui.workspace import Panel, workspace_type

MOST_ROWS = 3.5  # half a row shows that the list scrolls
SCROLL_BAR = 14  # pixels
THUMBNAIL = QSize(45, 38)  # four fit across the column
COMPARED_NAMES = 50
WORD = re.compile(r"[^\W_]+")


class InputsPanel(Panel):
    def __init__(self, controller: Controller, add: QAction, caption: Callable[[Any], str]) -> None:
        super().__init__(controller)
        self._caption = caption
        self.gallery = Gallery(self.jobs, "Inputs", "The open files; click one to see it")
        self.gallery.selectionModel().currentChanged.connect(self._choose)
        self._current, self._heading = Line("muted"), plain_label("Inputs", "heading")
        tip = "Take the current file out of the list; it stays on disk"
        self.remove = self.action(
            "Remove file", tip, controller.remove_input, lambda s: s.inputs[1:], icon="minus"
        )
        self.steps = stepping(self, "file", self._step, "Ctrl+PgDown", "Ctrl+PgUp")
        top = row(self._heading, None, tool_button(add), tool_button(self.remove))
        self.setLayout(column(top, self.gallery, self._current, spacing=2))
        controller.watch(lambda _: self.gallery.clear(), "identity")
        controller.watch(self._show, "identity", "inputs", "applied", "current")

    def resizeEvent(self, event: object) -> None:
        self._take_height()
        self.gallery.scrollTo(self.gallery.currentIndex())

    def _take_height(self) -> None:
        """It depends on the files alone, so that the settings below stay where they are."""
        view, (width, height) = self.gallery, self.gallery.cell.toTuple()
        across = max(1, (self.width() - SCROLL_BAR) // width) if view.isWrapping() else 1
        rows = math.ceil(len(self.state.inputs) / across)
        view.setFixedHeight(round(height * min(rows, MOST_ROWS)) + 2)

    def _step(self, step: int) -> None:
        self.controller.set_current(self.state.current + step)

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid() and index.row() != self.state.current:
            self.controller.set_current(index.row())

    def _show(self, state: State) -> None:
        """Several files of a kind that has thumbnails are shown by those, in place of a list."""
        count = len(state.inputs)
        draw = workspace_type(state.open_kind.name).thumbnail if count > 1 else None

        def words(index: int) -> list[str]:
            return WORD.findall(state.inputs[index].source.path.stem)

        def listed(index: int) -> Card:
            source = state.inputs[index].source
            applied, caption = source.path in state.applied, self._caption(source)
            remarks = " · ".join(filter(None, ["Applied" if applied else "", caption]))
            tip = caption
            if applied:
                tip += "\nThe model labels this file, but was not fitted on it."
            return Card(source.path, (source.path.name, remarks), tip)

        def pictured(index: int) -> Card:
            item, card = state.inputs[index], listed(index)
            name = " ".join(word for word in words(index) if word not in shared) or card.path.stem
            picture = draw and partial(draw, item.source, None)
            return Card(card.path, (name,), card.tip, picture, "brush" if item.marks else "")

        if draw:
            # A caption has room for few letters, so it leaves out the words that all names share.
            shared = set.intersection(*(set(words(i)) for i in even_sample(count, COMPARED_NAMES)))
            self.gallery.show_cards(count, pictured, 1, THUMBNAIL)
            self._current.say(" · ".join(listed(state.current).lines))
        else:
            self.gallery.show_cards(count, listed, 2, None)
        self.gallery.setCurrentIndex(self.gallery.cards.index(state.current))
        self._current.setVisible(draw is not None)
        self._heading.setText(f"Inputs ({count})" if count > 1 else "Inputs")
        self._take_height()
        self.steps[0].setEnabled(state.current < count - 1)
        self.steps[1].setEnabled(state.current > 0)
