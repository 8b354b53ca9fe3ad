"""SPSS and Stata files, with their value labels and their declared missing values."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from gmmstudio.support.arrays import Integers
from gmmstudio.support.errors import InputError, unreadable
from gmmstudio.table.options import Reading
from gmmstudio.table.reading.labels import Groups
from gmmstudio.table.reading.limits import check_shape
from gmmstudio.table.reading.numbers import without_codes
from gmmstudio.table.reading.spelling import tidy_label
from gmmstudio.table.reading.table import Table


class StatisticsTable(Table):
    """A column whose values all have labels shows those, and keeps its codes as its numbers."""

    @cached_property
    def summary_rows(self) -> Integers:
        return np.zeros(0, np.int64)

    def _read_groups(self, name: str) -> Groups:
        """In the order of their codes."""
        groups = super()._read_groups(name)
        if name not in self.labelled:
            return groups
        codes = [self.numbers[name][(groups.codes == n).argmax()] for n in range(len(groups.names))]
        return groups.recoded([groups.names[place] for place in np.argsort(codes)])


def check_statistics(path: Path, reading: Reading) -> None:
    _, facts = _read(path, reading, metadataonly=True)
    check_shape(path, facts.number_rows or 0, facts.number_columns)


def read_statistics(path: Path, reading: Reading) -> StatisticsTable:
    check_statistics(path, reading)
    columns, facts = _read(path, reading)
    cells, numbers, labelled = {}, {}, set()
    for name, values in columns.items():
        column, labels = pl.Series(values, strict=False), facts.variable_value_labels.get(name, {})
        if column.dtype.is_numeric():
            numbers[name] = without_codes(column.cast(pl.Float64), reading.missing)
            column = pl.Series(numbers[name], nan_to_null=True)
        used = [value for value in column.unique().drop_nulls() if value != ""]
        titles = [tidy_label(labels.get(value, "")) for value in used]
        if used and all(titles) and len(set(titles)) == len(titles):
            column = column.replace_strict(used, titles, default=None, return_dtype=pl.String)
            labelled.add(name)
        elif name in numbers:
            column = column.cast(pl.String).str.strip_suffix(".0")
        cells[name] = column.cast(pl.String).fill_null("")
    return StatisticsTable(
        path, cells, reading, labelled=frozenset(labelled & numbers.keys()), numbers=numbers
    )


def _read(path: Path, reading: Reading, **options: Any) -> tuple[dict[str, Any], Any]:
    is_stata = path.suffix.lower() == ".dta"
    read: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
    try:
        with path.open("rb") as file:
            columns, facts = read(file, encoding=reading.encoding, output_format="dict", **options)
    except OSError as error:
        raise unreadable(path, error) from error
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        program = "Stata" if is_stata else "SPSS"
        cause = f"this is not a readable {program} file ({error}). Save it again, or as CSV."
        raise InputError(cause, path) from error
    return columns, facts
