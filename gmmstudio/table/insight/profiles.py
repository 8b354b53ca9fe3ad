"""Each class's share, means and answers, and the columns that tell the classes apart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gmmstudio.mixture.fit_settings import TINY
from gmmstudio.mixture.parameters import Mixture
from gmmstudio.model.classes import class_indices
from gmmstudio.model.kind import Labelled
from gmmstudio.model.model import NO_CLASS, AnyModel, Class
from gmmstudio.model.standard_errors import class_estimates, deviations_of
from gmmstudio.support.arrays import Floats, Integers, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task
from gmmstudio.table.assignment import TableAssignment
from gmmstudio.table.features import table_features
from gmmstudio.table.insight.digits import decimals_for, written
from gmmstudio.table.points import RowReader
from gmmstudio.table.reading.source import TableSource
from gmmstudio.table.recipe import Columns, TableModel

LabelledTable = Labelled[TableSource, TableAssignment]

PLOTTED_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Profiles:
    """A feature is a measurement, or an answer, whose mean is its probability."""

    model: TableModel
    are_estimates: bool
    """They are the model's, for the table that it was fitted to. Else they are the rows'."""
    counts: Integers
    """The rows that are labelled with each class."""
    shares: Floats
    means: Floats
    """(classes, features), as are the variances."""
    variances: Floats
    order: list[int]
    """The model's columns in the table's order."""
    sample: Floats
    """Some rows to plot, with each answer as its rank; and below, the place of each one's class."""
    sample_places: Integers
    errors: Floats | None = None
    """(classes, 1 + features): the standard errors of the shares and the means."""

    @property
    def columns(self) -> Columns:
        return self.model.recipe

    @property
    def classes(self) -> tuple[Class, ...]:
        return self.model.classes

    def overall(self) -> tuple[Floats, Floats, Floats]:
        """Each feature's mean, and its variance between the classes and in all, less outliers."""
        is_cluster = np.array([not is_outliers(self.model, each) for each in self.classes])
        weights = np.isfinite(self.means) * (self.shares * is_cluster)[:, None]
        weights /= weights.sum(axis=0) + TINY
        mean = np.nansum(weights * self.means, axis=0)
        between = np.nansum(weights * (self.means - mean) ** 2, axis=0)
        return mean, between, between + np.nansum(weights * self.variances, axis=0) + TINY

    def separation(self) -> Floats:
        """For each column, the share of its variance that lies between the classes."""
        starts = np.cumsum([0, *self.columns.widths[:-1]])
        between, total = (np.add.reduceat(each, starts) for each in self.overall()[1:])
        return between / total

    def best_columns(self, count: int) -> list[int]:
        """So many that separate the classes best, in the table's order."""
        best = set(np.argsort(-self.separation(), kind="stable")[:count].tolist())
        return [column for column in self.order if column in best]

    def table(self) -> Spreadsheet:
        """A row for each class and feature."""
        errors = np.full(self.means.shape, np.nan) if self.errors is None else self.errors[:, 1:]
        means, deviations, separation = self.means, np.sqrt(self.variances), self.separation()
        rows = []
        for column, j, name in self._features():
            for i, each in enumerate(self.classes):
                figures = means[i, j], deviations[i, j], separation[column], errors[i, j]
                rows.append((name, each.number, each.name, self.counts[i], *figures))
        header = ("column", "cluster", "cluster_name", "rows", "mean", "sd", "separation", "se")
        return Spreadsheet(header, rows)

    def brief_table(self) -> Spreadsheet:
        """For reading: a column for each class, with deviations or else standard errors."""
        errors, separation, d = self.errors, self.separation(), len(self.columns.names)
        share_errors = None if errors is None else errors[:, 0]
        rows: list[list[object]] = [
            ["Rows", None, *(f"{count:,}" for count in self.counts)],
            ["Share", None, *written(self.shares, 3, share_errors)],
        ]
        for column, j, name in self._features():
            means, deviations = self.means[:, j], np.sqrt(self.variances[:, j])
            decimals = decimals_for(means, deviations, 3) if j < d else 3
            cells = written(means, decimals, None if errors is None else errors[:, 1 + j])
            if errors is None and j < d:
                spreads = written(deviations, decimals, None)
                cells = [cell and f"{cell} ± {sd}" for cell, sd in zip(cells, spreads, strict=True)]
            is_first = j == self.columns.features_of(column).start
            rows.append([name, f"{separation[column]:.0%}" if is_first else None, *cells])
        held = {"Mean ± SD": d, "Probability": self.columns.categories}
        kinds = [kind for kind, columns in held.items() if columns]
        title = " or ".join(kinds) if errors is None else "Estimate (SE)"
        return Spreadsheet([title, "Separation", *(c.name for c in self.classes)], rows)

    def _features(self) -> Iterator[tuple[int, int, str]]:
        names = self.columns.feature_names
        return ((c, j, names[j]) for c in self.order for j in self.columns.features_of(c))


