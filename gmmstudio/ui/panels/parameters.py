"""The mixture's numbers, and new points drawn from it."""

from PySide6.QtGui import QGuiApplication

from gmmstudio.state.continuity import component_classes
from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.ui.widgets.boxes import row, side_column
from gmmstudio.ui.widgets.controls import button, described, plain_label, text_button
from gmmstudio.ui.widgets.forms import NumberBox
from gmmstudio.ui.widgets.grid import Grid
from gmmstudio.ui.workspace import Panel
from gmmstudio.workflow.reports import parameter_table, sample_table

MAX_SAMPLED = 1_000_000
LIST, COPY = Purpose(), Purpose()


def _has_mixture(state: State) -> bool:
    return state.mixture is not None


def _table(state: State, sampled: int = 0) -> Spreadsheet:
    """The parameters of the mixture on show, or as many points drawn from it."""
    kind, mixture = state.open_kind, state.mixture
    owner = state.mixture_features if state.live else state.model
    assert mixture is not None
    assert owner is not None
    classes = component_classes(kind, state.mixture_model, mixture)
    if state.model and mixture is state.model.mixture:  # its components may be pieces of regions
        classes = state.model.classes
    if sampled:
        return sample_table(kind, owner.recipe, mixture, sampled, state.settings.fit.seed, classes)
    return parameter_table(mixture, kind.feature_names(owner.recipe), classes)


class ParametersPanel(Panel):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.grid = Grid("Parameters", "Each component's weight, mean and covariance")
        tip = "Copy the whole table, for a spreadsheet"
        copy = self.action("Copy parameters", tip, self._copy, _has_mixture, icon="copy")
        tip = "Write the whole table"
        self.add_export("Parameters (CSV)…", tip, self._write, _has_mixture)
        tip = "Write random points that follow the model"
        self.draw = button("Draw…", tip, self._sample)
        self.bind(_has_mixture, self.draw.setEnabled)
        tip = "List each component's weight, mean and covariance"
        self.wanted = self.action("Parameters", tip, None, checkable=True)
        tip = "Choose how many random points to draw from the model, and write them"
        self.sampling = self.action("Draw new points", tip, self._offer_sampling, _has_mixture)
        self.menus = {"Inspect": [self.wanted, copy, self.sampling]}
        self.count = NumberBox(1, MAX_SAMPLED, step=1000)
        described(self.count, "Points to draw", "How many new points to draw")
        self.count.show_value(1000)
        sampling = row(self.count, self.draw)
        heading = plain_label("New points from the model", "muted")
        side = side_column(text_button(copy), None, heading, sampling)
        self.setLayout(row(self.grid, side, margin=6))
        controller.watch(self.refresh, "mixture", "model", "features")

    def refresh(self, _: object = None) -> None:
        state = self.state
        if state.mixture is None or not self.isVisible():
            self.jobs.cancel(LIST)
            self.grid.clear()
        else:
            self.jobs.run(LIST, lambda _: _table(state), self.grid.show_table, interrupt=False)

    def _copy(self) -> None:
        state = self.state

        def done(text: str) -> None:
            QGuiApplication.clipboard().setText(text)
            self.controller.inform("Copied the parameters")

        self.jobs.run(COPY, lambda _: _table(state).to_text("\t"), done)

    def _offer_sampling(self) -> None:
        self.wanted.setChecked(True)
        self.count.setFocus()

    def _sample(self) -> None:
        self._write(".sample.csv", self.count.number)

    def _write(self, ending: str = ".parameters.csv", sampled: int = 0) -> None:
        state = self.state
        self.export_file("Table", ending, lambda path, _: _table(state, sampled).write(path))
