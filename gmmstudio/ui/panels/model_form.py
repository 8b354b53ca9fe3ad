"""The settings that every kind shares: K, and what lies under Advanced."""

from functools import partial
from typing import get_args

from PySide6.QtWidgets import QWidget

from gmmstudio.mixture.covariance import describe
from gmmstudio.mixture.fit_settings import COVARIANCE_TITLES, COVARIANCE_TYPES, GradientMethod
from gmmstudio.model.settings import Settings
from gmmstudio.model.sweep_curves import cell_of
from gmmstudio.state.controller import Controller
from gmmstudio.state.snapshot import State
from gmmstudio.support.declarations import settings_of
from gmmstudio.ui.widgets import theme
from gmmstudio.ui.widgets.boxes import column, holding, row
from gmmstudio.ui.widgets.controls import action, check_box, described, text_button
from gmmstudio.ui.widgets.forms import SettingsForm, number_box
from gmmstudio.ui.workspace import Workspace

K_LABEL = "Classes (K)"
FIT_SETTINGS = (
    *("noise", "optimizer", "learning_rate", "batch_size", "start", "restarts"),
    *("max_iterations", "tolerance", "parameter_tolerance", "seed", "accelerate"),
)
ONLY_FOR_OPTIMIZERS = {
    "learning_rate": get_args(GradientMethod),
    "batch_size": get_args(GradientMethod),
    "accelerate": ("em",),
}


def _covariance_titles(state: State) -> dict[str, str]:
    """Models beyond scikit-learn's four are for tables."""
    names = COVARIANCE_TITLES if state.kind and state.kind.name == "table" else COVARIANCE_TYPES
    return {name: describe(name) for name in names}


class KControl(QWidget):
    """K as a number, or left to the program. The box always shows the model's own."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        setting = settings_of(Settings)["k"]
        set_k, tip = partial(workspace.controller.set_setting, "k"), setting.shown.help
        self.box = box = described(number_box(setting), K_LABEL, tip)
        box.valueChanged.connect(lambda: set_k(round(box.value())))

        def choose() -> None:
            set_k("auto" if self.auto.isChecked() else round(box.value()))

        self.auto = check_box("Auto", "Try several K and keep the best", choose)
        self.auto.setAccessibleName("Automatic K")
        self.setLayout(row(box, self.auto, grow=[0]))
        workspace.options.add(K_LABEL, self, tip, when=workspace.uses_k)
        workspace.watch(self._show, "settings", "model", "fit", "live", "live_sweep", "fitting")

    def _show(self, state: State) -> None:
        k, model = state.settings.k, state.model
        number = k if isinstance(k, int) else None
        if number is None and state.leader:
            number = (state.live or state.leader.fit).mixture.k  # the picture may lag the leader
        elif number is None and model is not None:
            number = len(model.classes) - len(model.mixture.family.extra_components)
        self.box.show_value(number)
        self.box.setSpecialValueText("" if number else "Finding…" if state.fitting else "None")
        swept = state.fit and cell_of(state.sweep_on_show, state.fit.mixture)
        chosen_by_sweep = bool(swept or state.live_sweep or not number)
        self.auto.setChecked(k == "auto" or (k is None and chosen_by_sweep))


class SettingsPanel(QWidget):
    """Each workspace's own settings above, and everything that few people need folded away."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._options, self._advanced, self._reading = column(), column(), column()
        self._workspaces: dict[str, Workspace] = {}
        self.fit_form = form = SettingsForm(controller)
        form.setting(
            "covariance", titles=_covariance_titles, when=partial(self._uses, "covariance")
        )
        for name in FIT_SETTINGS:
            form.setting(name, when=partial(self._uses, name))
        self.folded = holding(column(self._advanced, form, self._reading))
        tip = "Show the settings that a first result does not need"
        self.unfold = action(
            self, "Advanced settings", tip, self._fold, icon="right", checkable=True
        )
        self.unfold.setIconText("Advanced")
        disclosure = text_button(self.unfold, "disclosure")
        self.setLayout(column(self._options, row(disclosure, None), self.folded))
        self._fold()

    def add(self, workspace: Workspace) -> None:
        self._workspaces[workspace.kind_name] = workspace
        KControl(workspace)
        self._options.addWidget(workspace.options)
        self._advanced.addWidget(workspace.advanced)
        self._reading.addWidget(workspace.reading_form)

    def _uses(self, name: str, state: State) -> bool:
        if (
            name in ONLY_FOR_OPTIMIZERS
            and state.settings.fit.optimizer not in ONLY_FOR_OPTIMIZERS[name]
        ):
            return False
        workspace = self._workspaces.get(state.kind.name) if state.kind else None
        return workspace is None or workspace.uses_setting(name, state)

    def _fold(self) -> None:
        unfolded = self.unfold.isChecked()
        self.folded.setVisible(unfolded)
        self.unfold.setIcon(theme.icon("down" if unfolded else "right"))
