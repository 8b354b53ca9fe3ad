"""Write tables that a spreadsheet shows as they are, and never runs."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gmmstudio.support.atomic import replacing

# Both patterns mean the same to Python and to polars. The escapes are the full-width signs,
# which East Asian spreadsheets also take for the start of a formula.
FORMULA_PATTERN = "^\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20]"
HARMLESS_PATTERN = r"^\s*[+-]([0-9.,]*[0-9][0-9.,]*([eE][+-]?[0-9]+)?%?|-*)\s*$"
"""A signed number, or the dashes that stand for a gap."""

_FORMULA = re.compile(FORMULA_PATTERN)
_HARMLESS = re.compile(HARMLESS_PATTERN)
# No number is this long, and the pattern is slow to reject a long run of digits.
_LONGEST_NUMBER = 400


def safe_cell(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would take it for a formula."""
    if _FORMULA.match(text) and not (len(text) <= _LONGEST_NUMBER and _HARMLESS.match(text)):
        return "'" + text
    return text


def restored_cell(text: str) -> str:
    """The text without the apostrophe that `safe_cell` would have put before it."""
    return text[1:] if text.startswith("'") and safe_cell(text[1:]) == text else text


def brief(cell: object) -> str:
    """For reading. A number keeps five digits, unless it was rounded to a decimal or none."""
    if isinstance(cell, float):
        if not math.isfinite(cell):
            return ""
        if 100 <= abs(cell) < 1e15 and (abs(cell) >= 1e4 or cell == round(cell, 1)):
            return f"{cell:.1f}"
        return f"{cell:.5g}"
    return "" if cell is None else str(cell)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.15g}" if math.isfinite(value) else ""
    return str(value) if isinstance(value, int) else safe_cell(str(value))


@dataclass(frozen=True)
class Spreadsheet:
    """Cells are text, numbers or None. None and numbers that are not finite are left empty."""

    header: Sequence[str]
    rows: Iterable[Sequence[object]]

    def to_text(self, delimiter: str = ",") -> str:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        writer.writerow(map(_cell, self.header))
        writer.writerows(map(_cell, row) for row in self.rows)
        return text.getvalue()

    def to_records(self) -> list[dict[str, object]]:
        """A dictionary for each row, which `pandas.DataFrame` and JSON take."""
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def write(self, path: Path, *, durable: bool = True) -> None:
        text = self.to_text()
        # Excel reads UTF-8 only after a byte order mark, which other readers would rather not see.
        encoding = "ascii" if text.isascii() else "utf-8-sig"
        with replacing(path, durable=durable) as draft:
            draft.write_bytes(text.encode(encoding, errors="backslashreplace"))
