"""The Phones panel: how the units line up with reference labels."""

from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from gmmstudio.model.model import Class
from gmmstudio.speech.labels.phones import NO_LABELS
from gmmstudio.speech.labels.scores import Agreement, named_for_phones
from gmmstudio.speech.units.inventory import Inventory
from gmmstudio.support.arrays import Array
from gmmstudio.support.charts import Chart, label
from gmmstudio.support.words import counted, listed
from gmmstudio.ui.files.exporting import chart_actions
from gmmstudio.ui.speech.inventory_cache import InventoryCache, InventoryPanel
from gmmstudio.ui.speech.lane_painting import draw_label, draw_pixels, rgb
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import column, holding, row, side_column
from gmmstudio.ui.widgets.controls import Line, action, described, plain_label, text_button
from gmmstudio.ui.widgets.lists import percent

MOST_PHONES = 120  # the commonest; a tier of words would have thousands
SIDE, FOOT, SCALE_WIDTH = 64, 24, 10  # pixels
SCALE_TICKS = (0, 0.1, 0.25, 0.5, 1)
ROW_INCHES = 0.16
TITLE = "Classes by phones"
TIP = (
    "A row for each class, a column for each phone. The stronger a cell, the more of the class's "
    "time lies in that phone. Click to select a class."
)
SCORES = {
    "PNMI": "The share of the uncertainty about the phone that knowing the class removes.",
    "Purity": "The share of the time in which a class stands for its commonest phone.",
    "Boundary F1": "How well the classes' borders match the phones', within 20 ms. 1 is perfect.",
    "Named right": "The share of the time in which a class's name is that of the phone.",
}


class HeatMap(QAbstractScrollArea):
    """Shows as many rows as have room for their names. The root keeps small shares visible."""

    pointed, clicked = Signal(str), Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMouseTracking(True)
        described(self, TITLE, TIP)
        self.shares, self.units, self.phones = np.zeros((1, 1)), list[Class](), list[str]()
        self._selected: tuple[int, ...] = ()

    @property
    def box(self) -> QRectF:
        return QRectF(self.viewport().rect()).adjusted(SIDE, 6, -SIDE - SCALE_WIDTH, -FOOT)

    @property
    def rows(self) -> range:
        """Those in view."""
        bar = self.verticalScrollBar()
        return range(len(self.units))[bar.value() :][: bar.pageStep()]

    def mark(self, selected: tuple[int, ...]) -> None:
        self.resizeEvent(None)
        rows = [index for index, unit in enumerate(self.units) if unit.number in selected]
        if rows and selected != self._selected and rows[0] not in self.rows:
            self.verticalScrollBar().setValue(rows[0] - len(self.rows) // 2)
        self._selected = selected
        self.viewport().update()

    def resizeEvent(self, _: object) -> None:
        page = max(int(self.box.height() // self.fontMetrics().ascent()), 1)
        self.verticalScrollBar().setPageStep(page)
        self.verticalScrollBar().setMaximum(max(len(self.units) - page, 0))

    def paintEvent(self, _: object) -> None:
        box, colors, rows = self.box, theme.colors(), self.rows
        height, width = box.height() / max(len(rows), 1), box.width() / self.shares.shape[1]
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), colors.base)
            draw_pixels(painter, box, _shaded(np.sqrt(self.shares[rows])))
            for place, index in enumerate(rows):
                line = QRectF(0, box.top() + place * height, box.right(), height)
                if self.units[index].number in self._selected:
                    painter.setPen(colors.warning)
                    painter.drawRect(line)
                painter.setPen(colors.muted)
                draw_label(painter, line, (0, SIDE), self.units[index].name)
            for index, phone in enumerate(self.phones):
                sides = SIDE + index * width, SIDE + (index + 1) * width
                draw_label(painter, QRectF(0, box.bottom(), 0, FOOT), sides, phone)
            scale = QRectF(box.right() + SCALE_WIDTH, box.top(), SCALE_WIDTH, box.height())
            draw_pixels(painter, scale, _shaded(np.linspace(1, 0, 50)[:, None]))
            for share in SCALE_TICKS:
                tick = QRectF(0, box.bottom() - box.height() * share**0.5, 0, 0)
                draw_label(painter, tick, (scale.right(), self.viewport().width()), percent(share))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (box := self.box).contains(event.position()) and self.units:
            offset = event.position() - box.topLeft()
            index = self.rows[int(offset.y() / (box.height() + 1) * len(self.rows))]
            phone = int(offset.x() / (box.width() + 1) * len(self.phones))
            share, unit = self.shares[index, phone], self.units[index]
            self.pointed.emit(f"{share:.0%} of {label(unit.name)} is {label(self.phones[phone])}")
            if event.buttons() & Qt.MouseButton.LeftButton:
                self.clicked.emit(unit.number)

    mousePressEvent = mouseMoveEvent

    def chart(self) -> Chart:
        shares, phones, units = self.shares, self.phones, [each.name for each in self.units]

        def draw(figure: Any) -> None:
            axes = figure.add_subplot(xlabel="Phone", ylabel="Class")
            image = axes.imshow(np.sqrt(shares), "Blues", aspect="auto", vmin=0, vmax=1)
            axes.set_xticks(range(len(phones)), list(map(label, phones)), rotation=90)
            axes.set_yticks(range(len(units)), list(map(label, units)))
            scale = figure.colorbar(image, label="Share of the class's time", shrink=0.6)
            scale.set_ticks(np.sqrt(SCALE_TICKS).tolist(), labels=list(map(percent, SCALE_TICKS)))

        width, height = (ROW_INCHES * max(count, 12) for count in (len(phones), len(units)))
        return Chart(TITLE, draw, (width + 2, height + 1))


class PhonesPanel(InventoryPanel):
    def __init__(self, cache: InventoryCache) -> None:
        super().__init__(cache)
        tip = "Name each class for its commonest reference phone, so that the model writes phones"
        naming = partial(cache.with_inventory, self._name_units)
        self.name_units = action(self, "Name classes for &phones", tip, naming)
        self.message, self.heat_map = plain_label(role="muted", wrap=True), HeatMap()
        self.scores = {name: described(plain_label(), name, tip) for name, tip in SCORES.items()}
        self.scored, self._cell = Line("muted"), Line("muted")
        self.figures = chart_actions(self.controller, self, TITLE, ".phones", self.heat_map.chart)
        self.heat_map.pointed.connect(self._cell.say)
        self.heat_map.clicked.connect(lambda number: self.controller.select([number]))
        facts = column(self.scored, *self.scores.values(), self._cell, spacing=1)
        side = side_column(facts, None, text_button(self.name_units))
        self._body = holding(row(self.heat_map, side))
        self.setLayout(column(self.message, self._body, margin=6))

    def refresh(self, _: object = None) -> None:
        state, found = self.state, self.cache.latest() if self.isVisible() else None
        self.name_units.setEnabled(bool(state.model) and not (state.fitting or state.is_painted))
        is_shown = bool(found and state.model and self._show(found.agreement, state.model.classes))
        self.message.setText(_why_none(found) if found else "Looking for reference labels…")
        self.message.setVisible(not is_shown)
        self._body.setVisible(is_shown)
        for each in self.figures:
            each.setEnabled(is_shown)

    def _name_units(self, found: Inventory) -> None:
        if found.agreement.pairs:
            self.controller.edit_model(
                "Name classes", lambda m: named_for_phones(m, found.agreement)
            )
        else:
            self.controller.failed.emit(_why_none(found))

    def _show(self, agreement: Agreement, classes: tuple[Class, ...]) -> bool:
        """Units are ordered by their commonest phone, so that agreement is a diagonal."""
        phones, numbers, counts = agreement.table()
        if not (known := [each for each in classes if each.number in numbers]):
            return False
        tiers = listed([f"“{name}”" for name in agreement.tiers], 4)
        self.scored.say(f"Tier {tiers} of {counted(agreement.recordings, 'file')}")
        self._cell.say("These labels taught the model." if self.state.options.teach else "")
        values = agreement.pnmi, agreement.purity, agreement.boundary_f1, agreement.accuracy(known)
        for (name, score), value in zip(self.scores.items(), values, strict=True):
            score.setText(f"{name}  {value:.3f}")
        kept = np.sort(np.argsort(-counts.sum(axis=1))[:MOST_PHONES])
        shares = (counts / counts.sum(axis=0))[kept].T[[numbers.index(c.number) for c in known]]
        order, heat_map = np.argsort(shares.argmax(axis=1), kind="stable"), self.heat_map
        heat_map.shares, heat_map.units = shares[order], [known[index] for index in order]
        heat_map.phones = [phones[index] for index in kept]
        heat_map.mark(self.state.selected)
        return True


def _why_none(found: Inventory) -> str:
    return next(iter(found.agreement.problems), NO_LABELS)


def _shaded(strengths: Array) -> Array:
    accent, base = rgb(theme.colors().accent), rgb(theme.colors().base)
    return np.asarray(base + strengths[..., None] * (accent - base))
