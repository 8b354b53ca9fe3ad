"""A DataFrame or an array as a table."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gmmstudio.support.arrays import Array
from gmmstudio.support.errors import InputError
from gmmstudio.support.words import counted, listed
from gmmstudio.table.options import Reading
from gmmstudio.table.reading.numbers import without_codes
from gmmstudio.table.reading.table import Table


class MemoryTable(Table):
    """A DataFrame's columns go by name, and an array's by position."""

    def find(self, wanted: Sequence[str]) -> tuple[str, ...]:
        is_by_position = self.unnamed or all(re.fullmatch(r"column \d+", name) for name in wanted)
        if not is_by_position or set(wanted) <= set(self.names):
            return super().find(wanted)
        if len(wanted) != len(self.names):
            raise InputError(
                f"The array has {counted(len(self.names), 'column')}, and the model needs "
                f"{len(wanted)}, in this order: {listed(wanted)}."
            )
        return self.names


def table_in_memory(data: Any, reading: Reading) -> Table:
    names = list(getattr(data, "columns", ()))
    if len(set(map(str, names))) < len(names):
        raise InputError("Two columns have the same name. Rename one.")
    if is_frame := names != list(range(len(names))):
        cells = {str(name): _series(np.asarray(data[name])) for name in names}
    else:
        cells = {f"column {n}": _series(values) for n, values in enumerate(_matrix(data).T, 1)}
    numbers = {n: without_codes(c, reading.missing) for n, c in cells.items() if c.dtype.is_float()}
    path, unnamed = Path("DataFrame" if is_frame else "array"), frozenset(() if is_frame else cells)
    return MemoryTable(
        path, cells, reading, unnamed=unnamed, numbers=numbers, may_hold_totals=is_frame
    )


def _matrix(data: Any) -> Array:
    try:
        values = np.asarray(data, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The array must hold only numbers ({error}).") from error
    if values.ndim not in (1, 2):
        raise InputError("The array must be rows by columns.")
    return values[:, None] if values.ndim == 1 else values


def _series(values: Array) -> pl.Series:
    """Numbers as they are, and all else as the text that a file would hold."""
    if values.dtype.kind not in "iuf":
        return pl.Series(["" if v is None else str(v) for v in values], dtype=pl.String)
    if np.isinf(values).any():
        raise InputError("The data must hold finite numbers, or NaN for a missing value.")
    return pl.Series(values.astype(np.float64))
