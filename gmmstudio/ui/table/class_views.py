"""The views that describe a table's classes: a figure in place of the points, and the bootstrap."""

from dataclasses import replace

from PySide6.QtCore import QEvent
from PySide6.QtGui import QImage, QPainter

from gmmstudio.model.bootstrap_results import Bootstrap
from gmmstudio.model.settings import MAX_REPLICATES, MIN_REPLICATES, REPLICATES
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.table import BOOTSTRAP, start_bootstrap
from gmmstudio.support.charts import Chart
from gmmstudio.support.task import Task
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import SPACING, holding, row, side_column
from gmmstudio.ui.widgets.controls import action, described, plain_label, text_button
from gmmstudio.ui.widgets.forms import NumberBox
from gmmstudio.ui.widgets.grid import Grid, Prose
from gmmstudio.ui.workspace import Panel, Workspace

DRAW = Purpose()
SCREEN_DPI = 96
INVITATION = (
    "Refit many times, to test this K against its neighbors, and to see how far each class and "
    "its means can be trusted."
)
RUNNING = "Refitting. The figures are provisional, and the verdict comes at the end or with Stop."


class ChartView(Panel):
    """Shows a figure as it exports, but in the theme's colors and at its own size."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        described(self, "Figure", "The classes in a figure. Right-click to export it.")
        self._chart: Chart | None = None
        self.image = QImage()
        theme.on_change(self.refresh)

    def show_chart(self, chart: Chart | None) -> None:
        self._chart = chart
        self.refresh()

    def refresh(self, _: object = None) -> None:
        if self._chart is None or not self.isVisible():
            self.jobs.cancel(DRAW)
            self._show(QImage())
            return
        inches = (max(self.width(), 200) / SCREEN_DPI, max(self.height(), 150) / SCREEN_DPI)
        chart, colors = replace(self._chart, inches=inches), theme.colors()
        dpi = SCREEN_DPI * self.devicePixelRatioF()

        def work(task: Task) -> QImage:
            return QImage.fromData(chart.encoded("png", dpi, colors.text, colors.base))

        self.jobs.run(DRAW, work, self._show, interrupt=False)

    def _show(self, image: QImage) -> None:
        self.image = image
        self.update()

    def resizeEvent(self, event: QEvent) -> None:
        self.refresh()

    def paintEvent(self, event: QEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.colors().base)
            painter.drawImage(self.rect(), self.image)


class BootstrapPanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.controller)
        tip = "Test K, and find each class's stability and the intervals of its weight and means"
        self.start = action(self, "Bootstrap the classes", tip, self._start_or_stop)
        self.start.triggered.connect(lambda: workspace.panel_wanted.emit("Bootstrap"))
        tip = "Write the bootstrap's figures"
        workspace.add_export(
            "Bootstrap (CSV)…", tip, self._write, lambda state: state.own_bootstrap
        )
        self.count = NumberBox(MIN_REPLICATES, MAX_REPLICATES, step=100)
        described(self.count, "Replicates", "How many times to refit").show_value(REPLICATES)
        self.words = Prose("Verdict")
        self.tests = Grid("Tests of K", "A p of 0.05 or less speaks for the larger K.")
        self.stability = Grid("Stability", "How well a class is found again: 1 is perfectly.")
        self.intervals = Grid("Intervals", "95% of the refits lie between these ends.")
        controls = row(
            text_button(self.start, "primary"), self.count, plain_label("times", "muted")
        )
        grids = row(self.tests, self.stability, self.intervals)
        for place, share in enumerate((19, 8, 27)):
            grids.setStretch(place, share)
        side = side_column(controls, self.words)
        self.setLayout(row(side, holding(grids), margin=SPACING, grow=[1]))
        workspace.watch(self.refresh, "bootstrap", "model", "features", "phase")
        self.jobs.ended.connect(self._show_progress)

    @property
    def found(self) -> Bootstrap | None:
        found, model = self.state.own_bootstrap, self.state.model
        return found.renamed(model) if found and model else None

    def _start_or_stop(self) -> None:
        if self.jobs.job(BOOTSTRAP):
            self.controller.stop()
        else:
            start_bootstrap(self.controller, self.count.number)
        self._show_progress()

    def _write(self) -> None:
        if found := self.found:
            self.export_file("Table", ".bootstrap.csv", lambda path, _: found.table().write(path))

    def _show_progress(self) -> None:
        """The verdict waits for the end: after a few replicates, no p can be small yet."""
        state, is_running = self.state, self.jobs.job(BOOTSTRAP)
        self.start.setIconText("Stop" if is_running else "Bootstrap")
        can_start = state.model and state.features and not state.outdated and not state.is_painted
        self.start.setEnabled(bool(can_start))
        if not self.isVisible():
            return
        text = INVITATION
        if is_running:
            text = RUNNING
        elif found := self.found:
            text = "\n".join(found.sentences())
        self.words.say(text)

    def refresh(self, _: object = None) -> None:
        found = self.found
        self._show_progress()
        if not self.isVisible():
            return
        for grid, table in {
            self.tests: Bootstrap.test_table,
            self.stability: Bootstrap.stability_table,
            self.intervals: Bootstrap.interval_table,
        }.items():
            grid.show_table(table(found) if found else None)
            grid.setVisible(found is not None)
