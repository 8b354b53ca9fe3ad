"""SPSS and Stata files, with their value labels and their declared missing values."""

from pathlib import Path
from typing import Any

import polars as pl
from pyreadstat import PyreadstatError, ReadstatError, read_dta, read_sav

from gmmstudio.support.errors import InputError, unreadable
from gmmstudio.table.options import Reading
from gmmstudio.table.reading.limits import check_shape
from gmmstudio.table.reading.numbers import without_codes
from gmmstudio.table.reading.spelling import tidy_label
from gmmstudio.table.reading.table import Table


def check_statistics(path: Path, reading: Reading) -> None:
    _, facts = _read(path, reading, metadataonly=True)
    check_shape(path, facts.number_rows or 0, facts.number_columns)


def read_statistics(path: Path, reading: Reading) -> Table:
    """A column whose values all have labels shows those, and keeps its codes as its numbers."""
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
    return Table(
        path,
        cells,
        reading,
        numbers=numbers,
        labelled=frozenset(labelled & numbers.keys()),
        descriptions={
            n: tidy_label(text) for n, text in facts.column_names_to_labels.items() if text
        },
        may_hold_totals=False,
    )


def _read(path: Path, reading: Reading, **options: Any) -> tuple[dict[str, Any], Any]:
    is_stata = path.suffix.lower() == ".dta"
    read: Any = read_dta if is_stata else read_sav
    try:
        with path.open("rb") as file:
            columns, facts = read(file, encoding=reading.encoding, output_format="dict", **options)
    except OSError as error:
        raise unreadable(path, error) from error
    except (ReadstatError, PyreadstatError, ValueError, OverflowError) as error:
        program = "Stata" if is_stata else "SPSS"
        cause = f"this is not a readable {program} file ({error}). Save it again, or as CSV."
        raise InputError(cause, path) from error
    return columns, facts
