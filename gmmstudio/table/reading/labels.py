"""Read a column of text as labels: known groups, or the answers to a question."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gmmstudio.support.arrays import Integers
from gmmstudio.table.reading.spelling import LabelKey, label_key, tidy_label

NO_LABEL = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "?", ".")
"""Fewer than a column of numbers has: "none", "null" and "-" are fair names for a group."""
NO_CODES = "none"
"""Given as a missing value, it says that all which only looks like one is real."""


@dataclass(frozen=True, eq=False)
class Groups:
    names: tuple[str, ...]
    codes: Integers
    """Each row's index into `names`; -1 for none."""

    def recoded(self, names: Sequence[str], key: Callable[[str], LabelKey] = label_key) -> "Groups":
        """With these names in place of its own. A row whose name is not among them has none."""
        index = {key(name): code for code, name in enumerate(names)}
        codes = np.array([*(index.get(key(name), -1) for name in self.names), -1])
        return Groups(tuple(names), codes[self.codes])


def read_groups(cells: pl.Series, missing: Sequence[str]) -> Groups:
    written = cells.unique().drop_nulls()
    codes = cells.replace_strict(written, range(len(written)), default=-1, return_dtype=pl.Int64)
    marks = {*missing} - {NO_CODES} if NO_CODES in missing else {*missing, *NO_LABEL}
    gaps = {label_key(mark) for mark in ("", *marks)}
    names = distinct([name for name in map(tidy_label, written) if label_key(name) not in gaps])
    return Groups(tuple(written), codes.to_numpy()).recoded(sorted(names, key=label_key))


def distinct(names: Sequence[str], key: Callable[[str], LabelKey] = label_key) -> list[str]:
    """One name for each key, in the order of its first use: the shortest of its spellings."""
    spellings: dict[LabelKey, list[str]] = {}
    for name in names:
        spellings.setdefault(key(name), []).append(name)
    return [min(each, key=lambda name: (len(name), name)) for each in spellings.values()]
