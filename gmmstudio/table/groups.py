"""Known groups in a column, and how well the clusters agree with them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from gmmstudio.mixture.agreement import adjusted_rand_index
from gmmstudio.model.model import NO_CLASS, Class
from gmmstudio.support.arrays import Array, Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.words import counted
from gmmstudio.table.reading.labels import Groups, distinct
from gmmstudio.table.reading.table import Table
from gmmstudio.table.roles import MAX_LEVELS

OFFERED_GROUPS = 200
"""A column with more values than this holds names or measurements rather than groups."""


@dataclass(frozen=True, eq=False)
class GroupAgreement:
    column: str
    groups: tuple[str, ...]
    classes: tuple[Class, ...]
    counts: Integers
    """(groups, classes): the rows that are in both."""
    adjusted_rand_index: float

    def sentence(self) -> str:
        rows = counted(int(self.counts.sum()), "row")
        return f"Adjusted Rand index with {self.column}: {self.adjusted_rand_index:.3f} ({rows})"

    def confusion_table(self) -> Spreadsheet:
        rows = zip(self.groups, self.counts.tolist(), strict=True)
        return Spreadsheet(
            (self.column, *(c.name for c in self.classes)),
            tuple((group, *counts) for group, counts in rows),
        )


def group_columns(table: Table, names: Iterable[str]) -> tuple[str, ...]:
    """The named columns that are worth comparing with: first text, with few groups."""
    groups = {name: table.groups(name) for name in names if table.has_at_most(name, OFFERED_GROUPS)}
    counts = {name: len(own.names) for name, own in groups.items()}
    worthy = [n for n in groups if 2 <= counts[n] <= np.count_nonzero(groups[n].codes >= 0) / 2]
    return tuple(sorted(worthy, key=lambda n: (counts[n] > MAX_LEVELS, n in table.numeric)))


def pooled_groups(origins: Sequence[tuple[Table, Integers]], column: str) -> Groups:
    """The groups of some rows of each table, one table after another."""
    names = distinct([name for table, _ in origins for name in table.groups(column).names])
    codes = [table.groups(column).recoded(names).codes[rows] for table, rows in origins]
    pooled = Groups(tuple(names), np.concatenate(codes))
    return pooled.recoded([names[code] for code in np.unique(pooled.codes) if code >= 0])


def compare_groups(
    table: Table, column: str, labels: Array, classes: tuple[Class, ...]
) -> GroupAgreement:
    """Rows without a group or without a cluster do not count."""
    groups = table.groups(column)
    both = (groups.codes >= 0) & (labels != NO_CLASS)
    if not both.any():
        raise InputError(f"no row has both a class and a value in {column}.", table.path)
    numbers = [c.number for c in classes]
    width = max(numbers) + 1
    pairs = groups.codes[both] * width + labels[both]
    counts = np.bincount(pairs, minlength=len(groups.names) * width).reshape(-1, width)[:, numbers]
    return GroupAgreement(column, groups.names, classes, counts, adjusted_rand_index(counts))
