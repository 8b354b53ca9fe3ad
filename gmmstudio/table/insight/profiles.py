"""Each class's count, means and deviations, and the columns that tell the classes apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gmmstudio.model.kind import Labelled
from gmmstudio.model.model import NO_CLASS, AnyModel, Class
from gmmstudio.support.arrays import Floats, Integers, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.task import Task
from gmmstudio.table.assignment import TableAssignment
from gmmstudio.table.reading.source import TableSource

PLOTTED_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Profiles:
    """Statistics of the rows as they were labelled, over the values that are there."""

    model: AnyModel
    counts: Integers
    means: Floats
    """(classes, d), as are the next two."""
    deviations: Floats
    standard_means: Floats
    """In standard deviations of all rows, from their mean."""
    separation: Floats
    """(d,): eta squared, the share of a column's variance that lies between the classes."""
    sample: Floats
    """Some rows to plot, and below, the place of each one's class."""
    sample_places: Integers

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.model.recipe.names)

    @property
    def classes(self) -> tuple[Class, ...]:
        return self.model.classes

    @property
    def ranking(self) -> list[int]:
        """The columns, from the one that separates the classes best."""
        return [int(column) for column in np.argsort(-self.separation, kind="stable")]

    def table(self) -> Spreadsheet:
        """A row for each class and column."""
        columns = zip(self.names, self.means.T, self.deviations.T, self.separation, strict=True)
        rows = [
            (name, each.number, each.name, *cells, separation)
            for name, means, deviations, separation in columns
            for each, *cells in zip(self.classes, self.counts, means, deviations, strict=True)
        ]
        header = ("column", "cluster", "cluster_name", "rows", "mean", "sd", "separation")
        return Spreadsheet(header, rows)

    def brief_table(self) -> Spreadsheet:
        """For reading: a column for each class, and the best at separating first."""
        total = self.counts.sum()
        counts = [f"{count:,} ({count / total:.1%})" for count in self.counts]
        rows: list[list[object]] = [["Rows", None, *counts]]
        for j in self.ranking:
            cells = _means_and_deviations(self.means[:, j], self.deviations[:, j])
            rows.append([self.names[j], f"{self.separation[j]:.0%}", *cells])
        return Spreadsheet(["Mean ± SD", "Separation", *(c.name for c in self.classes)], rows)


def is_outliers(model: AnyModel, each: Class) -> bool:
    return min(each.members) >= model.mixture.k


def profiles_of(labelled: Labelled[TableSource, TableAssignment], task: Task) -> Profiles:
    table, model, labels = labelled.source.table(task), labelled.model, labelled.assignment.labels
    if not len(rows := np.flatnonzero(labels != NO_CLASS)):
        raise InputError("no row has a class, so there is nothing to describe.", table.path)
    count, names = len(model.classes), table.find(model.recipe.names)
    by_number = np.zeros(max(c.number for c in model.classes) + 1, np.int64)
    by_number[[c.number for c in model.classes]] = np.arange(count)
    places = by_number[labels[rows]]
    sizes, means, squares = np.zeros((3, count, len(names)))
    clusters = np.array([not is_outliers(model, each) for each in model.classes])
    with np.errstate(invalid="ignore", divide="ignore"):
        for j, name in enumerate(names):
            task.check()
            values = table.checked(name).values[rows]
            values, owners = values[present := ~np.isnan(values)], places[present]
            sizes[:, j] = np.bincount(owners, minlength=count)
            means[:, j] = np.bincount(owners, values, count) / sizes[:, j]
            squares[:, j] = np.bincount(owners, (values - means[owners, j]) ** 2, count)
        deviations = np.sqrt(squares / np.where(sizes > 1, sizes - 1, np.nan))
        size = sizes[clusters].sum(axis=0)
        offsets = means - np.nansum((sizes * means)[clusters], axis=0) / size
        between = np.nansum((sizes * offsets**2)[clusters], axis=0)
        total = between + squares[clusters].sum(axis=0)
        standard, separation = offsets / np.sqrt(total / (size - 1)), np.nan_to_num(between / total)
    drawn, counts = even_sample(len(rows), PLOTTED_ROWS), np.bincount(places, minlength=count)
    sample = table.points(names, rows[drawn])
    return Profiles(model, counts, means, deviations, standard, separation, sample, places[drawn])


def _means_and_deviations(means: Floats, deviations: Floats) -> Iterator[str]:
    """The largest deviation has two digits, and all the figures as many decimals."""
    largest = np.nan_to_num(deviations).max()
    is_spread = largest > 1e-12 * np.abs(np.nan_to_num(means)).max()
    form = f".{max(1 - int(np.floor(np.log10(largest))), 0)}f" if is_spread else ".6g"
    for pair in zip(means, deviations * is_spread, strict=True):
        yield " ± ".join(format(value, form) for value in pair if np.isfinite(value))
