"""Log-likelihood by iteration: a curve for each start, or for each optimizer."""

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from gmmstudio.mixture.family import GAUSSIAN
from gmmstudio.mixture.fit_settings import Optimizer
from gmmstudio.mixture.results import Trace
from gmmstudio.model.classes import class_color
from gmmstudio.model.fit_curves import (
    OPTIMIZER_TITLES,
    climb_drawing,
    comparison_drawing,
    fit_curves,
    fit_drawing,
    stage_titles,
)
from gmmstudio.model.sweep_curves import cell_of
from gmmstudio.state.controller import Controller
from gmmstudio.state.labelling import PREVIEW
from gmmstudio.state.snapshot import State
from gmmstudio.support.charts import Chart
from gmmstudio.ui.panels.watch_bar import WatchBar
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import column, row, side_column
from gmmstudio.ui.widgets.controls import plain_label, stepping, text_button, tool_button
from gmmstudio.ui.widgets.drawing_view import DrawingView
from gmmstudio.ui.widgets.forms import ChoiceBox, Slider
from gmmstudio.ui.widgets.lists import plain_list, swatch_icon
from gmmstudio.ui.workspace import Panel
from gmmstudio.workflow.reports import curves_table

VIEWS = {"fit": "The fit", "iteration": "Optimizers, by iteration", "time": "Optimizers, by time"}
NO_RUN = "These classes were taught one by one, so there is no curve to show."
RERUN = "This is the sweep's winner, fitted again from a rough start to show the whole climb."
WARM = "This is one fit of a sweep. Those often start from another fit, near the top."
GAUSSIAN_ONLY = "This run fits plain Gaussians, so it may end below the finished model."
WAITING = "The curve appears with the first iterations."
FRAME_MILLISECONDS = 120
SPEED_UP = 12  # a step of a replay covers 1/12 of the iterations so far: late ones change little


class LikelihoodPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.compared: dict[Optimizer, Trace] = {}
        tip = "How well the model fits, by iteration: higher is better"
        self.plot = DrawingView("Likelihood plot", tip, self.jobs)
        self.replay, self.watching = ReplayBar(controller), WatchBar(controller)
        tip = "Run EM and the gradient methods, all from the same start"
        self.compare = self.action("Compare optimizers", tip, self._compare, _can_compare)
        tip = "Write each optimizer's likelihood and time, by iteration"
        self.add_export("Optimizers' curves (CSV)…", tip, self._export, lambda s: s.comparison)
        self.add_figure(self.plot, "Likelihood plot", ".likelihood", self._chart, lambda s: s.fit)
        self.menus = {
            "Model": [
                self.watching.start,
                self.watching.pause,
                self.watching.step,
                self.replay.play,
                *self.replay.steps,
            ],
            "Inspect": [self.compare],
        }
        self.view = ChoiceBox(
            "Curves", "What to draw, and against what", self._follow_choice, VIEWS
        )
        self.optimizers = plain_list(
            QListWidget(), "Optimizers", "Click one to replay it", "legend"
        )
        self.optimizers.currentRowChanged.connect(self._follow_choice)
        self.caption = plain_label(role="muted", wrap=True)
        self.caption.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._watch_button = text_button(self.watching.start, "primary")
        side = side_column(self.view, self.optimizers, self.caption, self._watch_button)
        self.setLayout(
            row(column(self.plot, self.replay, self.watching, spacing=0), side, margin=6)
        )
        self.watch(self._show_comparison, "comparison")
        self.watch(self.refresh, "live", "fit", "model", "fitting", "iteration", "watched")

    @property
    def _comparing(self) -> bool:
        return bool(self.compared) and self.view.value != "fit" and not self.state.watched

    def _compare(self) -> None:
        self.view.show_value("iteration")
        self.controller.compare_optimizers()

    def _export(self) -> None:
        table = curves_table(self.compared)
        self.export_file("Table", ".optimizers.csv", lambda path, _: table.write(path))

    def _chart(self) -> Chart:
        self._draw()  # the panel may be out of sight
        return self.plot.chart()

    def _show_comparison(self, state: State) -> None:
        traces, chosen = state.comparison, max(self.optimizers.currentRow(), 0)
        self.compared = dict(traces)
        with QSignalBlocker(self.optimizers):
            self.optimizers.clear()
            for index, (optimizer, trace) in enumerate(self.compared.items()):
                steps, end = f"{trace.iterations} steps", trace.log_likelihoods[-1]
                outcome = "diverged" if trace.stop_reason == "diverged" else steps
                title = f"{OPTIMIZER_TITLES[optimizer]}: {outcome}"
                item = QListWidgetItem(swatch_icon(class_color(index)), title, self.optimizers)
                item.setToolTip(f"{steps} in {trace.seconds[-1]:.3g} s, to {end:.6g} per point")
            self.optimizers.setCurrentRow(min(chosen, len(traces) - 1))
        self._follow_choice()

    def _follow_choice(self) -> None:
        traces = list(self.compared.values())
        self.replay.use(traces[self.optimizers.currentRow()] if self._comparing else None)
        self.refresh()

    def refresh(self, _: object = None) -> None:
        if self.isVisible():
            self._draw()

    def _draw(self) -> None:
        state, comparing, drawing = self.state, self._comparing, None
        if state.watched:
            drawing = climb_drawing(state.watched.climb, state.watched.goal)
        elif comparing:
            chosen, by_time = self.optimizers.currentRow(), self.view.value == "time"
            drawing = comparison_drawing(self.compared, chosen, by_time, state.iteration)
        elif fit := state.fit_on_show:
            drawing = fit_drawing(fit, state.open_kind.point_name, state.iteration)
        self.plot.show_drawing(drawing, (self.view.value, state.fit_on_show))
        words = WAITING if state.fitting and not state.model else NO_RUN if state.model else None
        self.plot.setTitle(None if drawing else words, color=theme.colors().muted)
        for side in ("left", "bottom"):
            self.plot.showAxis(side, bool(drawing))
        self.caption.setText(self._describe(state) if drawing and not comparing else "")
        self.caption.setVisible(not comparing)
        self.optimizers.setVisible(comparing)
        self.view.setVisible(bool(self.compared) and not state.watched)
        self._watch_button.setVisible(not (state.watched or state.is_painted))
        self.replay.setVisible(bool(drawing) and not state.watched)
        self.watching.setVisible(bool(state.watched))

    def _describe(self, state: State) -> str:
        if state.watched:
            is_plain = state.model is None or state.model.mixture.family == GAUSSIAN
            return state.watched.account + ("" if is_plain else f"\n\n{GAUSSIAN_ONLY}")
        fit, sweep = state.fit_on_show, state.sweep_on_show
        assert fit is not None
        mean, noun = fit.log_likelihood / fit.size, state.open_kind.point_name
        if state.iteration is not None:
            mean = fit_curves(fit)[-1].values[min(state.iteration, fit.trace.iterations)]
        text = f"{mean:.5g} per {noun}; higher is better."
        if len(fit.traces) > 1:
            standing = "on show" if state.live else "the best"
            text += f" Of {len(fit.traces)} starts, blue is {standing}."
        if any(curve.standing == "ruled out" for curve in fit_curves(fit)):
            text += " Dashed ones were ruled out, as by a collapse."
        if len(stage_titles(fit.trace, noun)) > 1:
            text += " Stages are scored differently, so each is shifted to meet the next."
        if fit.is_rerun:
            text += f" {RERUN}"
        elif cell_of(sweep, fit.mixture):
            text += f" {WARM}"
        return text


