"""Tables as a kind of data: a row is a point, and its features are columns of numbers."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gmmstudio.mixture import scoring
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.classes import OUTLIERS, default_classes, renamed
from gmmstudio.model.fit import fit_features
from gmmstudio.model.kind import Features, Fitted, Input, Kind, Relation
from gmmstudio.model.model import Model
from gmmstudio.model.settings import Settings
from gmmstudio.model.split import split_class
from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task
from gmmstudio.support.words import counted
from gmmstudio.table.assignment import EXPORTS, TableAssignment, assign_rows
from gmmstudio.table.entry import ENTRY
from gmmstudio.table.features import TableFeatures, chosen_columns, table_features
from gmmstudio.table.insight import report
from gmmstudio.table.insight.profiles import LabelledTable
from gmmstudio.table.insight.relations import relations_of
from gmmstudio.table.options import TableOptions
from gmmstudio.table.reading.memory import table_in_memory
from gmmstudio.table.reading.source import TableSource
from gmmstudio.table.recipe import Columns, EachRow, TableModel
from gmmstudio.table.remarks import joined_by_peaks, remarks_on
from gmmstudio.table.teaching import taught_features, teach


class TableKind(Kind[TableSource, TableAssignment, TableOptions, Columns, EachRow, None]):
    entry = ENTRY
    point_name = "row"
    exports = (*EXPORTS, *report.EXPORTS)

    def from_array(self, array: Array, options: TableOptions) -> TableSource:
        table = table_in_memory(array, options.reading)
        return TableSource(table.path, options.reading, table)

    def extract(
        self,
        inputs: Sequence[Input[TableSource, None]],
        options: TableOptions,
        task: Task,
        recipe: Columns | None = None,
    ) -> TableFeatures:
        tables = [item.source.table(step) for item, step in task.each(inputs)]
        columns, notes = chosen_columns(tables, options) if recipe is None else (recipe, [])
        if options.teach is not None and recipe is None:
            if options.weights or options.outcomes or options.covariates or options.order_by:
                raise InputError("Taught classes take no weights, outcomes, covariates or order.")
            features = taught_features(tables, columns, options.teach)
        else:
            features = table_features(tables, columns)
        return dataclasses.replace(
            features,
            notes=(*notes, *features.notes),
            distribution=options.family,
            transform=options.transform,
            criterion=options.criterion,
        )

    def fit(
        self, features: Features[Columns], settings: Settings[TableOptions], task: Task
    ) -> Fitted[Columns, EachRow]:
        if settings.options.teach is not None:
            return teach(features, settings, task)
        fitted = fit_features(features, settings, task, self.model_for, default_k="auto")
        model, notes = self.presented(fitted.model, features, settings)
        return dataclasses.replace(fitted, model=model, notes=(*fitted.notes, *notes))

    def presented(
        self, model: TableModel, features: Features[Columns], settings: Settings[TableOptions]
    ) -> tuple[TableModel, list[str]]:
        if settings.options.merge:
            model = joined_by_peaks(model)
        mixture, notes = model.mixture, remarks_on(model, features)
        if not mixture.d and (
            settings.covariance or settings.options.family or settings.options.transform
        ):
            notes.append("Categories have no covariance, family or transform, so none is used.")
        if mixture.has_noise and not settings.fit.noise:
            rows = int((scoring.labels(mixture, features.points) == mixture.k).sum())
            notes.append(f"{counted(rows, 'row')} far from every class: marked as {OUTLIERS}.")
            model = renamed(model, len(model.classes), OUTLIERS)
        return model, notes

    def model_for(self, recipe: Columns, mixture: Mixture) -> TableModel:
        classes = default_classes(mixture.k, mixture.family)
        if recipe.order_by is not None:
            # The mean of a category is that of its answers' ranks.
            features = recipe.features_of(recipe.all_names.index(recipe.order_by))
            means = mixture.expected_points()[:, features] @ np.arange(1, len(features) + 1)
            order = [*np.argsort(means, kind="stable").tolist(), mixture.k]
            classes = tuple(replace(c, members=(m,)) for c, m in zip(classes, order, strict=False))
        return Model(recipe, mixture, EachRow(), classes)

    def assign(
        self,
        model: TableModel,
        inputs: Sequence[Input[TableSource, None]],
        task: Task,
        *,
        preview: bool = False,
    ) -> list[TableAssignment]:
        reading, labelling = task.part(0, 0.5), task.part(0.5, 1)
        return [assign_rows(model, i.source.table(reading), labelling, preview) for i in inputs]

    def split(
        self, model: TableModel, number: int, features: Features[Columns], task: Task
    ) -> TableModel:
        if taught := model.labeler.taught:
            raise InputError(f"The classes come from {taught.column}. Divide them in that column.")
        return split_class(model, number, features, task)

    def is_painted(self, model: TableModel) -> bool:
        return model.labeler.taught is not None

    def are_comparable(self, old: TableModel, new: TableModel) -> bool:
        """Taught classes have their names from the table, and no other groups may take those."""
        taught = (model.labeler.taught for model in (old, new))
        return len({frozenset(each.groups if each else ()) for each in taught}) == 1

    def for_other_files(self, model: TableModel) -> tuple[TableModel, str]:
        if taught := model.labeler.taught:
            model = replace(model, labeler=EachRow(replace(taught, keeps_known=False)))
        return model, ""

    def feature_names(self, recipe: Columns) -> tuple[str, ...]:
        return recipe.feature_names

    def relate(self, labelled: LabelledTable, task: Task) -> dict[Relation, Spreadsheet]:
        found = relations_of(labelled, task)
        return {"outcomes": found.outcomes, "covariates": found.covariates}

    def remark(self, assignment: TableAssignment) -> str:
        return assignment.note

    def categories(self, recipe: Columns) -> dict[str, tuple[str, ...]]:
        return {each.name: each.levels for each in recipe.categories}

    def validate(self, model: TableModel) -> None:
        columns, mixture = model.recipe, model.mixture
        names = columns.all_names
        suits = (len(columns.names), columns.levels) == (mixture.d, mixture.levels)
        if not suits or len(set(names)) < len(names) or columns.order_by not in (None, *names):
            raise InputError("The model does not name one column for each of its features.")
        members = sorted(member for c in model.classes for member in c.members)
        if members != list(range(mixture.component_count)):
            raise InputError("The model's clusters do not share out its components.")
        if (taught := model.labeler.taught) and len(taught.groups) != mixture.k:
            raise InputError("The model does not name a known class for each of its components.")


KIND = TableKind()
