"""A table in memory: its cells as they were written, and its columns as numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from gmmstudio.support.arrays import Floats, Integers
from gmmstudio.support.errors import InputError
from gmmstudio.support.notices import option
from gmmstudio.support.parallel import parallel_map
from gmmstudio.support.words import counted, listed
from gmmstudio.table.options import DecimalMark, Reading
from gmmstudio.table.reading.labels import NO_CODES, Groups, distinct, read_groups
from gmmstudio.table.reading.numbers import Numbers, read_evident, read_numbers, read_plain, tidy
from gmmstudio.table.reading.spelling import answer_key, is_number, name_words, quoted
from gmmstudio.table.reading.totals import summary_rows

TELLING_CELLS = 2_000
"""How many of a column's filled cells are read to learn what it holds and how it is spelled."""
FAR_SPANS = 3
"""A code for a missing value lies this many times the span of the real values beyond them."""
_CODE = re.compile(r"-[789]|-?(?:9+[6-9]|77+|88+)(?:\.9+)?|-32768|32767|65535")
MAX_GROUPS = 1_000


@dataclass(frozen=True, eq=False)
class Column:
    """A column that is mostly numbers."""

    values: Floats
    """NaN where a cell holds no number."""
    unreadable: int = 0
    example: str = ""
    """The first unreadable cell, with its place."""
    ambiguous: str = ""
    """A cell whose decimal mark nothing in the file settles, with its place."""
    errors: int = 0
    has_decimal_commas: bool = False
    is_plain: bool = False
    """Every cell is a number such as -1.5e3."""

    @cached_property
    def is_whole(self) -> bool:
        return np.array_equal(self.values, np.floor(self.values), equal_nan=True)

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """Values such as -99 and 9999 that lie far from all the others."""
        rest, found = self.values, list[float]()
        while len(rest) > 2:
            ends: tuple[float, ...] = (float(np.fmin.reduce(rest)), float(np.fmax.reduce(rest)))
            if not (ends := tuple(end for end in ends if _CODE.fullmatch(f"{end:.10g}"))):
                break
            rest, found = rest[~np.isin(rest, ends)], [*found, *ends]
        if not found or len(rest) <= 2:
            return ()
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        far = (
            code for code in found if max(low - code, code - high) > FAR_SPANS * (high - low) > 0
        )
        return tuple(f"{code:.10g}" for code in dict.fromkeys(far))


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    cells: Mapping[str, pl.Series]
    """Each column's texts, by its name."""
    reading: Reading = field(default_factory=Reading)
    separator: str = ","
    unnamed: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    numbers: Mapping[str, Floats] = field(default_factory=dict)
    """The columns that came as numbers, and need no parsing."""
    labelled: frozenset[str] = frozenset()
    """The columns whose numbers are codes for the labels in their cells."""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """What the file says that a column holds: the variable labels of SPSS and Stata."""
    may_hold_totals: bool = True
    _groups: dict[str, Groups] = field(default_factory=dict, init=False)

    @cached_property
    def rows(self) -> int:
        return max(map(len, self.cells.values()), default=0)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.cells)

    @cached_property
    def numeric(self) -> dict[str, Column]:
        """The columns with no fewer numbers than words, among them the empty ones."""
        names = [name for name, sample in self._samples.items() if _is_numeric(sample)]
        columns = dict(zip(names, parallel_map(self._read_column, names), strict=True))
        columns |= {name: Column(values) for name, values in self.numbers.items()}
        return {name: columns[name] for name in self.names if name in columns}

    def find(self, wanted: Sequence[str]) -> tuple[str, ...]:
        """This table's names for these columns, whatever their case, spacing and order."""
        spellings: dict[str, list[str]] = {}
        for name in self.names:
            spellings.setdefault("".join(name_words(name)), []).append(name)
        exact = set(self.names)
        free = exact - set(wanted)
        matches = {
            name: [name]
            if name in exact
            else [other for other in spellings.get("".join(name_words(name)), []) if other in free]
            for name in wanted
        }
        if absent := [name for name, found in matches.items() if len(found) != 1]:
            raise InputError(
                f"the table has no column {listed(absent)}. "
                f"Check the names; its columns are {listed(self.names)}.",
                self.path,
            )
        return tuple(dict.fromkeys(found[0] for found in matches.values()))

    def named(self, wanted: str) -> str | None:
        """This table's name for a column that it may lack."""
        try:
            return self.find([wanted])[0]
        except InputError:
            return None

    def groups(self, wanted: str) -> Groups:
        """A column as labels, in the order of their codes if they have any."""
        name = self.find([wanted])[0]
        if name not in self._groups:
            self._groups[name] = self._read_groups(name)
        return self._groups[name]

    def answers(self, name: str) -> Groups:
        """A column as answers. Their case does not matter, and a dash is none unless beside +."""
        groups, column = self.groups(name), self.numeric.get(name)
        names = distinct(groups.names, answer_key)
        if column is not None and not column.unreadable and name not in self.labelled:
            names = [each for each in names if is_number(each)]
        elif not any("+" in each for each in names):
            names = [each for each in names if each.strip("-\u2013\u2014")]
        return groups.recoded(names, answer_key)

    def _read_groups(self, name: str) -> Groups:
        cells = self.cells[name].cast(pl.String)
        if self.cells[name].dtype.is_float():
            cells = cells.str.strip_suffix(".0")
        if (count := cells.n_unique()) > MAX_GROUPS:
            raise InputError(
                f"the column {name} has {count:,} different values, past the "
                f"limit of {MAX_GROUPS:,} groups. Choose a column of categories.",
                self.path,
            )
        groups = read_groups(cells, self.reading.missing)
        if name not in self.labelled:
            return groups
        codes = [self.numbers[name][(groups.codes == n).argmax()] for n in range(len(groups.names))]
        return groups.recoded([groups.names[place] for place in np.argsort(codes)])

    def points(self, wanted: Sequence[str], rows: slice | Integers = slice(None)) -> Floats:
        """These columns side by side, with NaN for missing values."""
        return np.column_stack([self.checked(name).values[rows] for name in self.find(wanted)])

    @cached_property
    def summary_rows(self) -> Integers:
        """Subtotals and totals, as their labels and their numbers show."""
        if not self.may_hold_totals:
            return np.zeros(0, np.int64)
        texts = [
            c for n, c in self.cells.items() if n not in self.numeric or self.numeric[n].unreadable
        ]
        return summary_rows([column.values for column in self.numeric.values()], texts)

    def checked(self, name: str) -> Column:
        """The column, if every cell of it is missing or has one reading as a number."""
        column, missing = self.numeric.get(name), option("--missing", "Missing")
        if column is None:
            fault = "holds text. Choose columns of numbers."
        elif column.unreadable:
            fault = (
                f"has {counted(column.unreadable, 'cell')} without a usable number, such as "
                f"{column.example}. Correct that, name it with {missing}, or leave the column "
                f"out with {option('--columns', 'Columns')}. If it is a column's name, give its "
                f"row with {option('--header-row', 'Header row')}."
            )
        elif column.ambiguous:
            fault = (
                f"has numbers such as {column.ambiguous}, whose mark may set off decimals or "
                f"thousands. Name the mark with {option('--decimal point or comma', 'Decimals')}."
            )
        elif column.codes and NO_CODES not in self.reading.missing:
            fault = (
                f"has {listed(column.codes)}, far from all its other values, like a code for a "
                f"missing value. Name each code with {missing}, or give that {NO_CODES!r} if "
                "they are real."
            )
        else:
            return column
        raise InputError(f"the column {name} {fault}", self.path)

    def has_at_most(self, name: str, count: int) -> bool:
        """Whether the column has so few different cells. A sample settles most columns at once."""
        return self.spread(name).n_unique() <= count and self.cells[name].n_unique() <= count

    def spread(self, name: str) -> pl.Series:
        """Some of the column's cells, from all along it."""
        rows = np.linspace(0, self.rows - 1, min(self.rows, TELLING_CELLS), dtype=np.int64)
        return self.cells[name].gather(rows)

    @cached_property
    def _samples(self) -> dict[str, Numbers]:
        return {
            name: read_evident(self.spread(name), self.reading.missing)
            or read_numbers(self._filled(name), ())
            for name in self.names
            if name not in self.numbers
        }

    def _filled(self, name: str) -> pl.Series:
        """Some of the column's cells that hold a value, even if few do."""
        filled = tidy(self.spread(name), self.reading.missing).drop_nulls()
        if self.rows <= TELLING_CELLS or len(filled) > TELLING_CELLS // 100:
            return filled
        return tidy(self.cells[name], self.reading.missing).drop_nulls().head(TELLING_CELLS)

    def _read_column(self, name: str) -> Column:
        cells, missing = self.cells[name], self.reading.missing
        sample = self._samples[name]
        certain = self._decimal_mark(sample) == "point" or not cells.str.contains(r"\.").any()
        if certain and (values := read_plain(cells, missing)) is not None:
            return Column(values, is_plain=not np.isnan(values).any())

        def place(rows: Integers) -> str:
            return f"{quoted(cells[int(rows[0])])} in data row {rows[0] + 1:,}" if len(rows) else ""

        numbers = read_numbers(cells, missing)
        mark = self._decimal_mark(numbers)
        return Column(
            numbers.with_comma if mark == "comma" else numbers.with_point,
            len(numbers.unreadable),
            place(numbers.unreadable),
            "" if mark else place(numbers.ambiguous_rows()),
            numbers.errors,
            mark == "comma",
        )

    def _decimal_mark(self, numbers: Numbers) -> DecimalMark | None:
        """What the column shows, else what the user said, else what the rest of the file shows."""
        if len(numbers.marks) == 1:
            return next(iter(numbers.marks))
        if self.reading.decimal or numbers.marks:
            return self.reading.decimal
        return self._file_mark

    @cached_property
    def _file_mark(self) -> DecimalMark | None:
        samples = [sample for sample in self._samples.values() if _is_numeric(sample)]
        if marks := {mark for sample in samples for mark in sample.marks}:
            return marks.pop() if len(marks) == 1 else None
        commas = [s for s in samples if (abs(s.with_point[s.ambiguous_rows()]) >= 1000).any()]
        if self.separator == ";" or any(_may_be_thousands(s) for s in samples if s not in commas):
            return None
        if commas and not (self.separator == "," and any(map(_may_be_thousands, commas))):
            return None
        return "point"


def _may_be_thousands(sample: Numbers) -> bool:
    """Whether numbers such as 1.234 stand beside whole ones such as 987."""
    rows = sample.ambiguous_rows()
    whole = np.abs(np.delete(sample.with_point, rows))
    return len(rows) > 0 and len(np.unique(whole[(whole >= 100) & (whole < 1000)])) > 1


def _is_numeric(sample: Numbers) -> bool:
    return 2 * len(sample.unreadable) <= len(sample.with_point)
