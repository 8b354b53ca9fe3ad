"""Which tool has the mouse, for the tools that mark and those that edit objects alike."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QWidget, QWidgetAction

from gmmstudio.ui.image.canvas import Canvas
from gmmstudio.ui.widgets.controls import action, plain_label


class Toolbox(QObject):
    chosen = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.tool = ""
        self.hint = plain_label(role="muted")
        self._canvas, self._group = canvas, QActionGroup(self)
        self._tools: dict[str, tuple[QAction, str]] = {}

    def add(self, tools: Mapping[str, tuple[str, str, str]], icons: str = "") -> list[QAction]:
        """Each has a title, a key and a hint. Its icon's name is `icons` and then its own."""
        for tool, (title, key, hint) in tools.items():
            choose = partial(self.choose, tool)
            entry = action(self, title, hint, choose, icon=icons + tool, keys=key, checkable=True)
            self._tools[tool] = self._group.addAction(entry), hint
        return [self._tools[tool][0] for tool in tools]

    def accessory(self, widget: QWidget, *tools: str) -> QAction:
        """For the toolbar: a control that shows only with these tools."""
        holder = QWidgetAction(self)
        holder.setText(widget.accessibleName())
        holder.setDefaultWidget(widget)
        self.chosen.connect(lambda: holder.setVisible(self.tool in tools))
        return holder

    def choose(self, tool: str) -> None:
        self.tool, (entry, hint), shapes = tool, self._tools[tool], Qt.CursorShape
        entry.setChecked(True)
        self.hint.setText(hint)
        self._canvas.set_drawing(tool not in ("pointer", "click"))
        self._canvas.setCursor(shapes.ArrowCursor if tool == "pointer" else shapes.CrossCursor)
        self.chosen.emit()
