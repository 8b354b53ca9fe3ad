"""Put widgets in rows and columns."""

from collections.abc import Collection

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QLayout, QScrollArea, QSizePolicy, QWidget

Part = QWidget | QLayout | None
"""Of a row or a column; None is a stretch."""

SPACING = 6
SIDE_WIDTH = 212  # of the controls beside a panel's plot, in pixels


def row(
    *parts: Part, margin: int = 0, spacing: int = SPACING, grow: Collection[int] = ()
) -> QBoxLayout:
    """`grow` holds the places of the parts that take any spare room."""
    layout = QBoxLayout(QBoxLayout.Direction.LeftToRight)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for place, part in enumerate(parts):
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QWidget):
            layout.addWidget(part, place in grow)
        else:
            layout.addLayout(part, place in grow)
    return layout


def column(
    *parts: Part, margin: int = 0, spacing: int = SPACING, grow: Collection[int] = ()
) -> QBoxLayout:
    layout = row(*parts, margin=margin, spacing=spacing, grow=grow)
    layout.setDirection(QBoxLayout.Direction.TopToBottom)
    return layout


def holding(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def side_column(*parts: Part) -> QWidget:
    """In a low strip it scrolls, or each new row would push the strip's edge up."""
    area, inner = QScrollArea(widgetResizable=True), holding(column(*parts))
    inner.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    area.setWidget(inner)
    inner.setAutoFillBackground(False)
    area.viewport().setAutoFillBackground(False)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFixedWidth(SIDE_WIDTH)
    return area
