"""Sweep K and the covariance type, and pick among the models."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QMenu, QWidget

from gmmstudio.mixture.covariance import describe
from gmmstudio.mixture.fit_settings import COVARIANCE_TITLES, COVARIANCE_TYPES, MAX_COMPONENTS
from gmmstudio.mixture.results import Sweep, SweepCell
from gmmstudio.model import sweep_curves
from gmmstudio.model.verdict import CRITERION_TITLES, verdict
from gmmstudio.state.controller import EDIT, Controller
from gmmstudio.state.snapshot import State
from gmmstudio.support.charts import Chart
from gmmstudio.support.drawing import Drawing
from gmmstudio.support.errors import InputError
from gmmstudio.support.printing import chart_of
from gmmstudio.support.words import counted
from gmmstudio.ui.panels.sweep_plot import SweepPlot
from gmmstudio.ui.widgets.boxes import column, row, side_column
from gmmstudio.ui.widgets.controls import check_box, described, plain_label, stepping, text_button
from gmmstudio.ui.widgets.forms import ChoiceBox, NumberBox
from gmmstudio.ui.widgets.grid import Prose, SortedGrid
from gmmstudio.ui.workspace import Panel
from gmmstudio.workflow.reports import sweep_table

WORDS_SHARE = 0.25  # the most of the panel's height that the words take from the table of fits
FITS_TIP = (
    "Click a header to sort, and a row to see that model.\n"
    "Lower scores are better. Faint fits are barred: the last column says why.\n"
    "Adj. BIC: adjusted for the sample's size\nEntropy: 1 where every point is sure of its class\n"
    "Smallest: the points in the smallest class"
)
CRITERION_TIP = (
    "How models are scored; lower is better.\nBIC: fit, less a price for each parameter\n"
    "AIC: a lower price, so more components\nICL: BIC, plus a price for overlap\n"
    "Held-out: the fit to points that were kept aside (slower)"
)
HELD_OUT_INVITATION = "Press Sweep to score each model on points that it was not fitted to."
HOLLOW = "Hollow points are degenerate fits, which cannot win."
OTHER_ON_SHOW = "On show is another fit: click a point to see one of these."
EVERY_K_UP_TO = 30  # in a longer range, neighbors differ too little to be worth a fit each
INVITATION = "Sweep fits a model for each K and scores it. Then click a point to see that model."


def ks_between(low: int, high: int, usual: tuple[int, ...]) -> tuple[int, ...]:
    """Every K of a short range; of a long one, those that suit the kind, and its ends."""
    if high - low < EVERY_K_UP_TO:
        return tuple(range(low, high + 1))
    spread = np.geomspace(low, high, EVERY_K_UP_TO // 2).round().astype(int).tolist()
    inner = usual if min(usual) <= low and high <= max(usual) else spread
    return tuple(sorted({low, high, *(k for k in inner if low < k < high)}))


def _can_sweep(state: State) -> object:
    return state.features and not (state.outdated or state.is_painted)


class ChooseKPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._target: SweepCell | None = None
        self._offered: object = None
        self.plot = SweepPlot(self.jobs)
        self.plot.clicked.connect(lambda cell: self._pick(cell) if cell else None)
        self.plot.stepped.connect(self._step)
        self.words = Prose("Explanation")
        self.words.document().documentLayout().documentSizeChanged.connect(self._fit_words)
        self.fits = SortedGrid("Fits", FITS_TIP)
        self.fits.picked.connect(lambda place: self._pick(self._listed[place]))
        self._listed: list[SweepCell] = []
        self._make_actions()
        beside = column(self.words, self.fits, spacing=2)
        side = self._make_controls()
        self.setLayout(row(side, self.plot, beside, margin=6, grow=[1, 2]))
        self.watch(self._offer_range, "features", "identity", "sweep")
        self.watch(
            self.refresh,
            "sweep",
            "live_sweep",
            "live",
            "model",
            "phase",
            "features",
            "live_features",
        )

    @property
    def sweep(self) -> Sweep:
        return self.state.sweep_on_show

    def _make_actions(self) -> None:
        tip = "Fit and score each K in the range; models that the sweep already has are kept"
        self.start = self.action("Sweep K", tip, self._start_or_stop, keys="Ctrl+K")
        steps = stepping(self, "K", self._step, "Ctrl+]", "Ctrl+[")
        self.bind(lambda s: _can_sweep(s) and self.sweep.cells, *(e.setEnabled for e in steps))
        self.menus = {"Model": [self.start, *steps]}
        self.add_figure(self.plot, "Sweep plot", ".sweep", self._chart, lambda _: self.sweep.cells)
        tip, has_cells = "Every model's likelihood and scores", lambda _: self.sweep.cells
        self.add_export("Sweep scores (CSV)…", tip, self._export_scores, has_cells)
        self._export = self.action("Export", "Save the plot or its numbers", None, has_cells)
        self._export.setMenu(menu := QMenu(self))
        menu.addActions(self.figures + self.exports)

    def _make_controls(self) -> QWidget:
        self.low = described(NumberBox(1, MAX_COMPONENTS), "Lowest K", "The first K to try")
        self.high = described(NumberBox(1, MAX_COMPONENTS), "Highest K", "The last K to try")
        self._models = self.action("Models", "The covariance models that a sweep tries", None)
        self._models.setMenu(menu := QMenu(self))
        for text, ticked in (("All", True), ("None", False)):
            menu.addAction(text, partial(self._tick_all, ticked))
        menu.addSeparator()
        self.types = {
            name: self.action(describe(name), "Try this model", self.refresh, checkable=True)
            for name in COVARIANCE_TITLES
        }
        menu.addActions(list(self.types.values()))
        self.criterion = ChoiceBox("Score", CRITERION_TIP, self._choose_by, CRITERION_TITLES)
        tip = "Scale the plot to the best curve, and let far worse models lie outside it"
        self.close_up = check_box("Close-up", tip, self.refresh, checked=True)
        ks = (plain_label("K", "muted"), self.low, plain_label("to", "muted"), self.high)
        models, score = text_button(self._models), row(self.criterion, self.close_up, grow=[0])
        self.bind(lambda state: not state.features or state.features.d, models.setVisible)
        buttons = row(text_button(self.start, "primary"), None, text_button(self._export))
        return side_column(row(*ks, grow=[1, 3]), models, score, None, self.plot.legend, buttons)

    def _tick_all(self, ticked: bool) -> None:
        for each in self.types.values():
            each.setChecked(ticked and each.isVisible())
        self.refresh()

    def _offer_range(self, state: State) -> None:
        """Start from the range that suits the data, and then leave the user's alone."""
        if (features := state.features) is None or state.sweeping:
            return
        subject = (state.identity, state.sweep is None, features.sweep_covariances)
        if self._offered == subject:
            return
        self._offered, sweep = subject, self.sweep
        ks = {cell.k for cell in sweep.cells}
        if len(ks) < 2 or sweep.searched:
            ks |= set(features.sweep_ks)
        self.low.show_value(min(ks))
        self.high.show_value(max(ks))
        usual = features.sweep_covariances if sweep.searched or not sweep.cells else ()
        offered = (*sweep.covariances, *COVARIANCE_TYPES, *features.sweep_covariances)
        for name, each in self.types.items():
            each.setChecked(name in (*sweep.covariances, *usual))
            each.setVisible(name in offered)
        self.refresh()

    def _start_or_stop(self) -> None:
        if self.state.sweeping:
            self.controller.stop()
        elif features := self.state.features:
            low, high = sorted((self.low.number, self.high.number))
            covariances = [name for name, box in self.types.items() if box.isChecked()]
            usual = features.sweep_ks
            # Unless the user has set the range, K goes on rising until the score has turned.
            ks = None if (low, high) == (min(usual), max(usual)) else ks_between(low, high, usual)
            self.controller.sweep(ks, covariances, self.criterion.value)
            self.plot.setFocus()

    def _choose_by(self) -> None:
        self.controller.choose_by(self.criterion.value)
        self.refresh()

    def _pick(self, cell: SweepCell) -> None:
        self._target = cell
        self.controller.adopt(cell)

    def _step(self, along: int, across: int = 0) -> None:
        state, sweep = self.state, self.sweep
        if not sweep.cells or state.model is None:
            return
        # Keys may outrun the display.
        start = self._target if self._target and self.jobs.job(EDIT) else state.cell_on_show
        k = start.k if start else min(state.model.mixture.k, len(state.model.classes))
        titles = list(
            dict.fromkeys(cell.title for cell in sweep.ranked() if cell.k == k or not start)
        )
        place = titles.index(start.title) + across if start and start.title in titles else 0
        cells = [cell for cell in sweep.cells if cell.title == titles[place % len(titles)]]
        onward = [cell for cell in cells if not along or (cell.k - k) * along > 0]
        if onward:
            self._pick(min(onward, key=lambda cell: abs(cell.k - k)))

    def _drawing(self) -> Drawing | None:
        shown, close_up = self.state.cell_on_show, self.close_up.isChecked()
        return sweep_curves.sweep_drawing(self.sweep, shown, close_up=close_up)

    def _chart(self) -> Chart:
        if (drawing := self._drawing()) is None:
            raise InputError("The sweep has no such scores yet. Press Sweep.")
        return chart_of(drawing)

    def _export_scores(self) -> None:
        sweep = self.sweep
        self.export_file("CSV", ".sweep.csv", lambda path, _: sweep_table(sweep).write(path))

    def _list_fits(self, sweep: Sweep) -> None:
        if self._listed != (cells := sweep.ranked()):
            self._listed = cells
            self.fits.faint = {n for n, cell in enumerate(cells) if not cell.eligible}
            self.fits.show_sorted(sweep_curves.fits_table(cells))
        shown = self.state.cell_on_show
        self.fits.mark(cells.index(shown) if shown in cells else None)

    def refresh(self, _: object = None) -> None:
        state, sweep = self.state, self.sweep
        ticked = sum(each.isChecked() for each in self.types.values())
        self._models.setIconText(counted(ticked, "covariance model"))
        self.start.setEnabled(bool(state.sweeping or (_can_sweep(state) and ticked)))
        self.start.setIconText("Stop" if state.sweeping else "Sweep")
        self.criterion.setEnabled(not (state.sweeping or state.fitting))
        if sweep.cells:
            self.criterion.show_value(sweep.criterion)
        if not self.isVisible():
            return
        self.plot.show_drawing(self._drawing(), (len(sweep.cells), self.criterion.value))
        self._list_fits(sweep)
        self.words.say(self._explain(state, sweep))
        self.plot.setVisible(self.plot.drawing is not None)
        self.fits.setVisible(bool(sweep.cells))
        self._fit_words()

    def resizeEvent(self, _: object) -> None:
        self._fit_words()

    def _fit_words(self) -> None:
        line, height = self.fontMetrics().lineSpacing(), self.height()
        if self.sweep.cells:
            room = max(2, int(WORDS_SHARE * height / line)) * line
            height = min(room, round(self.words.document().size().height())) + 1
        self.words.setMaximumHeight(height)

    def _explain(self, state: State, sweep: Sweep) -> str:
        features, shown = state.live_features or state.features, state.cell_on_show
        is_growing = state.fitting or state.sweeping
        if not (lines := verdict(sweep, None if is_growing else shown)):
            lines = [HELD_OUT_INVITATION if self.criterion.value == "held_out" else INVITATION]
        elif is_growing:
            lines = [f"So far: {lines[0]}"]
        elif shown is None:
            lines.insert(1, OTHER_ON_SHOW)
        elif state.model and (count := len(state.model.classes) - shown.family.noise) != shown.k:
            lines.insert(1, f"Its components are grouped into {counted(count, 'class')}.")
        if self.plot.drawing and not all(cell.eligible for cell in sweep.cells):
            lines.append(HOLLOW)
        return " ".join(filter(None, [*lines, features.sweep_note if features else ""]))
