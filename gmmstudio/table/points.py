"""A table's rows as a model sees them: measurements, answers and sampling weights."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gmmstudio.mixture.categories import indicators
from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.words import counted, listed
from gmmstudio.table.reading.spelling import answer_key
from gmmstudio.table.reading.table import Table
from gmmstudio.table.recipe import Columns


class RowReader:
    """Reads one table by a model's columns."""

    def __init__(self, table: Table, columns: Columns) -> None:
        self.table, self.columns = table, columns
        names = table.find(columns.all_names)
        self.measurements = names[: len(columns.names)]
        self.categories = names[len(columns.names) :]
        self.codes: list[Integers] = []
        """For each category, each row's answer. It is -1 for none, and for an unseen one."""
        self.unseen: list[str] = []
        for name, category in zip(self.categories, columns.categories, strict=True):
            given = table.answers(name)
            self.codes.append(given.recoded(category.levels, answer_key).codes)
            lost = np.unique(given.codes[(given.codes >= 0) & (self.codes[-1] < 0)])
            self.unseen += (f"{name} = {given.names[code]}" for code in lost)

    def points(self, rows: slice | Integers = slice(None)) -> Floats:
        parts = [self.table.points(self.measurements, rows)] if self.measurements else []
        if self.codes:
            parts.append(indicators(self.columns.levels, [codes[rows] for codes in self.codes]))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def each_feature(self, rows: Integers) -> Iterator[Floats]:
        """The points' columns in turn, but with NaN for a question that was not answered."""
        for name in self.measurements:
            yield self.table.checked(name).values[rows]
        for count, codes in zip(self.columns.levels, self.codes, strict=True):
            yield from (np.where(codes[rows] < 0, np.nan, codes[rows] == n) for n in range(count))

    def usable(self, rows: slice = slice(None)) -> NDArray[np.bool_]:
        """Which rows have a value in any of the columns. A row of sums has none."""
        usable = np.zeros(self.table.rows, dtype=bool)
        for name in self.measurements:
            usable[rows] |= ~np.isnan(self.table.checked(name).values[rows])
        for codes in self.codes:
            usable[rows] |= codes[rows] >= 0
        if self.unseen and not any(codes.max() >= 0 for codes in self.codes):
            known = self.columns.categories[0]
            raise InputError(
                f"the model knows none of its answers, such as {listed(self.unseen, 3)}. Code them "
                f"as the model does: {known.name} has {listed(known.levels)}.",
                self.table.path,
            )
        usable[self.table.summary_rows] = False
        return usable[rows]

    def weights(self) -> Floats | None:
        """Each row's sampling weight, and 0 where it has none. None if the table has no weights."""
        if self.columns.weights is None or not (name := self.table.named(self.columns.weights)):
            return None
        weights = np.nan_to_num(self.table.checked(name).values)
        if weights.min(initial=0) < 0 or not weights.any():
            cause = f"the weights in {name} must not be negative, nor all 0. Check that column."
            raise InputError(cause, self.table.path)
        return weights

    def note(self) -> str:
        if not self.unseen:
            return ""
        answers = counted(len(self.unseen), "answer")
        return f"{answers} that the model has not seen, taken as missing: {listed(self.unseen)}."
