"""The rows of one or more tables as points to fit, in the tables' own units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gmmstudio.mixture.fit_settings import MAX_FEATURES
from gmmstudio.mixture.rounding import rating_floor
from gmmstudio.mixture.search.models import models_for
from gmmstudio.model.choose_k import RowFeatures
from gmmstudio.support.arrays import Floats, Integers, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.words import counted, listed
from gmmstudio.table.columns import SURVEY_WEIGHT
from gmmstudio.table.options import TableOptions
from gmmstudio.table.points import RowReader
from gmmstudio.table.reading.labels import distinct
from gmmstudio.table.reading.spelling import answer_key
from gmmstudio.table.reading.table import Table
from gmmstudio.table.recipe import Category, Columns
from gmmstudio.table.roles import MAX_LEVELS, roles_of

MAX_FIT_ROWS = 1_000_000
MAX_FIT_CELLS = 30_000_000
"""Past these a fit takes a sample: means are by then known to a thousandth of a deviation."""
KNOWN_ROWS = 100_000
"""Up to this many rows of a known class are added to that sample."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TableFeatures(RowFeatures[Columns]):
    origins: tuple[tuple[Table, Integers], ...]
    """Each table with its rows among the points, in the points' order."""
    known_names: tuple[str, ...] = ()
    """What the classes in `known` are called, from number 1 on."""

    def origin(self, point: int) -> tuple[Table, int]:
        """The table that a point came from, and its row there."""
        for table, rows in self.origins:
            if point < len(rows):
                return table, int(rows[point])
            point -= len(rows)
        raise IndexError(point)