def is_outliers(model: AnyModel, each: Class) -> bool:
    return min(each.members) >= model.mixture.k


def is_own_fit(labelled: LabelledTable) -> bool:
    """Whether the mixture was fitted, untaught, to this table and no other."""
    history = labelled.history
    return history is not None and not history.is_joint and not labelled.model.labeler.taught


def profiles_of(labelled: LabelledTable, task: Task) -> Profiles:
    table, model, labels = labelled.source.table(task), labelled.model, labelled.assignment.labels
    if not len(rows := np.flatnonzero(labels != NO_CLASS)):
        raise InputError("no row has a class, so there is nothing to describe.", table.path)
    reader, count = RowReader(table, model.recipe), len(model.classes)
    by_number = np.zeros(max(c.number for c in model.classes) + 1, np.int64)
    by_number[[c.number for c in model.classes]] = np.arange(count)
    places = by_number[labels[rows]]
    if are_estimates := is_own_fit(labelled):
        shares, means, variances = _estimates(model.mixture, class_indices(model))
    else:
        shares, means, variances = _statistics(reader, rows, places, count, task)
    positions = [table.names.index(name) for name in (*reader.measurements, *reader.categories)]
    drawn = even_sample(len(rows), PLOTTED_ROWS)
    ranks = (np.where(codes < 0, np.nan, codes)[rows[drawn]] for codes in reader.codes)
    sample = np.column_stack([reader.points(rows[drawn])[:, : model.mixture.d], *ranks])
    counts, order = np.bincount(places, minlength=count), np.argsort(positions).tolist()
    return Profiles(
        model, are_estimates, counts, shares, means, variances, order, sample, places[drawn]
    )


def with_errors(profiles: Profiles, source: TableSource, task: Task) -> Profiles:
    """With standard errors, if they are estimates. It refits the model many times."""
    if not profiles.are_estimates or profiles.errors is not None:
        return profiles
    model, places = profiles.model, class_indices(profiles.model)
    features = table_features([source.table(task)], model.recipe)
    deviations = deviations_of(
        lambda mixture, *_: class_estimates(mixture, places),
        features,
        model.mixture,
        task,
        refit=True,
    )
    return replace(profiles, errors=np.sqrt((deviations**2).mean(axis=0)))


def _estimates(mixture: Mixture, places: Integers) -> tuple[Floats, Floats, Floats]:
    estimates = class_estimates(mixture, places)
    means, owners = estimates[:, 1:], places[: mixture.k]
    plain, variances = mixture.in_data_units(), means * (1 - means)
    squares = plain.variances() + (plain.means - means[owners, : mixture.d]) ** 2
    for place in np.unique(owners):
        own = owners == place
        variances[place, : mixture.d] = plain.weights[own] @ squares[own] / plain.weights[own].sum()
    return estimates[:, 0], means, variances


def _statistics(
    reader: RowReader, rows: Integers, places: Integers, count: int, task: Task
) -> tuple[Floats, Floats, Floats]:
    """Of the rows as they were labelled, over the values that are there."""
    weights = np.ones(len(rows)) if (given := reader.weights()) is None else given[rows]

    def class_means(values: Floats) -> Floats:
        task.check()
        present = np.bincount(places, weights * ~np.isnan(values), count)
        with np.errstate(invalid="ignore"):
            return np.bincount(places, weights * np.nan_to_num(values), count) / present

    means, variances = [], []
    for values in reader.each_feature(rows):
        means.append(class_means(values))
        variances.append(class_means((values - means[-1][places]) ** 2))
    shares = np.bincount(places, weights, count) / weights.sum()
    return shares, np.transpose(means), np.transpose(variances)
