"""Small widgets made the same way everywhere: named, explained, and safe for users' text."""

import html
from collections.abc import Callable, Iterator
from typing import TypeVar

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import (
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from gmmstudio.ui import theme

Widget = TypeVar("Widget", bound=QWidget)
Layout = TypeVar("Layout", bound=QBoxLayout)

Entry = QAction | QMenu | None
"""Of a menu; None is a separator."""

SPACING = 6


def plain_tip(text: str) -> str:
    """A tooltip that wraps, and shows markup as the text that it is."""
    return f"<p>{html.escape(text)}</p>".replace("\n", "<br>")


def described(widget: Widget, name: str, tip: str) -> Widget:
    widget.setAccessibleName(name)
    widget.setToolTip(plain_tip(tip))
    return widget


def plain_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """`role` is a style of the theme: "muted", "heading", "title" or "warning"."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    label.setWordWrap(wrap)
    return label


def action(
    parent: QObject,
    text: str,
    tip: str,
    slot: Callable[[], object] | None = None,
    *,
    icon: str = "",
    shortcut: str | QKeySequence.StandardKey = "",
    checkable: bool = False,
) -> QAction:
    """`slot` is called without arguments; a checkable action's slot asks `isChecked()`."""
    made = QAction(text, parent)
    made.setCheckable(checkable)
    if icon:
        made.setIcon(theme.icon(icon))
        made.setIconVisibleInMenu(not checkable)
    if isinstance(shortcut, QKeySequence.StandardKey):
        made.setShortcuts(shortcut)
    elif shortcut:
        made.setShortcut(QKeySequence(shortcut))
    keys = made.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    made.setToolTip(plain_tip(f"{tip} ({keys})" if keys else tip))
    if slot is not None:
        made.triggered.connect(lambda: slot())
    return made


def tool_button(source: QAction, *, with_text: bool = False) -> QToolButton:
    made = QToolButton()
    made.setDefaultAction(source)
    made.setAccessibleName(source.iconText())
    if with_text:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    if source.menu() is not None:
        made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return made


def button(text: str, tip: str, slot: Callable[[], object]) -> QPushButton:
    made = described(QPushButton(text), text.rstrip("…"), tip)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: slot())
    return made


def text_button(source: QAction, role: str = "outlined") -> QToolButton:
    """A button with a frame, for an action that is also in a menu."""
    made = tool_button(source, with_text=True)
    made.setProperty("role", role)
    return made


def commands_in(menu: QWidget) -> Iterator[QAction]:
    """Every command of a menu or a menu bar, at any depth."""
    for entry in menu.actions():
        if submenu := QMenu.menuInAction(entry):
            yield from commands_in(submenu)
        elif not entry.isSeparator():
            yield entry


def row(*parts: QWidget | QLayout | None, margin: int = 0) -> QHBoxLayout:
    """None stands for a stretch."""
    return _filled(QHBoxLayout(), parts, margin)


def column(*parts: QWidget | QLayout | None, margin: int = 0) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, margin)


def holding(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def _filled(layout: Layout, parts: tuple[QWidget | QLayout | None, ...], margin: int) -> Layout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(SPACING)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout
