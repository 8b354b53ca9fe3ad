"""What the model says of single points: which are unlikely, and what lies under the cursor."""

from bisect import bisect_left
from pathlib import Path
from typing import Any

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from gmmstudio.model.kind import Export, Labelled
from gmmstudio.state.controller import Controller
from gmmstudio.state.snapshot import State
from gmmstudio.support.task import Task
from gmmstudio.ui.files.exporting import export_result
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import column, row
from gmmstudio.ui.widgets.controls import described, plain_label, tool_button
from gmmstudio.ui.widgets.forms import Slider
from gmmstudio.ui.widgets.lists import RIGHT, paint_text, percent
from gmmstudio.ui.workspace import Panel, Readout
from gmmstudio.workflow.reports import anomaly_table

SHARES = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2)
USUAL_SHARE = 0.02
SHOWN_CLASSES, SMALLEST_SHOWN = 3, 0.005
BAR_WIDTH, SHARE_WIDTH = 56, 46  # pixels


class AnomalyPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        tip = "Highlight the points that the model finds least likely"
        self.slider = Slider("Anomalies", tip, lambda i: controller.highlight_anomalies(SHARES[i]))
        toggle = self.action("Highlight anomalies", tip, self._toggle, checkable=True)
        self.bind(lambda state: state.anomaly_share, toggle.setChecked, self.setVisible)
        self.bind(lambda state: state.inputs, toggle.setEnabled, self.setEnabled)
        tip = "List the highlighted points, the least likely first"
        self.add_export("Anomalies (CSV)…", tip, self._export, _has_anomalies)
        self.menus = {"Inspect": [toggle]}
        self._value = plain_label(role="muted")
        close = self.action("Stop highlighting", "Close this", self._toggle, icon="close")
        heading = row(plain_label("Anomalies", "heading"), None, self._value, tool_button(close))
        self.setLayout(column(heading, self.slider, spacing=2))
        self.hide()
        self.watch(self._show, "anomaly_share", "anomaly_threshold")

    def _toggle(self) -> None:
        self.controller.highlight_anomalies(0.0 if self.state.anomaly_share else USUAL_SHARE)

    def _export(self) -> None:
        state = self.state

        def write(labelled: Labelled[Any, Any], path: Path, task: Task) -> None:
            anomaly_table(state.open_kind, labelled, state.anomaly_share).write(path)

        export = Export("anomalies", "Table", lambda _: ".anomalies.csv", write)
        export_result(self.controller, self, export)

    def _show(self, state: State) -> None:
        share, threshold = state.anomaly_share, state.anomaly_threshold
        self.slider.show_value(bisect_left(SHARES, share), 0, len(SHARES) - 1)
        self._value.setText(f"rarest {100 * share:g} %")
        self._value.setToolTip("" if threshold is None else f"Log-density up to {threshold:.4g}")


def _has_anomalies(state: State) -> bool:
    return state.anomaly_threshold is not None and state.model is not None


class CursorPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.readout: Readout | None = None
        described(self, "Under the cursor", "How probable each class is for the point you point at")
        self._line = self.fontMetrics().height() + 2
        self.setFixedHeight(self._line * (1 + SHOWN_CLASSES))
        self.watch(lambda _: self.show_readout(None), "source")

    def show_readout(self, readout: Readout | None) -> None:
        self.readout = readout
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, readout = theme.colors(), self.readout or Readout("Point at the data", {})
        shares, area = readout.responsibilities, QRect(0, 0, self.width(), self._line)
        likely = [c for c in self.state.classes if shares.get(c.number, 0) >= SMALLEST_SHOWN]
        left = self.width() - BAR_WIDTH - SHARE_WIDTH
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            paint_text(painter, area, readout.place, colors.muted)
            for entry in sorted(likely, key=lambda each: -shares[each.number])[:SHOWN_CLASSES]:
                area.translate(0, self._line)
                paint_text(
                    painter, QRect(0, area.top(), left - 4, self._line), entry.name, colors.text
                )
                painter.drawText(area, RIGHT, percent(shares[entry.number]))
                painter.setPen(Qt.PenStyle.NoPen)
                for fill, length in ((colors.border, 1.0), (entry.color, shares[entry.number])):
                    painter.setBrush(QColor(fill))
                    bar = QRectF(left, area.center().y() - 2, BAR_WIDTH * length, 7)
                    painter.drawRoundedRect(bar, 3, 3)
