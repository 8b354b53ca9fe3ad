"""A table's rows as points, with the choice of columns beside them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QStackedLayout, QWidget

from gmmstudio.state.controller import Controller
from gmmstudio.state.jobs import Purpose
from gmmstudio.state.snapshot import State
from gmmstudio.state.table import BOOTSTRAP, Overview, overview_of
from gmmstudio.support.charts import Chart
from gmmstudio.support.declarations import settings_of
from gmmstudio.support.task import UNWATCHED
from gmmstudio.support.words import counted
from gmmstudio.table.features import TableFeatures
from gmmstudio.table.groups import pooled_groups
from gmmstudio.table.insight.charts import pairs_chart, profile_chart
from gmmstudio.table.insight.profiles import Profiles, profiles_of, with_errors
from gmmstudio.table.options import TableOptions
from gmmstudio.table.reading.labels import Groups
from gmmstudio.table.reading.source import TableSource
from gmmstudio.ui.files.exporting import chart_actions
from gmmstudio.ui.panels.feature_space.view import FeatureSpace
from gmmstudio.ui.table.class_views import BootstrapPanel, ChartView
from gmmstudio.ui.table.column_form import ColumnList, ReadingControls
from gmmstudio.ui.table.panels import RELATIONS, ComparePanel, RelationsPanel, RowsPanel
from gmmstudio.ui.table.peaks_button import PeaksButton
from gmmstudio.ui.widgets.boxes import holding, row
from gmmstudio.ui.widgets.controls import action, plain_label
from gmmstudio.ui.widgets.forms import ChoiceBox
from gmmstudio.ui.widgets.grid import Grid
from gmmstudio.ui.workspace import Readout, Workspace

OVERVIEW, COLORING, PROFILES, ERRORS = Purpose(), Purpose(), Purpose(), Purpose()
VIEWS = {None: "Points", profile_chart: "Profiles", pairs_chart: "Pairs"}
SUMMARY_TIP = (
    "Each class's means, deviations and answers' probabilities, as the model estimates them. "
    "Separation is the share of a column's variance that lies between the classes. Ctrl+C copies."
)
_FOR_MEASUREMENTS = ("covariance", "family", "transform", "merge", "noise")
_UNTAUGHT: dict[str | None, str] = {None: "No column"}
_BY_CLASS: dict[str | None, str] = {None: "Class"}


class TableWorkspace(Workspace):
    kind_name = "table"
    shows_feature_space = True

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._overview: Overview | None = None
        self.space = FeatureSpace(controller)
        self.space.hovered.connect(self._hover)
        self.profiles: Profiles | None = None
        self._has_chosen_view = False
        self.figure = ChartView(controller)
        self._views = QStackedLayout(self)
        self._views.addWidget(self.space)
        self._views.addWidget(self.figure)

        tip = "Color the points by their class, or by a column of known groups."
        self.color_by = ChoiceBox("Color by", tip, self._color_chosen, _BY_CLASS, width=12)
        tip = "See the rows as points, each class's means, or the columns in pairs."
        self.view = ChoiceBox("Show", tip, self._view_chosen, VIEWS, width=8)
        tip = settings_of(TableOptions)["teach"].shown.help
        self.teach_by = ChoiceBox("Teach by", tip, self._teach_chosen, _UNTAUGHT, width=12)
        self._for_groups = holding(row(*_titled(self.color_by), *_titled(self.teach_by)))
        self.tools = [holding(row(*_titled(self.view), self._for_groups, None))]

        self.reading = ReadingControls(self)
        self.advanced.setting("criterion", when=self.uses_k)
        self.advanced.setting("order_by", when=self.uses_k, titles=_model_columns)
        for name in ("merge", "family", "transform"):
            self.advanced.setting(name, when=partial(self.uses_setting, name))
        self.columns = ColumnList(self)

        self.peaks = PeaksButton(controller)
        self.class_details = self.peaks
        self.rows = RowsPanel()
        self.compare = ComparePanel(self)
        self.summary = Grid("Classes", SUMMARY_TIP)
        self.bootstrap = BootstrapPanel(self)
        self.relations = RelationsPanel(self)
        self.panels = {
            "Classes": self.summary,
            "Bootstrap": self.bootstrap,
            "Outcomes": self.relations,
            "Rows": self.rows,
            "Compare with groups": self.compare,
        }
        for title, ending, chart in (
            ("Profile plot", ".profiles", profile_chart),
            ("Pairs plot", ".pairs", pairs_chart),
        ):
            make = partial(self._chart, chart)
            self.figures += chart_actions(controller, self.figure, title, ending, make)

        tip = "Color the points by the next column of known groups, then by class again."
        self._next_color = action(self, "Next coloring", tip, self.color_by.step, keys="G")
        self.menus = {
            "View": [self.space.show_all, self._next_color],
            "Model": [self.peaks.join, *self.columns.commands, None, self.bootstrap.start],
        }

        self.watch(self._start_afresh, "identity")
        self.watch(self._look_at_source, "source")
        self.watch(self._show_rows, "shown")
        self.watch(self._find_profiles, "shown")
        self.watch(self._choose_view, "watched", "iteration")
        self.watch(lambda state: self.teach_by.show_value(state.options.teach), "settings")
        self.watch(self._color_points, "mixture_features")

    def caption(self, source: TableSource) -> str:
        if (table := source.loaded) is None:
            return ""
        return f"{counted(table.rows, 'row')}, {counted(len(table.names), 'column')}"

    def leave(self) -> None:
        self.jobs.cancel(OVERVIEW, PROFILES, RELATIONS, BOOTSTRAP)
        self._show_overview(None)
        self._show_profiles(None)

    def uses_k(self, state: State) -> bool:
        return state.options.teach is None

    def uses_setting(self, name: str, state: State) -> bool:
        if name in _FOR_MEASUREMENTS and state.model and not state.model.mixture.d:
            return bool(state.setting(name))  # one that is set stays in sight, to be unset
        return self.uses_k(state) or name in ("covariance", "seed")

    @staticmethod
    def has_export(name: str, state: State) -> bool:
        return name not in ("outcomes", "covariates") or bool(state.setting(name))

    def offers(self, title: str, state: State) -> bool:
        has_use = {
            "Bootstrap": not state.is_painted,
            "Outcomes": bool(state.options.outcomes or state.options.covariates),
            "Compare with groups": self.compare.column.count() > 0,
        }
        return has_use.get(title, super().offers(title, state))

    def _find_profiles(self, state: State) -> None:
        shown = state.shown
        if shown is None or state.is_preview or not any(state.shares.values()):
            self.jobs.cancel(PROFILES)
            self._show_profiles(None)
        else:
            if shown.assignment.note:
                self.controller.inform(shown.assignment.note)
            work = partial(profiles_of, replace(shown, history=state.history))
            self.jobs.run(PROFILES, work, self._show_profiles)

    def _show_profiles(self, profiles: Profiles | None) -> None:
        self.jobs.cancel(ERRORS)
        self.profiles = profiles
        if profiles and not self._has_chosen_view:  # answers alone make a poor cloud of points
            self.view.show_value(None if profiles.model.mixture.d else profile_chart)
        self.summary.show_table(profiles.brief_table() if profiles else None)
        for each in self.figures:
            each.setEnabled(profiles is not None)
        self._show_view()

    def _chart(self, chart: Callable[[Profiles], Chart]) -> Chart:
        """For export. It is drawn off the GUI thread, where error bars can be waited for."""
        profiles, source = self.profiles, self.state.source
        assert profiles is not None
        if chart is not profile_chart:
            return chart(profiles)
        return replace(
            chart(profiles),
            draw=lambda figure: chart(with_errors(profiles, source, UNWATCHED)).draw(figure),
        )

    def _start_afresh(self, _: State) -> None:
        self._has_chosen_view = False
        self.view.show_value(None)

    def _view_chosen(self) -> None:
        self._has_chosen_view = True
        self._show_view()

    def _choose_view(self, state: State) -> None:
        """Only the points can follow EM, as it runs, or is watched or replayed."""
        is_moving = state.watched is not None or state.iteration is not None
        self.view.setEnabled(not is_moving)
        has_figure = self.view.value and self.profiles and not is_moving
        self._views.setCurrentWidget(self.figure if has_figure else self.space)
        self.color_by.setEnabled(not has_figure)

    def _show_view(self) -> None:
        chart = self.view.value
        self._choose_view(self.state)
        self.figure.show_chart(chart(self.profiles) if chart and self.profiles else None)
        if chart is profile_chart and self.profiles and not self.state.fitting:
            work = partial(with_errors, self.profiles, self.state.source)
            self.jobs.run(ERRORS, work, self._show_errors)

    def _show_errors(self, profiles: Profiles) -> None:
        self.profiles = profiles
        if self.view.value is profile_chart:
            self.figure.show_chart(profile_chart(profiles))

    def _teach_chosen(self) -> None:
        self.controller.set_setting("teach", self.teach_by.value)

    def _look_at_source(self, state: State) -> None:
        self.rows.clear()
        self.jobs.run(OVERVIEW, partial(overview_of, state.source), self._show_overview)

    def _show_overview(self, found: Overview | None) -> None:
        self._overview = found
        groups = found.groups if found else ()
        self.color_by.offer(_BY_CLASS | {name: name for name in groups})
        self._next_color.setEnabled(bool(groups))
        self.compare.offer(groups)
        self.offers_changed.emit()
        self.teach_by.offer(_UNTAUGHT | {name: name for name in groups})
        self.teach_by.show_value(self.state.options.teach if found else None)
        self._for_groups.setVisible(self.teach_by.count() > 1)
        self.columns.show_columns(found)
        self._show_rows(self.state)
        self._color_points(self.state)

    def _show_rows(self, state: State) -> None:
        self.rows.show_rows(self._overview.table if self._overview else None, state)

    def _color_chosen(self) -> None:
        if self.color_by.value is not None:
            self.compare.column.setCurrentIndex(self.color_by.currentIndex() - 1)
        self._color_points(self.state)

    def _color_points(self, state: State) -> None:
        features, name = state.mixture_features, self.color_by.value
        self.jobs.cancel(COLORING)
        self.space.color_by(None)

        def done(groups: Groups) -> None:
            self.space.color_by(groups.codes, groups.names)

        if name is not None and isinstance(features, TableFeatures):
            self.jobs.run(COLORING, lambda task: pooled_groups(features.origins, name), done)

    def _hover(self, point: int, responsibilities: Mapping[int, float]) -> None:
        features = self.state.mixture_features
        if not isinstance(features, TableFeatures) or not 0 <= point < len(features.points):
            self.readout.emit(None)
            return
        table, row = features.origin(point)
        place = f"Row {row + 1:,}"
        if len(features.origins) > 1:
            place += f" of {table.path.name}"
        if (name := self.compare.column.value) in table.cells:
            place += f": {table.cells[name][row]}"
        self.readout.emit(Readout(place, responsibilities))


def _model_columns(state: State) -> dict[str, str]:
    return {name: name for name in state.model.recipe.all_names} if state.model else {}


def _titled(box: ChoiceBox) -> tuple[QWidget, QWidget]:
    return plain_label(f"  {box.accessibleName()}", "muted"), box


WORKSPACE = TableWorkspace
