"""An opened table file. Its first lines are read at once, and the rest when it is needed."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, TextIO

from gmmstudio.support.checksums import Stamp, stamp_of
from gmmstudio.support.errors import InputError, SettingNeeded, unreadable
from gmmstudio.support.notices import option
from gmmstudio.support.task import UNWATCHED, Task
from gmmstudio.support.words import listed
from gmmstudio.table.options import Reading
from gmmstudio.table.reading import limits
from gmmstudio.table.reading.layout import Layout, find_layout
from gmmstudio.table.reading.rows import FOOTER_ROWS, footer_length, read_rows
from gmmstudio.table.reading.workbook import Sheet, read_sheet

if TYPE_CHECKING:
    from gmmstudio.table.reading.table import Table

HEAD_CHARACTERS = 1 << 20
"""Holds the header of the widest table. A file within it is described without loading polars."""
STATISTICS_SUFFIXES = (".sav", ".zsav", ".dta")
NOT_TEXT = "this is not a text table. Save it as CSV, or as a workbook named .xlsx."


ENCODINGS = {
    "cp1252": "Western (Windows)",
    "mac_roman": "Western (Mac)",
    "cp850": "Western (DOS)",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp1258": "Vietnamese",
    "cp932": "Japanese",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
    "cp949": "Korean",
}


class EncodingError(SettingNeeded):
    """The file is text, but the user must say in which encoding."""

    def __init__(self, cause: str, path: Path, sample: bytes = b"") -> None:
        super().__init__(cause, path)
        self.setting = "encoding"
        self.question = f"“{path.name}” is not saved as Unicode. Which of these reads right?"
        self.choices = {
            name: f"{title}:  {' '.join(sample.decode(name, 'replace').split())}"
            for name, title in ENCODINGS.items()
        }


class TableSource:
    def __init__(self, path: Path, reading: Reading, table: "Table | None" = None) -> None:
        self.path = path
        self.stamp: Stamp | None = None
        if table is None:
            with suppress(OSError):  # reading will report it
                self.stamp = stamp_of(path)
        self.reading = reading
        self.loaded = table
        """The cells, once `table` has read them."""
        self.sheet_name = reading.sheet
        self.sheet_names: tuple[str, ...] = ()
        """A workbook's visible sheets, once it has been read."""
        self._lock = RLock()

    def reread(self, reading: Reading) -> "TableSource":
        """The same file, to be read in another way. Nothing is read yet."""
        source = TableSource(self.path, reading)
        source.sheet_name, source.sheet_names = reading.sheet or self.sheet_name, self.sheet_names
        return source

    @property
    def is_statistics(self) -> bool:
        """Whether it is a file of SPSS or Stata, which has no layout to find."""
        return self.path.suffix.lower() in STATISTICS_SUFFIXES

    @cached_property
    def sheet(self) -> Sheet | None:
        if self.path.suffix.lower() != ".xlsx":
            return None
        sheet = read_sheet(self.path, self.reading.sheet)
        self.sheet_name, self.sheet_names = sheet.name, sheet.siblings
        return sheet

    @cached_property
    def layout(self) -> Layout:
        with self._text() as stream:
            head = stream.read(HEAD_CHARACTERS)
            if head.count("\0") > head.count("\n"):
                raise InputError(NOT_TEXT, self.path)
            layout = find_layout(self.path, head, self.reading.header_row)
        limits.check_shape(self.path, 0, len(layout.names))
        if self.sheet is None:
            limits.check_text_file(self.path, len(layout.names))
        elif len(self.sheet_names) > 1:
            note = f"Read the sheet {self.sheet.name} (of {listed(self.sheet_names)})."
            layout = replace(layout, notes=(note, *layout.notes))
        return layout

    def table(self, task: Task = UNWATCHED) -> "Table":
        # It loads polars, which opening a table, and describing a small one, do without.
        from gmmstudio.table.reading.cells import read_table

        with self._lock:
            if self.loaded is None and self.is_statistics:
                from gmmstudio.table.reading.statistics import read_statistics

                self.loaded = read_statistics(self.path, self.reading)
            elif self.loaded is None:
                with self._text(self.layout.first_line) as stream:
                    size = len(self.sheet.text) if self.sheet else self.path.stat().st_size
                    self.loaded = read_table(stream, size, self.layout, self.reading, task)
            return self.loaded

    def describe(self) -> dict[str, object]:
        rows, names = self._small_shape() or (self.table().rows, self.table().names)
        facts: dict[str, object] = {"rows": rows, "columns": len(names), "column_names": [*names]}
        if self.sheet is not None:
            facts["sheet"] = self.sheet.name
        if self.is_statistics:
            facts["column_labels"] = [
                {"name": name, "label": text} for name, text in self.table().descriptions.items()
            ]
        elif self.layout.notes:
            facts["notes"] = list(self.layout.notes)
        return facts

    def _small_shape(self) -> tuple[int, tuple[str, ...]] | None:
        if self.loaded is not None or self.is_statistics:
            return None
        layout = self.layout
        with self._text(layout.first_line) as stream:
            text = stream.read(HEAD_CHARACTERS)
            if stream.read(1):
                return None
            rows = list(read_rows(text, (), layout, layout.first_line))
        while rows and not "".join(rows[-1]).strip():
            rows.pop()
        del rows[len(rows) - footer_length(rows[-FOOTER_ROWS:]) :]
        names = tuple(
            name
            for index, name in enumerate(layout.names)
            if name not in layout.unnamed or any(row[index].strip() for row in rows)
        )
        return len(rows), names

    @contextmanager
    def _text(self, first_line: int = 0) -> Iterator[TextIO]:
        """The file as text with plain line ends, from this line on."""
        try:
            with io.StringIO(self.sheet.text) if self.sheet else self._decoded() as stream:
                for _ in range(first_line):
                    stream.readline()
                yield stream
        except UnicodeError as error:
            if b"\0\0" in getattr(error, "object", b""):
                raise InputError(NOT_TEXT, self.path) from error
            at = getattr(error, "start", 0)
            raise EncodingError(
                f"the text is not in the encoding {self.reading.encoding or 'UTF-8'}. Name its "
                f"own with {option('--encoding', 'Encoding')} (Excel in Western Europe and the "
                'Americas writes cp1252), or save it as "CSV UTF-8".',
                self.path,
                getattr(error, "object", b"")[max(0, at - 12) : at + 24],
            ) from error
        except csv.Error as error:
            raise InputError(f"{error}: {NOT_TEXT}", self.path) from error
        except OSError as error:
            raise unreadable(self.path, error) from error

    def _decoded(self) -> TextIO:
        with self.path.open("rb") as file:
            start = file.read(4)
        try:
            # Despite its home, this reads only the byte-order mark: UTF-8, -16 or -32.
            return self.path.open(encoding=self.reading.encoding or json.detect_encoding(start))
        except LookupError as error:
            cause = f"{self.reading.encoding!r} is no known encoding. Try cp1252 or utf-8."
            raise InputError(cause, self.path) from error