def table_features(
    tables: Sequence[Table], columns: Columns, known_by: str | None = None
) -> TableFeatures:
    """The sample of a large table also takes in the rows that have a class in `known_by`."""
    readers, d = [RowReader(table, columns) for table in tables], len(columns.names)
    row_weights = [reader.weights() for reader in readers]
    if len({weights is None for weights in row_weights}) > 1:
        raise InputError(f"Some of the tables lack the weights, {columns.weights}.")
    has_value = [reader.usable() for reader in readers]
    usable = [
        np.flatnonzero(rows if weights is None else rows & (weights > 0))
        for rows, weights in zip(has_value, row_weights, strict=True)
    ]
    total = sum(map(len, usable))
    share = min(MAX_FIT_ROWS, MAX_FIT_CELLS // len(columns.feature_names)) / max(total, 1)
    drawn = [_sample(t, rows, share, known_by) for t, rows in zip(tables, usable, strict=True)]
    points = np.concatenate([r.points(rows) for r, rows in zip(readers, drawn, strict=True)])
    if empty := [columns.names[j] for j in np.flatnonzero(np.isnan(points[:, :d]).all(axis=0))]:
        raise InputError(f"there is no value in {listed(empty)}. Leave that out.", tables[0].path)

    notes = [note for reader in readers for note in _reading_notes(reader)]
    notes += _notes_on_points(points, columns)
    valued = int(sum(map(np.count_nonzero, has_value)))
    if unusable := sum(table.rows - len(table.summary_rows) for table in tables) - valued:
        notes.append(f"{counted(unusable, 'row')} with no value: kept, with no class.")
    if unweighted := valued - total:
        notes.append(f"{counted(unweighted, 'row')} with no weight above 0: labelled, not fitted.")
    if (count := len(points)) < total:
        notes.append(f"Fitted on {count:,} of {total:,} rows, drawn evenly; all are labelled.")
    weights = None
    if parts := [w[rows] for w, rows in zip(row_weights, drawn, strict=True) if w is not None]:
        weights = np.concatenate(parts)
        if weights.max() > 1 and not (weights % 1).any():
            notes.append(
                f"The weights are scaled, so BIC counts {counted(len(weights), 'row')}, not "
                f"{weights.sum():,.0f}. For frequencies, repeat each row that often instead."
            )
        weights *= len(weights) / weights.sum()
    return TableFeatures(
        recipe=columns,
        points=points,
        names=columns.feature_names,
        point_noun="row",
        weights=weights,
        levels=columns.levels,
        variance_floor=rating_floor(points[:, :d]),
        sweep_covariances=models_for(d, factors=False) if d else ("diag",),
        notes=tuple(dict.fromkeys(notes)),
        origins=tuple(zip(tables, drawn, strict=True)),
    )


def _sample(table: Table, rows: Integers, share: float, known_by: str | None) -> Integers:
    drawn = rows[even_sample(len(rows), max(round(len(rows) * share), 1))]
    if known_by is None or len(drawn) == len(rows):
        return drawn
    known = rows[table.groups(known_by).codes[rows] >= 0]
    return np.union1d(drawn, known[even_sample(len(known), KNOWN_ROWS)])


def _notes_on_points(points: Floats, columns: Columns) -> Iterator[str]:
    d = len(columns.names)
    measurements, answers = points[:, :d], points[:, d:]
    has_gap = np.isnan(measurements).any(axis=1) | (answers.sum(axis=1) < len(columns.categories))
    if count := int(has_gap.sum()):
        yield f"{counted(count, 'row')} with missing values: fitted on the values that are there."
    if lone := [columns.feature_names[d + j] for j in np.flatnonzero(answers.sum(axis=0) == 1)]:
        yield f"One row alone has each of these, so check their spelling: {listed(lone)}."


def chosen_columns(tables: Sequence[Table], options: TableOptions) -> tuple[Columns, list[str]]:
    """The recipe for these options, by the first table's columns, and notes on the choice."""
    first = tables[0]
    if not first.rows:
        raise InputError("the table has a header but no rows. Check the export.", first.path)
    roles = roles_of(first, options)
    if not (roles.measurements or roles.categories):
        raise InputError(
            f"no column holds measurements: {_explained(roles.left_out)}. Name the "
            f"columns to use with {option('--columns', 'Columns')}, or the row of column names "
            f"with {option('--header-row', 'Header row')}.",
            first.path,
        )
    columns = Columns(
        roles.measurements,
        tuple(category_of(tables, name) for name in roles.categories),
        options.weights and first.find([options.weights])[0],
        options.order_by and first.find([options.order_by])[0],
    )
    if (width := len(columns.feature_names)) > MAX_FEATURES:
        raise InputError(
            f"a model takes 1 to {MAX_FEATURES:,} columns and answers, not {width:,}. "
            f"Choose them with {option('--columns', 'Columns')}.",
            first.path,
        )
    if (ordering := columns.order_by) not in (None, *columns.all_names):
        cause = f"classes are ordered by a column that they are clustered by, not {ordering}."
        raise InputError(cause, first.path)
    notes = []
    if roles.categories:
        others = f"; as measurements: {listed(roles.measurements)}" if roles.measurements else ""
        notes.append(f"As categories: {listed(roles.categories)}{others}.")
        ratings = [c for c in columns.categories if c.name in first.numeric and len(c.levels) > 2]
        if ratings and options.categories is None:
            how = option("--categories none", "Use as")
            notes[-1] += f" To take numbered answers as amounts, use {how}."
    if roles.left_out:
        notes.append(f"Left out: {_explained(roles.left_out)}.")
    offered = [name for name, reason in roles.left_out.items() if reason == SURVEY_WEIGHT]
    if offered and not options.weights:
        how = option(f"--weights {offered[0]}", "Use as")
        notes.append(f"The rows are not weighted. To weight them by {offered[0]}, use {how}.")
    return columns, notes


def category_of(tables: Sequence[Table], name: str) -> Category:
    given = (table.answers(table.find([name])[0]).names for table in tables)
    levels = distinct([level for own in given for level in own], answer_key)
    if not 1 <= len(levels) <= MAX_LEVELS:
        raise InputError(
            f"the column {name} has {counted(len(levels), 'different answer')}, and a category "
            f"takes 1 to {MAX_LEVELS}. Leave it out, or join its rare answers.",
            tables[0].path,
        )
    return Category(name, tuple(levels))


def _explained(left_out: dict[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())


def _reading_notes(reader: RowReader) -> list[str]:
    table = reader.table
    notes = list(table.notes)
    if count := len(table.summary_rows):
        notes.append(f"{counted(count, 'row')} with the sums or means of others: given no cluster.")
    if errors := sum(table.numeric[name].errors for name in reader.measurements):
        notes.append(
            f"{counted(errors, 'spreadsheet error')}, such as #N/A, read as missing values."
        )
    return notes
