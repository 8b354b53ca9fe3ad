"""What the window shows while nothing is open."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QIcon, QShowEvent
from PySide6.QtWidgets import QFrame, QLabel, QListWidget, QListWidgetItem, QToolButton, QWidget

from gmmstudio.support.bundled import resource
from gmmstudio.ui.files import preferences
from gmmstudio.ui.widgets import controls, theme
from gmmstudio.ui.widgets.boxes import column, holding, row
from gmmstudio.ui.widgets.controls import centered, plain_label, text_button
from gmmstudio.ui.widgets.lists import plain_list

PAGE_WIDTH = 780
THUMBNAIL = QSize(126, 84)
SHOWN_RECENT = 5


@dataclass(frozen=True)
class Sample:
    title: str
    tip: str
    files: str
    """A pattern of names in resources/samples."""
    picture: str

    @property
    def paths(self) -> list[Path]:
        return sorted(resource("samples").glob(self.files))


@cache
def samples() -> list[Sample]:
    listing = tomllib.loads(resource("help", "samples.toml").read_text(encoding="utf-8"))
    return [Sample(**entry) for entry in listing["sample"]]


class Welcome(QWidget):
    def __init__(
        self, open_paths: Callable[[Sequence[Path]], None], files: QAction, folder: QAction
    ) -> None:
        super().__init__()
        self._open = open_paths
        self.recent = plain_list(QListWidget(), "Recent files", "Open one of these again")
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setCursor(Qt.CursorShape.PointingHandCursor)
        for chosen in (self.recent.itemClicked, self.recent.itemActivated):
            chosen.connect(lambda item: open_paths([item.data(Qt.ItemDataRole.UserRole)]))
        self._recent_part = holding(column(plain_label("Recent", "heading"), self.recent))
        self.cards = [self._card(sample) for sample in samples()]
        gallery = column(plain_label("Or try a sample", "heading"), row(*self.cards))
        parts = (_masthead(), _drop_zone(files, folder), gallery, self._recent_part)
        page = holding(column(None, *parts, None, spacing=16))
        page.setFixedWidth(PAGE_WIDTH)
        self.setLayout(row(None, page, None, margin=8))

    def showEvent(self, event: QShowEvent) -> None:
        paths = preferences.recent_paths()[:SHOWN_RECENT]
        self.recent.clear()
        for path in paths:
            item = QListWidgetItem(f"{path.name}   —   {path.parent}", self.recent)
            item.setData(Qt.ItemDataRole.UserRole, path)
            item.setToolTip(controls.plain_tip(str(path)))
        self.recent.setFixedHeight(max(0, self.recent.sizeHintForRow(0) * len(paths)) + 4)
        self._recent_part.setVisible(bool(paths))

    def _card(self, sample: Sample) -> QToolButton:
        card = controls.described(QToolButton(), f"Sample: {sample.title}", sample.tip)
        card.setText(sample.title)
        card.setIcon(QIcon(str(resource("icons", sample.picture))))
        card.setIconSize(THUMBNAIL)
        card.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        controls.sized(card, "Ignored", "Fixed")
        card.setProperty("role", "card")
        card.setCursor(Qt.CursorShape.PointingHandCursor)
        card.clicked.connect(lambda: self._open(sample.paths))
        return card


def _masthead() -> QWidget:
    logo = QLabel()
    logo.setPixmap(theme.icon("gmmstudio").pixmap(QSize(60, 60), logo.devicePixelRatioF()))
    motto = "Segment images, find speech units, and see how many clusters data has"
    words = column(plain_label("GMM Studio", "title"), plain_label(motto, "muted"), spacing=0)
    return holding(row(logo, words, None, spacing=14))


def _drop_zone(files: QAction, folder: QAction) -> QFrame:
    zone = QFrame()
    zone.setObjectName("drop")
    layout = column(
        centered(plain_label("Drop images, recordings, a table or saved work here", "lead")),
        centered(plain_label("A fit starts at once, with settings that suit the data.", "muted")),
        row(None, text_button(files), text_button(folder), None),
        margin=24,
        spacing=10,
    )
    zone.setLayout(layout)
    return zone
