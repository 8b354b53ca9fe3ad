"""Known groups in a column, and how well the clusters agree with them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from gmmstudio.mixture.agreement import adjusted_rand_index
from gmmstudio.model.model import NO_CLASS, Class
from gmmstudio.support.arrays import Array, Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import Spreadsheet
from gmmstudio.support.words import counted
from gmmstudio.table.features import TableFeatures
from gmmstudio.table.reading.spelling import label_key, tidy_label
from gmmstudio.table.reading.table import NO_CODES, Table

MAX_GROUPS = 1_000
FEW_GROUPS = 50
OFFERED_GROUPS = 200
"""A column with more values than this holds names or measurements rather than groups."""

_NO_GROUP = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "?", ".")
"""Fewer than a column of numbers has: "none", "null" and "-" are fair names for a group."""


@dataclass(frozen=True, eq=False)
class Groups:
    names: tuple[str, ...]
    codes: Integers
    """Each row's index into `names`; -1 for none."""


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
    filled = {name: table.spread(name).cast(pl.String) for name in names}
    filled = {name: cells.filter(~cells.is_in(["", *_NO_GROUP])) for name, cells in filled.items()}
    samples = {n: max(cells, table.filled(n), key=len) for n, cells in filled.items()}
    counts = {name: cells.n_unique() for name, cells in samples.items()}
    worthy = [n for n in samples if 2 <= counts[n] <= min(OFFERED_GROUPS, len(samples[n]) / 2)]
    return tuple(sorted(worthy, key=lambda n: (counts[n] > FEW_GROUPS, n in table.numeric)))


def groups_of_points(features: TableFeatures, column: str) -> Groups:
    parts = [cells_of(table, column).gather(rows) for table, rows in features.origins]
    return read_groups(pl.concat(parts), features.origins[0][0], column)


def cells_of(table: Table, column: str) -> pl.Series:
    return table.cells[table.find([column])[0]].cast(pl.String)


def read_groups(cells: pl.Series, table: Table, column: str) -> Groups:
    """Cells with one `label_key` are one group, which takes the shortest of their spellings."""
    written = cells.unique().drop_nulls()
    if len(written) > MAX_GROUPS:
        raise InputError(
            f"the column {column} has {len(written):,} different values, past the "
            f"limit of {MAX_GROUPS:,} groups. Choose a column of categories.",
            table.path,
        )
    missing = set(table.reading.missing)
    missing = missing - {NO_CODES} if NO_CODES in missing else missing | set(_NO_GROUP)
    spellings = sorted(map(tidy_label, written), key=lambda name: (len(name), name), reverse=True)
    names = {label_key(name): name for name in spellings}
    index = {key: n for n, key in enumerate(sorted(names.keys() - map(label_key, ["", *missing])))}
    codes = [index.get(label_key(cell), -1) for cell in written]
    rows = cells.replace_strict(written, codes, default=-1, return_dtype=pl.Int64)
    return Groups(tuple(names[key] for key in index), rows.to_numpy())


def compare_groups(
    table: Table, column: str, labels: Array, classes: tuple[Class, ...]
) -> GroupAgreement:
    """Rows without a group or without a cluster do not count."""
    groups = read_groups(cells_of(table, column), table, column)
    both = (groups.codes >= 0) & (labels != NO_CLASS)
    if not both.any():
        raise InputError(f"no row has both a cluster and a value in {column}.", table.path)
    numbers = [c.number for c in classes]
    width = max(numbers) + 1
    pairs = groups.codes[both] * width + labels[both]
    counts = np.bincount(pairs, minlength=len(groups.names) * width).reshape(-1, width)[:, numbers]
    return GroupAgreement(column, groups.names, classes, counts, adjusted_rand_index(counts))