def _can_compare(state: State) -> object:
    """The comparison would ignore marks."""
    return state.features and state.fit and not (state.is_painted or state.fitting or state.watched)


class ReplayBar(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._other: Trace | None = None
        tip = "Go back through the fit: every view shows the model as it was at that iteration"
        self.slider = Slider("Iteration", tip, self._go_to)
        self._position = plain_label(role="muted")
        self._position.setMinimumWidth(self.fontMetrics().horizontalAdvance("Iteration 999 of 999"))
        self._timer = QTimer(self, interval=FRAME_MILLISECONDS)
        self._timer.timeout.connect(self._advance)
        tip = "Play the iterations"
        self.play = self.action("Replay the fit", tip, self._toggle, icon="play", keys="F6")
        self.steps = stepping(self, "iteration", self._step, "Alt+.", "Alt+,")
        self.setLayout(row(tool_button(self.play), self.slider, self._position))
        self.watch(
            self.refresh, "fit", "iteration", "replayed", "fitting", "features", "live", "watched"
        )

    def use(self, trace: Trace | None) -> None:
        """Replay another run than the model's own, from the iteration that is on show."""
        self._other = trace
        if (iteration := self.state.iteration) is not None:
            self.controller.replay(min(iteration, trace.iterations) if trace else None, trace)
        self.refresh()

    def _go_to(self, iteration: int) -> None:
        is_final = self._other is None and iteration == self.slider.maximum()
        self.controller.replay(None if is_final else iteration, self._other)

    def _toggle(self) -> None:
        playing = not self._timer.isActive()
        if playing and self.slider.value() == self.slider.maximum():
            self.slider.setValue(0)
        self._set_playing(playing)

    def _set_playing(self, playing: bool) -> None:
        (self._timer.start if playing else self._timer.stop)()
        self.play.setIcon(theme.icon("pause" if playing else "play"))

    def _step(self, by: int) -> None:
        self.slider.setValue(self.slider.value() + by)

    def _advance(self) -> None:
        if not self.jobs.job(PREVIEW):
            self._step(1 + self.slider.value() // SPEED_UP)

    def refresh(self, _: object = None) -> None:
        state = self.state
        run = state.fit_on_show
        trace = self._other or (run.trace if run else None)
        last = trace.iterations if trace else 0
        position = last if state.iteration is None else state.iteration
        usable = bool(
            trace and trace.mixtures and state.features and not (state.fitting or state.watched)
        )
        self.slider.show_value(position, 0, last)
        self.slider.setEnabled(usable)
        for each in (self.play, *self.steps):
            each.setEnabled(usable)
        self._position.setText(f"Iteration {position} of {last}" if trace else "")
        if position == last or not usable:
            self._set_playing(False)
