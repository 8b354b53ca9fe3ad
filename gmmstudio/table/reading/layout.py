"""Find the table in a file, from its first lines: the separator, the header, the first row."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile
from pathlib import Path

from gmmstudio.support.errors import InputError
from gmmstudio.support.spreadsheet import restored_cell
from gmmstudio.support.words import counted
from gmmstudio.table.reading.spelling import is_number, is_word, quoted

Row = list[str]

SEPARATORS = "\t;|,"
"""A tie goes to the earlier one, which is less likely to be a part of a cell."""
SAMPLE_ROWS = 120  # lines: enough to get past a preamble
SAMPLE_CHARACTERS = 10_000  # for the separator: few enough that a wide table opens at once
SAMPLE_CELLS = 2_000  # for the columns' types, for the same reason
FEWEST_SAMPLE_ROWS = 3  # however wide they are, so that one odd row is outvoted
SPLIT_SHARE = 0.25  # of the lines, which a separator must split; the rest may be a preamble
MAJORITY = 0.5  # of a row's or a column's cells, which decides what it holds
REMARK_CELLS = 2  # filled cells: a key and its value

# A first row of numbers is a header only if it differs from the rows below in one of these ways.
COMPARED_ROWS = 10  # rows: enough to show the data's habits
WHOLE_SHARE = 0.25  # of the cells below: with fewer whole numbers, a row of them stands out
FEWEST_WHOLE_NAMES = 3  # cells: two whole numbers rise by chance
FIRST_YEAR, LAST_YEAR = 1800, 2200  # whole numbers between these are taken for years
EVEN_STEP_RATIO = 1.5  # of the largest step to the smallest: a scale, allowing for rounding
FEWEST_EVEN_STEPS = 3  # two steps are alike by chance
RISING_ROWS = 3  # if this many rows below rise too, rising is what the data does

_UNIT = re.compile(
    r"[(\[].*[)\]]|[%°‰$€£¥].?|\w{1,4}/\w{1,4}|units?|years?|days?|min|sec|deg|ppm|usd|eur"
    r"|[kcmµμn]?(?:m[23²³]?|g|s|l|hz|pa|mol)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    path: Path
    separator: str
    padded_quotes: bool
    """Whether spaces stand between a separator and an opening quote."""
    first_line: int
    """How many lines of text come before the first row of data."""
    names: tuple[str, ...]
    unnamed: frozenset[str]
    """The names that were made up for columns without one."""
    notes: tuple[str, ...]


def find_layout(path: Path, head: str, header_row: int | None) -> Layout:
    lines = io.StringIO(head.removeprefix("\ufeff")).readlines()
    comments = len(list(takewhile(lambda line: line.startswith(("# ", "##", "#\n")), lines)))
    del lines[SAMPLE_ROWS + max(comments, header_row or 0) :]
    separator = _separator(lines[comments:])
    quoted_cell = rf'"(?<![^{re.escape(separator)}\n\ufeff]")(?:[^"]++|"")*+"'
    padded_quotes = f'{separator} "' in re.sub(quoted_cell, "text", head)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded_quotes)
    rows: list[Row] = []
    ends = [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    if comments and any(is_number(cell) for row in rows[comments:][:1] for cell in row):
        comments -= 1  # the last one may name the columns
    if not any(map(any, rows[comments:])):
        raise InputError("the file holds no table. Check that it was saved completely.", path)
    if header_row and header_row > len(rows):
        raise InputError(f"there is no row {header_row} to take the column names from.", path)

    header, first = _find_header([[]] * comments + rows[comments:])
    if header_row is not None and header != (header_row - 1 if header_row else None):
        header, first = header_row - 1 if header_row else None, header_row
    body = [row for row in rows[first:] if any(row)]
    cells = [""] * max(map(len, body)) if header is None else _header_cells(rows[header], body)
    names = _distinct_names(cells)
    unnamed = frozenset(name for name, cell in zip(names, cells, strict=True) if not cell)
    notes = _notes(rows, header, first)
    return Layout(path, separator, padded_quotes, ends[first], names, unnamed, notes)


def _separator(lines: list[str]) -> str:
    """The one under which most of the text reads as numbers, in rows of one width."""
    if lines and (hint := re.fullmatch(r'"?sep=([^"\s]|\t)"?\s*', lines[0])):
        return hint[1]
    filled = [line for line in lines if line.strip()] or [""]
    if not re.search(r"[\t;|]", "".join(filled)) and "," not in filled[0]:
        with_commas = [line for line in filled if "," in line]
        if with_commas and all(line.count(",") == 1 and is_number(line) for line in with_commas):
            return ";"  # one column, with decimal commas
    ends = accumulate(map(len, filled))
    telling = filled[: 2 + sum(end < SAMPLE_CHARACTERS for end in ends)]

    def evidence(separator: str) -> tuple[int, int]:
        rows: list[Row] = []
        with suppress(csv.Error):
            rows = list(csv.reader(telling, delimiter=separator, skipinitialspace=True))
        wide = [row for row in rows if len(row) > 1]
        if not wide or len(wide) < SPLIT_SHARE * len(rows):
            return (0, int(separator == ","))
        # Only digits count: a wrong separator leaves the right one in a cell, as if padding.
        numbers = "".join(cell for row in wide for cell in row if is_number(cell))
        digits = sum(map(str.isdigit, numbers))
        return (digits, 1 + max(Counter(map(len, wide)).values()))

    return max(SEPARATORS, key=evidence)


def _find_header(rows: list[Row]) -> tuple[int | None, int]:
    """The header's index, if there is one, and that of the first row after it and its units."""
    filled = [row for row in rows if any(row)]
    body = filled[len(filled) // 2 :][-max(FEWEST_SAMPLE_ROWS, SAMPLE_CELLS // len(filled[-1])) :]
    columns = [[row[c] for row in body if c < len(row)] for c in range(max(map(len, body)))]
    used = sum(sum(map(bool, cells)) > MAJORITY * len(body) for cells in columns)
    numeric = [
        c
        for c, cells in enumerate(columns)
        if sum(map(is_number, cells)) > sum(map(is_word, cells))
    ]

    def over_numbers(row: Row) -> Row:
        return [row[c] for c in numeric if c < len(row) and row[c]]

    def is_full(row: Row) -> bool:
        lacks_only_corner = len(row) == used == 2 and bool(row[1])
        return (sum(map(bool, row)) > MAJORITY * used or lacks_only_corner) and not _is_remark(row)

    def is_data(row: Row) -> bool:
        cells = over_numbers(row)
        return is_full(row) and sum(map(is_number, cells)) > MAJORITY * len(cells)

    data = next((n for n, row in enumerate(rows) if is_data(row)), None)
    if data is None:
        header = next((n for n, row in enumerate(rows) if is_full(row)), rows.index(filled[0]))
        return header, header + 1
    above = [
        n for n in range(data) if is_full(rows[n]) and any(map(is_word, over_numbers(rows[n])))
    ]
    widest = max((len(set(rows[n]) - {""}) for n in above), default=0)
    if widest < len(set(rows[data]) - {""}) and _names_by_number(rows[data:], numeric):
        return data, data + 1
    if not above:
        return None, data
    # Of equally wide rows, a blank line sets a preamble apart, and units come second.
    best = [n for n in above if len(set(rows[n]) - {""}) == widest]
    header = next(n for n in best if all(map(any, rows[n : best[-1]])))
    return header, header + 1 + (header + 1 < data and _are_units(over_numbers(rows[header + 1])))


def _are_units(cells: Row) -> bool:
    words = [cell for cell in cells if is_word(cell)]
    units = [word for word in words if _UNIT.fullmatch(word)]
    return bool(units) and len(units) >= MAJORITY * len(words) and not any(map(is_number, cells))


def _is_remark(row: Row) -> bool:
    """Such as "# Exported today", or "Date:" beside its value."""
    cells = [cell for cell in row if cell]
    return len(cells) <= REMARK_CELLS and (
        cells[0].endswith(":") or cells[-1].startswith(("# ", "sep=", "```"))
    )


def _names_by_number(rows: list[Row], numeric: list[int]) -> bool:
    """Whether the first row names its columns by years, doses, wavelengths or 0, 1, 2."""
    first, *body = ([row[c] for c in numeric if c < len(row)] for row in rows[:COMPARED_ROWS])
    if any(map(is_word, first)):
        return True
    below = [cell for row in body for cell in row if is_number(cell)]
    if all(cell[-1:].isalpha() for cell in first) and not any(c[-1].isalpha() for c in below):
        return True
    values = _rising(first)
    if not values:
        return False
    steps = [b - a for a, b in pairwise(values)]
    whole = all(map(str.isdigit, first))
    fractions_below = sum(map(str.isdigit, below)) < WHOLE_SHARE * len(below)
    if whole and len(values) >= FEWEST_WHOLE_NAMES and fractions_below:
        return True
    years = whole and values[0] >= FIRST_YEAR and values[-1] <= LAST_YEAR
    even = len(steps) >= FEWEST_EVEN_STEPS and max(steps) < EVEN_STEP_RATIO * min(steps)
    regular = years or even or values == list(range(len(values)))
    return regular and not all(map(_rising, body[:RISING_ROWS]))


def _rising(cells: Row) -> list[float]:
    """The cells' values if each is larger than the last, or else none."""
    try:
        values = [float(cell) for cell in cells if cell]
    except ValueError:
        return []
    return values if len(values) > 1 and all(a < b for a, b in pairwise(values)) else []


def _header_cells(header: Row, body: list[Row]) -> Row:
    """R writes no name over its row names, so that its header is one cell short."""
    longer = bool(body) and all(len(row) == len(header) + 1 for row in body)
    if longer and any(row[-1] for row in body):
        firsts = [row[0] for row in body]
        counts = firsts == [str(n + 1) for n in range(len(body))]
        if counts or (len(set(firsts)) == len(firsts) and all(map(is_word, firsts))):
            return ["", *header]
    return header


def _distinct_names(cells: Row) -> tuple[str, ...]:
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for number, cell in enumerate(cells, 1):
        name = base = " ".join(restored_cell(cell).split()) or f"column {number}"
        while name in names:
            repeats[base] += 1
            name = f"{base} ({repeats[base] + 1})"
        names[name] = None
    return tuple(names)


def _notes(rows: list[Row], header: int | None, first: int) -> tuple[str, ...]:
    notes = []
    if above := [row for row in rows[: first if header is None else header] if any(row)]:
        title = quoted(next(filter(None, above[0])))
        notes.append(f"Skipped {counted(len(above), 'line')} above the table, from {title}.")
    if header is None:
        notes.append("The table has no header, so its columns are named by number.")
    elif first > header + 1:
        notes.append("Skipped the row of units below the header.")
    return tuple(notes)
