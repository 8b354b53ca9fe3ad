"""The rows of one or more tables as points to fit, in the tables' own units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmstudio.mixture.fit_settings import MAX_FEATURES
from gmmstudio.mixture.rounding import rating_floor
from gmmstudio.mixture.search.models import models_for
from gmmstudio.model.choose_k import RowFeatures
from gmmstudio.support.arrays import Integers, even_sample
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.words import counted, listed
from gmmstudio.table.columns import reasons_to_leave_out
from gmmstudio.table.reading.table import Table
from gmmstudio.table.recipe import Columns

MAX_FIT_ROWS = 1_000_000
MAX_FIT_CELLS = 30_000_000
"""Past these a fit takes a sample: means are by then known to a thousandth of a deviation."""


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
    tables: Sequence[Table], wanted: Sequence[str] | None, teacher: str | None = None
) -> TableFeatures:
    """The `wanted` columns, or else the first table's measurements; never the `teacher`."""
    first = tables[0]
    if not first.rows:
        raise InputError("the table has a header but no rows. Check the export.", first.path)
    left_out = {} if wanted is not None else reasons_to_leave_out(first)
    if teacher is not None:
        left_out[teacher] = "the known classes"
    names = first.find(wanted if wanted is not None else _measurements(first, left_out))
    names = tuple(name for name in names if name != teacher)
    if not 1 <= len(names) <= MAX_FEATURES:
        raise InputError(
            f"a model takes 1 to {MAX_FEATURES:,} columns, not {len(names):,}. "
            f"Choose them with {option('--columns', 'Columns')}.",
            first.path,
        )

    usable = [np.flatnonzero(table.usable_rows(names)) for table in tables]
    total = sum(map(len, usable))
    share = min(MAX_FIT_ROWS, MAX_FIT_CELLS // len(names)) / max(total, 1)
    drawn = (rows[even_sample(len(rows), max(round(len(rows) * share), 1))] for rows in usable)
    origins = tuple(zip(tables, drawn, strict=True))
    points = np.concatenate([table.points(names, rows) for table, rows in origins])
    missing = np.isnan(points)
    if empty := [
        name for name, is_empty in zip(names, missing.all(axis=0), strict=True) if is_empty
    ]:
        raise InputError(f"there is no value in {listed(empty)}. Leave that out.", first.path)

    notes = [note for table in tables for note in _reading_notes(table, names)]
    if left_out:
        notes.append(f"Left out: {_explained(left_out)}.")
    if missing.any():
        rows = counted(int(missing.any(axis=1).sum()), "row")
        notes.append(f"{rows} with missing values: fitted on the values that are there.")
    if unusable := sum(table.rows - len(table.summary_rows) for table in tables) - total:
        notes.append(f"{counted(unusable, 'row')} with no value: kept, with no cluster.")
    if len(points) < total:
        notes.append(
            f"Fitted on {len(points):,} of {total:,} rows, drawn evenly; all are labelled."
        )
    return TableFeatures(
        recipe=Columns(names),
        points=points,
        names=names,
        point_noun="row",
        variance_floor=rating_floor(points),
        sweep_covariances=models_for(len(names), factors=False),
        notes=tuple(dict.fromkeys(notes)),
        origins=origins,
    )


def _measurements(table: Table, left_out: dict[str, str]) -> list[str]:
    if names := [name for name in table.names if name not in left_out]:
        return names
    raise InputError(
        f"no column holds measurements: {_explained(left_out)}. Name the columns "
        f"to use with {option('--columns', 'Columns')}, or the row of column names with "
        f"{option('--header-row', 'Header row')}.",
        table.path,
    )


def _explained(left_out: dict[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())


def _reading_notes(table: Table, names: Sequence[str]) -> list[str]:
    notes = list(table.notes)
    if count := len(table.summary_rows):
        notes.append(f"{counted(count, 'row')} with the sums or means of others: given no cluster.")
    if errors := sum(table.numeric[name].errors for name in table.find(names)):
        notes.append(
            f"{counted(errors, 'spreadsheet error')}, such as #N/A, read as missing values."
        )
    return notes
